"""Moves a service's runs along in its own process."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from tukang.agent import Agent
from tukang.core.decision import current_user
from tukang.errors import ModelError, RunBusyError
from tukang.journal.queries import StoredJournal
from tukang.runners.advancing import Advance, Sweeper, finish_cancel, record_cancel
from tukang.runtime.decisions import steer
from tukang.support.threads import background_loop

_SWEEP_SECONDS = 1.0


class LocalRunner:
    """Whatever is not woken, or finds no room, a sweep takes up later.

    Runs have a loop of their own, on which every private method is called, so that requests do not
    queue behind their steps. `grace` is how long `stop` waits for side effects that have begun.
    """

    def __init__(self, agent: Agent, journal: StoredJournal, max_runs: int, grace: float = 8) -> None:
        self._agent = agent
        self._journal, self._max_runs, self._grace = journal, max_runs, grace
        self._sweeper = Sweeper(agent, journal, self._take_up, self._cancel_if_held)
        self._advances: dict[str, Advance] = {}
        self._waking: list[str] = []
        self._again: set[str] = set()
        self._cancelling: list[str] = []
        self._is_stopping = False

    @property
    def in_flight(self) -> int:
        return len(self._waking) + len(self._advances)

    async def start(self) -> None:
        sweeps = self._sweeper.keep_sweeping(_SWEEP_SECONDS, lambda: self.in_flight >= self._max_runs)
        self._sweeping = asyncio.run_coroutine_threadsafe(sweeps, background_loop())

    async def wake(self, run_id: str, revive: bool = False, by: str | None = None) -> None:
        def hand_over() -> None:
            self._wake(run_id)
            self._waking.remove(run_id)

        if revive:
            await steer(self._journal, run_id, "resume", by or current_user())
        self._waking.append(run_id)
        background_loop().call_soon_threadsafe(hand_over)

    async def cancel(self, run_id: str, by: str | None = None) -> None:
        await record_cancel(self._journal, run_id, by)
        await _on_run_loop(self._cancel(run_id))

    async def stop(self) -> None:
        self._sweeping.cancel()
        await _on_run_loop(self._stop())

    def _wake(self, run_id: str) -> None:
        if self._is_stopping or run_id in self._cancelling:
            return
        if run_id in self._advances:  # It may be past the point where it would see what is new.
            self._again.add(run_id)
        elif len(self._advances) < self._max_runs:
            self._advances[run_id] = work = Advance(self._agent, run_id)
            work.task.add_done_callback(lambda task: self._ended(run_id, task))

    def _ended(self, run_id: str, task: asyncio.Task[Any]) -> None:
        if turn := self._advances.pop(run_id).next_turn:
            self._wake(turn)
        error = None if task.cancelled() else task.exception()
        if error is None or isinstance(error, ModelError | RunBusyError):  # It says why, or has an owner.
            self._sweeper.forgive(run_id)
        else:
            self._sweeper.put_off(run_id, error)
        if run_id in self._again:
            self._again.remove(run_id)
            self._wake(run_id)

    async def _take_up(self, run_id: str) -> None:
        if run_id not in self._advances:
            self._wake(run_id)

    async def _cancel_if_held(self, run_id: str) -> None:
        if run_id in self._advances and run_id not in self._cancelling:
            await self._cancel(run_id)

    async def _cancel(self, run_id: str) -> None:
        self._cancelling.append(run_id)
        try:
            if work := self._advances.get(run_id):
                await work.cut_off()
            await finish_cancel(self._agent, run_id)
        finally:
            self._cancelling.remove(run_id)

    async def _stop(self) -> None:
        self._is_stopping = True
        await asyncio.gather(*(work.wind_down(self._grace) for work in self._advances.values()))


async def _on_run_loop(work: Coroutine[Any, Any, None]) -> None:
    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, background_loop()))
