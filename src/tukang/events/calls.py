"""The events that take a call from one state to the next."""

from typing import Any, ClassVar, Literal

from msgspec import field

from tukang.events.base import BaseEvent
from tukang.messages import Call, Document, Image, Result, Stop

Origin = Literal["model", "client", "script", "undo", "early"]
Verdict = Literal["approve", "deny", "confirm", "answer"]
Outcome = Literal[
    "ok",
    "error",
    "invalid",
    "denied",
    "dry_run",
    "interrupted",
    "unknown",
    "confirmed",
    "duplicate",
    "waiting",
]


class Requested(BaseEvent, frozen=True, tag="requested"):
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


class _Judged(BaseEvent, frozen=True, kw_only=True):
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
    goes_on: str = ""
    """If the tool is to go on with the input: what it needs for that."""
    path: tuple[str, ...] = ()
    """The tools that lead to the call, such as the sub-agent that makes it."""
    self_approval: bool = True
    holder: str = ""
    """The attempt in doubt that holds the business key. An approval is bound to it."""
    over: tuple[str, ...] = ()
    """The limits that the call would pass."""
    problem: str = ""
    """Why the last edit was refused, if that is why the question is asked again."""


class Decided(BaseEvent, frozen=True, tag="decision"):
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


class Kept(BaseEvent, frozen=True, kw_only=True, tag="kept"):
    """What a tool put on record before its effect, for its `reconcile=` or `undo=`."""

    type: ClassVar[Literal["kept"]] = "kept"
    call_id: str
    tool: str
    text: str


class Suspended(BaseEvent, frozen=True, kw_only=True, tag="suspended"):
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
    found: tuple[str, ...] = ()
    """The marks of the values that it vouches for, if a `from_tool` names its tool."""
    computed: bool = False
    """A model could have made it say anything, so it vouches for nothing."""
    images: tuple[Image, ...] = ()
    documents: tuple[Document, ...] = ()
    loaded: tuple[str, ...] = ()
    """The tools that a search has added to those offered."""
    incomplete: bool = False
    """It ran, and said that it did not do all that it was asked."""
    is_json: bool = False
    """The tool did not return text. Set only where `undo=`, a parent call or `from_tool` needs to know."""
    hands_over: bool = False
    worker: str | None = None
    """After an unknown outcome: where it may still be running, or "" if it is known to have stopped."""
    seconds: float = 0.0

    def for_model(self) -> Result:
        is_error = self.outcome not in ("ok", "confirmed", "duplicate", "dry_run")
        return Result(self.call_id, self.tool, self.content, is_error, self.images, self.documents)
