"""The path of every call, from the loop, a Toolbox or an MCP client: gate, person, quota, intent, run."""

import asyncio
import copy
import inspect
from collections.abc import Sequence

from tukang.confidential import log_failure
from tukang.context import Host
from tukang.decision import Decision
from tukang.errors import UsageError
from tukang.events import CallEnded, Pending
from tukang.run.decisions import decided
from tukang.run.execution import execute
from tukang.run.gate import Cleared, Gate, facts_of, over_quota, refusal
from tukang.run.host import RunHost
from tukang.run.session import Session
from tukang.run.setup import Setup
from tukang.run.state import OpenCall
from tukang.threads import cancel_once, in_thread, outlast
from tukang.tools.tool import AnyTool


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
        calls = [(i, call) for i, call in enumerate(self._session.state.open.values()) if call.result is None]
        if len(calls) == 1:
            await self._settle(*calls[0], ())
            return
        tasks: list[asyncio.Task[OpenCall]] = []
        ordered: list[tuple[AnyTool, asyncio.Task[OpenCall]]] = []
        for position, call in calls:
            tool = self._setup.tools.get(call.call.name)
            earlier = [task for other, task in ordered if tool and _conflict(tool, other)]
            tasks.append(asyncio.create_task(self._settle(position, call, earlier)))
            if (
                tool
                and (tool.serial or tool.resource is not None)
                and position < self._setup.limits.calls_per_reply
            ):
                ordered.append((tool, tasks[-1]))
        try:
            await asyncio.gather(*tasks)
        except BaseException:
            for task in tasks:
                cancel_once(task)
            await outlast(tasks)  # None may record anything after the run's end.
            raise

    async def _settle(
        self, position: int, call: OpenCall, earlier: Sequence[asyncio.Task[OpenCall]]
    ) -> OpenCall:
        """People are asked before the call's turn comes, so they see all at once."""
        while True:
            verdict = self._gate.judge(call, position)
            if isinstance(verdict, CallEnded):
                self._session.record(verdict)
                return call
            if isinstance(verdict, Pending):
                if verdict is not call.question:
                    self._session.record(verdict)
                if not await self._ask(verdict):
                    return call
            elif earlier:
                await asyncio.wait(earlier)
                results = [task.result().result for task in earlier]
                if None in results:
                    return call
                if any(result and result.outcome == "unknown" and result.seconds for result in results):
                    message = "Not run: it must follow an earlier call, which may still be running."
                    self._session.record(
                        refusal(call, "interrupted", message, "Send it again if it is still right.")
                    )
                    return call
                earlier = ()  # Judged afresh, since those calls may have changed what this one means.
            else:
                await self._run(call, verdict)
                return call

    async def _ask(self, question: Pending) -> bool:
        approver = self._setup.approver
        if approver is None:
            return False
        await self._session.log.commit()
        async with self._reviewer:
            try:
                shown = copy.deepcopy(question)  # The approver cannot alter the record.
                is_async = inspect.iscoroutinefunction(approver)
                answer = approver(shown) if is_async else await in_thread(approver, shown)
                decision = _decision(question, await answer if inspect.isawaitable(answer) else answer)
                if shown != question and decision and decision.verdict == "approve" and decision.edit is None:
                    raise UsageError("The approver changed the arguments in place. Return them, as an edit.")
                event = decision and decided(self._session.state.started, question, decision, "approver")
            except Exception as error:
                log_failure("The approver raised, so the call stays pending.", error)
                return False
        if event:
            self._session.record(event)
        return event is not None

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


def _conflict(one: AnyTool, other: AnyTool) -> bool:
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
    if question.reason == "unknown_outcome":
        return None  # A plain yes may come from one who never looked at the reason, and would send it twice.
    return Decision("approve", edit=answer if isinstance(answer, dict) else None)
