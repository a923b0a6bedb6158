"""The path of every call, from the loop, a Toolbox or an MCP client: gate, person, quota, intent, run."""

import asyncio
import copy
import inspect
from collections.abc import Sequence

from msgspec.structs import replace

from tukang.confidential import log_failure
from tukang.core.context import Host
from tukang.core.decision import Decision
from tukang.core.gate import Cleared, Gate, facts_of, over_quota, refusal, skipped
from tukang.core.masking import masked
from tukang.core.state import OpenCall
from tukang.errors import UsageError
from tukang.events import CallEnded, Decided, Pending
from tukang.runtime.decisions import decided, edit_problem
from tukang.runtime.execution import execute
from tukang.runtime.host import RunHost
from tukang.runtime.session import Session
from tukang.runtime.setup import Approver, Setup
from tukang.support.threads import cancel_once, in_thread, outlast
from tukang.tools.tool import AnyTool

_MOST_EDITS = 10
_MOST_QUESTIONS = 10  # An approver that always says yes must not chase a state that never stops changing.


class Calls:
    def __init__(
        self, setup: Setup, session: Session, host: Host | None = None, searching: bool = False
    ) -> None:
        self._setup, self._session = setup, session
        self._gate = Gate(setup, session, host or RunHost(setup, session, None), searching)
        self._reviewer = asyncio.Lock()
        self._reserving = 0

    async def settle(self) -> None:
        """Takes each open call as far as it can go. Those that stay open are waiting for a person."""
        calls = list(self._session.state.open.values())
        if len(calls) == 1:
            await self._settle(0, calls[0], (), ())
            return
        tasks: dict[str, asyncio.Task[None]] = {}
        ordered: list[tuple[AnyTool | None, OpenCall]] = []
        for position, call in enumerate(calls):
            tool = self._setup.tools.get(call.call.name)
            if call.result is None:
                earlier = [each for other, each in ordered if tool and _follows(tool, other)]
                running = [tasks[each.call.id] for each in earlier if each.result is None]
                tasks[call.call.id] = asyncio.create_task(self._settle(position, call, earlier, running))
            is_ordered = tool is None or tool.serial or tool.resource is not None
            if is_ordered and position < self._setup.limits.calls_per_reply:
                ordered.append((tool, call))
        try:
            await asyncio.gather(*tasks.values())
        except BaseException:
            for task in tasks.values():
                cancel_once(task)
            await outlast(tasks.values())  # None may record anything after the run's end.
            raise

    async def _settle(
        self,
        position: int,
        call: OpenCall,
        earlier: Sequence[OpenCall],
        running: Sequence[asyncio.Task[None]],
    ) -> None:
        """People are asked before the call's turn comes, so they see all at once."""
        asked, questions = None, 0
        while True:
            verdict = self._gate.judge(call, position)
            is_refused = isinstance(verdict, CallEnded) and verdict.outcome != "dry_run"
            if not is_refused and (failed := _first_failure(earlier)):
                verdict = skipped(call, failed)
            if isinstance(verdict, CallEnded):
                tool = self._setup.tools.get(call.call.name)  # Even an invalid change is on the receipt.
                self._session.record(replace(verdict, risk=tool.risk) if tool else verdict)
                return
            if isinstance(verdict, Pending) and verdict is not asked:
                if verdict is not call.question:
                    self._session.record(verdict)
                asked, questions = verdict, questions + 1
                if questions <= _MOST_QUESTIONS and await self._ask(call, verdict, earlier):
                    continue
            if running:  # Then it is judged afresh, since those calls may change what this one means.
                await asyncio.wait(running)
                running = ()
                continue
            if isinstance(verdict, Cleared) and all(each.result for each in earlier):
                await self._run(call, verdict)
            return

    async def _ask(self, call: OpenCall, question: Pending, earlier: Sequence[OpenCall]) -> bool:
        approver = self._setup.approver
        if approver is None:
            return False
        await self._session.log.commit()
        async with self._reviewer:
            try:
                event = None if _first_failure(earlier) else await self._answer(approver, call, question)
            except Exception as error:
                log_failure("The approver gave no usable answer, so the call stays pending.", error)
                return False
        if event:
            self._session.record(event)
        return event is not None

    async def _answer(self, approver: Approver, call: OpenCall, question: Pending) -> Decided | None:
        """An approver whose edit is refused is told why, until it repeats itself."""
        refused: list[str] = []
        while True:
            given = masked(replace(question, problem=refused[-1]) if refused else question)
            shown = copy.deepcopy(given)  # The approver cannot alter the record.
            is_async = inspect.iscoroutinefunction(approver)
            answer = approver(shown) if is_async else await in_thread(approver, shown)
            decision = _decision(question, await answer if inspect.isawaitable(answer) else answer)
            if shown != given and decision and decision.verdict == "approve" and decision.edit is None:
                raise UsageError("The approver changed the arguments in place. Return them, as an edit.")
            if decision is None:
                return None
            event = decided(self._session.state.started, question, decision, "approver")
            if not (problem := edit_problem(call, event, self._gate)):
                return event
            if problem in refused or len(refused) == _MOST_EDITS:
                raise UsageError(f"The approver's edit is refused. {problem}")
            refused.append(problem)

    async def _run(self, call: OpenCall, cleared: Cleared) -> None:
        session, limits = self._session, self._setup.limits
        if limits.calls and session.state.calls + self._reserving >= limits.calls:
            facts = facts_of(cleared.intent) | {"rule": f"the budget of {limits.calls} calls"}
            session.record(
                refusal(call, "denied", f"Not run: {facts['rule']} is used up.", "Answer now.", **facts)
            )
            return
        if quotas := self._setup.quotas(cleared.tool, cleared.context.principal):
            self._reserving += 1
            try:
                full = await session.journal.reserve(quotas)
            finally:
                self._reserving -= 1
            if full:
                session.record(over_quota(call, cleared.intent, *full))
                return
        changes_something = cleared.tool.risk != "low"
        session.record(cleared.intent)
        if changes_something:
            await session.log.commit(durable=True)
        await execute(cleared, limits, session.record)
        if changes_something:  # A kill from here on must not turn a known outcome into an unknown one.
            await session.log.commit()


def _first_failure(calls: Sequence[OpenCall]) -> CallEnded | None:
    results = (call.result for call in calls if call.result)
    return next((each for each in results if each.incomplete or each.for_model().is_error), None)


def _follows(one: AnyTool, other: AnyTool | None) -> bool:
    if other is None:  # A misspelt name may have meant any tool.
        return one.serial or (one.resource is not None and one.risk != "low")
    if one.serial and other.serial:
        return True
    return one.resource is not None and one.resource == other.resource and not one.risk == other.risk == "low"


def _decision(question: Pending, answer: object) -> Decision | None:
    if answer is None or isinstance(answer, Decision):
        return answer
    if answer is False:
        return Decision("deny")
    if answer is not True and not isinstance(answer, dict):
        raise UsageError(
            f"An approver returns True, False, a dict of arguments, a Decision or None, not {answer!r}."
        )
    if answer == {} and question.arguments:
        raise UsageError(
            'An empty dict is no yes. To clear the arguments, return Decision("approve", edit={}).'
        )
    if question.reason == "unknown_outcome":
        return None  # A plain yes may come from one who never looked at the reason, and would send it twice.
    return Decision("approve", edit=answer if isinstance(answer, dict) else None)
