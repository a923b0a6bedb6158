"""The one driver. Whoever asked for a call, it goes this way: gate, person, quota, intent, run, outcome."""

import asyncio
import math
import time
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from tukang.core.calls import CallState
from tukang.core.context import Context
from tukang.core.refusals import facts_of, refusal, skipped
from tukang.events import CallEnded, Pending
from tukang.models.base import Model
from tukang.runtime.approving import ask_approver
from tukang.runtime.callers import brake
from tukang.runtime.checks import Checks, Cleared
from tukang.runtime.execution import Attempt
from tukang.runtime.host import CallHost
from tukang.runtime.ordering import first_failure, predecessors
from tukang.runtime.outcomes import fitted
from tukang.runtime.session import Session
from tukang.runtime.setup import Setup
from tukang.support.threads import cancel_once, outlast

_MOST_QUESTIONS = 10  # An approver that always says yes must not chase a state that never stops changing.
_LISTEN_SECONDS = 0.1


class Driver:
    def __init__(self, setup: Setup, session: Session, deps: Any = None, model: Model | None = None) -> None:
        self.setup, self.session, self.deps, self.model = setup, session, deps, model
        self.checks = Checks(setup, session.state)

    def context(self, call: CallState) -> Context:
        who = self.session.state.started
        return Context(
            who.run_id, call.call.id, "", self.deps, who.principal, who.roles, CallHost(self, call)
        )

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
        asked, questions = None, 0
        while call.phase != "ended":
            if call.suspended and call.waits_on == "time":
                await asyncio.sleep(call.suspended.until - time.time())
            decision = call.decision
            verdict = await self.checks.judge(call, self.context(call))
            if call.decision is not decision:
                continue
            is_refused = isinstance(verdict, CallEnded) and verdict.outcome != "dry_run"
            if earlier and not (is_refused or call.awaits_input) and (failed := first_failure(earlier)):
                verdict = skipped(call, failed)
            if isinstance(verdict, CallEnded):
                self._end(call, verdict)
            elif isinstance(verdict, Pending) and verdict is not call.question:
                await self._pose(call, verdict)
            elif isinstance(verdict, Pending) and verdict is not asked and questions < _MOST_QUESTIONS:
                asked, questions = verdict, questions + 1
                await ask_approver(self, call, earlier)
            elif running:  # Then it is judged afresh, since those calls may change what this one means.
                await asyncio.wait(running)
                running = ()
            else:
                is_its_turn = all(each.result for each in earlier)
                if not (is_its_turn and isinstance(verdict, Cleared) and await self._run(call, verdict)):
                    return

    async def _pose(self, call: CallState, question: Pending) -> None:
        if call.waiting:  # Somebody may be deciding the one that it replaces.
            await self.session.offer(question)
        else:
            self.session.record(question)

    def _end(self, call: CallState, result: CallEnded) -> None:
        if call.children:
            self.session.interrupt(call.children)
        if tool := self.setup.tools.get(call.call.name):  # Even an invalid change is on the receipt.
            result = replace(result, risk=tool.risk)
            if result.outcome == "ok":  # A value that it waited for.
                result = replace(
                    result,
                    untrusted=tool.untrusted,
                    **fitted(result.content, result.call_id, self.setup.limits),
                )
        self.session.record(result)

    async def _run(self, call: CallState, cleared: Cleared) -> bool:
        """One attempt. False if the call can go no further for now."""
        session, stop = self.session, brake.get()
        if (stop and stop.is_pulled) or session.state.is_being_cancelled:
            return False
        if not call.children and (over := await self._over_limit(call, cleared)):
            self._end(call, over)
            return True
        changes_something = cleared.tool.risk != "low"
        if stop and (changes_something or stop.spares_reads):
            stop.in_flight.add(id(call))
        try:
            session.record(cleared.facts.intent)
            if changes_something or (session.audience and session.audience.followers):
                await session.log.commit(durable=changes_something)
            await Attempt(session, call, cleared, self.setup.limits).run()
            if changes_something:  # A kill from here on must not turn a known outcome into an unknown one.
                await session.log.commit()
        finally:
            if stop:
                stop.let_go(id(call))
        return call.waits_on != "children"

    async def _over_limit(self, call: CallState, cleared: Cleared) -> CallEnded | None:
        session, budget, intent = self.session, self.setup.limits.calls, cleared.facts.intent
        if budget and session.state.starts + session.reserving >= budget:
            facts = facts_of(intent) | {"rule": f"the budget of {budget} calls"}
            return refusal(call, "denied", f"Not run: {facts['rule']} is used up.", "Answer now.", **facts)
        if not (quotas := self.setup.quotas(cleared.tool, cleared.context.principal)):
            return None
        session.reserving += 1
        try:
            if not (full := await session.journal.reserve(quotas)):
                return None
        finally:
            session.reserving -= 1
        quota, wait = full
        message = f"Not run: the rate limit of {quota.rate.text} for {intent.tool} is used up."
        hint = f"Try again in {math.ceil(wait)} seconds, or tell the user that it was not done."
        return refusal(call, "denied", message, hint, **facts_of(intent) | {"rule": quota.rule})
