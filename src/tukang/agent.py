from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeForm, Unpack, cast

from tukang.confidential import scrub_keys
from tukang.core.context import Context
from tukang.core.decision import current_user
from tukang.core.limits import Limits
from tukang.core.state import State
from tukang.errors import UsageError
from tukang.events import Started, Steered
from tukang.journal import JournalSource
from tukang.journal.base import checked_run_id
from tukang.journal.pages import ConversationSummary, Page
from tukang.messages import Usage
from tukang.models import resolve
from tukang.models.base import Replier, as_model
from tukang.policy import Policy
from tukang.runtime.cost import price
from tukang.runtime.run import Run, load
from tukang.runtime.running import Runs
from tukang.runtime.setup import Approver, Chosen, Setup, Subscribers
from tukang.runtime.starting import RunOptions
from tukang.support.argument_text import well_formed
from tukang.support.options import checked, checked_count, names
from tukang.support.threads import in_thread, wait_for
from tukang.tools.registry import ToolChooser, ToolOptions, ToolSource, is_chooser
from tukang.tools.tool import Tool
lazy from tukang.journal.erasure import Erasure
lazy from tukang.models.fallback import Fallback
lazy from tukang.runtime.decisions import ResumeOptions
lazy from tukang.runtime.delegating import hand_off, sub_agent
lazy from tukang.runtime.erasing import WhatToErase, erase, erase_plan, selection
lazy from tukang.runtime.reading import Conversation, read_conversation
lazy from tukang.runtime.stream import RunStream
lazy from tukang.runtime.undoing import UndoStep, ask_to_undo, plan_of


class Agent[Deps = Any]:
    """A model with tools. It holds no conversation, so one Agent serves any number of runs at once.

    Args:
        model: A name such as "openai:gpt-4o-mini", a model, or a list of them to fall back through.
        tools: Functions, tools and toolsets, or a function of the context that chooses them.
        instructions: The system prompt, or a function of the context that gives it.
        policy: Decides which calls run, wait or are refused.
        journal: A file's path, a postgresql:// URL or a Journal. Without one, runs are kept in memory.
        approver: Is asked about each call that would otherwise wait.
        max_steps: Caps a run's requests to the model.
        limits: Budgets, timeouts and sizes.
        on_event: Gets the events of every run.
        labels: Names and values to put on every run, by which runs are found and counted.
        tool_options: The options of `@tool` by a tool's name, for tools that you did not write.
        make_deps: Builds a run's `deps` from its context.
    """

    def __init__(
        self,
        model: str | Replier | Sequence[str | Replier] = "local",
        tools: Iterable[ToolSource[Deps]] | ToolChooser[Deps] = (),
        *,
        instructions: str | Callable[[Context[Deps]], str | Awaitable[str]] = "",
        policy: Policy | None = None,
        journal: JournalSource = None,
        approver: Approver | None = None,
        max_steps: int = 20,
        limits: Limits | None = None,
        on_event: Subscribers = None,
        labels: Mapping[str, str] | None = None,
        tool_options: ToolOptions | None = None,
        make_deps: Callable[[Context[None]], Awaitable[Deps] | Deps] | None = None,
        early_calls: bool = False,
    ) -> None:
        checked_count("max_steps", max_steps)
        self.model = (
            Fallback(model) if isinstance(model, (list, tuple)) else resolve(cast(str | Replier, model))
        )
        asked = as_model(self.model)
        sources = [Chosen(cast(Any, tools))] if is_chooser(tools) else cast(Any, tools)
        self.setup = setup = Setup(sources, policy, journal, approver, limits, on_event, tool_options, asked)
        for each in asked.models if setup.limits.cost else ():
            if price(each.spec, Usage()) is None:
                raise UsageError(f"A cost budget cannot be kept: the price of {each.spec} is not known.")
        if isinstance(instructions, str):
            instructions = scrub_keys(well_formed(str.__str__(instructions)))
        elif not callable(instructions):
            raise UsageError(
                f"instructions must be text, or a function of the context, not {instructions!r:.80}."
            )
        if not (make_deps is None or callable(make_deps)):
            raise UsageError(
                "make_deps is a function of the context. Pass an object itself to `run`, as deps=."
            )
        self.instructions = setup.instructions = instructions
        self.max_steps = setup.max_steps = max_steps
        setup.make_deps = make_deps
        self.early_calls = setup.early_calls = checked("early_calls", early_calls, bool)
        self.labels = checked("labels", {} if labels is None else labels, dict[str, str])
        self._runs = Runs(setup, self.labels)

    def replace(self, **changes: Any) -> Agent[Deps]:
        """Another agent with some of the constructor's arguments changed. It shares the journal."""
        setup = self.setup
        own = {
            name: getattr(self, name)
            for name in ("model", "instructions", "max_steps", "labels", "early_calls")
        }
        shared = {
            name: getattr(setup, name)
            for name in ("policy", "journal", "approver", "limits", "tool_options", "make_deps")
        }
        own |= {"tools": setup.sources, "on_event": setup.subscribers}
        return Agent(**own | shared | changes)

    def as_tool(
        self, name: str, description: str, *, output: Any = None
    ) -> Tool[[dict[str, Any], Context[Deps]], Any, Deps]:
        """A tool that gives this agent a task, within the caller's run, and returns its answer."""
        return sub_agent(self.setup, name, description, self._runs.answer_types.of(output))

    def as_handoff(self, name: str, description: str) -> Tool[[dict[str, Any]], Any, Deps]:
        """A tool by which this agent takes over the conversation, for this turn and the later ones."""
        return hand_off(self.setup, name, description)

    async def run[Output = str](
        self, prompt: str, *, output: TypeForm[Output] | None = None, **options: Unpack[RunOptions[Deps]]
    ) -> Run[Output]:
        """Starts a run, and takes it to an answer or a waiting call. `output` is the answer's type."""
        return await self._runs.start(prompt, output, options, None)

    def run_sync[Output = str](
        self, prompt: str, *, output: TypeForm[Output] | None = None, **options: Unpack[RunOptions[Deps]]
    ) -> Run[Output]:
        """`run`, for code that is not async."""
        return wait_for(self._runs.start(prompt, output, options, None))

    def stream[Output = str](
        self, prompt: str, *, output: TypeForm[Output] | None = None, **options: Unpack[RunOptions[Deps]]
    ) -> RunStream[Output]:
        """`run`, giving the events and the pieces of text as they come."""
        return RunStream(lambda deliver: self._runs.start(prompt, output, options, deliver))

    async def resume[Output = str](
        self, run_id: str, *, output: TypeForm[Output] | None = None, **options: Unpack[ResumeOptions[Deps]]
    ) -> Run[Output]:
        """Records the decisions, if any, and takes the run as far as it can go."""
        return await self._runs.resume(run_id, output, options, None)

    def resume_sync[Output = str](
        self, run_id: str, *, output: TypeForm[Output] | None = None, **options: Unpack[ResumeOptions[Deps]]
    ) -> Run[Output]:
        """`resume`, for code that is not async."""
        return wait_for(self._runs.resume(run_id, output, options, None))

    def resume_stream[Output = str](
        self, run_id: str, *, output: TypeForm[Output] | None = None, **options: Unpack[ResumeOptions[Deps]]
    ) -> RunStream[Output]:
        """`resume`, giving the events and the pieces of text as they come."""
        return RunStream(lambda deliver: self._runs.resume(run_id, output, options, deliver))

    async def submit(self, prompt: str, **options: Unpack[RunOptions[Deps]]) -> Run[Any]:
        """Only records the start of a run, for `advance` to take on, here or elsewhere."""
        return await self._runs.submit(prompt, options)

    async def advance(self, run_id: str, *, revive: bool = False, deps: Deps | None = None) -> Run[Any]:
        """`resume` for a service: cancelling the caller leaves the run as a crash would, for the next owner.

        A run that failed or was cancelled stays so, unless `revive` is set.
        """
        return await self._runs.advance(checked_run_id(run_id), revive, deps)

    async def load(self, run_id: str) -> Run[Any]:
        """A run from the journal, as it stands."""
        run = await load(self.setup.journal, checked_run_id(run_id))
        run._answer = self._runs.answer_types.matching(cast(Started, run.events[0]).output)
        return run

    def load_sync(self, run_id: str) -> Run[Any]:
        """`load`, for code that is not async."""
        return wait_for(self.load(run_id))

    async def conversations(
        self, limit: int = 20, principal: str | None = None, before: str | None = None
    ) -> Page[ConversationSummary]:
        """Those that went on last come first. `before` takes a page's `next`."""
        return await in_thread(self.conversations_sync, limit, principal, before)

    def conversations_sync(
        self, limit: int = 20, principal: str | None = None, before: str | None = None
    ) -> Page[ConversationSummary]:
        """`conversations`, for code that is not async."""
        return self.setup.journal.conversations(limit, principal, before)

    async def load_conversation(self, name: str) -> Conversation:
        """A conversation's messages, runs and waiting calls, from the journal."""
        return await read_conversation(self.setup.journal, name)

    def load_conversation_sync(self, name: str) -> Conversation:
        """`load_conversation`, for code that is not async."""
        return wait_for(self.load_conversation(name))

    async def cancel(self, run_id: str, *, by: str | None = None) -> Run[Any]:
        """Stops a run that is in flight or paused, in any process. Whoever awaits it gets it as cancelled."""
        return await self._runs.cancel(checked_run_id(run_id), by)

    def cancel_sync(self, run_id: str, *, by: str | None = None) -> Run[Any]:
        """`cancel`, for code that is not async."""
        return wait_for(self.cancel(run_id, by=by))

    async def undo_plan(self, run_id: str, *, deps: Deps | None = None) -> list[UndoStep]:
        """What `undo` would and would not undo, newest first. It changes nothing."""
        return await plan_of(self.setup, State((await self.load(run_id)).events), deps)

    def undo_plan_sync(self, run_id: str, *, deps: Deps | None = None) -> list[UndoStep]:
        """`undo_plan`, for code that is not async."""
        return wait_for(self.undo_plan(run_id, deps=deps))

    async def undo(
        self, run_id: str, *, by: str | None = None, skip: Iterable[str] = (), deps: Deps | None = None
    ) -> Run[Any]:
        """Undoes the run's effects, newest first. It stops at a failure, and at an unknown outcome.

        `skip` takes the ids of calls to leave as they are.
        """
        request = Steered(
            "undo", checked("by", by, str | None) or current_user(), tuple(sorted(names("skip", skip)))
        )

        return await self._runs.drive(
            checked_run_id(run_id), partial(ask_to_undo, request=request), None, deps, None
        )

    def undo_sync(
        self, run_id: str, *, by: str | None = None, skip: Iterable[str] = (), deps: Deps | None = None
    ) -> Run[Any]:
        """`undo`, for code that is not async."""
        return wait_for(self.undo(run_id, by=by, skip=skip, deps=deps))

    async def erase_plan(self, **what: Unpack[WhatToErase]) -> Erasure:
        """What `erase` would take in, and what stands in its way. It changes nothing."""
        return await in_thread(partial(self.erase_plan_sync, **what))

    def erase_plan_sync(self, **what: Unpack[WhatToErase]) -> Erasure:
        """`erase_plan`, for code that is not async."""
        return erase_plan(self.setup.journal, selection(what))

    async def erase(self, *, by: str | None = None, **what: Unpack[WhatToErase]) -> Erasure:
        """Removes for good what was said in those runs. What ran, when, and who approved it stays."""
        return await in_thread(partial(self.erase_sync, by=by, **what))

    def erase_sync(self, *, by: str | None = None, **what: Unpack[WhatToErase]) -> Erasure:
        """`erase`, for code that is not async."""
        return erase(self.setup.journal, selection(what), by)
