"""The one driver. Whoever asked for a call, it goes this way: gate, person, quota, intent, run, outcome."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from tukang.core.calls import CallState
from tukang.core.context import Context
from tukang.core.refusals import facts_of, put_off, refusal, skipped
from tukang.errors import RunError
from tukang.events import CallEnded, Pending
from tukang.runtime.bounds import Budgets, out_of_calls, over_budget
from tukang.runtime.callers import brake
from tukang.runtime.checks import Checks, Cleared
from tukang.runtime.execution import Attempt
from tukang.runtime.host import CallHost
from tukang.runtime.judging import Judge
from tukang.runtime.ordering import first_failure, predecessors
from tukang.runtime.outcomes import fitted
from tukang.runtime.recovering import recover
from tukang.runtime.session import Session
from tukang.runtime.setup import Setup
from tukang.runtime.workers import GRACE_SECONDS
from tukang.support.slots import Seat
from tukang.support.threads import cancel_once, outlast
from tukang.tools.tool import FOR_EVER, AnyTool
lazy from tukang.runtime.approving import ask_approver
lazy from tukang.runtime.early import EarlyCalls

_MOST_QUESTIONS = 10  # An approver that always says yes must not chase a state that never stops changing.
_MOST_ATTEMPTS = 3
"""In one go, at a call that is each time found not to have happened."""
_LISTEN_SECONDS = 0.1


class Driver:
    """For the calls that are made under one set of tools and rules."""

    early: EarlyCalls | None = None
    """Those of the reply at hand."""

    def __init__(
        self, setup: Setup, session: Session, deps: Any = None, budgets: Budgets | None = None
    ) -> None:
        self.setup, self.session, self.deps = setup, session, deps
        self.budgets: Budgets = budgets or ((setup.limits, ""),)
        self.checks = Checks(setup, session.state)

    def context(self, call: CallState) -> Context:
        context = Context.of(self.session.state.started, self.deps, call.call.id, CallHost(self, call))
        # An answer that may have been used is not given twice: a repeat starts from the top.
        return replace(context, answer=call.answer) if call.answer and not call.may_have_happened else context

    async def under(self, call: CallState) -> Driver:
        """For the call's children."""
        tool = self.setup.tool(call.call.name)
        return await self._inside(tool, call.call.id) if tool else self

    async def handed_to(self, path: Sequence[str], thread: str) -> Driver:
        driver = self
        for name in path:
            if not ((tool := driver.setup.tool(name)) and tool.hands_over):
                raise RunError(f"The run was handed over by {name}, a tool that this agent lacks.")
            driver = await driver._inside(tool, thread)
        return driver

    async def _inside(self, tool: AnyTool, thread: str) -> Driver:
        if (setup := self.setup.under(tool)) is self.setup:
            return self
        setup = await setup.for_run(Context.of(self.session.state.started, self.deps))
        own = [(setup.limits, thread)] if setup.origin is not self.setup.origin else []
        return Driver(setup, self.session, self.deps, (*self.budgets, *own))

    async def settle(self, calls: Sequence[CallState]) -> None:
        """Takes calls that were asked for together as far as they go. Those that stay open are waiting."""
        session, news = self.session, -1
        if len(calls) > 1:
            await self._settle_together(calls)
        while len(calls) == 1 and calls[0].phase != "ended" and news != session.news:
            news = session.news
            await self._advance(calls[0], (), ())

    async def _settle_together(self, calls: Sequence[CallState]) -> None:
        """A call that is decided while its siblings run goes on at once."""
        session, news = self.session, -1
        before = predecessors(calls, self.setup)
        tasks: dict[str, asyncio.Task[None]] = {}
        try:
            while tasks or news != session.news:
                if news != session.news:
                    news = session.news
                    for call, earlier in zip(calls, before, strict=True):
                        if call.phase != "ended" and call.call.id not in tasks:
                            running = [tasks[each.call.id] for each in earlier if each.call.id in tasks]
                            tasks[call.call.id] = asyncio.create_task(self._advance(call, earlier, running))
                if tasks:
                    await asyncio.wait(tasks.values(), timeout=_LISTEN_SECONDS, return_when="FIRST_EXCEPTION")
                for call_id in [call_id for call_id, task in tasks.items() if task.done()]:
                    tasks.pop(call_id).result()
                if tasks and session.state.pending:
                    await session.listen()
        except BaseException:
            for task in tasks.values():
                cancel_once(task)
            await outlast(tasks.values())  # None may record anything after the run's end.
            await asyncio.gather(*tasks.values(), return_exceptions=True)
            raise

    async def _advance(
        self, call: CallState, earlier: Sequence[CallState], running: Sequence[asyncio.Task[None]]
    ) -> None:
        """People are asked before the call's turn comes, so they see all at once."""
        judge, asked, questions, most_attempts = Judge(self, call), None, 0, call.attempts + _MOST_ATTEMPTS
        if call.children and not self.setup.approver and self.session.state.is_held_up(call, time.time()):
            return
        with Seat() as seat:
            while call.phase != "ended":
                verdict = await judge.verdict()
                is_refused = isinstance(verdict, CallEnded) and verdict.outcome != "dry_run"
                if earlier and not (is_refused or call.awaits_input) and (failed := first_failure(earlier)):
                    verdict = skipped(call, failed)
                if isinstance(verdict, CallEnded):
                    self._end(call, verdict)
                elif isinstance(verdict, Pending) and verdict is not call.question:
                    seat.leave()
                    await self._pose(call, verdict)
                elif isinstance(verdict, Pending) and verdict is not asked and questions < _MOST_QUESTIONS:
                    asked, questions = verdict, questions + 1
                    await ask_approver(self, call, earlier)
                elif running:  # Then it is judged afresh, since those calls may change what this one means.
                    await asyncio.wait(running)
                    running = ()
                elif (
                    not isinstance(verdict, Cleared)
                    or self.session.is_stopping
                    or not all(each.result for each in earlier)
                ):
                    return
                elif verdict.tool.slots and not seat.take_if_free(verdict.tool.slots):
                    await self._queue(call, verdict, seat)
                else:
                    judge.must_look |= not await self._run(call, verdict, seat, most_attempts)
                    if call.waits_on == "children":
                        return

    async def _queue(self, call: CallState, cleared: Cleared, seat: Seat) -> None:
        tool = cleared.tool
        if tool.slots and not await seat.take(tool.slots, cleared.timeout + GRACE_SECONDS):
            message = f"Not run: {tool.name} is at its limit of calls at once, and none of them ends."
            facts = facts_of(cleared.facts.intent, f"concurrency= of {tool.name}")
            self._end(call, refusal(call, "denied", message, "Tell the user.", **facts))

    async def _pose(self, call: CallState, question: Pending) -> None:
        if call.waiting:  # Somebody may be deciding the one that it replaces.
            await self.session.offer(question)
        else:
            self.session.record(question)

    def _end(self, call: CallState, result: CallEnded) -> None:
        if call.children:
            self.session.interrupt(call.children)
        if tool := self.setup.tool(call.call.name):  # Even an invalid change is on the receipt.
            result = replace(result, risk=tool.risk)
            if result.outcome == "ok":  # A value that it waited for.
                result = replace(
                    result,
                    untrusted=tool.untrusted,
                    **fitted(result.content, result.call_id, self.setup.limits),
                )
        self.session.record(result)

    async def _run(self, call: CallState, cleared: Cleared, seat: Seat, most_attempts: int) -> bool:
        """One attempt. False if something was in the way of its reservation."""
        session, stop = self.session, brake.get()
        for limits, thread in self.budgets:
            if limits.calls and (budget := out_of_calls(session, limits, thread, call)):
                self._end(call, over_budget(call, cleared.facts.intent, budget))
                return True
        changes_something = cleared.tool.risk != "low"
        if stop and (changes_something or (stop.spares_reads and cleared.timeout < FOR_EVER)):
            stop.in_flight.add(id(call))
        try:
            if not cleared.wanted:
                session.record(cleared.facts.intent)
                if changes_something or (session.audience and session.audience.followers):
                    await session.log.commit(durable=changes_something)
            elif not await session.reserve(cleared.facts.intent, cleared.wanted):
                return False
            if session.state.is_being_cancelled:  # That commit has brought word of it.
                session.record(put_off(cleared.facts.intent))
                return True
            attempt = self.early.take_over(call, cleared) if self.early else None
            attempt = attempt or Attempt(session, call, cleared, self.setup.limits, seat.pass_on())
            ending = await attempt.run()
            if isinstance(ending, CallEnded) and ending.outcome != "ok":
                await recover(session, call, cleared, ending, attempt.may_pass, call.attempts < most_attempts)
            else:
                session.record(ending)
            if changes_something:  # A kill from here on must not turn a known outcome into an unknown one.
                await session.log.commit()
        finally:
            if stop:
                stop.let_go(id(call))
        return True
