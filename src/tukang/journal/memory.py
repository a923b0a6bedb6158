import threading
import time
from collections import OrderedDict, deque
from collections.abc import Sequence

from tukang.errors import RunBusyError
from tukang.events import Finished, Stored
from tukang.journal.base import Quota


class MemoryJournal:
    """Keeps runs for the life of the process: all that are running or paused, and the last `keep` others."""

    def __init__(self, keep: int = 1_000) -> None:
        self._keep = keep
        self._lock = threading.Lock()
        self._runs: dict[str, list[Stored]] = {}
        self._owned: set[str] = set()
        self._ended: OrderedDict[str, None] = OrderedDict()
        self._expiries: OrderedDict[str, deque[float]] = OrderedDict()

    async def open(self, run_id: str) -> _Log:
        with self._lock:
            if run_id in self._owned:
                raise RunBusyError(f"Run {run_id!r} is being worked on by another task.")
            self._owned.add(run_id)
            self._ended.pop(run_id, None)
            return _Log(self, run_id, self._runs.setdefault(run_id, []))

    async def read(self, run_id: str) -> Sequence[Stored]:
        return tuple(self._runs.get(run_id, ()))

    async def reserve(self, quotas: Sequence[Quota]) -> tuple[Quota, float] | None:
        now = time.monotonic()
        with self._lock:
            while self._expiries and next(iter(self._expiries.values()))[-1] <= now:
                self._expiries.popitem(last=False)
            for quota in quotas:
                used = self._expiries.get(quota.bucket, ())
                if len(used) >= quota.rate.count and used[-quota.rate.count] > now:
                    return quota, used[-quota.rate.count] - now
            for quota in {quota.bucket: quota for quota in quotas}.values():
                self._expiries.setdefault(quota.bucket, deque()).append(now + quota.rate.seconds)
                self._expiries.move_to_end(quota.bucket)
                while self._expiries[quota.bucket][0] <= now:
                    self._expiries[quota.bucket].popleft()
        return None

    def _release(self, run_id: str) -> None:
        with self._lock:
            self._owned.discard(run_id)
            events = self._runs[run_id]
            last = next((event for event in reversed(events) if isinstance(event, Finished)), None)
            if not events:
                del self._runs[run_id]
            elif last is None or last.status != "paused":
                self._ended[run_id] = None
                if len(self._ended) > self._keep:
                    del self._runs[self._ended.popitem(last=False)[0]]


class _Log:
    def __init__(self, journal: MemoryJournal, run_id: str, stored: list[Stored]) -> None:
        self._journal, self._run_id, self._stored = journal, run_id, stored
        self.events: Sequence[Stored] = tuple(stored)

    def append(self, event: Stored) -> None:
        self._stored.append(event)

    async def commit(self, durable: bool = False) -> None:
        pass

    async def close(self) -> None:
        self._journal._release(self._run_id)
