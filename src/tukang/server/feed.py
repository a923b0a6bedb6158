"""Follows runs as server-sent events."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Sequence

import msgspec
from msgspec.structs import replace

from tukang.core.masking import masked
from tukang.errors import JournalError
from tukang.events import Erased, Event, Finished, Piece, Stored
from tukang.journal import Journal

_POLL_SECONDS = 0.5
_GATHER_SECONDS = 0.02
"""The least time between batches. Each costs a read of the journal, which is as much work as a step."""
_QUIET_SECONDS = 15
_EVENTS_KEPT = 4096
STILL_HERE = b":\n\n"


def is_end(event: Event | None) -> bool:
    return isinstance(event, Erased) or (isinstance(event, Finished) and event.status != "paused")


class _Follower:
    """The journal gives the events and their positions. What this process told gives each piece its place."""

    def __init__(self, position: int) -> None:
        self.position, self.told = position, deque[Event](maxlen=_EVENTS_KEPT)
        self._loop, self._news, self._is_idle = asyncio.get_running_loop(), asyncio.Event(), False
        self.last: Stored | None = None
        self._is_ahead = False
        """It has sent more than it was told, so the pieces that come now are out of date."""

    def tell(self, event: Event) -> None:
        """On the thread of the runs. It wakes the follower's loop only for what cannot wait for a batch."""
        self.told.append(event)
        if self._is_idle or isinstance(event, Finished) or len(self.told) == _EVENTS_KEPT // 4:
            self._is_idle = False
            self._loop.call_soon_threadsafe(self._news.set)

    async def wait(self) -> None:
        await self._rest(_GATHER_SECONDS)
        self._is_idle = True  # Before the look, or an event could come between the two unnoticed.
        if not self.told:
            await self._rest(_POLL_SECONDS)
        self._is_idle = False
        self._news.clear()

    async def _rest(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._news.wait(), seconds)

    def drain(self) -> list[Event]:
        """One by one, since the other thread may be adding more."""
        return [self.told.popleft() for _ in range(len(self.told))]

    def in_order(self, told: Sequence[Event], unsent: deque[Stored]) -> list[Event]:
        """Takes from `unsent` no further than what was told, since pieces may yet come before the rest."""
        events: list[Event] = []
        for event in told:
            if isinstance(event, Piece):
                events += [] if self._is_ahead else [event]
                continue
            count = next((n for n, each in enumerate(unsent, 1) if _is_same(each, event)), 0)
            events += self.take(unsent, count)
            self._is_ahead = not _is_same(self.last, event)
        return events

    def take(self, unsent: deque[Stored], count: int) -> list[Event]:
        events: list[Event] = []
        for _ in range(count):
            self.last, self.position = unsent.popleft(), self.position + 1
            events.append(self.last)
        return events


class Feed:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._followers: dict[str, set[_Follower]] = {}
        self._reading = asyncio.Semaphore(4)
        self.is_closed = False

    def __call__(self, event: Event) -> None:
        """A subscriber, called on the thread of the runs."""
        for follower in tuple(self._followers.get(event.run_id, ())):
            follower.tell(event if event.at else replace(event, at=time.time()))

    async def follow(self, run_id: str, position: int) -> AsyncIterator[bytes]:
        """What `watch` gives, as server-sent events."""
        yield b"retry: 1000\n\n"
        with contextlib.suppress(JournalError):  # The client connects again, and is told why if it lasts.
            async with contextlib.aclosing(self.watch(run_id, position)) as batches:
                async for events in batches:
                    frames = []
                    for event in events:
                        label = b"" if isinstance(event, Piece) else b"id: %d\n" % (position := position + 1)
                        frames.append(label + frame(event))
                    yield b"".join(frames) or STILL_HERE

    async def watch(self, run_id: str, position: int) -> AsyncGenerator[list[Event]]:
        """What comes after that position, until the run ends. A pause is no end.

        The first batch is what is stored already. A later one is empty after a long silence.
        """
        followers = self._followers.setdefault(run_id, set())
        followers.add(follower := _Follower(position))
        spoke, is_first = time.monotonic(), True
        try:
            while is_first or not self.is_closed:
                events, has_more = await self._next(run_id, follower, is_first)
                if is_first or events or time.monotonic() - spoke > _QUIET_SECONDS:
                    spoke = time.monotonic()
                    yield events
                if is_end(follower.last) and not has_more:
                    return
                is_first = False
                await follower.wait()
        finally:
            followers.remove(follower)
            if not followers:
                del self._followers[run_id]

    async def _next(self, run_id: str, follower: _Follower, is_first: bool) -> tuple[list[Event], bool]:
        told, unsent = follower.drain(), deque[Stored]()
        if is_first or not told or not all(isinstance(event, Piece) for event in told):
            async with self._reading:
                unsent += map(masked, await self._journal.read(run_id, follower.position + 1))
        if is_first:  # Pieces from before this read may belong to a reply that it has whole.
            stored = [event for event in follower.drain() if not isinstance(event, Piece)]
            follower.told.extendleft(reversed(stored))
        elif told or follower.told:
            return follower.in_order(told, unsent), bool(unsent)
        return follower.take(unsent, len(unsent)), False


def _is_same(one: Stored | None, other: Stored) -> bool:
    return one is not None and (one.type, one.at) == (other.type, other.at)


def frame(data: object) -> bytes:
    return b"data: %b\n\n" % msgspec.json.encode(data)
