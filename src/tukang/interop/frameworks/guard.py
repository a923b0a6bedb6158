"""Another framework as a source of calls. Each call is a run, found again by the call's identity."""

import contextlib
import difflib
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypedDict, Unpack

import msgspec
from msgspec.structs import replace

from tukang.core.calls import CallState
from tukang.core.limits import Limits
from tukang.core.notes import GUARDED, found, topics_for
from tukang.core.state import State
from tukang.errors import RunBusyError, ToolError, UsageError
from tukang.events import CallEnded, Memory, Pending
from tukang.interop.frameworks import answers
from tukang.interop.frameworks.invocation import Invocation, current, invoke
from tukang.journal import JournalSource
from tukang.messages import Assistant, Call
from tukang.policy import Policy
from tukang.policy.results import marks_wanted
from tukang.runtime.admitting import digest
from tukang.runtime.callers import caller
from tukang.runtime.clients import Client, Desk
from tukang.runtime.ordering import Turns
from tukang.runtime.setup import Setup, Subscribers
from tukang.support.options import checked, refuse_unknown, role_set
from tukang.tools.registry import ToolOptions
from tukang.tools.tool import FOR_EVER, Tool, Traits

_DEFINITIONS_KEPT = 8
"""Of one name: agents that share a guard may each have their own."""

type PerCall[T] = T | Callable[[Any], T]


class GuardOptions(TypedDict, total=False):
    """What the Guard of every framework takes."""

    policy: Policy | None
    journal: JournalSource
    tools: ToolOptions
    """The options of `@tool`, by the name of the framework's tool."""
    on_event: Subscribers
    principal: PerCall[str | None]
    roles: PerCall[Iterable[str]]
    conversation: PerCall[str | None]
    """These three may be functions of the framework's context."""


class Keeper:
    def __init__(self, **options: Unpack[GuardOptions]) -> None:
        refuse_unknown(options, GuardOptions)
        policy, journal = options.get("policy"), options.get("journal")
        self.setup = Setup((), policy, journal, None, Limits(), options.get("on_event"))
        self._options, self._traits = options, options.get("tools", {})
        self.setup.narrowed({}, self.setup.policy, tool_options=self._traits)  # Checks their shape.
        for name, traits in self._traits.items():
            refuse_unknown(traits, Traits)
            if "*" in name:
                raise UsageError(f"tools= takes whole names, so {name!r} would cover nothing. Use a rule.")
            if "undo" in traits:
                raise UsageError(f"A Guard cannot undo calls, so {name} cannot have undo=.")
        self._untrusted = {name for name, traits in self._traits.items() if traits.get("untrusted")}
        self._turns = Turns()
        self._desks: dict[str, list[tuple[object, Desk]]] = {}

    async def may_ask(self, call: Invocation) -> bool:
        """False where nothing could call for a person. The call is judged in full before it runs, anyway."""
        traits, policy, journal = self._traits.get(call.name, {}), self.setup.policy, self.setup.journal
        if policy.rules or policy.limits or traits not in ({}, {"risk": "medium"}, {"risk": "low"}):
            return True
        if traits.get("risk") == "low":
            return False
        if self._untrusted or caller.get() or await journal.read(call.run_id):
            return True
        return bool(await journal.recall(self._client(call).conversation, topics_for([call.name])))

    async def state_of(self, call: Invocation) -> State:
        return State(await self.setup.journal.read(call.run_id))

    async def is_decided(self, run_id: str) -> bool:
        """The call that paused needs no yes or no from the framework."""
        state = State(await self.setup.journal.read(run_id))
        return bool(state.events) and not state.pending

    async def answer(
        self, call: Invocation, state: State, said: answers.Said | None, waits: bool = True
    ) -> Pending | Any:
        """What the framework gets for the call, or the question that it waits on."""
        problem = await self._record(call, state, said) if state.events else ""
        [step] = await self._serve(call, waits)
        if isinstance(step, Pending) and step.reason != "input":
            return replace(step, problem=problem) if problem and step in state.pending else step
        if call.outcome and (isinstance(step, Pending) or step.outcome != "confirmed"):
            value, error = call.outcome
            if error is None:
                return value
            if not isinstance(error, ToolError):
                raise error
        if isinstance(step, Pending):  # The tool has paused for a resume that raced with this one.
            return await self.answer(call, await self.state_of(call), None, waits)
        return await self._recorded(call, step)

    async def question(self, call: Invocation) -> Pending | None:
        """Takes the call as far as its start, and no further."""
        steps = await self._serve(call, waits=True, only_asks=True)
        return next((step for step in steps if isinstance(step, Pending)), None)

    async def deny(self, call: Invocation, said: answers.Said) -> None:
        """For a framework that tells the model itself."""
        if (state := await self.state_of(call)).open:
            await self._record(call, state, said)
            await self.question(call)

    async def _record(self, call: Invocation, state: State, said: answers.Said | None) -> str:
        """What is said counts as the principal's word, so nobody else may say it."""
        self._client(call).check_is_owner(state.started)
        return await answers.record(self._desk(call).setup, state, said)

    async def _serve(
        self, call: Invocation, waits: bool, only_asks: bool = False
    ) -> list[CallEnded | Pending]:
        desk = self._desk(call)
        client = replace(self._client(call), prompts=self._prompts(call, desk.setup), only_asks=only_asks)
        # A history can outlive its conversation's name: it is forked, or another principal goes on with it.
        heard = (name for name in call.tools_heard() if name in self._untrusted) if self._untrusted else ()
        calls = (Call(call.id, call.name, call.arguments),)
        message = Assistant(calls=calls, tainted_by=min(heard, default=""))
        # A call inside a guarded tool must not wait for that tool's turn to end.
        keeps_order = bool(self._conversation(call)) and not caller.get()
        async with desk.turn(client.conversation, message, keeps_order):
            if self.setup.policy.sources and self._conversation(call):  # Without a name, it may be another's.
                client = replace(client, found=await self._found(call, client.conversation))
            while True:
                with current.set(call), contextlib.suppress(RunBusyError):  # Another resume is running it.
                    return await desk.serve(call.run_id, client, message, _the_call, waits)

    async def _found(self, call: Invocation, conversation: str) -> tuple[str, ...]:
        topics = [found(mark) for mark in marks_wanted(call.arguments, self.setup.policy.sources)]
        notes = await self.setup.journal.recall(conversation, topics) if topics else ()
        return tuple(note.name for note in notes)

    def _option(self, name: str, call: Invocation) -> Any:
        given = self._options.get(name)
        return given(call.context) if callable(given) else given

    def _conversation(self, call: Invocation) -> str | None:
        named: str | None = self._option("conversation", call) or call.conversation
        return checked("conversation", named, str | None)

    def _client(self, call: Invocation) -> Client:
        principal = self._option("principal", call)
        roles = role_set(principal, self._option("roles", call) or ())
        return Client(principal, roles, _stored_name(principal, self._conversation(call)), call.deps)

    def _prompts(self, call: Invocation, setup: Setup) -> tuple[str, ...]:
        if outer := caller.get():  # A model has written this agent's prompt.
            return outer.prompts
        if not (setup.policy.rules or setup.tools[call.name].destination):  # Nothing else reads them.
            return ()
        memory = Memory()
        for prompt in call.prompts():
            memory.note_prompt(prompt)
        return memory.prompts

    def _desk(self, call: Invocation) -> Desk:
        known = self._desks.setdefault(call.name, [])
        for definition, desk in known:
            if definition is call.definition or definition == call.definition:
                return desk
        self._check_spelling(set(call.tool_names()))
        traits: Traits = {"timeout": FOR_EVER, **self._traits.get(call.name, {})}
        tool = Tool.from_schema(call.name, *call.described(), invoke, **traits)
        desk = Desk(self.setup.narrowed({call.name: tool}, self.setup.policy), self._turns)
        known[:] = [(call.definition, desk), *known[: _DEFINITIONS_KEPT - 1]]
        return desk

    def _check_spelling(self, tools: set[str]) -> None:
        """Any other name may be that of another agent's tool, or of one that is not offered yet."""
        policy = self.setup.policy
        named = {*self._traits, *(name for rule in policy.rules for name in rule.tools)}
        named |= {limit.tool for limit in policy.limits}
        for name in named - tools:
            if "*" not in name and (near := difflib.get_close_matches(name, tools - named, 1, cutoff=0.85)):
                raise UsageError(f"The Guard names {name!r}, which is no tool. Did you mean {near[0]!r}?")

    async def _recorded(self, call: Invocation, step: CallEnded) -> Any:
        if step.for_model().is_error:
            return call.refused(step.content)
        if step.outcome != "ok":
            return call.load({"value": step.content})
        whole = step.size and await self.setup.journal.read_whole(step.run_id, step.call_id, 0, step.size)
        try:
            record = msgspec.json.decode(whole[0] if whole else step.content)
        except msgspec.DecodeError:  # It was too long to be kept whole.
            return call.load({"value": step.content})
        return call.load(record.get("result", record))  # After an edit, it stands beside the arguments.


@functools.lru_cache(256)
def _stored_name(principal: str | None, conversation: str | None) -> str:
    return GUARDED + digest([principal, conversation])


def _the_call(state: State, idle: Sequence[CallState]) -> Sequence[CallState]:
    return list(state.calls.values())[:1]
