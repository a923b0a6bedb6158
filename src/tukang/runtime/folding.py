"""States from a journal. The latest are remembered, so that going on costs only what is new."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from tukang.core.state import Legacy, State
from tukang.errors import JournalError
from tukang.events import Started, Stored
from tukang.journal import Journal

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


_states = _Latest[str, State](32)
_legacies = _Latest[tuple[str, int], Legacy](256)


def take_state(journal: Journal, run_id: str) -> State | None:
    """The run as this process last saw it, for the taker alone."""
    return _states.take(journal, run_id)


def keep_state(journal: Journal, state: State) -> None:
    if len(state.events) >= _LONG_RUN:
        _states.put(journal, state.started.run_id, state)


def keep_legacy(journal: Journal, run_id: str, length: int, legacy: Legacy) -> None:
    _legacies.put(journal, (run_id, length), legacy)


async def read_state(journal: Journal, run_id: str) -> State:
    return await fold(journal, await journal.read(run_id))


async def fold(journal: Journal, events: Sequence[Stored]) -> State:
    """Reads back through the runs that these events rest on, as far as one that is known or stands alone."""
    runs, legacy = [events], None
    while runs[-1] and isinstance(first := runs[-1][0], Started) and first.rests_on and first.after:
        if legacy := _legacies.take(journal, (first.after, first.rests_on)):
            break
        runs.append((await journal.read(first.after))[: first.rests_on])
        if len(runs[-1]) != first.rests_on:
            raise JournalError(f"Run {first.run_id!r} continues run {first.after!r}, which is missing.")
    for earlier in reversed(runs[1:]):
        legacy = State(earlier, legacy).legacy()
    state = State(events, legacy)
    if legacy and state.started.after:
        keep_legacy(journal, state.started.after, state.started.rests_on, legacy)
    return state
