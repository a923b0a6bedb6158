"""A run's receipt: what its calls really did, whatever the model says of them."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from tukang.core.calls import CallState
from tukang.events import Outcome

Fate = Literal[
    "done", "incomplete", "failed", "refused", "unknown", "waiting", "dry_run", "duplicate", "undone"
]

_FATES: dict[Outcome, Fate] = {
    "ok": "done",
    "confirmed": "done",
    "error": "failed",
    "invalid": "refused",
    "denied": "refused",
    "interrupted": "refused",
    "unknown": "unknown",
    "dry_run": "dry_run",
    "duplicate": "duplicate",
    "waiting": "waiting",
}


class Effect(Struct):
    """One call to a tool that is not low-risk."""

    call_id: str
    tool: str
    arguments: dict[str, Any]
    status: Fate
    attempts: int = 0
    """How often it was started. After an unknown outcome, it may have happened that many times."""


def effects(calls: Mapping[str, CallState]) -> list[Effect]:
    """In the order in which they were asked for."""
    found = []
    for call in calls.values():
        judged = [each for each in (call.result, call.started, call.question) if each]
        if any(each.risk not in ("", "low") for each in judged):
            arguments = next((each.arguments for each in judged if each.arguments), None)
            shown = arguments or call.call.replayable_object()
            found.append(Effect(call.call.id, call.call.name, shown, fate(call, calls), call.attempts))
    return found


def fate(call: CallState, calls: Mapping[str, CallState]) -> Fate:
    if call.undo and fate(calls[call.undo], calls) == "done":
        return "undone"
    if call.result:
        return "incomplete" if call.result.incomplete else _FATES[call.result.outcome]
    return "unknown" if call.may_have_happened else "waiting"
