"""A run's receipt: what its calls really did, whatever the model says of them."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from tukang.events import CallEnded, CallStarted, Outcome, Pending, Replied, Stored
from tukang.messages import Call

Fate = Literal["done", "incomplete", "failed", "refused", "unknown", "waiting", "dry_run"]

_FATES: dict[Outcome, Fate] = {
    "ok": "done",
    "confirmed": "done",
    "error": "failed",
    "invalid": "refused",
    "denied": "refused",
    "interrupted": "refused",
    "unknown": "unknown",
    "dry_run": "dry_run",
}


class Effect(Struct):
    """One call to a tool that is not low-risk."""

    call_id: str
    tool: str
    arguments: dict[str, Any]
    status: Fate
    attempts: int = 0
    """How often it was started. After an unknown outcome, it may have happened that many times."""


def effects(events: Iterable[Stored]) -> list[Effect]:
    """In the order in which the model asked for them."""
    calls, found = dict[str, Call](), dict[str, Effect]()
    for event in events:
        if isinstance(event, Replied):
            calls |= {call.id: call for call in event.message.calls}
        if not isinstance(event, Pending | CallStarted | CallEnded):
            continue
        if (effect := found.get(event.call_id)) is None:
            if event.risk in ("", "low"):
                continue
            written = calls[event.call_id].replayable_object()
            effect = found[event.call_id] = Effect(event.call_id, event.tool, written, "waiting")
        effect.arguments = event.arguments or effect.arguments
        if isinstance(event, CallStarted):
            effect.status, effect.attempts = "unknown", effect.attempts + 1
        elif isinstance(event, CallEnded):
            effect.status = "incomplete" if event.incomplete else _FATES[event.outcome]
    return [found[call_id] for call_id in calls if call_id in found]
