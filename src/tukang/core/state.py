"""A run's state: a fold of its events, with no I/O."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from tukang.events import (
    CallEnded,
    CallStarted,
    Compacted,
    Consulted,
    Decided,
    Finished,
    Memory,
    Notice,
    Pending,
    Replied,
    Resumed,
    Started,
    Stored,
)
from tukang.messages import Assistant, Call, Message, Results, Usage, User
from tukang.policy import Subject
from tukang.support.argument_text import map_leaves

_NUMBER = re.compile(r"(-?\d+)(?:\.(\d+))?")
_TOOLS_KEPT_LOADED = 40
_NOT_STARTED = Started("")


def fingerprint(tool: str, arguments: dict[str, Any]) -> str:
    """The same for the same call under any id, however its numbers are spelled."""
    text = msgspec.json.encode((tool, map_leaves(arguments, _plain)), order="sorted")
    return hashlib.sha256(text).hexdigest()[:32]


def _plain(value: Any) -> Any:
    if isinstance(value, str | int | float) and (number := _NUMBER.fullmatch(str(value))):
        return f"{number[1]}.{(number[2] or '').rstrip('0')}"
    return value


class OpenCall(msgspec.Struct):
    """How far one call of the latest reply has got."""

    call: Call
    edit: Decided | None = None
    """The decision that last changed the arguments."""
    question: Pending | None = None
    decision: Decided | None = None
    started: CallStarted | None = None
    result: CallEnded | None = None
    edit_when_asked: Decided | None = None

    @property
    def has_fresh_edit(self) -> bool:
        """The decision is an edit, and nothing has started on it."""
        if not self.decision or self.decision.edit is None:
            return False
        return not (self.started and self.started.approval == self.decision.id)

    @property
    def waiting(self) -> Pending | None:
        return self.question if self.decision is None and self.result is None else None

    @property
    def may_have_happened(self) -> bool:
        return self.started is not None and self.started.risk != "low"


class State:
    def __init__(self, events: Iterable[Stored] = ()) -> None:
        self.events: list[Stored] = []
        self.started = _NOT_STARTED
        self.request = User("")
        self.messages: list[Message] = []
        self.memory = Memory()
        self.secrets: tuple[str, ...] = ()
        """The values of secret arguments. Not in `memory`, which a Toolbox shares between runs."""
        self.taint_seen = ""
        """What tainted the conversation before the latest reply was written."""
        self.reply: Assistant | None = None
        """The latest reply, while it has no calls and the loop has yet to accept it or send it back."""
        self.open: dict[str, OpenCall] = {}
        self.call_ids: set[str] = set()
        self.tool_choice = "auto"
        self.limit = ""
        self.finished: Finished | None = None
        self.usage = Usage()
        self.seconds = 0.0
        self.steps = self.calls = self.repeats = self.retries = 0
        self._unanswered = 0
        self._last_step: list[tuple[str, str, str]] = []
        for event in events:
            self.apply(event)

    @property
    def pending(self) -> list[Pending]:
        return [question for call in self.open.values() if (question := call.waiting)]

    def subject(
        self, tool: str, risk: str, arguments: dict[str, Any], outward: bool, extras: Sequence[str]
    ) -> Subject:
        """A call of the latest reply, with what the policy is told of this run."""
        who, prompts = self.started, self.memory.prompts
        return Subject(
            tool, risk, arguments, outward, self.taint_seen, who.principal, who.roles, prompts, extras
        )

    def has_request_from(self, position: int) -> bool:
        return any(message is self.request for message in self.messages[position:])

    def apply(self, event: Stored) -> None:  # noqa: C901 (one case for each event)
        if self.events and not isinstance(event, Resumed | Decided | Finished):  # These can follow a wait.
            self.seconds += max(0.0, event.at - self.events[-1].at)
        self.events.append(event)
        if event.secrets:
            self.secrets = tuple(dict.fromkeys(self.secrets + event.secrets))
        match event:
            case Replied():
                self._replied(event)
            case CallStarted():
                self.open[event.call_id].started = event
                self.calls += 1
            case CallEnded():
                self._call_ended(event)
            case Started():
                self._started(event)
            case Finished():
                self.finished = event
            case Resumed():
                self._resumed()
            case Consulted():
                self.usage += event.usage
            case Compacted():
                self._compacted(event)
            case Notice():
                self._noticed(event)
            case Pending():
                call = self.open[event.call_id]
                call.question, call.decision = event, None
                call.edit = call.edit_when_asked = call.edit_when_asked if event.problem else call.edit
                self._doubt(call)
            case Decided():
                call = self.open[event.call_id]
                call.decision = event
                call.edit = call.edit if event.edit is None else event

    def _started(self, event: Started) -> None:
        self.started = event
        self.tool_choice = event.tool_choice
        schema = event.output and msgspec.json.encode(event.output.parameters).decode()
        form = f"\n\nGive your final answer as JSON alone, in this JSON Schema: {schema}" if schema else ""
        self.request = User(event.prompt + form, event.images)
        self.messages = [*event.history, self.request]
        self.call_ids = {call.id for m in event.history if isinstance(m, Assistant) for call in m.calls}
        if event.memory:
            self.memory = event.memory.copy()
            self.call_ids.update(self.memory.long_results)  # These can be read even after a summary.
        if event.tainted_by:
            self.memory.tainted_by = self.memory.tainted_by or event.tainted_by
        elif event.prompt:
            self.memory.note_prompt(event.prompt)

    def _resumed(self) -> None:
        if self.finished and self.finished.status == "failed":  # Another chance for what failed.
            self.retries = 0
            if self.reply and self.reply.stop != "end":
                self.reply = None
        self.finished = None

    def _replied(self, event: Replied) -> None:
        message = event.message
        self.steps += 1
        self.usage += event.usage
        self.taint_seen = self.memory.tainted_by
        self.reply = None if message.calls else message
        if message.calls or (message.text.strip() and message.stop == "end"):
            self.messages.append(message)
        if message.calls:
            self.open = {call.id: OpenCall(call) for call in message.calls}
            self._unanswered = len(self.open)
            self.call_ids.update(self.open)
            self.retries = self.retries + 1 if self.limit else 0

    def _compacted(self, event: Compacted) -> None:
        self.messages = event.applied_to(self.messages)
        if event.dropped and not self.has_request_from(0):  # The summary repeats only its text.
            self.messages[0] = User(event.summary, self.request.images)
        for call_id in event.shortened:
            self.memory.note_long_result(call_id, event.run_id)

    def _noticed(self, event: Notice) -> None:
        self.messages.append(User(event.text))
        self.reply = None
        if event.limit:
            self.limit, self.tool_choice, self.retries = event.limit, "none", 0
        else:
            self.retries += 1

    def _call_ended(self, event: CallEnded) -> None:
        call = self.open[event.call_id]
        call.result = event
        memory = self.memory
        if event.untrusted and not memory.tainted_by:
            memory.tainted_by = event.tool
        if event.links:
            memory.vouched.update(event.links)
        if event.full:
            memory.note_long_result(event.call_id, event.run_id, replacing=True)
        if event.loaded:
            others = [name for name in memory.loaded if name not in event.loaded]
            memory.loaded = [*others, *event.loaded][-_TOOLS_KEPT_LOADED:]
        if event.outcome in ("unknown", "confirmed"):
            self._doubt(call)
        elif event.outcome == "ok" and memory.uncertain and call.started:
            memory.uncertain.pop(fingerprint(event.tool, call.started.arguments), None)
        self._unanswered -= 1
        if not self._unanswered:
            self._step_ended()

    def _doubt(self, call: OpenCall) -> None:
        if call.started and call.may_have_happened:
            self.memory.uncertain[fingerprint(call.started.tool, call.started.arguments)] = call.started.key

    def _step_ended(self) -> None:
        ended = [(each.call, each.result) for each in self.open.values() if each.result]
        self.open = {}
        self.messages.append(Results(tuple([result.for_model() for _, result in ended])))
        # A shortened result names its own call, so only the whole text can show a repeat.
        step = [(call.name, call.arguments, result.full or result.content) for call, result in ended]
        self.repeats = self.repeats + 1 if step == self._last_step else 1
        self._last_step = step
        if self.tool_choice not in ("auto", "none") and any(r.outcome != "invalid" for _, r in ended):
            self.tool_choice = "auto"  # It has been obeyed; kept up, it would forbid an answer.
