import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypedDict, TypeForm, Unpack, cast

from tukang.confidential import scrub_keys
from tukang.core.decision import current_user
from tukang.core.limits import Limits
from tukang.core.state import State
from tukang.errors import RunError, TukangError, UsageError
from tukang.events import Started
from tukang.journal import JournalSource
from tukang.journal.base import checked_run_id, no_such_run
from tukang.messages import Usage
from tukang.models import resolve
from tukang.models.base import Model, spec_of
from tukang.models.fallback import Fallback
from tukang.policy import Policy
from tukang.runtime.cost import price
from tukang.runtime.decisions import gather_decisions, record_decisions
from tukang.runtime.driver import Driver, cancel
from tukang.runtime.run import Run
from tukang.runtime.session import Session
from tukang.runtime.setup import Approver, Setup, Subscriber
from tukang.runtime.starting import RunOptions, check_same, first_event
from tukang.runtime.stream import RunStream
from tukang.support.argument_text import well_formed
from tukang.support.options import checked, refuse_unknown
from tukang.support.threads import cancel_once, wait_for
from tukang.tools.answers import AnswerTypes
from tukang.tools.registry import ToolSource


class ResumeOptions(TypedDict, total=False):
    approve: Iterable[str]
    deny: Iterable[str] | Mapping[str, str]
    """Ids, or reasons for the model by id."""
    confirm: Iterable[str]
    edit: Mapping[str, dict[str, Any]]
    """All the arguments to run with, by id. An edit is an approval."""
    by: str
    deps: Any


class Agent:
    """A model with tools. It holds no conversation, so one Agent serves any number of runs at once."""

    def __init__(
        self,
        model: str | Model | Sequence[str | Model] = "local",
        tools: Iterable[ToolSource] = (),
        *,
        instructions: str = "",
        policy: Policy | None = None,
        journal: JournalSource = None,
        approver: Approver | None = None,
        max_steps: int = 20,
        limits: Limits | None = None,
        on_event: Subscriber | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        if not isinstance(max_steps, int) or max_steps < 1:
            raise UsageError(f"max_steps must be a whole number from 1 up, not {max_steps!r}.")
        self.model = (
            Fallback([resolve(each) for each in model])
            if isinstance(model, list | tuple)
            else resolve(cast(str | Model, model))
        )
        self.setup = Setup(tools, policy, journal, approver, limits, on_event)
        for each in getattr(self.model, "models", [self.model]) if self.setup.limits.cost else ():
            if price(spec_of(each), Usage()) is None:
                raise UsageError(f"A cost budget cannot be kept: the price of {spec_of(each)} is not known.")
        if not isinstance(instructions, str):
            raise UsageError(f"instructions must be text, not {instructions!r:.80}.")
        self.instructions = scrub_keys(well_formed(str.__str__(instructions)))
        self.max_steps = max_steps
        self.labels = checked("labels", {} if labels is None else labels, dict[str, str])
        self._answer_types = AnswerTypes()
        self._running: dict[str, asyncio.Task[None]] = {}

    def replace(self, **changes: Any) -> Agent:
        """Another agent with some of the constructor's arguments changed. It shares the journal."""
        setup = self.setup
        own = {name: getattr(self, name) for name in ("model", "instructions", "max_steps", "labels")}
        shared = {
            name: getattr(setup, name) for name in ("policy", "journal", "approver", "limits", "on_event")
        }
        own["tools"] = setup.tools.values()
        return Agent(**own | shared | changes)

    async def run[Output = str](
        self, prompt: str, *, output: TypeForm[Output] | None = None, **options: Unpack[RunOptions]
    ) -> Run[Output]:
        return await self._start(prompt, output, options, None)

    def run_sync[Output = str](
        self, prompt: str, *, output: TypeForm[Output] | None = None, **options: Unpack[RunOptions]
    ) -> Run[Output]:
        return wait_for(self._start(prompt, output, options, None))

    def stream[Output = str](
        self, prompt: str, *, output: TypeForm[Output] | None = None, **options: Unpack[RunOptions]
    ) -> RunStream[Output]:
        return RunStream(lambda deliver: self._start(prompt, output, options, deliver))

    async def resume[Output = str](
        self, run_id: str, *, output: TypeForm[Output] | None = None, **options: Unpack[ResumeOptions]
    ) -> Run[Output]:
        """Records the decisions, if any, and takes the run as far as it can go."""
        return await self._resume(run_id, output, options, None)

    def resume_sync[Output = str](
        self, run_id: str, *, output: TypeForm[Output] | None = None, **options: Unpack[ResumeOptions]
    ) -> Run[Output]:
        return wait_for(self._resume(run_id, output, options, None))

    def resume_stream[Output = str](
        self, run_id: str, *, output: TypeForm[Output] | None = None, **options: Unpack[ResumeOptions]
    ) -> RunStream[Output]:
        return RunStream(lambda deliver: self._resume(run_id, output, options, deliver))

    async def submit(self, prompt: str, **options: Unpack[RunOptions]) -> Run[Any]:
        """Only records the start of a run, for `advance` to take on, here or elsewhere."""
        run_id, started = await self._beginning(prompt, None, options)
        if events := await self.setup.journal.read(run_id):  # It may have an owner, so it is not opened.
            state = State(events)
            check_same(state.started, started)
            return Run(state)
        async with Session(self.setup.journal, run_id) as session:
            self._begin(started, session)
            await session.log.commit(durable=True)
        return Run(session.state)

    async def advance(self, run_id: str, *, revive: bool = False, deps: Any = None) -> Run[Any]:
        """`resume` for a service: cancelling the caller leaves the run as a crash would, for the next owner.

        A run that failed or was cancelled stays so, unless `revive` is set.
        """

        def begin(session: Session) -> bool:
            self._check_fit(session)
            finished = session.state.finished
            return revive or not finished or finished.status == "paused"

        return await self._drive(checked_run_id(run_id), begin, None, deps, lambda _: None, hands_over=True)

    async def load(self, run_id: str) -> Run[Any]:
        """A run from the journal, as it stands."""
        if not (events := await self.setup.journal.read(checked_run_id(run_id))):
            raise no_such_run(run_id)
        state = State(events)
        return Run(state, self._answer_types.matching(state.started.output))

    def load_sync(self, run_id: str) -> Run[Any]:
        return wait_for(self.load(run_id))

    async def cancel(self, run_id: str) -> Run[Any]:
        """Stops a run of this agent that is in flight or paused. Whoever awaits it gets it as cancelled."""
        if task := self._running.get(run_id):
            task.get_loop().call_soon_threadsafe(cancel_once, task)
        async with Session(self.setup.journal, checked_run_id(run_id), self.setup.on_event) as session:
            if not session.state.events:
                raise no_such_run(run_id)
            cancel(session)
        return Run(session.state)

    def cancel_sync(self, run_id: str) -> Run[Any]:
        return wait_for(self.cancel(run_id))

    async def _start(
        self, prompt: str, output: Any, options: RunOptions, deliver: Subscriber | None
    ) -> Run[Any]:
        run_id, started = await self._beginning(prompt, output, options)
        return await self._drive(run_id, partial(self._begin, started), output, options.get("deps"), deliver)

    def _begin(self, started: Started, session: Session) -> bool:
        if session.state.events:
            check_same(session.state.started, started)
            self._check_fit(session)
        else:
            session.record(started)
        return True

    async def _resume(
        self, run_id: str, output: Any, options: ResumeOptions, deliver: Subscriber | None
    ) -> Run[Any]:
        refuse_unknown(options, ResumeOptions)
        by = checked("by", options.get("by"), str | None)
        decisions = gather_decisions(
            options.get("approve", ()),
            options.get("deny", ()),
            options.get("confirm", ()),
            options.get("edit"),
        )

        def begin(session: Session) -> bool:
            self._check_fit(session)
            if decisions:
                record_decisions(session, decisions, by or current_user(), self.setup)
            return True

        return await self._drive(checked_run_id(run_id), begin, output, options.get("deps"), deliver)

    def _check_fit(self, session: Session) -> None:
        """Resuming with the wrong agent must not turn a waiting call into one that never runs."""
        if not (state := session.state).events:
            raise no_such_run(session.run_id)
        if not state.started.prompt:
            raise RunError(
                "This run holds calls from a Toolbox or an MCP client, so no agent can resume it."
                " A call that waits there goes on when its caller sends it again."
            )
        is_done = state.finished and state.finished.status == "done"
        if state.started.has_deps and session.deps is None and not is_done:
            raise UsageError("The run began with deps, which are not stored. Pass them again, as deps=….")
        if self.setup.policy.dry_run and not state.started.dry_run:
            raise RunError("The run is not a dry run, so an agent that only rehearses cannot resume it.")
        for call in state.open.values():
            needed = call.question and not call.result and call.call.name
            if needed and needed not in self.setup.tools:
                raise RunError(f"The run has an open call to {needed}, a tool that this agent lacks.")

    async def _drive(
        self,
        run_id: str,
        begin: Callable[[Session], bool],
        output: Any,
        deps: Any,
        deliver: Subscriber | None,
        hands_over: bool = False,
    ) -> Run[Any]:
        session = Session(self.setup.journal, run_id, self.setup.on_event, deliver, deps=deps)
        try:
            async with session:
                goes_on = begin(session)
                answer = self._answer_types.matching(session.state.started.output, output)
                if goes_on:
                    driver = Driver(self.setup, session, self.model, self.max_steps, answer, bool(deliver))
                    await self._until_stopped(driver, session, hands_over)
        except TukangError as error:
            if session.state.events:
                error.run = Run(session.state)
            raise
        return Run(session.state, answer)

    async def _until_stopped(self, driver: Driver, session: Session, hands_over: bool) -> None:
        """In a task of its own, so that `cancel` stops the run and not the caller."""
        self._running[session.run_id] = task = asyncio.create_task(driver.drive())
        try:
            await task
        except asyncio.CancelledError:
            is_leaving = (caller := asyncio.current_task()) and caller.cancelling()
            if not (is_leaving and hands_over):
                cancel(session)
            if is_leaving:
                raise
        finally:
            del self._running[session.run_id]

    async def _beginning(self, prompt: str, output: Any, options: RunOptions) -> tuple[str, Started]:
        answer, policy = self._answer_types.of(output), self.setup.policy
        base = Started(
            "",
            spec_of(self.model),
            self.instructions,
            dry_run=policy.dry_run,
            labels=self.labels,
            output=answer.definition if answer else None,
            self_approval=policy.self_approval,
            can_change=bool(self.setup.catalogue.changing),
        )
        return checked_run_id(options.get("run_id")), await first_event(self.setup, base, prompt, options)
