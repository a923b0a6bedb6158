"""What a run, or one of its sub-agents, has used of its budgets."""

from decimal import Decimal

from msgspec import Struct

from tukang.core.limits import Limits
from tukang.events import CallEnded, Consulted, Replied
from tukang.messages import Usage


class Spent(Struct):
    usage: Usage = Usage()
    requests: list[Replied | Consulted] = []
    starts: int = 0
    seconds: float = 0.0
    worked_until: float = 0.0

    def add(self, event: Replied | Consulted | CallEnded) -> None:
        """Work that overlaps counts once, and a wait not at all."""
        self.seconds += max(0.0, min(event.seconds, event.at - self.worked_until))
        self.worked_until = event.at
        if event.type != "result":
            self.usage += event.usage
            self.requests.append(event)

    def used_up(self, limits: Limits, cost: Decimal | None) -> str:
        """The budget that is, if any."""
        if limits.calls and self.starts >= limits.calls:
            return f"the budget of {limits.calls} calls"
        if limits.tokens and self.usage.total_tokens >= limits.tokens:
            return f"the budget of {limits.tokens} tokens"
        if limits.seconds and self.seconds >= limits.seconds:
            return f"the budget of {limits.seconds:g} seconds"
        if limits.cost and (cost is None or cost >= limits.cost):
            return f"the budget of ${limits.cost:g}"
        return ""
