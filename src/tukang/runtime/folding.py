"""States from a journal. The latest are remembered, so that going on costs only what is new."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from tukang.core.state import Legacy, State
from tukang.errors import JournalError
from tukang.events import Joined, Started, Stored
from tukang.journal import Journal

_RUNS_READ_BACK = 50
_LONG_RUN = 32
"""A run with fewer events is read and verified afresh each time."""


class _Latest[K, V]:
    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._by_journal = WeakKeyDictionary[Journal, OrderedDict[K, V]]()

    def take(self, journal: Journal, key: K) -> V | None:
        with self._lock:
            return kept.pop(key, None) if (kept := self._by_journal.get(journal)) else None

    def put(self, journal: Journal, key: K, value: V) -> None:
        with self._lock:
            (kept := self._by_journal.setdefault(journal, OrderedDict()))[key] = value
            if len(kept) > self._size:
                kept.popitem(last=False)

    def clear(self, journal: Journal) -> None:
        with self._lock:
            self._by_journal.pop(journal, None)


_states = _Latest[str, State](32)
_legacies = _Latest[tuple[str, int], Legacy](256)


def forget(journal: Journal) -> None:
    _states.clear(journal)
    _legacies.clear(journal)


def take_state(journal: Journal, run_id: str) -> State | None:
    """The run as this process last saw it, for the taker alone."""
    return _states.take(journal, run_id)


def keep_state(journal: Journal, state: State) -> None:
    if len(state.events) >= _LONG_RUN:
        _states.put(journal, state.started.run_id, state)


def handed_on(
    journal: Journal, run_id: str, length: int, legacy: Legacy, is_stored_here: bool
) -> dict[str, Any]:
    """The fields by which an event takes on a run's legacy: a reference, or else the legacy itself."""
    # Once it is compacted, a conversation is shorter than the runs that made it, and is stored afresh.
    if is_stored_here and legacy.depth <= max(_RUNS_READ_BACK, len(legacy.history)):
        _legacies.put(journal, (run_id, length), legacy)
        return {"after": run_id, "rests_on": length, "memory": None}
    return {"after": run_id, "history": legacy.history, "memory": legacy.memory}


async def read_state(journal: Journal, run_id: str) -> State:
    return await fold(journal, await journal.read(run_id))


async def fold(journal: Journal, events: Sequence[Stored]) -> State:
    """Reads back through the runs that these events rest on, as far as one that is known or stands alone."""
    runs, legacy = [events], None
    while (base := _base(runs[-1])) and not (legacy := _legacies.take(journal, base)):
        runs.append((await journal.read(base[0]))[: base[1]])
        if len(runs[-1]) != base[1]:
            raise JournalError(f"Run {events[0].run_id!r} continues run {base[0]!r}, which is missing.")
    for earlier in reversed(runs[1:]):
        legacy = State(earlier, legacy).legacy()
    if legacy and (base := _base(events)):
        _legacies.put(journal, base, legacy)
    return State(events, legacy)


def _base(events: Sequence[Stored]) -> tuple[str, int] | None:
    """The run that these events last took their history from, and how many of its events there were."""
    if not events or not isinstance(first := events[0], Started):
        return None
    joins = (each for each in reversed(events) if isinstance(each, Joined) and each.after)
    last = next(joins, first) if first.conversation else first
    return (last.after, last.rests_on) if last.after and last.rests_on else None
