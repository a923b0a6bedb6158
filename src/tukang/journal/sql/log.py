"""One open run: events are queued on the event loop, and written in groups on the writer's thread."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

from tukang.core.claims import Reservation
from tukang.errors import TukangError
from tukang.events import Stored
from tukang.journal.base import Entry, Listener
from tukang.journal.sql.database import Connection, Writer
from tukang.journal.sql.tip import Encoded, Tip, encoded

Release = Callable[[], Future[None] | None]

_LONGEST_DELAY = 0.01


class Log:
    def __init__(
        self,
        writer: Writer,
        tip: Tip,
        events: Sequence[Stored],
        listener: Listener,
        release: Release,
    ) -> None:
        self.events = events
        self._writer, self._tip, self._listener, self._release = writer, tip, listener, release
        self._loop = asyncio.get_running_loop()
        self._unsent: list[Encoded] = []
        self._timer: asyncio.TimerHandle | None = None
        self._heard = self._sent = 0
        # The writer's thread sets these.
        self._committed: deque[tuple[list[tuple[int, Stored]], int]] = deque()
        self._failure: TukangError | None = None
        self._written = 0
        self._released: Future[None] | None = None

    def append(self, entry: Entry) -> None:
        self._unsent.append(encoded(entry))
        self._timer = self._timer or self._loop.call_later(_LONGEST_DELAY, self._send_late)

    async def offer(self, events: Sequence[Stored]) -> bool:
        offered = [encoded(Entry(event)) for event in events]
        return await self._wait(
            self._send(False, partial(self._tip.offer, offered=offered, heard=self._heard))
        )

    async def reserve(self, intent: Entry, wanted: Reservation, durable: bool) -> bool:
        return await self._wait(
            self._send(durable, partial(self._tip.reserve, intent=encoded(intent), wanted=wanted))
        )

    async def commit(self, durable: bool = False) -> None:
        if durable or self._is_behind():
            await self._wait(self._send(durable))

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._is_behind():  # The writer lets go, since this task may be cancelled before the commit.
            await self._wait(self._send(False, is_last=True))
        else:
            self._released = self._release()
            self._tell()
        if self._released:  # Or a run that has returned would still look busy.
            await asyncio.wrap_future(self._released)

    def _is_behind(self) -> bool:
        return bool(self._unsent or self._written != self._sent or self._failure)

    def _send_late(self) -> None:
        self._timer = None
        if self._unsent:  # The next commit reports a failure.
            self._send(False).add_done_callback(self._sent_late)

    def _sent_late(self, done: asyncio.Future[bool]) -> None:
        if not done.exception():
            self._tell()

    def _send(
        self,
        durable: bool,
        how: Callable[[Connection, Sequence[Encoded]], bool] | None = None,
        is_last: bool = False,
    ) -> asyncio.Future[bool]:
        batch, self._unsent, tip = self._unsent, [], self._tip
        self._sent += 1
        outcome: list[tuple[list[tuple[int, Stored]], int]] = []

        def write(connection: Connection) -> bool:
            if self._failure:  # What follows a lost event must not be stored either.
                raise type(self._failure)(str(self._failure))
            try:
                if how:
                    return how(connection, batch)
                if batch:
                    tip.write(connection, batch)
                return True
            except TukangError as error:
                self._failure = error
                raise
            finally:
                outcome.append((tip.take_news(), tip.length))

        def then(error: TukangError | None) -> None:
            self._failure = self._failure or error
            self._committed += () if error else outcome
            self._written += 1
            if is_last:
                self._released = self._release()

        self._writer.submit(write, durable, done := self._loop.create_future(), then)
        return done

    async def _wait(self, done: asyncio.Future[bool]) -> bool:
        try:
            return await done
        finally:
            self._tell()

    def _tell(self) -> None:
        while self._committed:
            news, length = self._committed.popleft()
            self._heard += len(news)
            for position, event in news:
                self._listener.heard(position, event)
            self._listener.stored(length)
