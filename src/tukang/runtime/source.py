"""What every source of calls that owns a run does alike: begin, stop, pause and fail."""

import asyncio

from tukang.confidential import scrub_error
from tukang.errors import JournalError
from tukang.events import Finished
from tukang.runtime.callers import brake
from tukang.runtime.conversations import take_turn
from tukang.runtime.loop import Loop
from tukang.runtime.scopes import Drivers
from tukang.runtime.session import Session
from tukang.support.argument_text import well_formed
from tukang.tools.answers import AnswerType


class Source:
    _session: Session

    async def run(self, patience: float) -> None:
        """Goes on until the run is done, fails or waits. `patience` bounds its wait for an earlier turn."""
        session = self._session
        if session.state.standing in ("done", "undone"):
            return
        started = session.state.started
        if started.conversation and started.source == "agent" and not session.also_holds:
            await take_turn(session, patience)
        if session.state.standing != "paused":
            session.wake()
        try:
            await session.log.commit()  # A journal that cannot be written is found before any cost.
            await self._go_on()
        except asyncio.CancelledError, JournalError:  # Neither is the run's own failure.
            raise
        except BaseException as error:  # Open calls stay open, as after a crash.
            session.record(Finished("failed", error=well_formed(scrub_error(str(error) or repr(error)))))
            raise

    async def _go_on(self) -> None:
        raise NotImplementedError

    def _is_stopped(self) -> bool:
        if (stop := brake.get()) and stop.is_pulled:
            raise asyncio.CancelledError
        if is_asked_to := self._session.state.is_being_cancelled:
            self._session.cancel()
        return is_asked_to

    async def _pause(self) -> bool:
        """False if a decision came first."""
        state = self._session.state
        deadlines = [each.expires for each in state.pending if each.reason == "input" and each.expires]
        pause = Finished("paused", until=min(deadlines, default=None))
        return state.standing == "paused" or await self._session.offer(pause)


class Answering(Source):
    """The run's own model, until it has an answer."""

    def __init__(self, drivers: Drivers, answer: AnswerType | None) -> None:
        self._drivers, self._session, self._answer = drivers, drivers.session, answer

    async def _go_on(self) -> None:
        if self._is_stopped():
            return
        loop = Loop(await self._drivers.top(), "", self._answer)
        while not (ending := await loop.advance()):
            if self._is_stopped() or self._session.state.undoing or await self._pause():
                return
        self._session.record(ending)
