"""An agent's runs: how each is begun, taken up again and stopped."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from msgspec.structs import replace

from tukang.core.decision import Decision, current_user
from tukang.core.state import Legacy, State
from tukang.errors import RunBusyError, RunError, TukangError
from tukang.events import Resumed, Started
from tukang.journal.base import checked_run_id, no_such_run
from tukang.runtime.audience import Subscriber
from tukang.runtime.callers import brake
from tukang.runtime.folding import read_state
from tukang.runtime.run import Run, as_it_stands, load
from tukang.runtime.scopes import Drivers
from tukang.runtime.session import Session
from tukang.runtime.setup import Setup
from tukang.runtime.source import Answering, Source
from tukang.runtime.starting import RunOptions, check_same, first_event
from tukang.support.options import checked, refuse_unknown
from tukang.support.threads import cancel_once
from tukang.tools.answers import AnswerTypes
lazy from tukang.runtime.decisions import ResumeOptions, decisions_in, record_decisions, steer
lazy from tukang.runtime.undoing import Undoing

_PATIENCE, _SERVICES_PATIENCE = 600.0, 3.0
"""For an earlier turn. A service comes back to it, and must not fill up with turns that wait."""


class Runs:
    def __init__(self, setup: Setup, labels: dict[str, str]) -> None:
        assert setup.model
        self.setup, self.labels, self._spec = setup, labels, setup.model.spec
        self.answer_types = AnswerTypes()
        self._running: dict[str, asyncio.Task[None]] = {}

    async def submit(self, prompt: str, options: RunOptions) -> Run[Any]:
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

    async def advance(self, run_id: str, revive: bool, deps: Any) -> Run[Any]:

        async def begin(drivers: Drivers) -> bool:
            await self._check_fit(drivers)
            return revive or drivers.session.state.standing not in ("failed", "cancelled")

        return await self.drive(run_id, begin, None, deps, lambda _: None, hands_over=True)

    async def cancel(self, run_id: str, by: str | None) -> Run[Any]:
        journal = self.setup.journal
        if by is not None or not (await read_state(journal, run_id)).is_being_cancelled:
            await steer(journal, run_id, "cancel", by or current_user())
        if task := self._running.get(run_id):
            task.get_loop().call_soon_threadsafe(cancel_once, task)
        async with Session(journal, run_id, self.setup.subscribers) as session:
            session.cancel()
        return Run(session.state)

    async def start(
        self, prompt: str, output: Any, options: RunOptions, deliver: Subscriber | None
    ) -> Run[Any]:
        run_id, started, legacy = await self._beginning(prompt, output, options)

        async def begin(drivers: Drivers) -> bool:
            session = drivers.session
            if session.state.events:
                check_same(session.state.started, started)
                await self._check_fit(drivers)
                session.resumption = self._resumption(session, None, {})
            else:
                session.begin(started, legacy)
            return True

        return await self.drive(run_id, begin, output, options.get("deps"), deliver)

    async def resume(
        self, run_id: str, output: Any, options: ResumeOptions, deliver: Subscriber | None
    ) -> Run[Any]:
        refuse_unknown(options, ResumeOptions)
        by, deps = checked("by", options.get("by"), str | None), options.get("deps")
        run_id = checked_run_id(run_id)
        decisions = decisions_in(options)

        async def begin(drivers: Drivers) -> bool:
            session = drivers.session
            await self._check_fit(drivers, decisions)
            self.answer_types.matching(session.state.started.output, output)
            await record_decisions(session, decisions, by, drivers)
            session.resumption = self._resumption(session, by, decisions)
            return True

        if not (decisions and await self.setup.journal.has_owner(run_id)):
            return await self.drive(run_id, begin, output, deps, deliver)
        async with Session(self.setup.journal, run_id, guest=True) as guest:
            with self.setup.secrets.in_force():
                await begin(Drivers(self.setup, guest, deps))

        async def go_on(drivers: Drivers) -> bool:  # Unless it was stopped after the decisions.
            return drivers.session.state.standing not in ("failed", "cancelled") and await begin(drivers)

        try:
            return await self.drive(run_id, go_on, output, deps, deliver)
        except RunBusyError:  # Its owner acts on the decisions.
            return await load(self.setup.journal, run_id)

    def _resumption(self, session: Session, by: str | None, decisions: Mapping[str, Decision]) -> Resumed:
        began_with = session.state.started.labels
        asked = {question: decision.verdict for question, decision in decisions.items()}
        changed = {name: value for name, value in self.labels.items() if began_with.get(name) != value}
        return Resumed(by or current_user(), self._spec, changed | asked)

    async def _check_fit(self, drivers: Drivers, decisions: Mapping[str, Decision] | None = None) -> None:
        """Resuming with the wrong agent must not turn a waiting call into one that never runs."""
        if not (state := drivers.session.state).events:
            raise no_such_run(drivers.session.run_id)
        if state.started.source == "client" and not state.undoing:
            raise RunError(
                "This run holds calls from a Toolbox or an MCP client, so no agent can resume it."
                " A call that waits there goes on when its caller sends it again."
            )
        if state.is_erased:
            raise RunError("This run's content has been erased, so it cannot go on.")
        if state.standing not in ("done", "undone"):
            drivers.check_deps()
        if self.setup.only_rehearses and not state.started.dry_run:
            raise RunError("The run is not a dry run, so an agent that only rehearses cannot resume it.")
        for call in await drivers.without_tool(decisions or {}):
            assert call.question
            raise RunError(
                f"The run has an open call to {call.call.name}, a tool that this agent lacks. Deny"
                f" {call.question.id}, or if the tool was renamed, give it former_names=."
            )

    async def drive(
        self,
        run_id: str,
        begin: Callable[[Drivers], Awaitable[bool]],
        output: Any,
        deps: Any,
        deliver: Subscriber | None,
        hands_over: bool = False,
    ) -> Run[Any]:
        subscribers = (*self.setup.subscribers, deliver) if deliver else self.setup.subscribers
        session = Session(self.setup.journal, run_id, subscribers)
        session.streams, drivers = bool(deliver), Drivers(self.setup, session, deps)
        try:
            with self.setup.secrets.in_force():
                async with session:
                    goes_on = await begin(drivers) and not self._is_idle(session.state)
                    answer = self.answer_types.matching(session.state.started.output, output)
                    if goes_on and not session.state.undoing:
                        await self._until_stopped(Answering(drivers, answer), session, hands_over)
                        goes_on = session.state.standing != "cancelled"
                    if goes_on and session.state.undoing:  # A guest may have asked for it meanwhile.
                        await self._until_stopped(Undoing(drivers), session, hands_over)
        except TukangError as error:
            if session.state.events:
                error.run = Run(session.state)
            raise
        run: Run[Any] = Run(session.state, answer)
        session.keep()
        return run

    def _is_idle(self, state: State) -> bool:
        """Polling a turn that waits must not make it the conversation's latest."""
        if not (state.has_joined and state.standing == "paused") or self.setup.approver:
            return False
        return all(question.expires is None or time.time() < question.expires for question in state.pending)

    async def _until_stopped(self, source: Source, session: Session, hands_over: bool) -> None:
        """In a task of its own, so that `cancel` stops the run and not the caller."""
        self._running[session.run_id] = task = asyncio.create_task(
            source.run(_SERVICES_PATIENCE if hands_over else _PATIENCE)
        )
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
        answer, policy = self.answer_types.of(output), self.setup.policy
        base = Started(
            "",
            self._spec,
            instructions if isinstance(instructions := self.setup.instructions, str) else "",
            dry_run=policy.dry_run,
            labels=self.labels,
            output=answer.definition if answer else None,
            self_approval=policy.self_approval,
            can_change=self.setup.catalogue.can_change or bool(self.setup.choosers),
        )
        return checked_run_id(options.get("run_id")), *await first_event(self.setup, base, prompt, options)
