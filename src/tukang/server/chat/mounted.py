"""The chat routes in a user's own app. Runs go on that app's loop, where its tools' clients live."""

import asyncio
import contextlib
import contextvars
import inspect
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from fastapi import HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.routing import Router

from tukang.agent import Agent
from tukang.confidential import log_failure
from tukang.errors import ModelError, RunBusyError, UsageError
from tukang.events import Finished
from tukang.journal.base import checked_name
from tukang.journal.queries import StoredJournal
from tukang.runners import MANAGED
from tukang.runners.advancing import Sweeper, finish_cancel, subscribed
from tukang.runtime.callers import Brake
from tukang.server.chat.routes import routes
from tukang.server.chat.turns import Chats, ChatUser
from tukang.server.feed import Feed

SignIn = Callable[[Request], Awaitable[ChatUser | None] | ChatUser | None]


class ChatRouter(Router):
    """Mount it. `name` marks its runs, so that agents which share a journal take up only their own."""

    def __init__(self, agent: Agent, sign_in: SignIn, *, name: str, max_runs: int = 1000) -> None:
        journal, label = agent.setup.journal, f"chat {checked_name('The name', name)}"
        self._feed, self._sign_in, self._max_runs = Feed(journal), sign_in, max_runs
        self._agent = agent = subscribed(agent.replace(labels=agent.labels | {MANAGED: label}), self._feed)
        self._work: dict[str, Brake] = {}
        self._again: set[str] = set()
        self._admitted = 0
        self._sweeper, self._sweeping = None, list[asyncio.Task[None]]()
        if isinstance(journal, StoredJournal):
            self._sweeper = Sweeper(agent, journal, self._take_up, partial(finish_cancel, agent))
        super().__init__(routes(Chats(agent, self._feed, self._wake, self._room), self._identify))

    @contextlib.asynccontextmanager
    async def running(self, app: object = None, grace: float = 8) -> AsyncIterator[None]:
        """A lifespan. It takes up unfinished runs, and at the end gives changes in flight `grace` seconds."""
        self._feed.is_closed = False
        self._sweep()
        try:
            yield
        finally:
            self._feed.is_closed = True
            for task in self._sweeping:
                task.cancel()
            for work in self._work.values():
                work.pull()
            if self._work:
                await asyncio.wait([work.task for work in self._work.values()], timeout=grace)

    def _sweep(self) -> None:
        if self._sweeper and all(task.done() for task in self._sweeping):
            sweeps = self._sweeper.keep_sweeping(1, self._is_full)
            self._sweeping = [asyncio.create_task(sweeps, context=contextvars.Context())]

    async def _identify(self, request: Request) -> ChatUser:
        self._sweep()  # A mounted router is not told that its app has started.
        found = await run_in_threadpool(self._sign_in, request)
        if (user := await found if inspect.isawaitable(found) else found) is None:
            raise HTTPException(401, "Sign in first.")
        if not isinstance(user, ChatUser):
            raise UsageError(f"sign_in returns a ChatUser or None, not a {type(user).__name__}.")
        return user

    def _is_full(self) -> bool:
        return len(self._work) + self._admitted >= self._max_runs

    @contextlib.asynccontextmanager
    async def _room(self, is_turn: bool) -> AsyncIterator[None]:
        if self._is_full():
            raise HTTPException(
                429, "Too many runs are in flight. Nothing was started.", {"Retry-After": "1"}
            )
        self._admitted += 1
        try:
            yield
        finally:
            self._admitted -= 1

    async def _take_up(self, run_id: str) -> None:
        if run_id not in self._work:
            self._start(run_id)

    async def _wake(self, run_id: str) -> None:
        self._start(run_id)

    def _start(self, run_id: str) -> None:
        self._again.add(run_id)  # One that is under way may be past the point where it would see the news.
        if run_id not in self._work and not self._feed.is_closed:
            self._work[run_id] = Brake()
            # Apart from the context of whichever request woke it.
            contextvars.Context().run(self._work[run_id].start, self._advance(run_id))

    async def _advance(self, run_id: str) -> None:
        try:
            while run_id in self._again and not self._feed.is_closed:
                self._again.remove(run_id)
                try:
                    last = (await self._agent.advance(run_id)).events[-1]
                except RunBusyError:  # It has waited for its turn, or for another owner.
                    self._again.add(run_id)
                    continue
                if self._sweeper:
                    self._sweeper.forgive(run_id)
                elif isinstance(last, Finished) and last.until:
                    asyncio.get_running_loop().call_later(last.until - time.time(), self._start, run_id)
        except ModelError:
            pass  # The run says why.
        except Exception as error:
            if self._sweeper:
                self._sweeper.put_off(run_id, error)
            else:
                log_failure(f"Run {run_id!r} could not go on.", error)
        finally:
            del self._work[run_id]
