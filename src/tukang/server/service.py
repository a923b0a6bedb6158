"""What the routes share: the agent, its journal, and the runner with its bound."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any

from fastapi import HTTPException

from tukang.agent import Agent
from tukang.core.state import State
from tukang.errors import RunError, UsageError
from tukang.journal.base import no_such_run
from tukang.journal.queries import StoredJournal
from tukang.runners import MANAGED, Runner
from tukang.runners.advancing import subscribed
from tukang.runners.local import LocalRunner
from tukang.runtime.folding import read_state
from tukang.runtime.reading import Conversation, no_such_conversation, read_conversation
from tukang.runtime.scopes import Drivers
from tukang.server.feed import Feed
from tukang.server.tokens import Caller
from tukang.support.threads import in_thread
lazy from tukang.fleet import TemporalRunner


class Service:
    """With `temporal`, the address of a Temporal server, workers run the runs."""

    def __init__(
        self,
        agent: Agent,
        max_runs: int,
        temporal: str | None = None,
        erase_after: str | None = None,
        heartbeat: float | None = None,
    ) -> None:
        if not isinstance(journal := agent.setup.journal, StoredJournal):
            raise UsageError("The service needs a journal that is stored.")
        self.journal, self.feed, self.erase_after = journal, Feed(journal), erase_after
        self.agent = subscribed(agent.replace(labels={MANAGED: "service"} | agent.labels), self.feed)
        self.runner: Runner
        if temporal:
            self.runner = TemporalRunner(self.agent, temporal, heartbeat=heartbeat)
        elif heartbeat is not None:
            raise UsageError("--heartbeat is for a fleet, so it needs --temporal or TUKANG_TEMPORAL.")
        else:
            self.runner = LocalRunner(self.agent, journal, max_runs)
        self._max_runs, self._admitted = max_runs, 0
        # Each use of the journal takes a thread and a connection. Readers never queue behind starters.
        self.starting, self._reading = asyncio.Semaphore(16), asyncio.Semaphore(8)

    async def read[T](self, query: Callable[..., T], *arguments: Any) -> T:
        async with self._reading:
            return await in_thread(query, *arguments)

    async def state(self, run_id: str, caller: Caller) -> State:
        """A run that the caller may not see looks like none."""
        try:
            async with self._reading:
                state = await read_state(self.journal, run_id)
        except RunError as pruned:
            raise HTTPException(410, str(pruned)) from None
        if not state.events or not caller.may_see(state.started.principal):
            raise HTTPException(404, str(no_such_run(run_id)))
        return state

    async def conversation(self, name: str, caller: Caller) -> Conversation:
        with contextlib.suppress(RunError):
            async with self._reading:
                found = await read_conversation(self.journal, name)
            if caller.may_see(found.principal):
                return found
        raise HTTPException(404, str(no_such_conversation(name)))

    async def check_approvable(self, state: State, question_id: str) -> None:
        """An approval that cannot be acted on would stand in the way of a denial."""
        is_here = isinstance(self.runner, LocalRunner)
        for call in await Drivers.reading(self.agent.setup, state).without_tool() if is_here else ():
            if call.waiting and call.waiting.id == question_id:
                raise RunError(
                    f"The service no longer has the tool {call.waiting.tool}. Deny the call, or if the tool"
                    " was renamed, give it former_names."
                )

    @contextlib.asynccontextmanager
    async def room(self, is_turn: bool = False) -> AsyncIterator[None]:
        """Holds a place for one more run, until the runner has it."""
        if isinstance(self.runner, LocalRunner):
            # Turns in line hold no place in the runner, but must not pile up without end.
            in_line = await self.read(self.journal.count_in_line) if is_turn else 0
            in_flight = max(in_line, self.runner.in_flight)
        else:
            in_flight = await self.read(self.journal.count_in_flight)
        if in_flight + self._admitted >= self._max_runs:
            detail = f"The limit of {self._max_runs} runs in flight is reached. Nothing was started."
            raise HTTPException(429, detail, {"Retry-After": "1"})
        self._admitted += 1
        try:
            yield
        finally:
            self._admitted -= 1
