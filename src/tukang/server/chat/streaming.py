"""Follows a turn for a client, until it ends or has a question for that client."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator
from typing import cast

from fastapi.responses import StreamingResponse

from tukang.core.state import State
from tukang.errors import JournalError
from tukang.events import Event, Pending, Stored
from tukang.runners.advancing import is_own
from tukang.server.chat.telling import Teller, Use, View
from tukang.server.chat.turns import GOING, Chat
from tukang.server.feed import STILL_HERE

_CUT = "The server stopped following this turn. Reconnect to pick it up."

Asked = list[tuple[Use, Pending]]


class Wire(View):
    """A view that is sent as server-sent events."""

    headers = frozendict[str, str]()

    def __init__(self, chat: Chat) -> None:
        self.chat, self.frames = chat, list[bytes]()

    async def open(self, past: list[Stored]) -> Teller:
        """Brings the client up to date with what is stored of the turn."""
        raise NotImplementedError

    async def close(self, state: State, asked: Asked, error: str) -> None:
        raise NotImplementedError

    def flush(self) -> bytes:
        frames, self.frames = self.frames, []
        return b"".join(frames) or STILL_HERE


def asked_of(chat: Chat, teller: Teller) -> Asked:
    state = teller.state
    questions = state.pending if state.standing == "paused" else []
    return [(teller.uses[each.call_id], each) for each in questions if chat.may_decide(state.started, each)]


async def stream(wire: Wire, run_id: str | None) -> StreamingResponse:
    """The run is woken once it is watched, so that no piece is missed. It does not depend on the reader."""
    chats = wire.chat.chats
    batches = chats.feed.watch(run_id, -1) if run_id else _nothing()
    teller = await wire.open(cast(list[Stored], await anext(batches)))
    teller.go_live()
    if run_id and teller.state.standing in GOING and is_own(chats.agent, teller.state.started):
        await chats.wake(run_id)
    headers = {"X-Accel-Buffering": "no", "Cache-Control": "no-store", **wire.headers}
    return StreamingResponse(_frames(wire, teller, batches), headers=headers, media_type="text/event-stream")


async def _nothing() -> AsyncGenerator[list[Event]]:
    yield []


async def _frames(wire: Wire, teller: Teller, batches: AsyncGenerator[list[Event]]) -> AsyncIterator[bytes]:
    state, error = teller.state, ""
    async with contextlib.aclosing(batches):
        try:
            while state.events and state.standing in (*GOING, "paused") and not asked_of(wire.chat, teller):
                yield wire.flush()
                for event in await anext(batches):
                    teller.tell(event)
        except StopAsyncIteration, JournalError:
            error = _CUT
    if state.standing == "failed" and state.finished:
        error = state.finished.error or "The turn failed."
    teller.drop_drafts()
    await wire.close(state, asked_of(wire.chat, teller), error)
    yield wire.flush()
