"""Business keys and limits as they would have held over recorded calls. Nothing is written."""

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from fractions import Fraction

from msgspec import Struct

from tukang.confidential import scrub_error
from tukang.core.calls import fingerprint
from tukang.core.claims import Quota
from tukang.core.effects import Fate
from tukang.events import CallEnded, CallStarted, Pending
from tukang.policy import Policy, Subject
from tukang.runtime.reservations import quotas_of
from tukang.tools.tool import AnyTool


class Treatment(Struct, frozen=True):
    effect: str
    """A policy's effect, or "duplicate" for a call that gets an earlier one's result."""
    rule: str


class Attempt(Struct, frozen=True):
    at: float
    event: Pending | CallStarted | CallEnded
    tool: AnyTool
    subject: Subject
    fate: Fate | None
    """None if it never started."""
    is_rehearsal: bool
    undone_at: float | None


class _Window:
    """Fractions, so that no sum is rounded."""

    def __init__(self) -> None:
        self._shares, self._used = deque[tuple[float, Fraction]](), Fraction(0)

    def has_room(self, quota: Quota, now: float) -> bool:
        while self._shares and self._shares[0][0] <= now:
            self._used -= self._shares.popleft()[1]
        return self._used + _share(quota) <= Fraction(quota.rate.count)

    def take(self, quota: Quota, now: float) -> None:
        self._shares.append((now + quota.rate.seconds, _share(quota)))
        self._used += _share(quota)


def _share(quota: Quota) -> Fraction:
    return Fraction(1 if quota.amount is None else quota.amount)


class Ledger:
    """Takes attempts in the order of time."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._windows = defaultdict[str, _Window](_Window)
        self._holders: dict[str, Attempt] = {}

    def treat(self, attempt: Attempt, ruled: Treatment) -> Treatment:
        tool, subject = attempt.tool, attempt.subject
        try:
            key = tool.once(subject.arguments) if tool.once else None
            quotas = list(quotas_of(tool, self._policy, subject.arguments, subject.principal))
        except Exception as error:
            return Treatment("deny", scrub_error(str(error)))
        now = self._repeated(attempt, key) or self._over(quotas, attempt.at) or ruled
        # A person is taken to answer as the record shows: only a call that ran was approved.
        if not attempt.is_rehearsal and (now.effect == "allow" or (now.effect == "ask" and attempt.fate)):
            self._take(attempt, key, quotas)
        return now

    def _repeated(self, attempt: Attempt, key: str | None) -> Treatment | None:
        if key is None or (first := self._holders.get(key)) is None:
            return None
        lasts = math.inf if first.fate == "unknown" else first.tool.once_for or math.inf
        if attempt.at >= min(first.at + lasts, first.undone_at or math.inf):
            return None
        which = f"once: call {first.event.call_id} of run {first.event.run_id}"
        if fingerprint("", first.event.arguments) != fingerprint("", attempt.event.arguments):
            return Treatment("deny", f"{which} has the same key with other arguments")
        if first.fate == "unknown":
            return None if attempt.tool.repeatable else Treatment("ask", f"{which} may have taken effect")
        return Treatment("duplicate", f"{which} did this")

    def _over(self, quotas: Sequence[Quota], now: float) -> Treatment | None:
        full = [quota for quota in quotas if not self._windows[quota.bucket].has_room(quota, now)]
        strictest = min(full, key=lambda quota: quota.asks, default=None)
        return Treatment("ask" if strictest.asks else "deny", strictest.rule) if strictest else None

    def _take(self, attempt: Attempt, key: str | None, quotas: Sequence[Quota]) -> None:
        """A certain failure counts as a call, but holds neither its key nor its amount."""
        holds = attempt.fate not in ("failed", "refused")
        if key is not None and holds:
            self._holders[key] = attempt
        for quota in {quota.bucket: quota for quota in quotas}.values():
            if holds or quota.amount is None:
                self._windows[quota.bucket].take(quota, attempt.at)
