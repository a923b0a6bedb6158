"""Follows runs as server-sent events."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence

import msgspec
from msgspec.structs import replace

from tukang.errors import JournalError
from tukang.events import Erased, Event, Finished, Piece, Stored
from tukang.journal.queries import StoredJournal
from tukang.support.threads import in_thread

_POLL_SECONDS = 0.5
_QUIET_SECONDS = 15
_EVENTS_KEPT = 4096


def is_end(event: Event | None) -> bool:
    return isinstance(event, Erased) or (isinstance(event, Finished) and event.status != "paused")


class _Follower:
    """The journal gives the events and their positions. What this process told gives each piece its place."""

    def __init__(self, position: int) -> None:
        self.position, self.news = position, asyncio.Event()
        self.told = deque[Event](maxlen=_EVENTS_KEPT)
        self.last: Stored | None = None
        self._is_ahead = False
        """It has sent more than it was told, so the pieces that come now are out of date."""

    def frames(self, told: Sequence[Event], unsent: deque[Stored]) -> list[bytes]:
        """Takes from `unsent` no further than what was told, since pieces may yet come before the rest."""
        frames = []
        for event in told:
            if isinstance(event, Piece):
                frames += [] if self._is_ahead else [_frame(event)]
                continue
            count = next((n for n, each in enumerate(unsent, 1) if _is_same(each, event)), 0)
            frames += self.take(unsent, count)
            self._is_ahead = not _is_same(self.last, event)
        return frames

    def take(self, unsent: deque[Stored], count: int) -> list[bytes]:
        frames = []
        for _ in range(count):
            self.last, self.position = unsent.popleft(), self.position + 1
            frames.append(_frame(self.last, self.position))
        return frames


class Feed:
    def __init__(self, journal: StoredJournal) -> None:
        self._journal = journal
        self._followers: dict[str, set[_Follower]] = {}
        self._reading = asyncio.Semaphore(4)
        self.is_closed = False

    def __call__(self, event: Event) -> None:
        """A subscriber, called on the thread of the runs."""
        if event.run_id in self._followers:
            self._loop.call_soon_threadsafe(self._tell, event if event.at else replace(event, at=time.time()))

    def _tell(self, event: Event) -> None:
        for follower in self._followers.get(event.run_id, ()):
            follower.told.append(event)
            follower.news.set()

    async def follow(self, run_id: str, position: int) -> AsyncIterator[bytes]:
        """What comes after that position, until the run ends. A pause is no end."""
        self._loop = asyncio.get_running_loop()
        followers = self._followers.setdefault(run_id, set())
        followers.add(follower := _Follower(position))
        spoke, is_first = time.monotonic(), True
        try:
            yield b"retry: 1000\n\n"
            while not self.is_closed:
                frames, has_more = await self._next(run_id, follower, is_first)
                if frames or time.monotonic() - spoke > _QUIET_SECONDS:
                    spoke = time.monotonic()
                    yield b"".join(frames) or b":\n\n"
                if is_end(follower.last) and not has_more:
                    return
                is_first = False
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(follower.news.wait(), _POLL_SECONDS)
        except JournalError:
            return  # The client connects again, and is told why if it lasts.
        finally:
            followers.remove(follower)
            if not followers:
                del self._followers[run_id]

    async def _next(self, run_id: str, follower: _Follower, is_first: bool) -> tuple[list[bytes], bool]:
        follower.news.clear()
        told, unsent = list(follower.told), deque[Stored]()
        follower.told.clear()
        if is_first or not told or not all(isinstance(event, Piece) for event in told):
            async with self._reading:
                unsent += await in_thread(self._journal.events_after, run_id, follower.position)
        if is_first:  # Pieces from before this read may belong to a reply that it has whole.
            stored = [event for event in follower.told if not isinstance(event, Piece)]
            follower.told = deque(stored, _EVENTS_KEPT)
        elif told or follower.told:
            return follower.frames(told, unsent), bool(unsent)
        return follower.take(unsent, len(unsent)), False


def _is_same(one: Stored | None, other: Stored) -> bool:
    return one is not None and (one.type, one.at) == (other.type, other.at)


def _frame(event: Event, position: int | None = None) -> bytes:
    label = b"" if position is None else b"id: %d\n" % position
    return b"%bdata: %b\n\n" % (label, msgspec.json.encode(event))
