import functools
import hashlib
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict, Unpack, cast

import msgspec

from tukang.core.calls import CallState
from tukang.core.limits import Limits
from tukang.core.masking import masked
from tukang.core.state import State
from tukang.errors import Paused, RunError
from tukang.events import CallEnded, Pending
from tukang.journal import JournalSource
from tukang.journal.base import checked_run_id
from tukang.messages import Assistant, Call, Definition
from tukang.models import wire_format
from tukang.models.history import as_data
from tukang.models.transport.wire import Catalogues
from tukang.policy import Policy
from tukang.runtime.admitting import admitted, digest
from tukang.runtime.clients import Client, Desk, Earlier
from tukang.runtime.decisions import ResumeOptions, decide, decisions_in
from tukang.runtime.folding import read_state
from tukang.runtime.scopes import Drivers
from tukang.runtime.setup import Approver, Setup, Subscribers
from tukang.support.options import checked, refuse_unknown, role_set
from tukang.support.threads import wait_for
from tukang.tools.registry import ToolOptions, ToolSource

# Providers' random ids are longer than this. Shorter ones, such as "call_0", come round again.
_UNIQUE_ID_LENGTH = 20


class ExecuteOptions[Deps = Any](TypedDict, total=False):
    run_id: str | None
    """Names a conversation, whose taint and unknown outcomes the journal then keeps."""
    deps: Deps
    principal: str | None
    roles: Iterable[str]


class Toolbox[Deps = Any]:
    """Validation, policy and the journal for a loop of your own."""

    def __init__(
        self,
        tools: Iterable[ToolSource[Deps]],
        *,
        policy: Policy | None = None,
        journal: JournalSource = None,
        approver: Approver | None = None,
        limits: Limits | None = None,
        on_event: Subscribers = None,
        tool_options: ToolOptions | None = None,
        pause: bool = False,
    ) -> None:
        """With `pause`, a call that needs a person waits in the journal, and `execute` raises `Paused`."""
        self._pauses = checked("pause", pause, bool)
        self.setup = Setup(tools, policy, journal, approver, limits, on_event, tool_options)
        self._desk = Desk(self.setup)
        self._paging = False

    def definitions(
        self, format: str, *, principal: str | None = None, roles: Iterable[str] = ()
    ) -> list[dict[str, Any]]:
        """The tools to send. Ask before each request: a shortened result adds a tool that reads the rest."""
        encoded, _ = _catalogues(format).get(self._offered(principal, role_set(principal, roles)))
        return cast(list[dict[str, Any]], msgspec.json.decode(encoded))  # The caller's own copy.

    async def execute(
        self, message: Any, format: str, **options: Unpack[ExecuteOptions[Deps]]
    ) -> list[dict[str, Any]]:
        """Runs the calls in a model's message, and returns the messages to append after it."""
        refuse_unknown(options, ExecuteOptions)
        principal, named = options.get("principal"), options.get("run_id")
        roles = role_set(principal, options.get("roles", ()))
        reply = wire_format(format).read_reply(as_data(message), self._offered(principal, roles))
        if not (reply.calls or reply.tainted_by):
            return []
        is_unique = bool(reply.calls) and all(len(call.id) >= _UNIQUE_ID_LENGTH for call in reply.calls)
        if named:
            run_id = checked_run_id(named)
            conversation = f"toolbox {run_id}" if self.setup.journal.forgets else ""
        else:  # All of a principal's calls count as one conversation.
            run_id = _derived_id(principal, roles, reply) if is_unique else checked_run_id(None)
            conversation = f"toolbox-{digest(principal)}"
        client = Client(principal, roles, conversation, options.get("deps"))
        earlier = functools.partial(_sent_before, admitted(reply.calls, self.setup.limits), is_unique)
        async with self._desk.turn(conversation or run_id, reply, keeps_order=bool(named)):
            return await self._answer(run_id, client, reply, format, earlier)

    def execute_sync(
        self, message: Any, format: str, **options: Unpack[ExecuteOptions[Deps]]
    ) -> list[dict[str, Any]]:
        """`execute`, for code that is not async."""
        return wait_for(self.execute(message, format, **options))

    async def finish(
        self, ticket: str, message: Any, format: str, **options: Unpack[ResumeOptions[Deps]]
    ) -> list[dict[str, Any]]:
        """Goes on with a message that raised `Paused`, in any process, after any decisions given here."""
        refuse_unknown(options, ResumeOptions)
        first, _, run_id = checked("A ticket", ticket, str).partition(" ")
        state = await read_state(self.setup.journal, checked_run_id(run_id or ticket))
        if first not in state.calls or (who := state.started).source != "client":
            raise RunError(f"{ticket!r:.300} is not the ticket of a message in this journal.")
        reply = wire_format(format).read_reply(as_data(message), self._offered(who.principal, who.roles))
        recorded = [each.call for each in _with(first, state)]
        if _gist(admitted(reply.calls, self.setup.limits)) != _gist(recorded):
            raise RunError("This is not the message that the ticket was given for.")
        Drivers.reading(self.setup, state, deps := options.get("deps")).check_deps()
        if decisions := decisions_in(options):
            await decide(self.setup.journal, run_id, decisions, options.get("by"), self.setup, deps)
        client = Client(who.principal, who.roles, who.conversation, deps)
        async with self._desk.turn(who.conversation or run_id, reply, keeps_order=True):
            return await self._answer(run_id, client, reply, format, lambda state, _: _with(first, state))

    def finish_sync(
        self, ticket: str, message: Any, format: str, **options: Unpack[ResumeOptions[Deps]]
    ) -> list[dict[str, Any]]:
        """`finish`, for code that is not async."""
        return wait_for(self.finish(ticket, message, format, **options))

    def _offered(self, principal: str | None, roles: frozenset[str]) -> tuple[Definition, ...]:
        catalogue = self.setup.catalogue
        return catalogue.definitions(catalogue.visible(principal, roles), self._paging)

    async def _answer(
        self, run_id: str, client: Client, reply: Assistant, format: str, earlier: Earlier
    ) -> list[dict[str, Any]]:
        steps = await self._desk.serve(run_id, client, reply, earlier, waits=self._pauses)
        ended = [step for step in steps if isinstance(step, CallEnded)]
        if waiting := {step.id: masked(step) for step in steps if isinstance(step, Pending)}:
            state = await read_state(self.setup.journal, run_id)
            call = state.calls[next(iter(waiting.values())).call_id]
            while call.terms.parent:
                call = state.calls[call.terms.parent]
            raise Paused(f"{call.call.id} {run_id}", run_id, list(waiting.values()))
        self._paging |= any(result.size for result in ended)
        results = [result.for_model() for result in ended]
        return wire_format(format).result_messages(reply.calls, results) if results else []


@functools.cache
def _catalogues(format: str) -> Catalogues:
    return Catalogues(wire_format(format).definitions)


def _derived_id(principal: str | None, roles: frozenset[str], reply: Assistant) -> str:
    """Stored runs are found by it, so its spelling must stay as it is."""
    calls = [
        f"Call(id={call.id!r}, name={call.name!r}, arguments={call.arguments!r})" for call in reply.calls
    ]
    text = f"({principal!r}, {sorted(roles)!r}, ({', '.join(calls)}{',' * (len(calls) == 1)}))"
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _sent_before(
    calls: Sequence[Call], is_unique: bool, state: State, idle: Sequence[CallState]
) -> list[CallState]:
    """These calls as the journal has them, if they are sent again and not new ones that look the same."""
    if is_unique:
        found = [known for call in calls if (known := state.calls.get(call.id)) and known.call == call]
        return found if len(found) == len(calls) else []
    together = (_with(left.call.id, state) for left in idle)
    return next((each for each in together if _gist(known.call for known in each) == _gist(calls)), [])


def _with(call_id: str, state: State) -> list[CallState]:
    """The calls that were asked for together with this one, which share its terms."""
    terms = state.calls[call_id].terms
    return [known for known in state.calls.values() if known.terms is terms]


def _gist(calls: Iterable[Call]) -> list[tuple[str, str]]:
    return [(call.name, call.arguments) for call in calls]
