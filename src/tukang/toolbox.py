import functools
import hashlib
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict, Unpack, cast

import msgspec

from tukang.core.calls import CallState
from tukang.core.limits import Limits
from tukang.core.state import State
from tukang.events import CallEnded
from tukang.journal import JournalSource
from tukang.journal.base import checked_run_id
from tukang.messages import Assistant, Call, Definition, Result
from tukang.models import wire_format
from tukang.models.history import as_data
from tukang.models.transport.wire import Catalogues
from tukang.policy import Policy
from tukang.runtime.admitting import admitted, digest
from tukang.runtime.clients import Client, Desk
from tukang.runtime.setup import Approver, Setup, Subscribers
from tukang.support.options import refuse_unknown, role_set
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
    ) -> None:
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
        wire = wire_format(format)
        principal = options.get("principal")
        roles = role_set(principal, options.get("roles", ()))
        reply = wire.read_reply(as_data(message), self._offered(principal, roles))
        results = await self._answer(reply, roles, options) if reply.calls or reply.tainted_by else []
        return wire.result_messages(reply.calls, results) if results else []

    def execute_sync(
        self, message: Any, format: str, **options: Unpack[ExecuteOptions[Deps]]
    ) -> list[dict[str, Any]]:
        return wait_for(self.execute(message, format, **options))

    def _offered(self, principal: str | None, roles: frozenset[str]) -> tuple[Definition, ...]:
        catalogue = self.setup.catalogue
        return catalogue.definitions(catalogue.visible(principal, roles), self._paging)

    async def _answer(self, reply: Assistant, roles: frozenset[str], options: ExecuteOptions) -> list[Result]:
        principal, named = options.get("principal"), options.get("run_id")
        is_unique = bool(reply.calls) and all(len(call.id) >= _UNIQUE_ID_LENGTH for call in reply.calls)
        if named:
            run_id = checked_run_id(named)
            conversation = f"toolbox {run_id}" if self.setup.journal.forgets else ""
        else:  # All of a principal's calls count as one conversation.
            run_id = _derived_id(principal, roles, reply) if is_unique else checked_run_id(None)
            conversation = f"toolbox-{digest(principal)}"
        client = Client(principal, roles, conversation, options.get("deps"))
        earlier = functools.partial(_sent_before, admitted(reply.calls, self.setup.limits), is_unique)
        async with self._desk.turn(named or conversation, reply, keeps_order=bool(named)):
            ended = cast(list[CallEnded], await self._desk.serve(run_id, client, reply, earlier, waits=False))
        self._paging |= any(result.size for result in ended)
        return [result.for_model() for result in ended]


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
    wanted = [(call.name, call.arguments) for call in calls]
    for left in idle:  # Those that were asked for together share their terms.
        together = [known for known in state.calls.values() if known.terms is left.terms]
        if [(known.call.name, known.call.arguments) for known in together] == wanted:
            return together
    return []
