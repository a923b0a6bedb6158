"""Moves a service's runs along in its own process."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any

from tukang.agent import Agent
from tukang.confidential import log_failure
from tukang.errors import JournalError, ModelError, RunBusyError, TukangError
from tukang.events import Started
from tukang.journal.sql import audit
from tukang.journal.sql.journal import SQLJournal
from tukang.runners import MANAGED
from tukang.runtime.callers import Brake
from tukang.support.threads import background_loop, cancel_once, in_thread

_SWEEP_SECONDS = 1.0
_LONGEST_PAUSE = 60.0


def is_own(agent: Agent, started: Started) -> bool:
    """A journal can hold other programs' runs, which must not go on under this agent's tools and policy."""
    return started.labels.get(MANAGED) == agent.labels[MANAGED]


class LocalRunner:
    """The journal is the queue: whatever is not woken, or finds no room, a sweep takes up later.

    Runs have a loop of their own, on which every private method is called, so that requests do not
    queue behind their steps. `grace` is how long `stop` waits for side effects that have begun.
    """

    def __init__(self, agent: Agent, journal: SQLJournal, max_runs: int, grace: float = 8) -> None:
        self._agent = agent
        self._journal, self._max_runs, self._grace = journal, max_runs, grace
        self._advances: dict[str, Brake] = {}
        self._waking: list[str] = []
        self._again: dict[str, bool] = {}
        self._cancelling: list[str] = []
        self._retries: dict[str, tuple[float, float]] = {}
        """For a run that could not go on: its latest pause, and when that ends."""
        self._foreign: set[str] = set()
        self._is_stopping = False

    @property
    def in_flight(self) -> int:
        return len(self._waking) + len(self._advances)

    async def start(self) -> None:
        self._sweeper = asyncio.run_coroutine_threadsafe(self._keep_sweeping(), background_loop())

    async def wake(self, run_id: str, revive: bool = False) -> None:
        def hand_over() -> None:
            self._wake(run_id, revive)
            self._waking.remove(run_id)

        self._waking.append(run_id)
        background_loop().call_soon_threadsafe(hand_over)

    async def cancel(self, run_id: str) -> None:
        await _on_run_loop(self._cancel(run_id))

    async def stop(self) -> None:
        self._sweeper.cancel()
        await _on_run_loop(self._stop())

    def _wake(self, run_id: str, revive: bool = False) -> None:
        if self._is_stopping or run_id in self._cancelling:
            return
        if run_id in self._advances:  # It may be past the point where it would see what is new.
            self._again[run_id] = revive or self._again.get(run_id, False)
        elif revive or len(self._advances) < self._max_runs:  # Nothing records a revival, so it cannot wait.
            self._advances[run_id] = work = Brake()
            work.start(self._advance(run_id, revive)).add_done_callback(lambda _: self._forget(run_id))

    async def _cancel(self, run_id: str) -> None:
        self._cancelling.append(run_id)
        try:
            if work := self._advances.get(run_id):
                cancel_once(work.task)
                await asyncio.wait([work.task])
            await self._agent.cancel(run_id)
        finally:
            self._cancelling.remove(run_id)

    async def _stop(self) -> None:
        self._is_stopping = True
        if not (tasks := [work.task for work in self._advances.values()]):
            return
        for work in self._advances.values():
            work.pull()
        for task in (await asyncio.wait(tasks, timeout=self._grace))[1]:
            cancel_once(task)
        await asyncio.wait(tasks, timeout=1)

    def _forget(self, run_id: str) -> None:
        del self._advances[run_id]
        if self._again.pop(run_id, False):  # A revival that came as the run failed. No sweep would find it.
            self._wake(run_id, revive=True)

    async def _advance(self, run_id: str, revive: bool) -> None:
        try:
            await self._agent.advance(run_id, revive=revive)
            while run_id in self._again:
                await self._agent.advance(run_id, revive=self._again.pop(run_id))
        except ModelError, RunBusyError:
            pass  # The run says why it failed, or has another owner.
        except Exception as error:
            self._put_off(run_id, error)
        else:
            self._retries.pop(run_id, None)

    def _put_off(self, run_id: str, error: Exception) -> None:
        log_failure(f"Run {run_id!r} could not go on.", error)
        pause = min(2 * self._retries.get(run_id, (0.25, 0))[0], _LONGEST_PAUSE)
        self._retries[run_id] = pause, time.monotonic() + pause

    async def _keep_sweeping(self) -> None:
        while True:
            try:
                await self._sweep()
            except JournalError as error:
                log_failure("Unfinished runs could not be listed.", error)
            await asyncio.sleep(_SWEEP_SECONDS)

    async def _sweep(self) -> None:
        for run_id in await in_thread(audit.unfinished, self._journal):
            if self.in_flight >= self._max_runs:
                return
            is_due = self._retries.get(run_id, (0, 0))[1] <= time.monotonic()
            if is_due and run_id not in self._advances and run_id not in self._foreign:
                try:
                    await self._take_up(run_id)
                except TukangError as error:
                    self._put_off(run_id, error)

    async def _take_up(self, run_id: str) -> None:
        started = (await self._journal.read(run_id))[0]
        if isinstance(started, Started) and is_own(self._agent, started):
            self._wake(run_id)
        else:
            self._foreign.add(run_id)


async def _on_run_loop(work: Coroutine[Any, Any, None]) -> None:
    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, background_loop()))
