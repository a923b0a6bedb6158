"""One call's way to a verdict: its checks, what other runs hold, what can be found out, and the gate."""

import asyncio
import os
import time
from typing import Any

from msgspec.structs import replace

from tukang.core import gate
from tukang.core.calls import CallState
from tukang.core.refusals import confirmed, facts_of, message_of
from tukang.errors import ToolError
from tukang.events import CallEnded, Pending
from tukang.runtime.bounds import out_of_calls, over_budget, too_late
from tukang.runtime.checks import Cleared
from tukang.runtime.host import Drives
from tukang.runtime.outcomes import fitted
from tukang.runtime.reconciling import reconcile, unless_overtaken
from tukang.tools.encoding import encode
from tukang.tools.tool import AnyTool
lazy from tukang.runtime.reckoning import Reckoning, reckon, want

Verdict = CallEnded | Pending | Cleared


class Judge:
    must_look = False
    """A reservation has failed, so what is in its way must be looked at."""

    def __init__(self, driver: Drives, call: CallState) -> None:
        self._driver, self._call = driver, call

    async def verdict(self) -> Verdict:
        call = self._call
        if call.suspended and call.waits_on == "time":
            await asyncio.sleep(call.suspended.until - time.time())
        while True:
            decision = call.decision
            verdict = (call.question and await self._answered()) or await self._weigh()
            if verdict and call.decision is decision:
                return self._bounded(verdict) if call.terms.parent or type(verdict) is Pending else verdict

    def _bounded(self, verdict: Verdict) -> Verdict:
        call, session, budgets = self._call, self._driver.session, self._driver.budgets
        if isinstance(verdict, CallEnded):
            return verdict
        seen = verdict if isinstance(verdict, Pending) else verdict.facts.intent
        for limits, thread in budgets if self._would_ask(verdict) else ():
            if budget := out_of_calls(session, limits, thread, call):
                return over_budget(call, seen, budget)
        return too_late(session, budgets, call, seen) or verdict

    def _would_ask(self, verdict: Verdict) -> bool:
        """For an approval, which is in vain if the call cannot run. A question that waits already stays."""
        is_new = verdict is not self._call.question
        return is_new and isinstance(verdict, Pending) and verdict.reason == "approval"

    async def _answered(self) -> CallEnded | Pending | None:
        question, fate = self._call.question, gate.answered(self._call, time.time())
        if question and isinstance(fate, CallEnded) and fate.outcome == "confirmed":
            return await unless_overtaken(self._driver.session, fate, question.holder)
        return fate

    async def _weigh(self) -> Verdict | None:
        """None if something has changed, and the call must be weighed again."""
        call, driver = self._call, self._driver
        if isinstance(cleared := await driver.checks.check(call, driver.context(call)), CallEnded):
            if not (call.question and call.phase == "decided" and call.edit is call.decision):
                return cleared
            # The edit was recorded where the policy was not at hand.
            return replace(call.question, id=_new_id(), problem=message_of(cleared), expires=self._deadline())
        tool, policy = cleared.tool, driver.setup.policy
        if not (tool.once or tool.rate or tool.reconcile or policy.limits):
            return self._gated(cleared)
        try:
            want(call, cleared, policy)
        except ToolError as error:
            return driver.checks.stopped(call, "denied", error, **facts_of(cleared.facts.intent, "a limit"))
        found = await reckon(driver.session, call, cleared, self.must_look)
        if isinstance(found, CallEnded):  # A long result from another run is paged under this call's id.
            return replace(found, **fitted(found.content, found.call_id, driver.setup.limits))
        return await self._among_others(cleared, found) if found else None

    async def _among_others(self, cleared: Cleared, found: Reckoning) -> Verdict | None:
        call, session, verdict = self._call, self._driver.session, self._gated(cleared)
        is_rehearsed = isinstance(verdict, CallEnded) and verdict.outcome == "dry_run"
        if found.over_limit and (is_rehearsed or isinstance(verdict, Cleared) or self._would_ask(verdict)):
            return found.over_limit
        if is_rehearsed and cleared.wanted:
            session.rehearsed.append(cleared.wanted)
        is_new_doubt = (
            cleared.facts.is_in_doubt and isinstance(verdict, Pending) and verdict is not call.question
        )
        if not (is_new_doubt and (finding := await reconcile(session, call, cleared, found.doubt))):
            return verdict
        self.must_look = True
        if finding.verdict != "confirm":
            return None
        return await unless_overtaken(
            session, confirmed(finding, facts_of(cleared.facts.intent)), finding.holder
        )

    def _gated(self, cleared: Cleared) -> Verdict:
        call, facts = self._call, cleared.facts
        if facts.is_dry_run and (rehearsed := gate.rehearsal(call, facts)):
            return rehearsed
        if not facts.need_a_person(call):
            return cleared
        try:
            bound = self._binding(cleared)
        except Exception as error:
            return self._driver.checks.stopped(call, "denied", error, **facts_of(facts.intent))
        if isinstance(verdict := gate.authorise(call, facts, bound), Pending):
            return verdict
        facts.intent, cleared.context = verdict, replace(cleared.context, approved_state=bound.state)
        if cleared.wanted and call.question:
            cleared.wanted = replace(cleared.wanted, waived=call.question.over)
        return cleared

    def _binding(self, cleared: Cleared) -> gate.Binding:
        tool, question, decision = cleared.tool, self._call.question, self._call.decision
        is_same = question and tool.is_defined_as(question.definition)
        digest = question.definition if question and is_same else tool.digest
        state = as_asked = _state_of(tool, cleared.facts.intent.arguments)
        if question and decision and decision.edit is not None:
            as_asked = _state_of(tool, question.arguments) if is_same else None
        path, policy = tuple(self._driver.session.state.path_to(self._call)[:-1]), self._driver.setup.policy
        return gate.Binding(
            digest,
            tool.parameters,
            state,
            as_asked,
            time.time(),
            _new_id(),
            self._deadline(),
            path,
            policy.self_approval,
        )

    def _deadline(self) -> float | None:
        lifetime = self._driver.setup.policy.approval_expires
        return lifetime and time.time() + lifetime


def _new_id() -> str:
    return os.urandom(6).hex()


def _state_of(tool: AnyTool, arguments: dict[str, Any]) -> str | None:
    if tool.state is None:
        return None
    return encode(tool.state(tool.defaults | arguments | tool.validate(encode(arguments)).values))
