"""What a tool reaches through `Context.host`."""

import asyncio
import sys
import time
from collections.abc import Coroutine, Iterator, Sequence
from typing import Any, Protocol

from tukang.confidential import scrub
from tukang.core.calls import CallState
from tukang.core.context import Context
from tukang.core.masking import masker
from tukang.core.notes import long_result
from tukang.core.refusals import message_of
from tukang.core.state import State
from tukang.errors import ModelError, ToolError, UsageError
from tukang.events import Consulted, Kept, Progress, Requested
from tukang.messages import Call, Request, Result, Results, User
from tukang.models.base import Model
from tukang.policy import Subject
from tukang.policy.policy import Unanswered
from tukang.policy.provenance import extras
from tukang.runtime.admitting import admitted
from tukang.runtime.checks import Checks
from tukang.runtime.folding import read_state
from tukang.runtime.ordering import Turns, needs_of
from tukang.runtime.session import Session
from tukang.runtime.setup import Setup
from tukang.support.argument_text import well_formed
from tukang.support.threads import cancel_once, outlast
from tukang.tools.encoding import encode

_DEEPEST = 8
_MOST_KEPT = 2_000_000


class Drives(Protocol):
    """The driver, as those that it calls see it."""

    setup: Setup
    session: Session
    checks: Checks
    model: Model | None

    def context(self, call: CallState) -> Context: ...

    async def settle(self, calls: Sequence[CallState]) -> None: ...


class ChildWaits(BaseException):
    """Unwinds a tool whose child has to wait."""


class RunHost:
    """What the loop's own work, such as a summary, can ask for as well."""

    def __init__(self, driver: Drives) -> None:
        self._driver = driver

    @property
    def context_tokens(self) -> int | None:
        model = self._driver.model
        return self._driver.setup.limits.context_tokens or (model.context_tokens if model else None)

    async def ask_model(self, prompt: str, instructions: str = "") -> str:
        session, model = self._driver.session, self._driver.model
        if model is None:
            raise ToolError("This tool needs a model, and a Toolbox has none.", "Do it yourself.")
        budget = self._driver.setup.limits.tokens
        if budget and session.state.usage.total_tokens >= budget:
            raise ToolError(f"The budget of {budget} tokens is used up.", "Answer now.")
        began = time.monotonic()
        reply = await model.reply(Request([User(prompt)], instructions))
        seconds = round(time.monotonic() - began, 6)
        session.record(Consulted(reply.usage, seconds, reply.model or model.spec))
        if reply.message.stop != "end" or not reply.message.text.strip():
            raise ModelError("The model's answer was empty, refused or cut off.", "bad_reply")
        return well_formed(reply.message.text)

    async def earlier_result(self, reference: str) -> str:
        return (await self.read_result(reference, 0, sys.maxsize))[0]

    async def read_result(self, reference: str, start: int, end: int) -> tuple[str, int]:
        session = self._driver.session
        state, journal = session.state, session.journal
        named = (r.call_id for r in _results(state) if reference in (r.name, "") and not r.is_error)
        call_id = reference if reference in state.call_ids else next(named, reference)
        holder = state.memory.long_results.get(call_id)
        if not holder and state.started.conversation and call_id.isprintable():
            notes = await journal.recall(state.started.conversation, [long_result(call_id)])
            holder = notes[0].value if notes else None
        if holder:
            await session.log.commit()
            if whole := await journal.read_whole(holder, call_id, start, end):
                return whole
            state = state if holder == session.run_id else await read_state(journal, holder)
        for result in _results(state):
            if result.call_id == call_id:
                return result.content[start:end], len(result.content)
        raise ToolError(f"No result {reference[:80]!r} is kept.", "Check the id, or make the call again.")


class CallHost(RunHost):
    """For one attempt at one call."""

    has_waiting_child = False
    _is_closed = False
    _children: tuple[asyncio.Task[None], ...] | list[asyncio.Task[None]] = ()

    def __init__(self, driver: Drives, call: CallState) -> None:
        self._driver, self._call = driver, call
        self._loop = asyncio._get_running_loop()

    def permits(self, tool: str, arguments: dict[str, Any], *, vouched: bool = False) -> bool:
        policy, subject = self._driver.setup.policy, self._subject(tool, arguments, vouched)
        try:
            return policy.decide(subject).effect == "allow"
        except Unanswered:
            ruling = self._from_thread(policy.rule_on(subject, self._driver.setup.limits.timeout))
            return ruling.effect == "allow"

    async def allows(self, tool: str, arguments: dict[str, Any], *, vouched: bool = False) -> bool:
        setup = self._driver.setup
        return (
            await setup.policy.rule_on(self._subject(tool, arguments, vouched), setup.limits.timeout)
        ).effect == "allow"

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
        return Subject(tool, risk, arguments, outward, *facts, self._driver.context(self._call))

    def report(self, text: str, done: float | None, total: float | None) -> None:
        session = self._driver.session
        if session.audience and self._loop and not self._is_closed:
            shown = masker(session.state.secrets)(scrub(well_formed(str(text))))
            piece = Progress(shown, self._call.call.id, done, total, run_id=session.run_id)
            if asyncio._get_running_loop() is self._loop:
                session.publish(piece)
            else:
                self._loop.call_soon_threadsafe(session.publish, piece)

    async def call(self, tool: str, arguments: dict[str, Any]) -> str:
        child = self._child(tool, encode(arguments))
        self._children = [*self._children, task := asyncio.create_task(self._settle(child))]
        await asyncio.shield(task)  # A change is not cut off because its parent has stopped waiting.
        if child.result is None:
            self.has_waiting_child = True
            raise ChildWaits
        if child.result.for_model().is_error:
            raise ToolError(message_of(child.result))
        return await self.earlier_result(child.call.id) if child.result.size else child.result.content

    def _child(self, name: str, arguments: str) -> CallState:
        """The one that was recorded at this place, or else a new one."""
        setup, session, parent = self._driver.setup, self._driver.session, self._call
        state, ordinal = session.state, len(self._children)
        own = setup.tool(parent.call.name)
        if self._is_closed or parent.phase != "started" or not (own and own.repeatable):
            raise UsageError("Only a running tool that is low-risk or idempotent can call others.")
        [call] = admitted(
            [Call(f"{parent.call.id}.{ordinal}", name, arguments)],
            setup.limits,
            state.call_ids,
            len(state.events),
        )
        if ordinal < len(parent.children):
            child = state.calls[parent.children[ordinal]]
            if (child.call.name, child.call.arguments) != (call.name, call.arguments):
                raise ToolError(f"It started again after a wait, and its call {ordinal + 1} was another.")
            return child
        if _depth(state, parent) >= _DEEPEST:
            raise ToolError(f"Calls are nested deeper than the limit of {_DEEPEST}.")
        secrets = setup.secrets_in([call])
        session.record(
            Requested((call,), "script", dry_run=parent.terms.dry_run, parent=parent.call.id, secrets=secrets)
        )
        return state.calls[call.id]

    async def _settle(self, child: CallState) -> None:
        if (tool := self._driver.setup.tool(child.call.name)) and child.phase != "ended":
            await self._driver.session.recall([tool.name, *tool.former_names])
        async with _turns.taken(
            f"{self._driver.session.run_id} {child.terms.parent}", needs_of(tool) if tool else {}
        ):
            await self._driver.settle([child])

    async def close(self, cancelling: bool = False) -> None:
        """Returns once no child is running."""
        self._is_closed = True
        if self._children:
            for task in self._children if cancelling else ():
                cancel_once(task)
            await (outlast(self._children) if cancelling else asyncio.wait(self._children))
            for task in self._children:
                if not task.cancelled() and (error := task.exception()) and not cancelling:
                    raise error


_turns = Turns()


def _depth(state: State, call: CallState) -> int:
    return 1 + _depth(state, state.calls[call.terms.parent]) if call.terms.parent else 0


def _results(state: State) -> Iterator[Result]:
    """A run's results, newest first, and then those that it inherited."""
    for event in reversed(state.events):
        if event.type == "result":
            yield Result(event.call_id, event.tool, event.full or event.content, event.for_model().is_error)
    for message in reversed(state.inherited.history):
        yield from reversed(message.results) if isinstance(message, Results) else ()
