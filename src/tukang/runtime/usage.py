"""What runs used, summed by day, tool, model, principal or label."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple, cast

from msgspec import Struct

from tukang.errors import MissingExtraError, UsageError
from tukang.events import CallEnded, Consulted, Decided, Finished, Pending, Replied, Started, Stored
from tukang.journal.queries import Filter
from tukang.runtime.cost import price

_ERRORS = ("error", "invalid", "interrupted", "unknown")


class Used(Struct):
    runs: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: Decimal = Decimal(0)
    """In US dollars at list prices, without the requests that are counted in `unpriced`."""
    unpriced: int = 0
    calls: int = 0
    errors: int = 0
    waiting_calls: int = 0
    waited: float = 0.0
    """Seconds, summed over the waiting calls."""


class _Fact(NamedTuple):
    started: Started
    event: Stored
    model: str
    """The one that replied, or that asked for the call."""


_GROUPS: dict[str, Callable[[_Fact], str]] = {
    "day": lambda fact: datetime.fromtimestamp(fact.event.at).astimezone().date().isoformat(),
    "tool": lambda fact: getattr(fact.event, "tool", ""),
    "model": lambda fact: fact.model,
    "principal": lambda fact: fact.started.principal or "",
}


def usage_by(group: str, histories: Iterable[Sequence[Stored]], wanted: Filter) -> dict[str, Used]:
    """What belongs to no group, such as tokens when the groups are tools, is under the empty name."""
    name_of = _grouping(group)
    totals: dict[str, Used] = defaultdict(Used)
    for events in histories:
        waits, touched = _waits(events), set()
        for fact in _facts(events):
            if wanted.admits(fact.event):
                touched.add(name := name_of(fact))
                _add(totals[name], fact.event, waits)
        for name in touched:
            totals[name].runs += 1
    return dict(sorted(totals.items()))


def _grouping(group: str) -> Callable[[_Fact], str]:
    kind, _, label = group.partition(":")
    if kind == "label" and label:
        return lambda fact: fact.started.labels.get(label, "")
    if group not in _GROUPS:
        raise UsageError(f"Usage is grouped by {', '.join(_GROUPS)} or label:NAME, not by {group!r}.")
    return _GROUPS[group]


def _facts(events: Sequence[Stored]) -> Iterator[_Fact]:
    started = cast(Started, events[0])
    asked_by: dict[str, str] = {}
    for event in events:
        if isinstance(event, Replied):
            asked_by.update({call.id: event.model for call in event.message.calls})
        if isinstance(event, (Replied, Consulted)):
            yield _Fact(started, event, event.model)
        elif isinstance(event, (Pending, CallEnded)):  # A script's calls count for the model that wrote it.
            yield _Fact(started, event, asked_by.get(event.call_id) or asked_by.get(event.parent, ""))


def _waits(events: Sequence[Stored]) -> dict[str, float]:
    """A call waits until it is decided, replaced, expired or cancelled, or else until now."""
    waits: dict[str, float] = {}
    still_open: dict[str, Pending] = {}

    def close(call_id: str, at: float) -> None:
        if asked := still_open.pop(call_id, None):
            waits[asked.id] = max(0, min(at, asked.expires or at) - asked.at)

    for event in events:
        if isinstance(event, (Pending, Decided, CallEnded)):
            close(event.call_id, event.at)
        if isinstance(event, Pending):
            still_open[event.call_id] = event
        elif isinstance(event, Finished) and event.status == "cancelled":
            for call_id in list(still_open):
                close(call_id, event.at)
    for call_id in list(still_open):
        close(call_id, time.time())
    return waits


def _add(used: Used, event: Stored, waits: dict[str, float]) -> None:
    if isinstance(event, Pending):
        used.waiting_calls += 1
        used.waited += waits[event.id]
    elif isinstance(event, CallEnded):
        used.calls += 1
        used.errors += event.outcome in _ERRORS
    elif isinstance(event, (Replied, Consulted)):
        used.input_tokens += event.usage.input_tokens
        used.output_tokens += event.usage.output_tokens
        cost = None
        with suppress(MissingExtraError):
            cost = price(event.model, event.usage, event.at)
        used.cost += cost or 0
        used.unpriced += cost is None
