"""The only loop: decide the next step, act, record."""

import asyncio
import hashlib
import re
import time
from collections.abc import Container
from functools import partial
from typing import Any

from msgspec.structs import replace

from tukang.confidential import scrub_error
from tukang.core.gate import interrupted
from tukang.errors import JournalError, ModelError
from tukang.events import Finished, Progress, Replied, Text, Thinking
from tukang.messages import Assistant, Definition, Request
from tukang.models.base import Model, spec_of
from tukang.runtime.calls import Calls
from tukang.runtime.compaction import Gauge, compact
from tukang.runtime.cost import Meter
from tukang.runtime.host import RunHost
from tukang.runtime.session import Session
from tukang.runtime.setup import Setup
from tukang.runtime.steps import next_step
from tukang.support.argument_text import escaped, well_formed
from tukang.tools.answers import AnswerType

_USABLE_ID = re.compile(r"[\w.:|=+/-]{1,80}", re.ASCII)


class Driver:
    def __init__(
        self,
        setup: Setup,
        session: Session,
        model: Model,
        max_steps: int,
        answer: AnswerType | None,
        streams: bool,
    ) -> None:
        self._setup, self._session, self._model = setup, session, model
        self._max_steps, self._answer, self._streams = max_steps, answer, streams
        self._host = RunHost(setup, session, model)
        self._memo: dict[Any, Any] = {}
        self._gauge = Gauge()
        who = session.state.started
        self._visible = setup.catalogue.visible(who.principal, who.roles)
        self._searching = setup.catalogue.fitting(self._visible, self._host.context_tokens) != self._visible
        """The model has too many tools to be shown, and searches for them."""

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
        except asyncio.CancelledError, JournalError:  # Neither is the run's own failure.
            raise
        except BaseException as error:  # Open calls stay open, as after a crash.
            self._session.record(
                Finished("failed", error=well_formed(scrub_error(str(error) or repr(error))))
            )
            raise

    async def _loop(self) -> None:
        session, state = self._session, self._session.state
        calls = Calls(self._setup, session, self._host, self._searching)
        limits, meter = self._setup.limits, Meter()
        while True:
            cost = meter.total(state.events) if limits.cost else None
            step = next_step(state, limits, self._max_steps, self._answer, cost)
            if step == "ask_model":
                await self._ask_model()
            elif step == "settle_calls":
                await calls.settle()
                if state.open:
                    if state.finished is None or state.events[-1].type == "decision":
                        session.record(Finished("paused"))
                    return
            else:
                session.record(step)
                if isinstance(step, Finished):
                    return

    async def _ask_model(self) -> None:
        session, state = self._session, self._session.state
        request = self._request()
        room = self._gauge.room_needed(request, self._host.context_tokens)
        if room and await self._make_room(room):
            request = self._request()
        began = time.monotonic()
        try:
            reply = await self._model.reply(request, partial(self._publish, Text) if self._streams else None)
        except ModelError as error:
            if error.kind == "context_full" and await self._make_room(self._gauge.overflowed(request)):
                return  # Each time there is less left to shrink, so this ends.
            raise
        seconds = round(time.monotonic() - began, 6)
        self._gauge.note(reply.usage)
        message = admitted(reply.message, state.call_ids, len(state.events))
        model, secrets = reply.model or spec_of(self._model), self._setup.secrets_in(message)
        session.record(Replied(message, reply.usage, seconds, model, secrets=secrets))

    async def _make_room(self, chars: int) -> bool:
        if event := await compact(self._session.state, chars, self._host):
            self._session.record(event)
        return event is not None

    def _request(self) -> Request:
        state = self._session.state
        request = Request(
            state.messages, state.started.instructions, output=state.started.output, memo=self._memo
        )
        request.changing = self._setup.catalogue.changing
        if self._streams:
            request.on_thinking = partial(self._publish, Thinking)
            request.on_progress = partial(self._publish, Progress)
        if (choice := state.tool_choice) != "auto":
            request.tool_choice = "none" if choice == "none" else "required"
            request.only_tool = None if choice in ("none", "required") else choice
        if not (state.limit and state.retries):  # Else the server has ignored "none", so it gets no tools.
            request.tools = self._offered(request.only_tool)
        return request

    def _offered(self, forced: str | None) -> tuple[Definition, ...]:
        catalogue, memory, names = self._setup.catalogue, self._session.state.memory, self._visible
        if self._searching:
            wanted = [name for name in dict.fromkeys([*memory.loaded, forced]) if name and name in names]
            names = catalogue.fitting(wanted, self._host.context_tokens, at_least=1)
        return catalogue.definitions(names, bool(memory.long_results), self._searching)

    def _publish(self, kind: type[Text | Thinking | Progress], text: str) -> None:
        self._session.publish(kind(text, run_id=self._session.run_id))


def cancel(session: Session) -> None:
    """Gives each open call a result, so that the history can be continued."""
    state = session.state
    if state.finished and state.finished.status in ("done", "cancelled") and not state.open:
        return
    for call in list(state.open.values()):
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
        arguments = escaped(call.arguments)
        calls.append(replace(call, id=call_id, name=well_formed(call.name), arguments=arguments))
    return replace(message, text=well_formed(message.text), calls=tuple(calls))
