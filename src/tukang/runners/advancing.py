"""What the local runner and the fleet both do: find their runs, take them further, and stop them."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import cast

from tukang.agent import Agent
from tukang.confidential import log_failure
from tukang.core.decision import current_user
from tukang.errors import RunBusyError, RunError, TukangError
from tukang.events import Finished, Started
from tukang.journal import Journal
from tukang.journal.queries import StoredJournal
from tukang.runners import MANAGED
from tukang.runtime.audience import Subscriber
from tukang.runtime.callers import Brake
from tukang.runtime.decisions import steer
from tukang.runtime.folding import read_state
from tukang.runtime.scopes import Drivers
from tukang.runtime.session import Session
from tukang.support.threads import cancel_once, in_thread, outlast

_LONGEST_PAUSE = 30.0

Action = Callable[[str], Awaitable[object]]


def subscribed(agent: Agent, subscriber: Subscriber) -> Agent:
    """The agent with one more subscriber, which is told first."""
    return agent.replace(on_event=[subscriber, *agent.setup.subscribers])


def is_own(agent: Agent, started: Started) -> bool:
    """A journal can hold other programs' runs, which must not go on under this agent's tools and policy.

    A worker's agent has no label, as its fleet has a journal to itself. It takes every managed run.
    """
    label = started.labels.get(MANAGED)
    return label is not None and label == agent.labels.get(MANAGED, label)


def pause_after(failures: int) -> float:
    return min(failures / 2, _LONGEST_PAUSE)


async def record_cancel(journal: Journal, run_id: str, by: str | None) -> None:
    if by or not (await read_state(journal, run_id)).is_being_cancelled:
        await steer(journal, run_id, "cancel", by or current_user())


async def finish_cancel(agent: Agent, run_id: str) -> None:
    """Acts only on what is recorded, so that word which comes late cannot stop a run that was resumed."""
    if (await read_state(agent.setup.journal, run_id)).is_being_cancelled:
        await agent.cancel(run_id)


async def next_turn(agent: Agent, run_id: str) -> str | None:
    """Another turn of the run's conversation that is now first in line, if it is this agent's to take on."""
    journal = cast(StoredJournal, agent.setup.journal)
    with contextlib.suppress(TukangError):  # A sweep finds it too.
        if (line := await in_thread(journal.line_of, run_id)) and line[0] != run_id:
            return line[0] if is_own(agent, (await read_state(journal, line[0])).started) else None
    return None


async def _advance(agent: Agent, run_id: str) -> None:
    try:
        await agent.advance(run_id)
    except RunError as error:
        if isinstance(error, RunBusyError) or not await _set_aside(agent, run_id):
            raise


async def _set_aside(agent: Agent, run_id: str) -> bool:
    """Trying again will not bring a tool back, so the run waits for a person."""
    async with Session(agent.setup.journal, run_id, agent.setup.subscribers) as session:
        state = session.state
        if not (stuck := await Drivers(agent.setup, session).without_tool()):
            return False
        if state.is_being_cancelled:
            session.cancel()
        elif state.standing in ("running", "ready") or (state.finished and state.finished.until):
            lacked = ", ".join(sorted({call.call.name for call in stuck if call.decision}))
            error = (
                f"A call to {lacked} is approved, but the tool is gone. Cancel the run, or bring the tool"
                " back, or give it former_names if it was renamed, and resume."
            )
            return await session.offer(Finished("failed", error=error) if lacked else Finished("paused"))
    return True


class Advance(Brake):
    """Takes a run as far as it can go. Stopping it leaves the run for its next owner."""

    def __init__(self, agent: Agent, run_id: str, spares_reads: bool = False) -> None:
        super().__init__(spares_reads)
        self.next_turn: str | None = None
        """For the runner to wake, once this has ended."""
        self.start(self._in_its_turn(agent, run_id))

    async def _in_its_turn(self, agent: Agent, run_id: str) -> None:
        """A turn that is not first in line leaves at once, or such turns could take every place."""
        line = await in_thread(cast(StoredJournal, agent.setup.journal).line_of, run_id)
        try:
            if not line or run_id not in line[1:]:
                await _advance(agent, run_id)
        finally:
            if line is not None and not self.task.cancelling():
                self.next_turn = await next_turn(agent, run_id)

    async def cut_off(self) -> None:
        cancel_once(self.task)
        await outlast([self.task])

    async def wind_down(self, grace: float | None = None) -> None:
        """Lets the changes in flight end, for `grace` seconds at most."""
        self.pull()
        if grace is None:
            await outlast([self.task])
        elif (await asyncio.wait([self.task], timeout=grace))[1]:
            cancel_once(self.task)
            await asyncio.wait([self.task], timeout=1)


class Sweeper:
    """The journal is the queue. What is recorded there, or falls due, is acted on though nobody is told."""

    def __init__(self, agent: Agent, journal: StoredJournal, advance: Action, cancel: Action) -> None:
        self._agent, self._journal, self._advance, self._cancel = agent, journal, advance, cancel
        self._is_own: dict[str, bool] = {}
        self._failures: dict[str, tuple[int, float]] = {}
        """For a run that could not go on: how often, and when its pause ends."""

    async def keep_sweeping(self, seconds: float, is_full: Callable[[], bool] = lambda: False) -> None:
        while True:
            try:
                await self._sweep(is_full)
            except TukangError as error:
                log_failure("Unfinished runs could not be listed.", error)
            await asyncio.sleep(seconds)

    def put_off(self, run_id: str, error: BaseException) -> None:
        log_failure(f"Run {run_id!r} could not go on.", error)
        failures = self._failures.get(run_id, (0, 0))[0] + 1
        self._failures[run_id] = failures, time.monotonic() + pause_after(failures)

    def forgive(self, run_id: str) -> None:
        self._failures.pop(run_id, None)

    async def _sweep(self, is_full: Callable[[], bool]) -> None:
        for run_id in (cancelled := await in_thread(self._journal.being_cancelled)):
            await self._take_up(run_id, self._cancel)
        for run_id in (unfinished := await in_thread(self._journal.unfinished)):
            if is_full():
                break
            await self._take_up(run_id, self._advance)
        for run_id in self._is_own.keys() - {*cancelled, *unfinished}:
            del self._is_own[run_id]

    async def _take_up(self, run_id: str, act: Action) -> None:
        if self._failures.get(run_id, (0, 0))[1] > time.monotonic():
            return
        try:
            if run_id not in self._is_own:
                first = (await self._journal.read(run_id))[0]
                self._is_own[run_id] = isinstance(first, Started) and is_own(self._agent, first)
            if self._is_own[run_id]:
                await act(run_id)
        except TukangError as error:  # One altered run must not hide the others.
            self.put_off(run_id, error)
