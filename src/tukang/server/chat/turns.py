"""What a chat client may do: begin a turn, decide a call, and read its own turns."""

import contextlib
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from tukang.agent import Agent
from tukang.core.decision import Decision
from tukang.core.gate import allows_self_approval
from tukang.core.masking import masked
from tukang.core.state import State
from tukang.errors import AlreadyDecidedError, ForbiddenError, RunBusyError, RunError, UsageError
from tukang.events import Pending, Started
from tukang.journal.base import Turn, checked_name
from tukang.runners.advancing import is_own
from tukang.runtime.admitting import digest
from tukang.runtime.decisions import decide
from tukang.server.feed import Feed
from tukang.support.options import checked, role_set

_MESSAGE = "chat_message"
"""The label that holds the client's id for the message that began a turn."""
GOING = ("submitted", "running", "ready")
BODY_BYTES = 16 * 1024 * 1024
"""Clients send the whole conversation each time."""


@dataclass(frozen=True)
class ChatUser:
    principal: str
    roles: Iterable[str] = ()
    """Those that the policy's rules see."""
    may_approve: bool = False
    """They may decide the calls of their own turns, where the policy allows self-approval."""
    labels: Mapping[str, str] = frozendict()

    def __post_init__(self) -> None:
        object.__setattr__(self, "roles", role_set(checked_name("A principal", self.principal), self.roles))
        checked("may_approve", self.may_approve, bool)


def message_id(started: Started) -> str:
    return started.labels.get(_MESSAGE, started.run_id)


@dataclass(frozen=True)
class Chats:
    """An agent, with whatever takes its runs further."""

    agent: Agent
    feed: Feed
    wake: Callable[[str], Awaitable[None]]
    room: Callable[[bool], contextlib.AbstractAsyncContextManager[None]]
    check_approvable: Callable[[State, str], Awaitable[None]] | None = None


class Chat:
    """A conversation as one user has it. That of another principal looks empty."""

    def __init__(self, chats: Chats, user: ChatUser, name: str) -> None:
        self.chats, self.user, self.name = chats, user, checked_name("A conversation's name", name)
        self._agent, self._journal = chats.agent, chats.agent.setup.journal

    async def turns(self) -> list[Turn]:
        return [
            each for each in await self._journal.turns(self.name) if each.principal == self.user.principal
        ]

    async def _state(self, run_id: str) -> State:
        return State(map(masked, await self._journal.read(run_id)))

    async def history(self) -> list[State]:
        states = [await self._state(turn.id) for turn in await self.turns()]
        return [
            each for each in states if each.events and each.started.source == "agent" and not each.is_erased
        ]

    async def current(self) -> str | None:
        """The latest turn that is under way or waits, or else the last."""
        if not (turns := await self.turns()):
            return None
        if (await self._state(turns[-1].id)).standing not in GOING:
            for turn in reversed(turns):
                if turn.may_wait or await self._journal.has_owner(turn.id):
                    return turn.id
        return turns[-1].id

    def may_decide(self, started: Started, question: Pending) -> bool:
        """An unknown outcome has three answers, and a chat's buttons have two."""
        may_approve = self.user.may_approve and allows_self_approval(started, question)
        fits = question.reason == "input" or (question.reason == "approval" and may_approve)
        return fits and is_own(self._agent, started)

    async def say(self, message: str, parts: list[dict[str, Any]]) -> tuple[str, bool]:
        """The turn of that message, and whether it is new."""
        if not all(part.get("type") == "text" and isinstance(part.get("text"), str) for part in parts):
            raise UsageError("A message can hold only text.")
        user, known = self.user, {turn.id for turn in await self.turns()}
        if message in known:  # A turn that began elsewhere is shown under its run's id.
            return message, False
        run_id = digest([user.principal, self.name, checked_name("A message's id", message)])
        async with contextlib.nullcontext() if run_id in known else self.chats.room(True):
            with contextlib.suppress(RunBusyError):  # Its twin came first.
                await self._agent.submit(
                    "\n".join(part["text"] for part in parts),
                    run_id=run_id,
                    conversation=self.name,
                    principal=user.principal,
                    roles=user.roles,
                    labels={**user.labels, _MESSAGE: message},
                )
        return run_id, run_id not in known

    async def decide(self, decisions: Mapping[str, Decision]) -> tuple[str, int]:
        """The turn that asked, and how many of its events the client must have seen."""
        state = await self._asking(decisions)
        run_id, waiting = state.started.run_id, {question.id for question in state.pending}
        for question in (state.questions[each] for each in decisions if each in waiting):
            if not self.may_decide(state.started, question):
                raise ForbiddenError(f"The call to {question.tool} waits for someone else to decide.")
            if decisions[question.id].verdict == "approve" and self.chats.check_approvable:
                await self.chats.check_approvable(state, question.id)
        # One that comes too late changes nothing, and the stream shows what became of the call.
        timely = {each: decision for each, decision in decisions.items() if each in waiting}
        while timely:
            try:
                await decide(self._journal, run_id, timely, self.user.principal, self._agent.setup)
                break
            except AlreadyDecidedError as error:
                del timely[error.decision.id]
        asked = (
            n for n, each in enumerate(state.events, 1) if each.type == "pending" and each.id in decisions
        )
        return run_id, max(asked)

    async def _asking(self, decisions: Mapping[str, Decision]) -> State:
        for turn in reversed(await self.turns()):
            if decisions.keys() <= (state := await self._state(turn.id)).questions.keys():
                return state
        raise RunError(f"No turn of this conversation has asked {', '.join(decisions):.200}.")
