"""A client as a source of calls: a loop of the user's own, an MCP client, or another framework."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from msgspec import Struct

from tukang.core.calls import CallState
from tukang.core.refusals import unanswered
from tukang.core.state import State
from tukang.errors import RunError
from tukang.events import CallEnded, Finished, Memory, Pending, Requested, Started
from tukang.messages import Assistant
from tukang.runtime.admitting import admitted, call_key
from tukang.runtime.callers import Brake, brake, caller
from tukang.runtime.driver import Driver
from tukang.runtime.ordering import Needs, Turns, needs_of
from tukang.runtime.scopes import Drivers
from tukang.runtime.session import Session
from tukang.runtime.setup import Setup

Earlier = Callable[[State, Sequence[CallState]], Sequence[CallState]]
"""Finds a request in the journal, if it is one sent again. It is given the open calls that nobody drives."""

_PULLED = Brake()
_PULLED.is_pulled = True


class Client(Struct, frozen=True):
    principal: str | None
    roles: frozenset[str]
    conversation: str
    """Under which its runs leave notes for each other. Empty if it has only one run."""
    deps: Any = None
    prompts: tuple[str, ...] = ()
    """What the user has written, where the client can tell."""
    found: tuple[str, ...] = ()
    """The marks of the call's values that tools gave in the conversation's other runs."""
    only_asks: bool = False
    """Its calls go as far as their start. One that could start stays open, and is left out of the answer."""

    def check_is_owner(self, started: Started) -> None:
        if (started.source, started.principal, started.roles) != ("client", self.principal, self.roles):
            raise RunError(f"Run {started.run_id!r} has another principal or roles, or is an Agent's.")


class _Visit:
    """The requests to one run that overlap in time. They share a session."""

    def __init__(self, session: Session) -> None:
        self.session, self.users, self.was_cut_off = session, 0, False
        self.is_served = False
        self.door = asyncio.Lock()
        self.driven: set[str] = set()


class Desk:
    def __init__(self, setup: Setup, turns: Turns | None = None) -> None:
        self.setup = setup
        self._turns = turns or Turns()
        self._visits: dict[tuple[asyncio.AbstractEventLoop, str], _Visit] = {}

    def turn(
        self, scope: str, message: Assistant, keeps_order: bool
    ) -> contextlib.AbstractAsyncContextManager[None]:
        """The same change waits to see how the last one ended. With `keeps_order`, so do ordered calls."""
        needs: Needs = {}
        for call in message.calls:
            if tool := self.setup.tool(call.name):
                for thing, alone in needs_of(tool).items() if keeps_order else ():
                    needs[thing] = alone or needs.get(thing, False)
                if tool.risk != "low":
                    needs[call_key(call.name, call.arguments)] = True
        return self._turns.taken(scope, needs)

    async def serve(
        self, run_id: str, client: Client, message: Assistant, earlier: Earlier, waits: bool, key: str = ""
    ) -> list[CallEnded | Pending]:
        """Takes the message's calls as far as they go. Unless it `waits`, a question becomes a refusal."""
        async with self._visit(run_id) as visit:
            session, state = visit.session, visit.session.state
            async with visit.door:
                self._begin(session, client)
                visit.is_served = True
                taint = outer.tainted_by if (outer := caller.get()) else ""
                await session.recall(self._names_in(message), taint or message.tainted_by)
                idle = [
                    call
                    for call in state.open.values()
                    if not (call.terms.parent or call.call.id in visit.driven)
                ]
                if not (calls := earlier(state, idle)):  # The client has moved on from those.
                    asking = {id(top.terms) for top in idle if any(each.question for each in state.tree(top))}
                    session.interrupt([c.call.id for c in idle if not (waits and id(c.terms) in asking)])
                    calls = self._request(session, message, key)
            ids = {call.call.id for call in calls}
            async with self._turns.taken(run_id, dict.fromkeys(ids, True)):
                visit.driven |= ids
                try:
                    driver = await Drivers(self.setup, session, client.deps).top()
                    await _settle(driver, calls, waits, client.only_asks)
                except BaseException:
                    visit.was_cut_off = True
                    session.interrupt([call.call.id for call in calls if not (waits and call.waiting)])
                    raise
                finally:
                    visit.driven -= ids
            return [call.result or _question(state, call) for call in calls if call.result or state.pending]

    def _begin(self, session: Session, client: Client) -> None:
        """Starts the run if it is new."""
        state, policy = session.state, self.setup.policy
        if not state.events:
            known = Memory(prompts=client.prompts, found=client.found)
            started = Started(
                "",
                principal=client.principal,
                roles=client.roles,
                dry_run=policy.dry_run,
                self_approval=policy.self_approval,
                has_deps=client.deps is not None,
                source="client",
                within=outer.run_id if (outer := caller.get()) else "",
                conversation=client.conversation,
                memory=known if client.prompts or client.found else None,
            )
            session.record(started)
        client.check_is_owner(state.started)
        if state.is_erased:
            raise RunError(f"The content of run {session.run_id!r} has been erased, so it cannot go on.")

    def _names_in(self, message: Assistant) -> list[str]:
        tools = filter(None, (self.setup.tool(call.name) for call in message.calls))
        return [name for tool in tools for name in (tool.name, *tool.former_names)]

    def _request(self, session: Session, message: Assistant, key: str) -> list[CallState]:
        state, outer = session.state, caller.get()
        calls = admitted(message.calls, self.setup.limits, state.call_ids, len(state.events))
        is_dry_run, secrets = bool(outer and outer.dry_run), self.setup.secrets_in(calls)
        session.record(Requested(calls, "client", message.stop, dry_run=is_dry_run, key=key, secrets=secrets))
        return [state.calls[call.id] for call in calls]

    @contextlib.asynccontextmanager
    async def _visit(self, run_id: str) -> AsyncIterator[_Visit]:
        with self.setup.secrets.in_force():
            place = (asyncio.get_running_loop(), run_id)
            async with self._turns.taken(run_id, {"opening": True}):
                if not (visit := self._visits.get(place)):
                    session = await Session(self.setup.journal, run_id, self.setup.subscribers).__aenter__()
                    visit = self._visits[place] = _Visit(session)
                visit.users += 1
            try:
                yield visit
            finally:
                visit.users -= 1
                if visit.users:
                    await visit.session.log.commit()
                else:
                    del self._visits[place]
                    await _leave(visit)


async def _settle(driver: Driver, calls: Sequence[CallState], waits: bool, only_asks: bool) -> None:
    session = driver.session
    with brake.set(_PULLED) if only_asks else contextlib.nullcontext():
        await driver.settle(calls)
    if session.state.is_being_cancelled:
        session.cancel()
    while not only_asks and any(call.result is None for call in calls):
        waiting = [call for top in calls for call in session.state.tree(top) if call.waiting]
        if waits and session.state.pending:
            return
        if not waiting:  # Whoever began the run that this is inside of has stopped it.
            raise asyncio.CancelledError
        for call in waiting:
            session.record(unanswered(call, _question(session.state, call)))
        await driver.settle(calls)


async def _leave(visit: _Visit) -> None:
    session, state = visit.session, visit.session.state
    try:
        if visit.is_served and state.standing in ("running", "ready"):
            session.record(Finished("paused" if state.open else "cancelled" if visit.was_cut_off else "done"))
    finally:
        await session.__aexit__()
    session.keep()


def _question(state: State, call: CallState) -> Pending:
    """The call's own, one under it, or else that of an earlier call that holds it up."""
    return next((each.waiting for each in state.tree(call) if each.waiting), None) or state.pending[0]
