"""One agent's requests to its model, within one dialogue."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from tukang.confidential import scrub_keys
from tukang.core.context import Context
from tukang.errors import ModelError, UsageError
from tukang.events import Arguments, Briefed, Progress, Replied, Text, Thinking
from tukang.messages import Definition, Request
from tukang.runtime.admitting import admitted
from tukang.runtime.compaction import Gauge, compact
from tukang.runtime.cost import Meter
from tukang.runtime.driver import Driver
from tukang.runtime.host import RunHost
from tukang.support.argument_text import well_formed
from tukang.support.threads import awaited


class Speaker:
    def __init__(self, driver: Driver, thread: str, agent: tuple[str, ...]) -> None:
        assert driver.setup.model
        self.driver, self.agent, self._thread = driver, agent, thread
        self._setup, self._session, self._model = driver.setup, driver.session, driver.setup.model
        state = driver.session.state
        self._dialogue = state.dialogues.get(thread, state.dialogue)
        self._host, self._gauge = RunHost(driver, thread), Gauge()
        self._memo: dict[Any, Any] = {}
        self._budgets = [
            (limits, state.spent[scope], Meter()) for limits, scope in driver.budgets if limits.has_budget
        ]
        catalogue = driver.setup.catalogue
        self._visible = catalogue.visible(state.started.principal, state.started.roles)
        self._searching = catalogue.fitting(self._visible, self._host.context_tokens) != self._visible
        """The model has too many tools to be shown, and searches for them."""
        driver.checks.searching = self._searching

    def used_up(self) -> str:
        for limits, spent, meter in self._budgets:
            if budget := spent.used_up(limits, meter.total(spent.requests) if limits.cost else None):
                return budget
        return ""

    async def briefing(self) -> Briefed:
        setup, given = self._setup, self._setup.instructions
        context = Context.of(self._session.state.started, self.driver.deps)
        text = await awaited(given(context), setup.limits.timeout) if callable(given) else given
        if not isinstance(text, str):
            raise UsageError(f"A function that is given as instructions= returns text, not {text!r:.80}.")
        tools = self._visible if setup.choosers else ()
        return Briefed(
            self.agent,
            self._model.spec,
            scrub_keys(well_formed(str.__str__(text))),
            tools,
            parent=self._thread,
        )

    async def speak(self) -> None:
        session, state = self._session, self._session.state
        request = self._request()
        room = self._gauge.room_needed(request, self._host.context_tokens)
        if room and await self._make_room(room):
            request = self._request()
        try:
            reply, seconds = await self._host.ask(self._model, request, self._publisher(Text))
        except ModelError as error:
            if error.kind == "context_full" and await self._make_room(self._gauge.overflowed(request)):
                return  # Each time there is less left to shrink, so this ends.
            raise
        said = reply.message
        self._gauge.note(reply.usage)
        calls = admitted(said.calls, self._setup.limits, state.call_ids, len(state.events))
        message = replace(said, text=well_formed(said.text), calls=calls)
        model, secrets = reply.model or self._model.spec, self._setup.secrets_in(calls)
        session.record(Replied(message, reply.usage, seconds, model, parent=self._thread, secrets=secrets))
        if self._thread and calls:
            await session.recall(call.name for call in calls)

    async def _make_room(self, chars: int) -> bool:
        if event := await compact(self._dialogue, self._session.state.memory, chars, self._host):
            self._session.record(replace(event, parent=self._thread))
        return event is not None

    def _request(self) -> Request:
        dialogue = self._dialogue
        request = Request(dialogue.messages, dialogue.instructions, output=dialogue.output, memo=self._memo)
        request.changing = self._setup.catalogue.changing
        if self._session.streams:
            request.on_thinking = self._publisher(Thinking)
            request.on_progress = self._publisher(Progress)
            request.on_arguments = self._hear_arguments if self.driver.early else self._publish_arguments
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
        session, parent = self._session, self._thread
        if not (session.streams and session.audience):
            return None
        show, events, run_id = session.audience.tell, session.state.events, session.run_id
        return lambda text: show(kind(text, run_id=run_id, parent=parent), len(events))

    def _hear_arguments(self, index: int, name: str, text: str) -> None:
        self._publish_arguments(index, name, text)
        if early := self.driver.early:
            early.hear(index, name, text)

    def _publish_arguments(self, index: int, name: str, text: str) -> None:
        """A secret cannot be masked in pieces, so a tool that takes one shows none."""
        if (tool := self._setup.tool(name)) and not tool.takes_secrets:
            self._session.publish(
                Arguments(text, name, index, run_id=self._session.run_id, parent=self._thread)
            )
