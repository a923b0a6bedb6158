import functools
import hashlib
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict, Unpack, cast

import msgspec

from tukang.core.gate import UNKNOWN_HINT, facts_of, refusal
from tukang.core.limits import Limits
from tukang.core.state import OpenCall, State
from tukang.errors import RunError
from tukang.events import CallEnded, Finished, Memory, Replied
from tukang.journal import JournalSource, MemoryJournal
from tukang.journal.base import checked_run_id
from tukang.messages import Assistant, Definition, Result
from tukang.models import wire_format
from tukang.models.transport.wire import Catalogues
from tukang.policy import Policy
from tukang.runtime.calls import Calls
from tukang.runtime.driver import admitted, cancel
from tukang.runtime.session import Session, role_set
from tukang.runtime.setup import Approver, Setup, Subscriber
from tukang.runtime.starting import callers_taint
from tukang.support.options import refuse_unknown
from tukang.support.threads import wait_for
from tukang.tools.registry import ToolSource

# Providers' random ids are longer than this. Shorter ones, such as "call_0", come round again.
_UNIQUE_ID_LENGTH = 20


class ExecuteOptions(TypedDict, total=False):
    run_id: str | None
    """Names a conversation, whose taint and unknown outcomes the journal then keeps."""
    deps: Any
    principal: str | None
    roles: Iterable[str]


class Toolbox:
    """Validation, policy and the journal for a loop of your own."""

    def __init__(
        self,
        tools: Iterable[ToolSource],
        *,
        policy: Policy | None = None,
        journal: JournalSource = None,
        approver: Approver | None = None,
        limits: Limits | None = None,
        on_event: Subscriber | None = None,
    ) -> None:
        self.setup = Setup(tools, policy, journal, approver, limits, on_event)
        self._memories: dict[tuple[str | None, str | None], Memory] = {}
        self._paging = False

    def definitions(
        self, format: str, *, principal: str | None = None, roles: Iterable[str] = ()
    ) -> list[dict[str, Any]]:
        """The tools to send. Ask before each request: a shortened result adds a tool that reads the rest."""
        encoded, _ = _catalogues(format).get(self._offered(principal, role_set(principal, roles)))
        return cast(list[dict[str, Any]], msgspec.json.decode(encoded))  # The caller's own copy.

    async def execute(
        self, message: Any, format: str, **options: Unpack[ExecuteOptions]
    ) -> list[dict[str, Any]]:
        """Runs the calls in a model's message, and returns the messages to append after it."""
        refuse_unknown(options, ExecuteOptions)
        wire = wire_format(format)
        principal = options.get("principal")
        roles = role_set(principal, options.get("roles", ()))
        reply = wire.read_reply(_plain(message), self._offered(principal, roles))
        if not reply.calls:
            return []
        return wire.result_messages(reply.calls, await self._answer(reply, roles, options))

    def execute_sync(
        self, message: Any, format: str, **options: Unpack[ExecuteOptions]
    ) -> list[dict[str, Any]]:
        return wait_for(self.execute(message, format, **options))

    def _offered(self, principal: str | None, roles: frozenset[str]) -> tuple[Definition, ...]:
        catalogue = self.setup.catalogue
        return catalogue.definitions(catalogue.visible(principal, roles), self._paging)

    async def _answer(
        self, reply: Assistant, roles: frozenset[str], options: ExecuteOptions
    ) -> Sequence[Result]:
        setup, principal, named = self.setup, options.get("principal"), options.get("run_id")
        unique = all(len(call.id) >= _UNIQUE_ID_LENGTH for call in reply.calls)
        derived = (
            hashlib.sha256(repr((principal, sorted(roles), reply.calls)).encode()).hexdigest()[:24]
            if unique
            else None
        )
        async with Session(
            setup.journal, checked_run_id(named or derived), setup.on_event, deps=options.get("deps")
        ) as session:
            state = session.state
            if not state.events:
                session.record(setup.opening(principal, roles))
            elif state.started.prompt or (state.started.principal, state.started.roles) != (principal, roles):
                raise RunError(f"Run {session.run_id!r} has another principal or roles, or is an Agent's.")
            # With no run_id, all of a principal's calls count as one conversation.
            if not named or isinstance(setup.journal, MemoryJournal):  # That one forgets old runs.
                state.memory = self._memories.setdefault((principal, named), state.memory).absorb(
                    state.memory
                )
            state.memory.tainted_by = state.memory.tainted_by or callers_taint.get()
            recorded = _recorded(state, reply, unique)
            if recorded is None:
                if state.open:
                    cancel(session)
                recorded = admitted(reply, state.call_ids, len(state.events))
                session.record(Replied(recorded, secrets=setup.secrets_in(recorded)))
            if state.open:
                await self._settle(session)
            self._paging |= bool(state.memory.long_results)
            if named and state.memory == Memory():
                self._memories.pop((principal, named), None)
            results = {event.call_id: event for event in state.events if isinstance(event, CallEnded)}
            return [results[call.id].for_model() for call in recorded.calls]

    async def _settle(self, session: Session) -> None:
        calls = Calls(self.setup, session)
        try:
            while session.state.open:
                await calls.settle()
                for call in [call for call in session.state.open.values() if call.waiting]:
                    session.record(_unanswered(call))
        except BaseException:
            cancel(session)
            raise
        session.record(Finished("done"))


@functools.cache
def _catalogues(format: str) -> Catalogues:
    return Catalogues(wire_format(format).definitions)


def _plain(message: Any) -> Any:
    """The official SDKs' objects as the JSON that they were made from."""
    if hasattr(message, "model_dump"):
        return message.model_dump(mode="json", by_alias=True, exclude_none=True)
    if isinstance(message, dict):
        return {name: _plain(value) for name, value in message.items()}
    return [_plain(item) for item in message] if isinstance(message, list | tuple) else message


def _recorded(state: State, reply: Assistant, unique: bool) -> Assistant | None:
    """This reply as the journal has it, if it is one sent again and not a new one that looks the same."""
    replies = [event.message for event in state.events if isinstance(event, Replied)]
    if unique:
        calls = admitted(reply, (), 0).calls
        return next((earlier for earlier in replies if earlier.calls == calls), None)
    if state.open and [(c.name, c.arguments) for c in replies[-1].calls] == [
        (c.name, c.arguments) for c in reply.calls
    ]:
        return replies[-1]
    return None


def _unanswered(call: OpenCall) -> CallEnded:
    assert call.question
    facts = facts_of(call.question)
    if call.question.reason == "unknown_outcome":
        message = "The same call has an unknown outcome, so running it again needs a person's approval."
        return refusal(call, "unknown", message, UNKNOWN_HINT, **facts)
    message = f"Not run: this call needs a person's approval ({call.question.rule})."
    return refusal(call, "denied", message, "Tell the user that approval is needed.", **facts)
