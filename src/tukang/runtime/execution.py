"""Runs one cleared call under its timeout, and records how the attempt ended."""

import asyncio
import inspect
import os
import time
from collections.abc import Awaitable
from typing import Any, cast

from tukang.core.calls import CallState
from tukang.core.limits import Limits
from tukang.core.refusals import facts_of
from tukang.events import CallEnded, Pending, Suspended
from tukang.runtime.callers import Caller, brake, caller
from tukang.runtime.checks import Cleared
from tukang.runtime.host import CallHost
from tukang.runtime.outcomes import Fields, failed, presented, timed_out
from tukang.runtime.session import Session
from tukang.support.threads import in_thread
from tukang.tools.deferred import Deferred

_CLEAN_UP_SECONDS = 1.0


class Attempt:
    def __init__(self, session: Session, call: CallState, cleared: Cleared, limits: Limits) -> None:
        self._session, self._call, self._cleared, self._limits = session, call, cleared, limits
        self._host = cast(CallHost, cleared.context.host)
        self._began = time.monotonic()

    async def run(self) -> None:
        """Records the outcome, even while being cancelled if the tool has finished."""
        cleared, tool = self._cleared, self._cleared.tool
        timeout = tool.timeout or self._limits.timeout
        # Even an async tool gets its own task, so that one which ignores cancellation can be left behind.
        work = asyncio.create_task(self._awaited()) if tool.is_async else in_thread(self._invoked)
        try:
            await asyncio.wait((work,), timeout=timeout)
            if not tool.is_async and work.done() and inspect.isawaitable(started := work.result()):
                work = asyncio.create_task(self._awaited(started))  # A sync wrapper on an async function.
                await asyncio.wait((work,), timeout=self._began + timeout - time.monotonic())
            is_late = work.cancel()
            await self._host.close()
        except asyncio.CancelledError:
            if work.cancel() and isinstance(work, asyncio.Task):
                await asyncio.wait((work,), timeout=_CLEAN_UP_SECONDS)
            await self._host.close(cancelling=True)
            if work.done() and not work.cancelled() and isinstance(work.result(), dict | Deferred):
                self._record(work.result())
            raise
        self._record(
            timed_out(cleared, timeout, isinstance(work, asyncio.Task)) if is_late else work.result()
        )

    def _record(self, outcome: Fields | Deferred | BaseException) -> None:
        call, tool, intent = self._call, self._cleared.tool, self._cleared.facts.intent
        about: dict[str, Any] = {"call_id": intent.call_id, "tool": tool.name, "parent": intent.parent}
        if self._host.has_waiting_child:  # Even if the tool caught the signal, or wrapped it in a group.
            self._session.record(Suspended(on="children", **about))
            return
        if call.children:
            self._session.interrupt(call.children)
        if isinstance(outcome, Deferred):
            deadline = outcome.timeout and time.time() + outcome.timeout
            wanted: dict[str, Any] = {"parameters": outcome.schema, "text": outcome.text, "expires": deadline}
            self._session.record(
                Pending(id=os.urandom(6).hex(), reason="input", **wanted, **facts_of(intent))
            )
            return
        if isinstance(outcome, BaseException):
            outcome = failed(self._cleared, outcome) | {"untrusted": tool.untrusted}
        self._session.record(CallEnded(seconds=round(time.monotonic() - self._began, 6), **about, **outcome))

    def _enter(self) -> None:
        """In the tool's own context."""
        session, facts = self._session, self._cleared.facts
        caller.set(Caller(facts.intent.tainted_by, facts.is_dry_run, session.state.memory.prompts))
        if (stop := brake.get()) and id(self._call) in stop.in_flight:  # What it starts must be able to end.
            brake.set(None)
        for follower in session.audience.followers if session.audience else ():
            follower.enter_call(session.run_id, facts.intent.call_id)

    def _invoked(self) -> Any:
        """The result is encoded here too: a lazy one, such as a cursor, needs this thread and timeout."""
        cleared = self._cleared
        try:
            self._enter()
            value = cleared.tool.invoke(cleared.tool.function, cleared.values, cleared.context)
            return value if inspect.isawaitable(value) else self._presented(value)
        except BaseException as error:
            return error

    async def _awaited(self, started: Awaitable[Any] | None = None) -> Any:
        cleared = self._cleared
        try:
            self._enter()
            value = started or cleared.tool.invoke(cleared.tool.function, cleared.values, cleared.context)
            return self._presented(await value)
        except BaseException as error:
            return error

    def _presented(self, value: Any) -> Fields | Deferred:
        return value if isinstance(value, Deferred) else presented(self._cleared, value, self._limits)
