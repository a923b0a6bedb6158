"""A semaphore that tasks on any number of loops can share."""

import asyncio
import threading
import time
from collections import deque
from typing import Self

from tukang.support.threads import settle_from_thread


class Slots:
    def __init__(self, count: int) -> None:
        self._free, self._lock = count, threading.Lock()
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._last_freed = 0.0

    def take_if_free(self) -> bool:
        with self._lock:
            is_free = self._free > 0
            self._free -= is_free
        return is_free

    async def take(self, patience: float) -> bool:
        """False if no slot at all was given back for `patience` seconds."""
        with self._lock:
            if self._free:
                self._free -= 1
                return True
            self._waiting.append(turn := asyncio.get_running_loop().create_future())
        since = time.monotonic()
        try:
            while (
                not turn.done() and (left := max(since, self._last_freed) + patience - time.monotonic()) > 0
            ):
                await asyncio.wait([turn], timeout=left)
        except BaseException:
            if not self._withdraw(turn):
                self.give_back()
            raise
        return not self._withdraw(turn)

    def _withdraw(self, turn: asyncio.Future[None]) -> bool:
        with self._lock:
            if is_waiting := turn in self._waiting:
                self._waiting.remove(turn)
        return is_waiting

    def give_back(self) -> None:
        with self._lock:
            self._last_freed = time.monotonic()
            if self._waiting:
                settle_from_thread(self._waiting.popleft(), None)
            else:
                self._free += 1


class Seat:
    """One task's slot, which is given back when the task leaves, unless it was passed on."""

    _slots: Slots | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.leave()

    def take_if_free(self, slots: Slots) -> bool:
        if self._slots is None and slots.take_if_free():
            self._slots = slots
        return self._slots is not None

    async def take(self, slots: Slots, patience: float) -> bool:
        self._slots = slots if await slots.take(patience) else None
        return self._slots is not None

    def pass_on(self) -> Slots | None:
        slots, self._slots = self._slots, None
        return slots

    def leave(self) -> None:
        if slots := self.pass_on():
            slots.give_back()
