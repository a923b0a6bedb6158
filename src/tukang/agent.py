import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict, TypeForm, Unpack, cast

from msgspec.structs import replace

from tukang.confidential import scrub_keys
from tukang.core.decision import Decision, current_user
from tukang.core.limits import Limits
from tukang.core.state import Legacy, State
from tukang.errors import RunBusyError, RunError, TukangError, UsageError
from tukang.events import Resumed, Started, Steered
from tukang.journal import JournalSource
from tukang.journal.base import checked_run_id, no_such_run
from tukang.messages import Usage
from tukang.models import resolve
from tukang.models.base import Replier, as_model
from tukang.models.fallback import Fallback
from tukang.policy import Policy
from tukang.runtime.audience import Subscriber
from tukang.runtime.callers import brake, caller
from tukang.runtime.cost import price
from tukang.runtime.decisions import gather_decisions, record_decisions, steer
from tukang.runtime.driver import Driver
from tukang.runtime.folding import read_state
from tukang.runtime.loop import Loop
from tukang.runtime.run import Run, as_it_stands, load
from tukang.runtime.session import Session
from tukang.runtime.setup import Approver, Setup, Subscribers
from tukang.runtime.source import Source
from tukang.runtime.starting import RunOptions, check_same, first_event
from tukang.runtime.stream import RunStream
from tukang.runtime.undoing import Undoing, UndoStep, ask_to_undo, plan
from tukang.support.argument_text import well_formed
from tukang.support.options import checked, names, refuse_unknown
from tukang.support.threads import cancel_once, wait_for
from tukang.tools.answers import AnswerTypes
from tukang.tools.registry import ToolOptions, ToolSource


class ResumeOptions(TypedDict, total=False):
    approve: Iterable[str]
    deny: Iterable[str] | Mapping[str, str]
    """Ids, or reasons for the model by id."""
    confirm: Iterable[str]
    edit: Mapping[str, dict[str, Any]]
    """All the arguments to run with, by id. An edit is an approval."""
    answer: Mapping[str, Any]
    """The values for calls that wait for input, by id."""
    by: str
    deps: Any


class Agent:
    """A model with tools. It holds no conversation, so one Agent serves any number of runs at once."""

    def __init__(
        self,
        model: str | Replier | Sequence[str | Replier] = "local",
        tools: Iterable[ToolSource] = (),
        *,
        instructions: str = "",
        policy: Policy | None = None,
        journal: JournalSource = None,
        approver: Approver | None = None,
        max_steps: int = 20,
        limits: Limits | None = None,
        on_event: Subscribers = None,
        labels: Mapping[str, str] | None = None,
        tool_options: ToolOptions | None = None,
    ) -> None:
        if not isinstance(max_steps, int) or max_steps < 1:
            raise UsageError(f"max_steps must be a whole number from 1 up, not {max_steps!r}.")
        self.model = (
            Fallback([resolve(each) for each in model])
            if isinstance(model, (list, tuple))
            else resolve(cast(str | Replier, model))
        )
        self.setup = Setup(
            tools, policy, journal, approver, limits, on_event, tool_options, as_model(self.model)
        )
        for each in as_model(self.model).models if self.setup.limits.cost else ():
            if price(each.spec, Usage()) is None:
                raise UsageError(f"A cost budget cannot be kept: the price of {each.spec} is not known.")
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
            name: getattr(setup, name) for name in ("policy", "journal", "approver", "limits", "tool_options")
        }
        own |= {"tools": setup.given.values(), "on_event": setup.subscribers}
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
        journal = self.setup.journal
        run_id, started, legacy = await self._beginning(prompt, None, options)
        if (state := await read_state(journal, run_id)).events:  # It may have an owner, so it is not opened.
            check_same(state.started, started)
            return await as_it_stands(journal, state)
        async with Session(journal, run_id) as session:
            if session.state.events:
                check_same(session.state.started, started)
            else:
                session.begin(replace(started, submitted=True), legacy)
                await session.log.commit(durable=True)
        return Run(session.state)

    async def advance(self, run_id: str, *, revive: bool = False, deps: Any = None) -> Run[Any]:
        """`resume` for a service: cancelling the caller leaves the run as a crash would, for the next owner.

        A run that failed or was cancelled stays so, unless `revive` is set.
        """

        async def begin(session: Session) -> bool:
            self._check_fit(session, deps)
            return revive or session.state.standing not in ("failed", "cancelled")

        return await self._drive(checked_run_id(run_id), begin, None, deps, lambda _: None, hands_over=True)

    async def load(self, run_id: str) -> Run[Any]:
        """A run from the journal, as it stands."""
        run = await load(self.setup.journal, checked_run_id(run_id))
        run._answer = self._answer_types.matching(cast(Started, run.events[0]).output)
        return run

    def load_sync(self, run_id: str) -> Run[Any]:
        return wait_for(self.load(run_id))

    async def cancel(self, run_id: str, *, by: str | None = None) -> Run[Any]:
        """Stops a run that is in flight or paused, in any process. Whoever awaits it gets it as cancelled."""
        journal, run_id = self.setup.journal, checked_run_id(run_id)
        if by is not None or not (await read_state(journal, run_id)).is_being_cancelled:
            await steer(journal, run_id, "cancel", by or current_user())
        if task := self._running.get(run_id):
            task.get_loop().call_soon_threadsafe(cancel_once, task)
        async with Session(journal, run_id, self.setup.subscribers) as session:
            session.cancel()
        return Run(session.state)

    def cancel_sync(self, run_id: str, *, by: str | None = None) -> Run[Any]:
        return wait_for(self.cancel(run_id, by=by))

    async def undo_plan(self, run_id: str) -> list[UndoStep]:
        """What `undo` would and would not undo, newest first. It changes nothing."""
        return plan(State((await self.load(run_id)).events), self.setup)

    def undo_plan_sync(self, run_id: str) -> list[UndoStep]:
        return wait_for(self.undo_plan(run_id))

    async def undo(
        self, run_id: str, *, by: str | None = None, skip: Iterable[str] = (), deps: Any = None
    ) -> Run[Any]:
        """Undoes the run's effects, newest first. It stops at a failure, and at an unknown outcome.

        `skip` takes the ids of calls to leave as they are.
        """
        request = Steered(
            "undo", checked("by", by, str | None) or current_user(), tuple(sorted(names("skip", skip)))
        )

        async def begin(session: Session) -> bool:
            return await ask_to_undo(self.setup, session, request, deps)

        return await self._drive(checked_run_id(run_id), begin, None, deps, None)

    def undo_sync(
        self, run_id: str, *, by: str | None = None, skip: Iterable[str] = (), deps: Any = None
    ) -> Run[Any]:
        return wait_for(self.undo(run_id, by=by, skip=skip, deps=deps))

    async def _start(
        self, prompt: str, output: Any, options: RunOptions, deliver: Subscriber | None
    ) -> Run[Any]:
        run_id, started, legacy = await self._beginning(prompt, output, options)

        async def begin(session: Session) -> bool:
            if session.state.events:
                check_same(session.state.started, started)
                self._check_fit(session, options.get("deps"))
                session.resumption = self._resumption(session, None, {})
            else:
                session.begin(started, legacy)
            return True

        return await self._drive(run_id, begin, output, options.get("deps"), deliver)

    async def _resume(
        self, run_id: str, output: Any, options: ResumeOptions, deliver: Subscriber | None
    ) -> Run[Any]:
        refuse_unknown(options, ResumeOptions)
        by, deps, run_id = (
            checked("by", options.get("by"), str | None),
            options.get("deps"),
            checked_run_id(run_id),
        )
        decisions = gather_decisions(
            options.get("approve", ()),
            options.get("deny", ()),
            options.get("confirm", ()),
            options.get("edit"),
            options.get("answer"),
        )

        async def begin(session: Session) -> bool:
            self._check_fit(session, deps, decisions)
            self._answer_types.matching(session.state.started.output, output)
            await record_decisions(session, decisions, by, Driver(self.setup, session, deps))
            session.resumption = self._resumption(session, by, decisions)
            return True

        if not (decisions and await self.setup.journal.has_owner(run_id)):
            return await self._drive(run_id, begin, output, deps, deliver)
        async with Session(self.setup.journal, run_id, guest=True) as guest:
            with self.setup.secrets.in_force():
                await begin(guest)

        async def go_on(session: Session) -> bool:  # Unless it was stopped after the decisions.
            return session.state.standing not in ("failed", "cancelled") and await begin(session)

        try:
            return await self._drive(run_id, go_on, output, deps, deliver)
        except RunBusyError:  # Its owner acts on the decisions.
            return await self.load(run_id)

    def _resumption(self, session: Session, by: str | None, decisions: Mapping[str, Decision]) -> Resumed:
        began_with = session.state.started.labels
        asked = {question: decision.verdict for question, decision in decisions.items()}
        changed = {name: value for name, value in self.labels.items() if began_with.get(name) != value}
        return Resumed(by or current_user(), as_model(self.model).spec, changed | asked)

    def _check_fit(
        self, session: Session, deps: Any, decisions: Mapping[str, Decision] | None = None
    ) -> None:
        """Resuming with the wrong agent must not turn a waiting call into one that never runs."""
        if not (state := session.state).events:
            raise no_such_run(session.run_id)
        if state.started.source == "client" and not state.undoing:
            raise RunError(
                "This run holds calls from a Toolbox or an MCP client, so no agent can resume it."
                " A call that waits there goes on when its caller sends it again."
            )
        if state.is_erased:
            raise RunError("This run's content has been erased, so it cannot go on.")
        if state.started.has_deps and deps is None and state.standing not in ("done", "undone"):
            raise UsageError("The run began with deps, which are not stored. Pass them again, as deps=….")
        if (
            self.setup.policy.dry_run or ((outer := caller.get()) and outer.dry_run)
        ) and not state.started.dry_run:
            raise RunError("The run is not a dry run, so an agent that only rehearses cannot resume it.")
        for call in () if state.undoing else state.open.values():
            if call.question and not self.setup.tool(call.call.name):
                decision = call.decision or (decisions or {}).get(call.question.id)
                if not decision or decision.verdict == "approve":
                    raise RunError(
                        f"The run has an open call to {call.call.name}, a tool that this agent lacks. Deny"
                        f" {call.question.id}, or if the tool was renamed, give it former_names=."
                    )

    async def _drive(
        self,
        run_id: str,
        begin: Callable[[Session], Awaitable[bool]],
        output: Any,
        deps: Any,
        deliver: Subscriber | None,
        hands_over: bool = False,
    ) -> Run[Any]:
        subscribers = (*self.setup.subscribers, deliver) if deliver else self.setup.subscribers
        session = Session(self.setup.journal, run_id, subscribers)
        try:
            with self.setup.secrets.in_force():
                async with session:
                    goes_on = await begin(session)
                    answer = self._answer_types.matching(session.state.started.output, output)
                    if goes_on and not session.state.undoing:
                        model, streams = as_model(self.model), bool(deliver)
                        loop = Loop(self.setup, session, model, deps, self.max_steps, answer, streams)
                        await self._until_stopped(loop, session, hands_over)
                        goes_on = session.state.standing != "cancelled"
                    if goes_on and session.state.undoing:  # A guest may have asked for it meanwhile.
                        await self._until_stopped(Undoing(self.setup, session, deps), session, hands_over)
        except TukangError as error:
            if session.state.events:
                error.run = Run(session.state)
            raise
        run: Run[Any] = Run(session.state, answer)
        session.keep()
        return run

    async def _until_stopped(self, source: Source, session: Session, hands_over: bool) -> None:
        """In a task of its own, so that `cancel` stops the run and not the caller."""
        self._running[session.run_id] = task = asyncio.create_task(source.run())
        try:
            await task
        except asyncio.CancelledError:
            stop, own = brake.get(), asyncio.current_task()
            is_leaving = (own and own.cancelling()) or (stop and stop.is_pulled)
            if not is_leaving:
                await session.listen()  # For the name of who asked.
            if not (is_leaving and hands_over):
                session.cancel()
            if is_leaving:
                raise
        finally:
            del self._running[session.run_id]

    async def _beginning(
        self, prompt: str, output: Any, options: RunOptions
    ) -> tuple[str, Started, Legacy | None]:
        answer, policy = self._answer_types.of(output), self.setup.policy
        base = Started(
            "",
            as_model(self.model).spec,
            self.instructions,
            dry_run=policy.dry_run,
            labels=self.labels,
            output=answer.definition if answer else None,
            self_approval=policy.self_approval,
            can_change=bool(self.setup.catalogue.changing),
        )
        return checked_run_id(options.get("run_id")), *await first_event(self.setup, base, prompt, options)
