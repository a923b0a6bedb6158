"""Which calls must wait for which: within one request, and between requests that come at the same time."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Hashable, Sequence

from tukang.core.calls import CallState
from tukang.events import CallEnded
from tukang.runtime.setup import Setup
from tukang.tools.tool import AnyTool

Needs = dict[Hashable, bool]
"""What a call uses, and for each whether it must be alone with it."""

_SERIAL = "serial"


def needs_of(tool: AnyTool) -> Needs:
    needs: Needs = {_SERIAL: True} if tool.serial else {}
    if tool.resource is not None:
        needs["resource", tool.resource] = tool.risk != "low"
    return needs


def predecessors(calls: Sequence[CallState], setup: Setup) -> list[list[CallState]]:
    """For each call, the earlier ones that must have gone well first."""
    ordered: list[tuple[CallState, Needs | None]] = []
    found = []
    for call in calls:
        needs = needs_of(tool) if (tool := setup.tool(call.call.name)) else None
        found.append([earlier for earlier, its in ordered if _follows(needs, its)] if needs else [])
        if needs != {} and call.position < setup.limits.calls_per_reply:
            ordered.append((call, needs))
    return found


def _follows(needs: Needs, other: Needs | None) -> bool:
    if other is None:  # A misspelt name may have meant any tool.
        return any(needs.values())
    return any(alone or other[thing] for thing, alone in needs.items() if thing in other)


def first_failure(calls: Sequence[CallState]) -> CallEnded | None:
    results = (call.result for call in calls if call.result)
    return next((each for each in results if each.incomplete or each.for_model().is_error), None)


class Turns:
    """Requests that need the same thing go in the order in which they came."""

    def __init__(self) -> None:
        self._queues: dict[Hashable, dict[asyncio.Future[None], bool]] = {}

    @contextlib.asynccontextmanager
    async def taken(self, scope: str, needs: Needs) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        over, ahead = loop.create_future(), set[asyncio.Future[None]]()
        for thing, alone in needs.items():
            queue = self._queues.setdefault((loop, scope, thing), {})
            ahead.update(other for other, is_alone in queue.items() if alone or is_alone)
            queue[over] = alone
        try:
            if ahead:
                await asyncio.wait(ahead)
            yield
        finally:
            over.set_result(None)
            for thing in needs:
                del (queue := self._queues[loop, scope, thing])[over]
                if not queue:
                    del self._queues[loop, scope, thing]
