"""Calls that arrive one at a time. Each is a run, which nobody owns while it waits for a person."""

import asyncio
import os
from collections.abc import Sequence

from tukang.core.calls import CallState
from tukang.core.notes import open_call
from tukang.core.state import State
from tukang.events import CallEnded, Pending
from tukang.messages import Assistant, Call
from tukang.runtime.admitting import call_key, digest
from tukang.runtime.clients import Client, Desk
from tukang.runtime.setup import Setup

_POLL_SECONDS = 0.2


class Gateway:
    """`scope` tells servers that share a journal apart, so that none takes up another's approval."""

    def __init__(self, setup: Setup, principal: str | None, roles: frozenset[str], scope: object) -> None:
        self.setup, self.principal, self.roles = setup, principal, roles
        conversation = f"mcp-{digest([scope, principal, sorted(roles), setup.policy.dry_run])[:12]}"
        self._desk, self._client = Desk(setup), Client(principal, roles, conversation)

    async def call(self, name: str, arguments: str, asked: Pending | None = None) -> CallEnded | Pending:
        """Takes a call as far as it can go. With `asked`, it is the call that this question was about."""

        def earlier(state: State, idle: Sequence[CallState]) -> Sequence[CallState]:
            if asked is None:  # Two requests that overlap in one run are for the same call.
                return [call for call in state.open.values() if not call.terms.parent]
            call = state.calls[asked.call_id]
            while call.terms.parent:
                call = state.calls[call.terms.parent]
            return [call]

        key, conversation = call_key(name, arguments), self._client.conversation
        message = Assistant(calls=(Call(os.urandom(6).hex(), name, arguments),))
        async with self._desk.turn(conversation, message, keeps_order=True):
            notes = [] if asked else await self.setup.journal.recall(conversation, [open_call(key)])
            run_id = asked.run_id if asked else notes and notes[0].value
            run_id = run_id or f"{conversation}-{key}-{os.urandom(6).hex()}"
            [step] = await self._desk.serve(run_id, self._client, message, earlier, waits=True, key=key)
        return step

    async def decision_on(self, question: Pending) -> None:
        """Returns once the question no longer waits."""
        while question.id in [
            each.id for each in State(await self.setup.journal.read(question.run_id)).pending
        ]:
            await asyncio.sleep(_POLL_SECONDS)
