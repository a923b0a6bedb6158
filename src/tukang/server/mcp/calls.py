"""Calls that arrive one at a time. Each is a run, which nobody owns while it waits for a person."""

import asyncio
import contextlib
import hashlib
import json
import os
import weakref
from collections.abc import AsyncIterator
from decimal import Decimal

from tukang.core.gate import interrupted
from tukang.core.state import State
from tukang.errors import RunBusyError, RunError
from tukang.events import CallEnded, Finished, Memory, Pending, Replied
from tukang.journal.sql import audit
from tukang.journal.sql.journal import SQLJournal
from tukang.messages import Assistant, Call
from tukang.runtime.calls import Calls
from tukang.runtime.driver import admitted
from tukang.runtime.session import Session
from tukang.runtime.setup import Setup
from tukang.support.argument_text import fits_float, parse_json

_POLL_SECONDS = 0.2


class Gateway:
    """`scope` tells servers that share a journal apart, so that none takes up another's approval."""

    def __init__(self, setup: Setup, principal: str | None, roles: frozenset[str], scope: object) -> None:
        self.setup, self.principal, self.roles = setup, principal, roles
        self._prefix = f"mcp-{_digest([scope, principal, sorted(roles), setup.policy.dry_run])[:12]}-"
        self._memory = Memory()
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._unsettled: dict[str, str] = {}
        """The run of each call that waits for a person or has an unknown outcome, by its digest."""
        if isinstance(setup.journal, SQLJournal):
            for status in ("failed", "interrupted", "paused", "ready"):
                for run in audit.runs(setup.journal, 2**31, status, principal):
                    if run.id.startswith(self._prefix):
                        self._unsettled[run.id.split("-")[2]] = run.id

    async def call(self, name: str, arguments: str, asked: Pending | None = None) -> CallEnded | Pending:
        """Takes a call as far as it can go. With `asked`, it is the call that this question was about."""
        key = _call_key(name, arguments)
        async with self._turn(name, key):
            run_id = asked.run_id if asked else self._unsettled.get(key)
            run_id = run_id or f"{self._prefix}{key}-{os.urandom(6).hex()}"
            try:
                async with Session(self.setup.journal, run_id, self.setup.on_event) as session:
                    if asked and asked.call_id not in session.state.open:  # Another request got there first.
                        return _result(session.state, asked.call_id)
                    return await self._settle(session, key, self._admit(session, name, arguments))
            except RunError as error:
                if not isinstance(error, RunBusyError):  # It was pruned.
                    self._unsettled.pop(key, None)
                raise

    async def decision_on(self, question: Pending) -> None:
        """Returns once the question no longer waits."""
        while True:
            state = State(await self.setup.journal.read(question.run_id))
            if all(each.id != question.id for each in state.pending):
                return
            await asyncio.sleep(_POLL_SECONDS)

    @contextlib.asynccontextmanager
    async def _turn(self, name: str, key: str) -> AsyncIterator[None]:
        """Serial calls run one at a time. So does the same change, which must see how the last ended."""
        tool = self.setup.tools.get(name)
        shared: list[str] = []
        if tool and tool.risk != "low":
            shared.append(key)
        if tool and tool.serial:
            shared.append("serial")
        async with contextlib.AsyncExitStack() as held:
            for each in shared:
                await held.enter_async_context(self._locks.setdefault(each, asyncio.Lock()))
            yield

    def _admit(self, session: Session, name: str, arguments: str) -> str:
        """Gives the run the client's memory and, unless it is open already, the call. Returns its id."""
        state, memory = session.state, self._memory
        if not state.events:
            taint = Memory(memory.tainted_by) if memory.tainted_by else None
            session.record(self.setup.opening(self.principal, self.roles, taint))
        state.memory = memory.absorb(state.memory)
        state.taint_seen = memory.tainted_by
        if not state.open:
            call = Call(os.urandom(6).hex(), name, arguments)
            message = admitted(Assistant(calls=(call,)), (), 0)
            session.record(Replied(message, secrets=self.setup.secrets_in(message)))
        return next(iter(state.open))

    async def _settle(self, session: Session, key: str, call_id: str) -> CallEnded | Pending:
        call, length = session.state.open[call_id], len(session.state.events)
        try:
            await Calls(self.setup, session).settle()
        except BaseException:
            if call.result is None:
                session.record(interrupted(call))
            raise
        finally:
            end = Finished("done" if call.result else "paused")
            if call.result and _is_in_doubt(session.state):
                end = Finished("failed", error="The outcome of the call is unknown.")
            if len(session.state.events) > length or not session.state.finished:
                session.record(end)
            if end.status == "done":
                self._unsettled.pop(key, None)
            else:
                self._unsettled[key] = session.run_id
        return call.result or session.state.pending[0]


def _call_key(name: str, arguments: str) -> str:
    """The same whatever the order of the keys, and another if any digit differs."""
    try:
        return _digest([name, parse_json(arguments, exact=True)])
    except ValueError, ArithmeticError:
        return _digest([name, arguments])


def _number(number: Decimal) -> float | str:
    return float(number) if fits_float(number) else f"\ud800{number}"  # No valid text starts so.


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_number).encode()).hexdigest()[:24]


def _is_in_doubt(state: State) -> bool:
    """A later try that is refused, or fails, says nothing about an earlier one."""
    outcomes = [each.outcome for each in state.events if isinstance(each, CallEnded)]
    return [each for each in outcomes if each in ("unknown", "ok", "confirmed")][-1:] == ["unknown"]


def _result(state: State, call_id: str) -> CallEnded:
    return next(each for each in state.events if isinstance(each, CallEnded) and each.call_id == call_id)
