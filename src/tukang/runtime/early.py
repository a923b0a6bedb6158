"""Starts lookups while their reply still streams. The driver takes over those that it clears too."""

import asyncio
import os
import sys
import time
from typing import Self

from msgspec.structs import replace

from tukang.core.calls import CallState, Terms
from tukang.core.dialogue import Dialogue
from tukang.core.limits import Limits
from tukang.core.refusals import facts_of, failure
from tukang.events import CallEnded, Requested
from tukang.messages import Call
from tukang.runtime.admitting import admitted, call_key
from tukang.runtime.checks import Cleared
from tukang.runtime.execution import Attempt, Yield
from tukang.runtime.host import Drives
from tukang.runtime.outcomes import fitted
from tukang.runtime.session import Session
from tukang.support.threads import cancel_once, outlast
from tukang.tools.registry import RemoteTool
from tukang.tools.tool import AnyTool

_DROPPED = failure("It started before the end of its reply, and its result was not used.", "")


class _Ahead(Attempt):
    """Runs under an id of its own, and records nothing."""

    def __init__(self, session: Session, call: CallState, cleared: Cleared, limits: Limits) -> None:
        # A long result is shortened later, since the note on paging names the call's real id.
        super().__init__(session, call, cleared, replace(limits, result_chars=sys.maxsize), None)
        self.call, self.cleared, self.seconds = call.call, cleared, 0.0
        self.task = asyncio.create_task(self._timed(), eager_start=True)

    async def _timed(self) -> Yield:
        try:
            return await self._run()
        finally:
            self.seconds = time.monotonic() - self._began

    def _salvage(self, outcome: Yield) -> None: ...


class _TakenOver(Attempt):
    ahead: _Ahead

    async def _run(self) -> Yield:
        outcome = await self.ahead.task
        self.is_late = self.may_pass = self.ahead.is_late
        self._began = time.monotonic() - self.ahead.seconds
        if isinstance(outcome, dict):
            return outcome | fitted(outcome["content"], self._call.call.id, self._limits)
        return outcome


class EarlyCalls:
    """For one reply and its calls. On leaving, what was not taken over is stopped and put on record."""

    def __init__(self, driver: Drives, dialogue: Dialogue, thread: str) -> None:
        self._driver, self._dialogue, self._thread = driver, dialogue, thread
        self._position, self._name, self._pieces = 0, "", list[str]()
        self._is_open = not any(limits.calls for limits, _ in driver.budgets)
        self._checks: list[asyncio.Task[None]] = []
        self._ahead: dict[int, _Ahead] = {}

    def hear(self, position: int, name: str, piece: str) -> None:
        """A call is looked at once the next has begun, so that a reply with one call costs no check."""
        if position != self._position and self._is_open:
            tool = self._driver.setup.tool(self._name)
            # Nothing overtakes what may be a change, or a call that has not been seen.
            self._is_open = position == self._position + 1 and tool is not None and _only_reads(tool)
            if self._is_open and tool and self._is_plain(tool):
                work = self._start(self._position, self._name, "".join(self._pieces))
                self._checks.append(asyncio.create_task(work))
            self._position, self._pieces = position, []
        if self._is_open:
            self._name = name
            self._pieces.append(piece)

    def close(self) -> None:
        """The reply has ended, so a call that is still being checked is left to the driver."""
        self._is_open = False
        for task in self._checks:
            cancel_once(task)

    def _is_plain(self, tool: AnyTool) -> bool:
        """A Context would give the call's id, which is not yet known, and a way to make other calls."""
        is_bound = tool.serial or tool.slots or tool.rate or self._driver.setup.policy.limits_on(tool.name)
        is_linked = tool.takes_context or isinstance(tool, RemoteTool)
        return not (is_bound or is_linked or tool.outward or tool.takes_secrets)

    async def _start(self, position: int, name: str, arguments: str) -> None:
        driver, dialogue, session = self._driver, self._dialogue, self._driver.session
        [asked] = admitted([Call(f"early_{os.urandom(6).hex()}", name, arguments)], driver.setup.limits)
        is_dry_run = bool(self._thread) and session.state.calls[self._thread].terms.dry_run
        taint = session.state.memory.tainted_by
        terms = Terms("model", self._thread, taint, is_dry_run, "end", dialogue.tool_choice)
        call = CallState(asked, replace(terms, agent=dialogue.agent), position)
        cleared = await driver.checks.check(call, driver.context(call))
        if not isinstance(cleared, Cleared) or session.is_stopping or session.state.undoing:
            return
        facts = cleared.facts
        if facts.intent.effect == "allow" and not (facts.need_a_person(call) or facts.intent.in_doubt):
            self._ahead[position] = _Ahead(session, call, cleared, driver.setup.limits)

    def take_over(self, call: CallState, cleared: Cleared) -> Attempt | None:
        """The attempt that is under way, if it is at just the call that the driver has cleared."""
        ahead = self._ahead.get(call.position)
        if not ahead or call.terms.parent != self._thread or call.question or call.attempts > 1:
            return None
        then, now = ahead.cleared.facts.intent, cleared.facts.intent
        if ahead.cleared.tool is not cleared.tool or then.resolved != now.resolved:
            return None
        if call_key("", ahead.call.arguments) != call_key("", call.call.arguments):
            return None
        earlier = (self._driver.setup.tool(each.call.name) for each in self._dialogue.step[: call.position])
        if not all(tool and _only_reads(tool) for tool in earlier):  # The reply is not what was streamed.
            return None
        attempt = _TakenOver(self._driver.session, call, cleared, self._driver.setup.limits, None)
        attempt.ahead = self._ahead.pop(call.position)
        return attempt

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()
        dropped = list(self._ahead.values())
        for each in dropped:
            cancel_once(each.task)
        if tasks := [*self._checks, *(each.task for each in dropped)]:
            try:
                await asyncio.wait(tasks)
            finally:
                await outlast(tasks)
                for each in dropped:
                    self._record(each)

    def _record(self, ahead: _Ahead) -> None:
        """As a call that belongs to no dialogue, so that no model is shown it."""
        record, intent = self._driver.session.record, ahead.cleared.facts.intent
        record(Requested((ahead.call,), "early", parent=self._thread))
        record(intent)
        ended = CallEnded(outcome="interrupted", content=_DROPPED, **facts_of(intent))
        record(replace(ended, arguments={}, seconds=round(ahead.seconds, 6)))


def _only_reads(tool: AnyTool) -> bool:
    return tool.risk == "low" and not (tool.children or tool.hands_over)
