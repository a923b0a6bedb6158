"""Runs one cleared call under its timeout, and says how the attempt ended."""

import asyncio
import inspect
import os
import time
from collections.abc import Awaitable
from contextlib import nullcontext
from typing import Any, cast

from msgspec.structs import replace

from tukang.core.calls import CallState
from tukang.core.limits import Limits
from tukang.core.refusals import facts_of
from tukang.errors import ToolError, UnknownOutcomeError
from tukang.events import CallEnded, Pending, Suspended
from tukang.events.memory import MARKS_KEPT
from tukang.runtime import workers
from tukang.runtime.callers import Caller, brake, caller
from tukang.runtime.checks import Cleared
from tukang.runtime.host import CallHost
from tukang.runtime.outcomes import Fields, failed, presented, timed_out
from tukang.runtime.session import Session
from tukang.support.slots import Slots
from tukang.support.threads import in_thread
from tukang.tools.deferred import Deferred
lazy from tukang.policy.results import marks_of

_CLEAN_UP_SECONDS = 1.0

Ending = CallEnded | Pending | Suspended
Yield = Fields | Deferred | BaseException


class Attempt:
    is_late = False

    def __init__(
        self, session: Session, call: CallState, cleared: Cleared, limits: Limits, slots: Slots | None
    ) -> None:
        """It gives back one of `slots` once the tool has really stopped."""
        self._session, self._call, self._cleared, self._limits = session, call, cleared, limits
        self._host = cast(CallHost, cleared.context.host)
        self._began = time.monotonic()
        self.may_pass = False
        """It failed in a way that need not happen again."""
        key = cleared.facts.intent.key
        self._watch = (
            workers.Watch(key, slots)
            if slots or cleared.facts.intent.worker or cleared.tool.retries
            else None
        )

    async def run(self) -> Ending:
        """While being cancelled, it records the outcome itself if the tool has finished."""
        with self._watch or nullcontext():
            return self._ending(await self._run())

    def _task(self, started: Awaitable[Any] | None = None) -> asyncio.Task[Any]:
        task = asyncio.create_task(self._awaited(started), eager_start=True)
        if (watch := self._watch) and not task.done():
            watch.hold()
            task.add_done_callback(lambda _: watch.let_go())
        return task

    def _thread(self) -> asyncio.Future[Any]:
        if self._watch:
            self._watch.hold()
        return in_thread(self._invoked)

    async def _run(self) -> Yield:
        cleared, tool = self._cleared, self._cleared.tool
        timeout = cleared.timeout
        # Even an async tool gets its own task, so that one which ignores cancellation can be left behind.
        work = self._task() if tool.is_async else self._thread()
        try:
            if not work.done():
                await asyncio.wait((work,), timeout=timeout)
            if not tool.is_async and work.done() and inspect.isawaitable(started := work.result()):
                work = self._task(started)  # A sync wrapper on an async function.
                await asyncio.wait((work,), timeout=self._began + timeout - time.monotonic())
            if is_late := work.cancel():
                changes = await self._host.give_up()
            else:
                await self._host.close()
        except asyncio.CancelledError:
            if work.cancel() and isinstance(work, asyncio.Task):
                await asyncio.wait((work,), timeout=_CLEAN_UP_SECONDS)
            await self._host.close(cancelling=True)
            if work.done() and not work.cancelled() and isinstance(work.result(), (dict, Deferred)):
                self._salvage(work.result())
            raise
        if is_late:
            self.is_late = self.may_pass = True
            return timed_out(cleared, timeout, isinstance(work, asyncio.Task), changes)
        outcome: Yield = work.result()
        return outcome

    def _salvage(self, outcome: Yield) -> None:
        self._session.record(self._ending(outcome))

    def _ending(self, outcome: Yield) -> Ending:
        call, tool, intent = self._call, self._cleared.tool, self._cleared.facts.intent
        about: dict[str, Any] = {"call_id": intent.call_id, "tool": tool.name, "parent": intent.parent}
        if self._host.has_waiting_child:  # Even if the tool caught the signal, or wrapped it in a group.
            return Suspended(on="children", **about)
        if call.children:
            self._session.interrupt(call.children)
        if isinstance(outcome, Deferred):
            deadline = outcome.timeout and time.time() + outcome.timeout
            wanted: dict[str, Any] = {"parameters": outcome.schema, "text": outcome.text, "expires": deadline}
            wanted["goes_on"] = outcome.state
            wanted["path"] = tuple(self._session.state.path_to(call)[:-1])
            return Pending(id=os.urandom(6).hex(), reason="input", **wanted, **facts_of(intent))
        if isinstance(outcome, BaseException):
            self.may_pass = not isinstance(outcome, ToolError) or isinstance(outcome, UnknownOutcomeError)
            outcome = failed(self._cleared, outcome) | {"untrusted": tool.untrusted}
        if tool.computed or self._host.has_asked_model:  # Its errors too, which a parent may pass on.
            about["computed"] = True
        if intent.worker and outcome["outcome"] == "unknown":
            about["worker"] = workers.this_worker() if self.is_late else workers.STOPPED
        ended = CallEnded(seconds=round(time.monotonic() - self._began, 6), **about, **outcome)
        if sources := self._cleared.sources:
            return replace(ended, found=marks_of(self._session.state, ended, sources)[:MARKS_KEPT])
        return ended

    def _enter(self) -> None:
        """In the tool's own context."""
        session, facts = self._session, self._cleared.facts
        prompts = session.state.memory.prompts
        caller.set(Caller(facts.intent.tainted_by, facts.is_dry_run, prompts, session.run_id))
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
        finally:
            if self._watch:
                self._watch.let_go()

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
