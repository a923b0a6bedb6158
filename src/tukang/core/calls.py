"""The states of a call, and all the ways between them. docs/architecture.md draws the table."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from tukang.core.answer import Answer
from tukang.errors import JournalError
from tukang.events import (
    CallEnded,
    CallStarted,
    Decided,
    Kept,
    Origin,
    Pending,
    Replied,
    Requested,
    Stored,
    Suspended,
)
from tukang.messages import Call, Stop
from tukang.support.argument_text import map_leaves

Phase = Literal["requested", "asked", "decided", "started", "suspended", "ended"]
CallEvent = Pending | Decided | CallStarted | Kept | Suspended | CallEnded

TRANSITIONS: dict[Phase, dict[str, Phase]] = {
    "requested": {"pending": "asked", "call": "started", "result": "ended", "finding": "requested"},
    "asked": {
        "decision": "decided",
        "answer": "suspended",  # Its tool is to go on with the value.
        "pending": "asked",
        "result": "ended",
        "finding": "asked",
    },
    "decided": {"call": "started", "pending": "asked", "result": "ended", "finding": "decided"},
    "started": {
        "result": "ended",
        "suspended": "suspended",
        "kept": "started",
        "pending": "asked",  # For a value, or after a crash, as are the next two.
        "call": "started",
        "finding": "requested",
    },
    "suspended": {"call": "started", "pending": "asked", "result": "ended", "finding": "requested"},
    "ended": {"decision": "ended"},  # A decision from another process can cross with a cancellation.
}
"""For each phase, the types of event that it admits, and where each leads. A finding is `reconcile=`'s."""

_NUMBER = re.compile(r"(-?\d+)(?:\.(\d+))?")


class Terms(msgspec.Struct, frozen=True):
    """What held when a call was asked for."""

    origin: Origin
    parent: str = ""
    tainted_by: str = ""
    dry_run: bool = False
    stop: Stop = "end"
    tool_choice: str = "auto"
    key: str = ""
    undoes: str = ""
    agent: tuple[str, ...] = ()
    """The hand-offs that lead to the agent that asked."""


class CallState(msgspec.Struct):
    call: Call
    terms: Terms
    position: int = 0
    """Among the calls that were asked for together."""
    phase: Phase = "requested"
    children: list[str] = []
    """Their ids. A child's ordinal is its place here."""
    question: Pending | None = None
    decision: Decided | None = None
    edit: Decided | None = None
    """The decision that last changed the arguments."""
    edit_when_asked: Decided | None = None
    started: CallStarted | None = None
    attempts: int = 0
    may_have_happened: bool = False
    """An attempt to change something has no known outcome."""
    suspended: Suspended | None = None
    is_stirred: bool = False
    """A call under it has ended since it was suspended."""
    retries: int = 0
    kept: str = ""
    key: str = ""
    """The idempotency key of an attempt that was found not to have happened, which a repeat keeps."""
    result: CallEnded | None = None
    undo: str = ""
    """The latest call that was to undo this one."""
    answer: Answer | None = None
    leave: tuple[Pending | None, Decided | None] = (None, None)
    """The approval that it had when it asked for input."""

    @property
    def is_midway(self) -> bool:
        """Its next start goes on with the same attempt."""
        return self.phase == "suspended" and bool(self.children or (self.answer and not self.suspended))

    @property
    def waiting(self) -> Pending | None:
        return self.question if self.phase == "asked" else None

    @property
    def waits_on(self) -> str:
        return self.suspended.on if self.suspended and self.phase == "suspended" else ""

    @property
    def awaits_input(self) -> bool:
        """The tool has run, and its result is a value that is to come."""
        return self.question is not None and self.question.reason == "input"

    def fingerprints(self) -> tuple[str, ...]:
        """By which the same call is known while this one is open. A lookup that was cut off has none."""
        if (
            self.started
            and self.started.risk == "low"
            and not (self.question or self.children or self.answer)
        ):
            return ()
        seen = [fingerprint(each.tool, each.arguments) for each in (self.question, self.started) if each]
        return tuple(dict.fromkeys([*seen, fingerprint(self.call.name, self.call.replayable_object())]))

    def apply(self, event: CallEvent) -> None:
        is_finding = event.type == "decision" and event.finding
        state = self.waiting.goes_on if event.type == "decision" and self.waiting else ""
        kind = "finding" if is_finding else "answer" if state else event.type
        if (phase := TRANSITIONS[self.phase].get(kind)) is None:
            raise JournalError(f"Call {self.call.id!r} is {self.phase}, so no {event.type} event can follow.")
        was_midway, self.phase = self.is_midway, phase
        match event:
            case CallStarted():
                self.answer = None if self.may_have_happened else self.answer
                self.started, self.may_have_happened = event, event.risk != "low"
                self.kept = self.kept if event.in_doubt else ""
                self.attempts += not was_midway
            case CallEnded():
                self.result = event
            case Pending():
                self.leave = (self.question, self.decision) if event.goes_on else self.leave
                self.question, self.decision = event, None
                self.edit = self.edit_when_asked = self.edit_when_asked if event.problem else self.edit
                self.may_have_happened &= event.reason != "input"
            case Decided() if is_finding:
                self.may_have_happened &= event.verdict != "approve"
                self.key = event.finding
            case Decided() if state:
                value = msgspec.json.decode(event.written or "null")
                self.answer = Answer(state, value, declined=event.verdict != "answer")
                (self.question, self.decision), self.suspended = self.leave, None
            case Decided():
                self.decision = event
                self.edit, self.key = (self.edit, self.key) if event.edit is None else (event, "")
            case Suspended():
                self.suspended, self.may_have_happened = event, event.in_doubt
                self.is_stirred = False
                self.retries += event.on == "time"
            case Kept():
                self.kept = event.text


def fingerprint(tool: str, arguments: dict[str, Any]) -> str:
    """The same for the same call under any id, however its numbers are spelled."""
    text = msgspec.json.encode((tool, map_leaves(arguments, _plain)), order="sorted")
    return hashlib.sha256(text).hexdigest()[:32]


def _plain(value: Any) -> Any:
    if isinstance(value, (str, int, float)) and (number := _NUMBER.fullmatch(str(value))):
        return f"{number[1]}.{(number[2] or '').rstrip('0')}"
    return value


def calls_in(event: Stored) -> Sequence[Call]:
    """Those that the event asks for."""
    if isinstance(event, Replied):
        return event.message.calls
    return event.calls if isinstance(event, Requested) else ()
