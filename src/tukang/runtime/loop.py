"""The model as a source of calls: ask it, hand its calls to the driver, and go on to an answer."""

import time
from collections.abc import Callable
from typing import Any

from tukang.core.steps import next_step
from tukang.errors import ModelError
from tukang.events import Arguments, Finished, Progress, Replied, Text, Thinking
from tukang.messages import Assistant, Definition, Request
from tukang.models.base import Model
from tukang.runtime.admitting import admitted
from tukang.runtime.compaction import Gauge, compact
from tukang.runtime.cost import Meter
from tukang.runtime.driver import Driver
from tukang.runtime.host import RunHost
from tukang.runtime.session import Session
from tukang.runtime.setup import Setup
from tukang.runtime.source import Source
from tukang.support.argument_text import well_formed
from tukang.tools.answers import AnswerType


class Loop(Source):
    def __init__(
        self,
        setup: Setup,
        session: Session,
        model: Model,
        deps: Any,
        max_steps: int,
        answer: AnswerType | None,
        streams: bool,
    ) -> None:
        self._setup, self._session, self._model = setup, session, model
        self._max_steps, self._streams = max_steps, streams
        self._check = answer.objection if answer else None
        self._driver = Driver(setup, session, deps, model)
        self._host = RunHost(self._driver)
        self._memo: dict[Any, Any] = {}
        self._gauge = Gauge()
        who = session.state.started
        self._visible = setup.catalogue.visible(who.principal, who.roles)
        self._searching = setup.catalogue.fitting(self._visible, self._host.context_tokens) != self._visible
        """The model has too many tools to be shown, and searches for them."""
        self._driver.checks.searching = self._searching

    async def _go_on(self) -> None:
        session, state = self._session, self._session.state
        limits, meter = self._setup.limits, Meter()
        while not (self._is_stopped() or state.undoing):
            cost = meter.total(state.events) if limits.cost else None
            step = next_step(state, limits, self._max_steps, self._check, cost)
            if step == "ask_model":
                await self._ask_model()
            elif step == "settle_calls":
                await self._driver.settle(state.dialogue.step)
                if state.dialogue.step and (self._is_stopped() or await self._pause()):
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
            reply = await self._model.reply(request, self._publisher(Text))
        except ModelError as error:
            if error.kind == "context_full" and await self._make_room(self._gauge.overflowed(request)):
                return  # Each time there is less left to shrink, so this ends.
            raise
        seconds, said = round(time.monotonic() - began, 6), reply.message
        self._gauge.note(reply.usage)
        calls = admitted(said.calls, self._setup.limits, state.call_ids, len(state.events))
        message = Assistant(well_formed(said.text), calls, said.stop, said.origin, said.native)
        model, secrets = reply.model or self._model.spec, self._setup.secrets_in(calls)
        session.record(Replied(message, reply.usage, seconds, model, secrets=secrets))

    async def _make_room(self, chars: int) -> bool:
        state = self._session.state
        if event := await compact(state.dialogue, state.memory, chars, self._host):
            self._session.record(event)
        return event is not None

    def _request(self) -> Request:
        started, dialogue = self._session.state.started, self._session.state.dialogue
        request = Request(dialogue.messages, started.instructions, output=started.output, memo=self._memo)
        request.changing = self._setup.catalogue.changing
        if self._streams:
            request.on_thinking = self._publisher(Thinking)
            request.on_progress = self._publisher(Progress)
            request.on_arguments = self._publish_arguments
        if (choice := dialogue.tool_choice) != "auto":
            request.tool_choice = "none" if choice == "none" else "required"
            request.only_tool = None if choice in ("none", "required") else choice
        if not (dialogue.limit and dialogue.retries):  # Else the server has ignored "none": no tools, then.
            request.tools = self._offered(request.only_tool)
        return request

    def _offered(self, forced: str | None) -> tuple[Definition, ...]:
        catalogue, memory, names = self._setup.catalogue, self._session.state.memory, self._visible
        if self._searching:
            wanted = [name for name in dict.fromkeys([*memory.loaded, forced]) if name and name in names]
            names = catalogue.fitting(wanted, self._host.context_tokens, at_least=1)
        return catalogue.definitions(names, bool(memory.long_results), self._searching)

    def _publisher(self, kind: type[Text | Thinking | Progress]) -> Callable[[str], None] | None:
        """With as few calls as may be, since pieces are many."""
        if not (self._streams and (audience := self._session.audience)):
            return None
        show, events, run_id = audience.show_piece, self._session.state.events, self._session.run_id
        return lambda text: show(kind(text, run_id=run_id), len(events))

    def _publish_arguments(self, index: int, name: str, text: str) -> None:
        """A secret cannot be masked in pieces, so a tool that takes one shows none."""
        if (tool := self._setup.tool(name)) and not tool.takes_secrets:
            self._session.publish(Arguments(text, name, index, run_id=self._session.run_id))
