"""What happens in a run. A journal stores these, so a field may be added but never changed."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from msgspec import Struct, field

from tukang.messages import Assistant, Call, Definition, Image, Message, Result, Results, Stop, Usage, User

Ending = Literal["done", "paused", "failed", "cancelled", "undone"]
Origin = Literal["model", "client", "script", "undo"]
Verdict = Literal["approve", "deny", "confirm", "answer"]
Outcome = Literal[
    "ok", "error", "invalid", "denied", "dry_run", "interrupted", "unknown", "confirmed", "duplicate"
]

_LONG_RESULTS_KEPT = 200
_PROMPT_CHARACTERS_KEPT = 100_000


class Memory(Struct, omit_defaults=True):
    """What guards must remember for a whole conversation, however its messages are shortened."""

    tainted_by: str = ""
    """The first tool that gave an untrusted result."""
    uncertain: dict[str, str] = {}
    """The idempotency keys of calls that may have happened, by fingerprint."""
    vouched: set[str] = set()
    """Destinations that a tool vouched for."""
    long_results: dict[str, str] = {}
    """The run that holds each shortened result, by call id."""
    loaded: list[str] = []
    """The tools that searches have found, oldest first."""
    prompts: tuple[str, ...] = ()
    """The latest that the user wrote. A summary is a model's work, so it cannot stand for them."""
    denied: set[str] = set()
    """The fingerprints of calls that a person denied."""
    workers: dict[str, str] = {}
    """Where attempts in doubt may still be running, by idempotency key."""

    def note_prompt(self, prompt: str) -> None:
        self.prompts += (prompt,)
        excess = sum(map(len, self.prompts)) - _PROMPT_CHARACTERS_KEPT
        while excess > 0 and len(self.prompts) > 1:
            excess, self.prompts = excess - len(self.prompts[0]), self.prompts[1:]

    def note_long_result(self, call_id: str, run_id: str, replacing: bool = False) -> None:
        if replacing or call_id not in self.long_results:
            self.long_results[call_id] = run_id
        if len(self.long_results) > _LONG_RESULTS_KEPT:
            del self.long_results[next(iter(self.long_results))]

    def absorb(self, other: Memory) -> None:
        """Adds what the other runs of a conversation know."""
        self.tainted_by = self.tainted_by or other.tainted_by
        self.uncertain |= other.uncertain
        self.long_results |= other.long_results
        self.denied |= other.denied
        self.workers |= other.workers

    def settle(self, key: str) -> None:
        """The attempts under that idempotency key are no longer in doubt."""
        self.uncertain = {mark: each for mark, each in self.uncertain.items() if each != key}
        self.workers.pop(key, None)

    def copy(self) -> Memory:
        parts = dict(self.uncertain), set(self.vouched), dict(self.long_results), list(self.loaded)
        return Memory(self.tainted_by, *parts, self.prompts, set(self.denied), dict(self.workers))


class _Event(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type"):
    run_id: str = ""
    at: float = 0.0
    """Unix time."""
    parent: str = ""
    """The call under which this happened, if any."""
    secrets: tuple[str, ...] = ()
    """The values of secret arguments that stand in this event. A resume needs them; `masked` hides them."""


class Started(_Event, frozen=True, tag="started"):
    type: ClassVar[Literal["started"]] = "started"
    prompt: str
    model: str = ""
    instructions: str = ""
    principal: str | None = None
    roles: frozenset[str] = frozenset()
    tool_choice: str = "auto"
    dry_run: bool = False
    labels: dict[str, str] = {}
    after: str | None = None
    rests_on: int = 0
    """How many events of the run `after` give the history and memory. Without it, they stand here."""
    history: tuple[Message, ...] = ()
    memory: Memory | None = None
    images: tuple[Image, ...] = ()
    output: Definition | None = None
    self_approval: bool = True
    tainted_by: str = ""
    """Set if the prompt is not the user's own words, but may hold a stranger's."""
    has_deps: bool = False
    can_change: bool = False
    """It has a tool that is not low-risk."""
    source: Literal["agent", "client"] = "agent"
    """A client, such as a Toolbox's caller, asks for the calls itself."""
    conversation: str = ""
    by_tool: bool = False
    """A tool began this run, so a model may have written the prompt."""
    submitted: bool = False
    """It was only recorded, for another to take on."""


class Resumed(_Event, frozen=True, tag="resumed"):
    type: ClassVar[Literal["resumed"]] = "resumed"
    by: str = ""
    """Empty if nobody asked for it, as when a service takes a run up."""
    model: str = ""
    asked: dict[str, str] = {}
    """The decisions that came with it, and the settings that differ from the start's."""


class Steered(_Event, frozen=True, tag="steered"):
    """A person's request, for whoever takes the run further."""

    type: ClassVar[Literal["steered"]] = "steered"
    action: Literal["cancel", "resume", "undo"]
    by: str
    skip: tuple[str, ...] = ()
    """The calls that an undo is to leave as they are."""


class Text(_Event, frozen=True, gc=False, tag="text"):
    """A piece of the model's text as it arrives. Not stored."""

    type: ClassVar[Literal["text"]] = "text"
    text: str


class Thinking(_Event, frozen=True, gc=False, tag="thinking"):
    """A piece of the model's thinking as it arrives. Not stored."""

    type: ClassVar[Literal["thinking"]] = "thinking"
    text: str


class Arguments(_Event, frozen=True, gc=False, tag="arguments"):
    """A piece of a call's arguments as the model writes them, not yet checked. Not stored."""

    type: ClassVar[Literal["arguments"]] = "arguments"
    text: str
    tool: str
    index: int
    """The call's place in the reply."""


class Progress(_Event, frozen=True, gc=False, tag="progress"):
    """A tool's word on how far it is or, with no `call_id`, a model's on a long wait. Not stored."""

    type: ClassVar[Literal["progress"]] = "progress"
    text: str
    call_id: str = ""
    done: float | None = None
    total: float | None = None


class Replied(_Event, frozen=True, tag="reply"):
    type: ClassVar[Literal["reply"]] = "reply"
    message: Assistant
    usage: Usage = Usage()
    seconds: float = 0.0
    model: str = ""


class Requested(_Event, frozen=True, tag="requested"):
    """Calls that are asked for by anything but the run's own model."""

    type: ClassVar[Literal["requested"]] = "requested"
    calls: tuple[Call, ...]
    origin: Origin
    stop: Stop = "end"
    text: str = ""
    """What a client's model said beside the calls."""
    dry_run: bool = False
    key: str = ""
    """By which a client that has no ids finds the call again, while it is open."""
    undoes: str = ""
    model: str = ""
    native: Any = None
    """The reasoning state of a client's model, and which model that was. Only format 1 recorded them."""


class Recalled(_Event, frozen=True, tag="recalled"):
    """What a client's caller, or the other runs of its conversation, know that bears on its calls."""

    type: ClassVar[Literal["recalled"]] = "recalled"
    memory: Memory


class Consulted(_Event, frozen=True, tag="consulted"):
    """A request to the model apart from the conversation, such as a tool's for a summary."""

    type: ClassVar[Literal["consulted"]] = "consulted"
    usage: Usage
    seconds: float = 0.0
    model: str = ""


class Compacted(_Event, frozen=True, tag="compacted"):
    """From here on, the model is sent less of what came before."""

    type: ClassVar[Literal["compacted"]] = "compacted"
    shortened: dict[str, str] = {}
    """The new text of results, by call id."""
    dropped: int = 0
    """How many of the first messages the summary stands for."""
    summary: str = ""

    def applied_to(self, messages: Sequence[Message]) -> list[Message]:
        kept = [
            Results(tuple(map(self._shorter, each.results))) if isinstance(each, Results) else each
            for each in messages[self.dropped :]
        ]
        return [User(self.summary), *kept] if self.dropped else kept

    def _shorter(self, result: Result) -> Result:
        content = self.shortened.get(result.call_id)
        return result if content is None else Result(result.call_id, result.name, content, result.is_error)


class Notice(_Event, frozen=True, tag="notice"):
    """Something that the loop tells the model. With `limit`, tools are off from here on."""

    type: ClassVar[Literal["notice"]] = "notice"
    text: str
    limit: str = ""


class _Judged(_Event, frozen=True, kw_only=True):
    """A call, with what the policy saw of it and the rule that decided."""

    call_id: str
    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)
    resolved: dict[str, Any] = field(default_factory=dict)
    risk: str = ""
    outward: bool = False
    tainted_by: str = ""
    effect: str = ""
    """What the policy said: "allow", "ask" or "deny". Empty if the call did not reach it."""
    rule: str = ""
    extras: tuple[str, ...] = ()
    """The optional arguments that were not at their defaults, where taint made that matter."""
    once: str = ""
    """A digest of its business key."""


class Pending(_Judged, frozen=True, kw_only=True, tag="pending"):
    """A question for a person. `id` names the question: a call that is asked about again gets a new one."""

    type: ClassVar[Literal["pending"]] = "pending"
    id: str
    reason: Literal["approval", "unknown_outcome", "input"]
    definition: str = ""
    """A digest of the tool's definition, to which an approval is bound."""
    expires: float | None = None
    state: str | None = None
    """A digest of what the call would change, as it stood then. An approval is bound to that too."""
    parameters: dict[str, Any] = field(default_factory=dict)
    """The JSON Schema of the arguments, or of the input, for checks where the tool is not at hand."""
    text: str = ""
    """What input is wanted."""
    holder: str = ""
    """The attempt in doubt that holds the business key. An approval is bound to it."""
    over: tuple[str, ...] = ()
    """The limits that the call would pass."""
    problem: str = ""
    """Why the last edit was refused, if that is why the question is asked again."""


class Decided(_Event, frozen=True, tag="decision"):
    type: ClassVar[Literal["decision"]] = "decision"
    id: str
    call_id: str
    tool: str
    verdict: Verdict
    by: str
    reason: str = ""
    edit: dict[str, Any] | None = None
    written: str = ""
    """The edit, or the answer, as JSON text, which keeps each number as the reviewer wrote it."""
    finding: str = ""
    """The idempotency key that `reconcile=` settles. That answers no question, and approves nothing."""
    fingerprint: str = ""
    once: str = ""
    holder: str = ""


class CallStarted(_Judged, frozen=True, kw_only=True, tag="call"):
    """The intent to run a call. It uses up the approval that it names."""

    type: ClassVar[Literal["call"]] = "call"
    approval: str = ""
    key: str = ""
    in_doubt: bool = False
    """An earlier attempt under this key may have happened."""
    reserved: bool = False
    """It took a business key, or a share of a limit."""
    worker: str = ""
    """The process that runs it, where that may have to be known."""


class Kept(_Event, frozen=True, kw_only=True, tag="kept"):
    """What a tool put on record before its effect, for its `reconcile=` or `undo=`."""

    type: ClassVar[Literal["kept"]] = "kept"
    call_id: str
    tool: str
    text: str


class Suspended(_Event, frozen=True, kw_only=True, tag="suspended"):
    """An attempt has ended, and the call starts again once its wait is over."""

    type: ClassVar[Literal["suspended"]] = "suspended"
    call_id: str
    tool: str
    on: Literal["children", "time"]
    until: float = 0.0
    problem: str = ""
    """The error after which it is tried again."""
    in_doubt: bool = False
    worker: str | None = None


class CallEnded(_Judged, frozen=True, kw_only=True, tag="result"):
    """The one result of a call. `arguments` is set only if the call was judged and did not start."""

    type: ClassVar[Literal["result"]] = "result"
    outcome: Outcome
    content: str
    """What the model is told."""
    full: str = ""
    """The whole result, where `content` is shortened. It is stored apart, and filled in for an export."""
    size: int = 0
    digest: str = ""
    """Of the whole result, where `content` is shortened."""
    untrusted: bool = False
    links: tuple[str, ...] = ()
    images: tuple[Image, ...] = ()
    loaded: tuple[str, ...] = ()
    """The tools that a search has added to those offered."""
    incomplete: bool = False
    """It ran, and said that it did not do all that it was asked."""
    is_json: bool = False
    """The tool did not return text. Set only where `undo=` will be given the result."""
    worker: str | None = None
    """After an unknown outcome: where it may still be running, or "" if it is known to have stopped."""
    seconds: float = 0.0

    def for_model(self) -> Result:
        is_error = self.outcome not in ("ok", "confirmed", "duplicate", "dry_run")
        return Result(self.call_id, self.tool, self.content, is_error, self.images)


class Finished(_Event, frozen=True, tag="finished"):
    type: ClassVar[Literal["finished"]] = "finished"
    status: Ending
    output: str = ""
    error: str = ""
    by: str = ""
    """Who cancelled it."""
    until: float | None = None
    """When a paused run has something to do, even if nobody answers."""


class Erased(_Event, frozen=True, tag="erased"):
    """The events before this one have lost their content. It vouches for what is left of them."""

    type: ClassVar[Literal["erased"]] = "erased"
    by: str
    proof: str


Stored = (
    Started
    | Resumed
    | Steered
    | Replied
    | Requested
    | Recalled
    | Consulted
    | Compacted
    | Notice
    | Pending
    | Decided
    | CallStarted
    | Kept
    | Suspended
    | CallEnded
    | Finished
    | Erased
)
Piece = Text | Thinking | Arguments | Progress
Event = Stored | Piece
