"""Follows runs as server-sent events."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncIterator

import msgspec

from tukang.errors import JournalError
from tukang.events import Event, Finished, Text
from tukang.journal.sql import audit
from tukang.journal.sql.journal import SQLJournal
from tukang.support.threads import in_thread

_POLL_SECONDS = 0.5
_SETTLE_SECONDS = 0.03
_QUIET_SECONDS = 15
_TEXTS_KEPT = 4096


def is_end(event: Event) -> bool:
    return isinstance(event, Finished) and event.status != "paused"


class Feed:
    """Stored events come from the journal, whoever writes them. This process's own only hasten the look."""

    def __init__(self, journal: SQLJournal) -> None:
        self._journal = journal
        self._followers: dict[str, dict[asyncio.Event, deque[Text]]] = {}
        self._reading = asyncio.Semaphore(4)
        self.is_closed = False

    def __call__(self, event: Event) -> None:
        """A subscriber, called on the thread of the runs."""
        if event.run_id in self._followers:
            self._loop.call_soon_threadsafe(self._tell, event, time.time())

    def _tell(self, event: Event, at: float) -> None:
        for news, texts in self._followers.get(event.run_id, {}).items():
            if isinstance(event, Text):
                texts.append(Text(event.text, run_id=event.run_id, at=at))
            news.set()

    async def follow(self, run_id: str, position: int) -> AsyncIterator[bytes]:
        """What comes after that position, until the run ends. A pause is no end."""
        self._loop = asyncio.get_running_loop()
        news, texts = asyncio.Event(), deque[Text](maxlen=_TEXTS_KEPT)
        followers = self._followers.setdefault(run_id, {})
        followers[news] = texts
        spoke, latest = time.time(), 0.0
        try:
            yield b"retry: 1000\n\n"
            while not self.is_closed:
                news.clear()
                now = time.time()
                await asyncio.sleep(_SETTLE_SECONDS)  # What was recorded until now is then in the journal.
                async with self._reading:
                    events = await in_thread(audit.events_after, self._journal, run_id, position)
                frames = []
                for event in events:
                    position += 1
                    frames += [*_texts_between(texts, latest, event.at), _frame(event, position)]
                    latest = event.at
                frames += _texts_between(texts, latest, now)
                if frames or now - spoke > _QUIET_SECONDS:
                    spoke = now
                    yield b"".join(frames) or b":\n\n"
                if events and is_end(events[-1]):
                    return
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), _POLL_SECONDS)
        except JournalError:
            return  # The client connects again, and is told why if it lasts.
        finally:
            del followers[news]
            if not followers:
                del self._followers[run_id]


def _texts_between(texts: deque[Text], since: float, until: float) -> list[bytes]:
    taken = []
    while texts and texts[0].at <= until:
        taken.append(texts.popleft())
    return [_frame(text) for text in taken if text.at >= since]


def _frame(event: Event, position: int | None = None) -> bytes:
    label = b"" if position is None else b"id: %d\n" % position
    return b"%bdata: %b\n\n" % (label, msgspec.json.encode(event))
