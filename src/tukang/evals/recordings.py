"""What an eval needs of a run, with its secrets masked: from a journal, or from a file."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tukang.core.masking import masked
from tukang.core.state import State
from tukang.errors import JournalError, RunError, UsageError
from tukang.events import Finished, Heard, Joined, Replied, Started, Stored
from tukang.journal import Journal, JournalSource, open_existing
from tukang.journal.base import checked_run_id, no_such_run, whole_text
from tukang.journal.queries import Filter
from tukang.journal.sql import audit
from tukang.journal.sql.journal import SQLJournal
from tukang.messages import Call, Result, Usage
from tukang.runtime.folding import fold
from tukang.support.options import own_labels
from tukang.support.threads import wait_for
from tukang.tools.shortening import PAGER

File = str | os.PathLike[str]


class RecordedCall(Struct, frozen=True, omit_defaults=True):
    call: Call
    result: Result
    review: Literal["", "denied", "edited"] = ""
    edit: dict[str, Any] | None = None
    nested: int = 0
    """How many calls a sub-agent made under it."""


class Step(Struct, frozen=True):
    """One reply of the run's own model."""

    model: str
    usage: Usage
    seconds: float
    calls: tuple[RecordedCall, ...]


class Recording(Struct, frozen=True):
    format: Literal[1]
    started: Started
    """It holds the earlier turns too."""
    steps: tuple[Step, ...]


class Skipped(Struct, frozen=True):
    run_id: str
    reason: str


def selected(journal: SQLJournal, wanted: Filter) -> Iterator[list[Stored] | Skipped]:
    """Each whole run in which the audit would show anything, oldest first."""
    for head in audit.heads(journal, audit.about_runs(wanted)):
        try:
            events = audit.sound_events(journal, head)
        except JournalError:
            yield Skipped(head.id, "its records are altered or unreadable")
        else:
            if any(map(wanted.admits, events)):
                yield events


async def recording_of(journal: Journal, events: list[Stored]) -> Recording | Skipped:
    run_id = events[0].run_id
    if any(event.type == "erased" for event in events):
        return Skipped(run_id, "it was erased")
    try:
        state = await fold(journal, events)
    except JournalError, RunError:
        return Skipped(run_id, "an earlier turn is no longer kept")
    if reason := _obstacle(state):
        return Skipped(run_id, reason)
    labels = own_labels(state.started.labels)
    started = replace(state.started, history=state.inherited.history, memory=None, labels=labels)
    steps = []
    for event in events:
        if isinstance(event, Replied) and not event.parent:
            calls = [await _recorded(journal, state, each) for each in _shown(event, state).message.calls]
            steps.append(Step(event.model, event.usage, event.seconds, tuple(filter(None, calls))))
    return Recording(1, _shown(replace(started, instructions=""), state), tuple(steps))


def _shown[E: Stored](event: E, state: State) -> E:
    """With all the run's secrets: a prompt is recorded before the call that shows a value to be one."""
    return masked(replace(event, secrets=state.secrets))


def _obstacle(state: State) -> str:
    events, calls = state.events, state.calls.values()
    joins = [event for event in events if isinstance(event, Joined)]
    obstacles = {
        "a client made its calls, not a model": state.started.source == "client",
        "it has no answer": not any(isinstance(each, Finished) and each.status == "done" for each in events),
        "a script made its calls": any(
            call.terms.origin == "script" and not state.thread_of(call.terms.parent) for call in calls
        ),
        "it was handed to another agent": state.memory.agent
        or any(call.result and call.result.hands_over and not call.terms.parent for call in calls),
        "a call outlived its turn": len(joins) > 1 or any(isinstance(e, Heard) and e.text for e in events),
        "an earlier turn is no longer kept": (state.started.after or any(each.after for each in joins))
        and not state.inherited.history,
    }
    return next((reason for reason, holds in obstacles.items() if holds), "")


async def _recorded(journal: Journal, state: State, shown: Call) -> RecordedCall | None:
    """None for a call that is no choice of action: one that was invalid, or that paged or found tools."""
    call = state.calls[shown.id]
    if not (ended := call.result) or ended.outcome == "invalid" or shown.name == PAGER:
        return None
    if call.started and not call.started.effect and shown.name.rstrip("_") == "search_tools":
        return None
    # Whole, so that the agent shortens it by its own limits, and can page through it.
    result = _shown(replace(ended, content=await whole_text(journal, ended)), state).for_model()
    nested = len(state.tree(call)) - 1
    if call.edit:
        return RecordedCall(shown, result, "edited", _shown(call.edit, state).edit, nested)
    was_asked = call.question and call.question.reason == "approval"
    is_denied = was_asked and call.decision and call.decision.verdict == "deny"
    return RecordedCall(shown, result, "denied" if is_denied else "", None, nested)


async def export_run(journal: JournalSource, run_id: str, path: File) -> None:
    """Writes a run as a file for `tukang.testing.assert_replays`."""
    opened = open_existing(journal)
    if not (events := await opened.read(checked_run_id(run_id))):
        raise no_such_run(run_id)
    if isinstance(found := await recording_of(opened, list(events)), Skipped):
        raise RunError(f"Run {run_id!r} cannot be replayed: {found.reason}.")
    _write(Path(path), found)


def export_run_sync(journal: JournalSource, run_id: str, path: File) -> None:
    """`export_run`, for code that is not async."""
    wait_for(export_run(journal, run_id, path))


def _write(path: Path, recording: Recording) -> None:
    if path.exists():  # It may be the journal.
        read_recording(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.json.format(msgspec.json.encode(recording, order="deterministic")) + b"\n")


def read_recording(path: File) -> Recording:
    try:
        return msgspec.json.decode(Path(path).read_bytes(), type=Recording)
    except (OSError, ValueError) as error:
        raise UsageError(f"{os.fspath(path)} is not an exported run: {error}") from None
