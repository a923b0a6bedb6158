"""What a call holds across all runs: its business key, and its share of each limit.

Both are taken with the intent, in one transaction. What becomes of them follows from the call's later events.
"""

import hashlib
from collections.abc import Mapping
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from tukang.core.calls import CallState
from tukang.core.limits import Rate
from tukang.events import CallEnded, CallStarted, Decided, Pending, Stored, Suspended

ClaimState = Literal["running", "waiting", "unknown", "done", "free"]
"""A key that was undone stays as `free`, to name the idempotency key of its next effect."""


class Claim(Struct, frozen=True):
    """A business key, and the attempt that holds it. Keys, arguments and principals stand as digests."""

    key: str
    run_id: str
    call_id: str
    attempt: int
    state: ClaimState
    arguments: str
    """With the tool's name. Empty once it is done and its run is erased, as is the principal."""
    principal: str
    idempotency_key: str
    worker: str
    """Where the attempt may still be running, as `runtime/workers.py` writes it."""
    window: float | None
    expires: float | None = None
    """Set once it is done, if it has a window."""

    @property
    def holder(self) -> str:
        return holder_of(self.run_id, self.call_id, self.attempt)


class Quota(Struct, frozen=True):
    """A limit, a digest of the name under which it is counted, and for a sum this call's amount."""

    bucket: str
    rate: Rate
    rule: str
    amount: Decimal | None = None
    asks: bool = False
    """A person may let a call past it."""


class Reservation(Struct, frozen=True):
    idempotency_key: str
    quotas: tuple[Quota, ...] = ()
    waived: tuple[str, ...] = ()
    """The rules of the quotas that a person let this call exceed."""
    claim: Claim | None = None
    replaces: Claim | None = None
    """The claim on that key as it was seen. If it has changed since, nothing is reserved."""
    is_same_effect: bool = False
    """It repeats an attempt that cannot take effect twice, so its amount is not added again."""


class Obstacles(Struct, frozen=True):
    claim: Claim | None = None
    full: tuple[tuple[Quota, float | None], ...] = ()
    """Each quota that has no room, and the seconds until it has, if that is known."""


class Settlement(Struct, frozen=True):
    key: str = ""
    holder: str = ""
    """The claim changes only if this attempt holds it. Once done, it is this attempt's."""
    state: ClaimState | None = None
    """None frees it."""
    worker: str | None = None
    frees: str = ""
    """The idempotency key whose amounts are given back."""
    next_key: str | None = None
    """After an undo. Under the old idempotency key, a service would answer the next call and do nothing."""


def digest_of(text: object) -> str:
    return hashlib.sha256(repr(text).encode()).hexdigest()[:32]


def holder_of(run_id: str, call_id: str, attempt: int) -> str:
    return f"{attempt} {call_id} {run_id}"


def settlement_after(event: Stored, calls: Mapping[str, CallState]) -> Settlement | None:
    """`calls` have the event in them."""
    if not isinstance(event, (CallEnded, Pending, Decided, Suspended)):
        return None
    call = calls[event.call_id]
    if isinstance(event, Decided):
        is_void = event.finding and event.verdict == "approve"
        return Settlement(event.once, event.holder, frees=event.finding) if is_void else None
    is_done = isinstance(event, CallEnded) and (event.outcome in ("ok", "confirmed") or event.incomplete)
    if (undone := calls.get(call.terms.undoes)) and undone.started and undone.started.once:
        holder = holder_of(event.run_id, undone.call.id, undone.attempts)
        return Settlement(undone.started.once, holder, next_key=digest_of(holder)) if is_done else None
    if not ((intent := call.started) and intent.reserved) and not getattr(event, "once", ""):
        return None
    own = holder_of(event.run_id, call.call.id, call.attempts)
    if is_done and isinstance(event, CallEnded):  # Even a call that never started can confirm another's.
        key = event.once or (intent.once if intent else "")
        return Settlement(key, own, "done") if key else None
    return _short_of_done(event, call, intent, own) if intent and intent.reserved else None


def _short_of_done(
    event: CallEnded | Pending | Suspended, call: CallState, intent: CallStarted, own: str
) -> Settlement | None:
    if isinstance(event, Pending):
        return Settlement(intent.once, own, "waiting" if event.reason == "input" else "unknown")
    if isinstance(event, Suspended) and event.on == "children":
        return Settlement(intent.once, own, "waiting")
    is_unknown = event.in_doubt if isinstance(event, Suspended) else event.outcome in ("unknown", "duplicate")
    if isinstance(event, CallEnded) and call.children and event.outcome not in ("error", "unknown"):
        return Settlement(intent.once, own, "unknown", "")  # Stopped halfway, by a cancel or a rule.
    if is_unknown or intent.in_doubt:
        return Settlement(intent.once, own, "unknown", event.worker)
    return Settlement(intent.once, own, frees=intent.key)
