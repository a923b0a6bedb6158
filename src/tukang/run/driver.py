"""The only loop: decide the next step, act, record."""

import asyncio
import hashlib
import re
import time
from collections.abc import Container
from typing import Any

from msgspec.structs import replace

from tukang.confidential import scrub_error
from tukang.events import Finished, Replied, Text
from tukang.messages import Assistant, Request
from tukang.models.base import Model
from tukang.run.calls import Calls
from tukang.run.gate import interrupted
from tukang.run.session import Session
from tukang.run.setup import Setup
from tukang.run.steps import next_step
from tukang.tools.encoding import well_formed

_USABLE_ID = re.compile(r"[\w.:|=+/-]{1,80}", re.ASCII)


class Driver:
    def __init__(self, setup: Setup, session: Session, model: Model, max_steps: int, streams: bool) -> None:
        self._setup, self._session, self._model = setup, session, model
        self._max_steps, self._streams = max_steps, streams
        self._memo: dict[Any, Any] = {}

    async def drive(self) -> None:
        """Goes on until the run is done, fails or waits for a person."""
        finished = self._session.state.finished
        if finished and finished.status == "done":
            return
        if not (finished and finished.status == "paused"):
            self._session.wake()
        try:
            await self._session.log.commit()  # A journal that cannot be written is found before any cost.
            await self._loop()
        except asyncio.CancelledError:
            cancel(self._session)
            raise
        except BaseException as error:  # Open calls stay open, as after a crash.
            self._session.record(
                Finished("failed", error=well_formed(scrub_error(str(error) or repr(error))))
            )
            raise

    async def _loop(self) -> None:
        session, state = self._session, self._session.state
        calls = Calls(self._setup, session, self._model)
        while True:
            step = next_step(state, self._setup.limits, self._max_steps)
            if step == "ask_model":
                await self._ask_model()
            elif step == "settle_calls":
                await calls.settle()
                if state.open:
                    if state.finished is None:
                        session.record(Finished("paused"))
                    return
            else:
                session.record(step)
                if isinstance(step, Finished):
                    return

    async def _ask_model(self) -> None:
        session, state = self._session, self._session.state
        started, choice = state.started, state.tool_choice
        request = Request(state.messages, started.instructions, memo=self._memo)
        if not (state.limit and state.retries):  # Else the server has ignored "none", so it gets no tools.
            request.tools = self._setup.offered(
                started.principal, started.roles, bool(state.memory.long_results)
            )
        if choice != "auto":
            request.tool_choice = "none" if choice == "none" else "required"
            request.only_tool = None if choice in ("none", "required") else choice
        began = time.monotonic()
        reply = await self._model.reply(request, self._on_text if self._streams else None)
        seconds = round(time.monotonic() - began, 6)
        session.record(
            Replied(admitted(reply.message, state.call_ids, len(state.events)), reply.usage, seconds)
        )

    def _on_text(self, text: str) -> None:
        self._session.publish(Text(text, run_id=self._session.run_id))


def cancel(session: Session) -> None:
    """Gives each open call a result, so that the history can be continued."""
    for call in list(session.state.open.values()):
        if call.result is None:
            session.record(interrupted(call))
    session.record(Finished("cancelled"))


def admitted(message: Assistant, used_ids: Container[str], salt: int) -> Assistant:
    """The message with well-formed text, and for each call an id that no other has."""
    calls, taken = [], set()
    for position, call in enumerate(message.calls):
        call_id = call.id
        while call_id in used_ids or call_id in taken or not _USABLE_ID.fullmatch(call_id):
            seed = (position, call_id, salt if call_id in used_ids else 0)
            call_id = hashlib.sha256(repr(seed).encode()).hexdigest()[:9]
        taken.add(call_id)
        # Half of a surrogate pair is kept as an escape: validation refuses that, and would take a stand-in.
        arguments = (
            call.arguments
            if call.arguments.isascii()
            else call.arguments.encode(errors="backslashreplace").decode()
        )
        calls.append(replace(call, id=call_id, name=well_formed(call.name), arguments=arguments))
    return replace(message, text=well_formed(message.text), calls=tuple(calls))
