"""What a tool reaches through `Context.host`."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from typing import Any, Protocol

import msgspec

from tukang.confidential import scrub
from tukang.core.calls import CallState
from tukang.core.context import Context
from tukang.core.effects import fate
from tukang.core.masking import masker
from tukang.core.notes import long_result
from tukang.core.refusals import EDITED, message_of
from tukang.core.state import State
from tukang.errors import DivergedError, ModelError, ToolError, UnknownOutcomeError, UsageError
from tukang.events import Consulted, Kept, Progress, Requested, RequestFailed
from tukang.messages import Call, Reply, Request, Result, Results, User
from tukang.models.base import Model, OnText
from tukang.policy import Subject
from tukang.policy.policy import Unanswered
from tukang.runtime.admitting import admitted
from tukang.runtime.bounds import Budgets, winding_down
from tukang.runtime.checks import Checks
from tukang.runtime.folding import read_state
from tukang.runtime.ordering import Turns, needs_of
from tukang.runtime.session import Session
from tukang.runtime.setup import Setup
from tukang.support.argument_text import well_formed
from tukang.support.threads import cancel_once, outlast
from tukang.tools.encoding import encode
lazy from tukang.policy.provenance import Found, extras

_MOST_KEPT = 2_000_000


class Drives(Protocol):
    """The driver, as those that it calls see it."""

    setup: Setup
    session: Session
    checks: Checks
    budgets: Budgets

    async def under(self, call: CallState) -> Drives: ...

    def context(self, call: CallState) -> Context: ...

    async def settle(self, calls: Sequence[CallState]) -> None: ...


class ChildWaits(BaseException):
    """Unwinds a tool whose child has to wait."""


class RunHost:
    """What the loop's own work, such as a summary, can ask for as well."""

    has_asked_model = False

    def __init__(self, driver: Drives, thread: str = "") -> None:
        self._driver, self._thread = driver, thread

    @property
    def context_tokens(self) -> int | None:
        model = self._driver.setup.model
        return self._driver.setup.limits.context_tokens or (model.context_tokens if model else None)

    async def ask(self, model: Model, request: Request, on_text: OnText | None = None) -> tuple[Reply, float]:
        """With the seconds that it took. A failure leaves no stored event, so subscribers are told here."""
        session, began = self._driver.session, time.monotonic()
        try:
            return await model.reply(request, on_text), round(time.monotonic() - began, 6)
        except Exception as error:
            kind = error.kind if isinstance(error, ModelError) else type(error).__name__
            place: dict[str, Any] = {"run_id": session.run_id, "at": time.time(), "parent": self._thread}
            session.publish(RequestFailed(model.spec, kind, round(time.monotonic() - began, 6), **place))
            raise

    async def ask_model(self, prompt: str, instructions: str = "") -> str:
        session, model = self._driver.session, self._driver.setup.model
        if model is None:
            raise ToolError("This tool needs a model, and a Toolbox has none.", "Do it yourself.")
        for limits, thread in self._driver.budgets:
            if limits.tokens and session.state.spent[thread].usage.total_tokens >= limits.tokens:
                raise ToolError(f"The budget of {limits.tokens} tokens is used up.", "Answer now.")
        self.has_asked_model = True
        reply, seconds = await self.ask(model, Request([User(prompt)], instructions, tool_choice="none"))
        session.record(Consulted(reply.usage, seconds, reply.model or model.spec, parent=self._thread))
        if reply.message.stop != "end" or not reply.message.text.strip():
            raise ModelError("The model's answer was empty, refused or cut off.", "bad_reply")
        return well_formed(reply.message.text)

    async def earlier_result(self, reference: str) -> str:
        return (await self.read_result(reference, 0, sys.maxsize))[0]

    async def value_of(self, call: CallState) -> Any:
        """What a call gave, whole: text as it is, and anything else as plain data."""
        result = call.result
        assert result
        text = await self.earlier_result(call.call.id) if result.size else result.content
        if result.outcome == "ok" and not result.is_json:
            return text
        value = _decoded(text, result.tool)
        if result.outcome == "duplicate" and "result" in value:  # That of the call which holds the key.
            value = _decoded(value["result"], result.tool) if result.is_json else value["result"]
            return value["result"] if isinstance(value, dict) and value.get("note") == EDITED else value
        return value["result"] if call.edit and result.outcome == "ok" and not call.awaits_input else value

    async def read_result(self, reference: str, start: int, end: int) -> tuple[str, int]:
        session = self._driver.session
        state, journal = session.state, session.journal
        thread = state.thread_of(self._thread)
        named = (r.call_id for r in _results(state, thread) if reference in (r.name, "") and not r.is_error)
        call_id = reference if reference in state.call_ids else next(named, reference)
        is_own = not thread or any(result.call_id == call_id for result in _results(state, thread))
        holder = state.memory.long_results.get(call_id) if is_own else None
        if not (holder or thread) and state.started.source == "client" and call_id.isprintable():
            notes = await journal.recall(state.started.conversation, [long_result(call_id)])
            holder = notes[0].value if notes else None
        if holder:
            await session.log.commit()
            if whole := await journal.read_whole(holder, call_id, start, end):
                return whole
            state = state if holder == session.run_id else await read_state(journal, holder)
        for result in _results(state, thread):
            if result.call_id == call_id:
                return result.content[start:end], len(result.content)
        raise ToolError(f"No result {reference[:80]!r} is kept.", "Check the id, or make the call again.")


class CallHost(RunHost):
    """For one attempt at one call."""

    has_waiting_child = False
    _is_closed = False
    _ordinal = 0
    _inner: Drives | None = None
    _tasks: list[asyncio.Task[Any]] | None = None

    def __init__(self, driver: Drives, call: CallState) -> None:
        self._driver, self._call, self._thread = driver, call, call.terms.parent
        self._loop = asyncio._get_running_loop()

    def permits(self, tool: str, arguments: dict[str, Any], *, vouched: bool = False) -> bool:
        policy, subject = self._driver.setup.policy, self._subject(tool, arguments, vouched)
        try:
            return policy.decide(subject).effect == "allow"
        except Unanswered:
            ruling = self._from_thread(policy.rule_on(subject, self._driver.setup.limits.timeout))
            return ruling.effect == "allow"

    async def allows(self, tool: str, arguments: dict[str, Any], *, vouched: bool = False) -> bool:
        setup, subject = self._driver.setup, self._subject(tool, arguments, vouched)
        return (await setup.policy.rule_on(subject, setup.limits.timeout)).effect == "allow"

    def _from_thread[T](self, work: Coroutine[Any, Any, T]) -> T:
        if self._loop is None or asyncio._get_running_loop() is self._loop:
            work.close()
            raise UsageError("An async tool must await `context.keep` and `context.host.allows` instead.")
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def keep(self, text: str) -> None:
        session, call = self._driver.session, self._call
        if self._is_closed or not call.started or call.phase != "started":
            raise ToolError("Not done: this call has already been given up.")
        if not isinstance(text, str) or len(text) > _MOST_KEPT or well_formed(text) != text:
            raise UsageError(f"A tool can keep a text of up to {_MOST_KEPT:,} characters.")
        session.record(
            Kept(call_id=call.call.id, tool=call.started.tool, text=scrub(text), parent=call.terms.parent)
        )
        await session.log.commit(durable=True)

    def keep_sync(self, text: str) -> None:
        self._from_thread(self.keep(text))

    def _subject(self, tool: str, arguments: dict[str, Any], vouched: bool) -> Subject:
        setup, state = self._driver.setup, self._driver.session.state
        known, who = setup.tool(tool), state.started
        risk, outward = (known.risk, known.outward and not vouched) if known else ("low", False)
        added = extras(known.parameters, arguments) if known and (outward or risk != "low") else ()
        facts = (self._call.terms.tainted_by, who.principal, who.roles, state.memory.prompts, added)
        found = Found(state, setup.policy.sources)
        return Subject(tool, risk, arguments, outward, *facts, self._driver.context(self._call), found=found)

    def report(self, text: str, done: float | None, total: float | None) -> None:
        session = self._driver.session
        if session.audience and self._loop and not self._is_closed:
            shown = masker(session.state.secrets)(scrub(well_formed(str(text))))
            piece = Progress(shown, self._call.call.id, done, total, run_id=session.run_id)
            if asyncio._get_running_loop() is self._loop:
                session.publish(piece)
            else:
                self._loop.call_soon_threadsafe(session.publish, piece)

    @property
    def descendants(self) -> list[CallState]:
        return self._driver.session.state.tree(self._call)[1:]

    @property
    def changes(self) -> str:
        """For the error of a call with children, so that its model does not ask for them again."""
        calls = self._driver.session.state.calls
        made = [call for call in self.descendants if call.started and call.started.risk != "low"]
        told = ", ".join(f"{call.call.name} ({fate(call, calls)})" for call in made)
        return f"Before that it had called: {told}." if made else "It had changed nothing."

    @property
    def first_started(self) -> float:
        """A time that is the same in every attempt that finds children."""
        events, own = self._driver.session.state.events, self._call.call.id
        return next(event.at for event in events if event.type == "call" and event.call_id == own)

    async def callable_tools(self) -> Mapping[str, Any]:
        return (await self.inner()).setup.tools

    async def inner(self) -> Drives:
        """The driver of this call's children."""
        self._inner = self._inner or await self._driver.under(self._call)
        return self._inner

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        driver = await self.inner()
        child = self._child(driver, tool, encode(arguments))
        await self._child_work(self._settle(driver, child))
        if child.result is None:
            self.has_waiting_child = True
            raise ChildWaits
        if child.result.outcome == "unknown" and (
            child.may_have_happened or child.children or not child.started
        ):
            raise UnknownOutcomeError(message_of(child.result))
        if child.result.for_model().is_error:
            raise ToolError(message_of(child.result))
        return await self.value_of(child)

    async def hand_down[T](self, work: Callable[[Any], Coroutine[Any, Any, T | None]]) -> T:
        """Runs a source of child calls, which is given their driver, and gives None if it has to wait."""
        self._check_depth()
        if (result := await self._child_work(work(await self.inner()))) is None:
            self.has_waiting_child = True
            raise ChildWaits
        return result

    def _child_work[T](self, work: Coroutine[Any, Any, T]) -> Awaitable[T]:
        """A change is not cut off because its parent has stopped waiting for it."""
        task = asyncio.create_task(work, eager_start=True)
        if not task.done() or task.cancelled() or task.exception():
            self._tasks = self._tasks or []
            self._tasks.append(task)
        return asyncio.shield(task)

    def _child(self, driver: Drives, name: str, arguments: str) -> CallState:
        """The one that was recorded at this place, or else a new one."""
        session, parent, own = driver.session, self._call, self._driver.setup.tool(self._call.call.name)
        if self._is_closed or parent.phase != "started" or not (own and own.repeatable):
            raise UsageError("Only a running tool that is low-risk or idempotent can call others.")
        self._check_depth()
        state, ordinal, self._ordinal = session.state, self._ordinal, self._ordinal + 1
        wanted = Call(f"{parent.call.id}.{ordinal}", name, arguments)
        [call] = admitted([wanted], driver.setup.limits, state.call_ids, len(state.events))
        if ordinal < len(parent.children):
            child = state.calls[parent.children[ordinal]]
            if (child.call.name, child.call.arguments) != (call.name, call.arguments):
                self._is_closed = True  # Its later calls could repeat recorded ones, at other places.
                raise DivergedError(f"It started again after a wait, and its call {ordinal + 1} was another.")
            return child
        secrets = driver.setup.secrets_in([call])
        session.record(Requested((call,), "script", parent=parent.call.id, secrets=secrets))
        return state.calls[call.id]

    def _check_depth(self) -> None:
        deepest = min(limits.depth for limits, _ in self._driver.budgets)
        if _depth(self._driver.session.state, self._call) >= deepest:
            raise ToolError(
                f"Not run: calls are nested deeper than the limit of {deepest}.", "Do it yourself."
            )

    async def _settle(self, driver: Drives, child: CallState) -> None:
        if child.result is None:
            tool = driver.setup.tool(child.call.name)
            async with _turns.taken(
                f"{driver.session.run_id} {child.terms.parent}", needs_of(tool) if tool else {}
            ):
                await driver.session.recall([tool.name, *tool.former_names] if tool else [])
                await driver.settle([child])

    async def give_up(self) -> str:
        """After a timeout: stops the children, and says what they had done."""
        self._is_closed = True
        async with winding_down(self._driver.session, self._call, self._tasks or ()):
            await self.close(cancelling=True)
        self.has_waiting_child = False
        return f" {self.changes}" if self._call.children else ""

    async def close(self, cancelling: bool = False) -> None:
        """Returns once no child is running. A fault of the run's own, such as its model's, is raised here."""
        self._is_closed = True
        if not self._tasks:
            return
        for task in self._tasks if cancelling else ():
            cancel_once(task)
        await (outlast(self._tasks) if cancelling else asyncio.wait(self._tasks))
        for error in [task.exception() for task in self._tasks if not task.cancelled()]:
            if error and not (cancelling or isinstance(error, ToolError)):
                raise error


_turns = Turns()


def _decoded(text: str, tool: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        raise ToolError(f"{tool} ran, but its result is too long to be kept whole.") from None


def _depth(state: State, call: CallState) -> int:
    return 1 + _depth(state, state.calls[call.terms.parent]) if call.terms.parent else 0


def _results(state: State, thread: str) -> Iterator[Result]:
    """One dialogue's results, newest first, and then those that it inherited."""
    for event in reversed(state.events):
        if event.type == "result" and state.thread_of(event.parent) == thread:
            yield Result(event.call_id, event.tool, event.full or event.content, event.for_model().is_error)
    for message in reversed(() if thread else state.inherited.history):
        yield from reversed(message.results) if isinstance(message, Results) else ()
