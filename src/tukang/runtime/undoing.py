"""Undoing as a source of calls: for each effect, newest first, a call to `undo_NAME`."""

from typing import Any, Literal, cast

import msgspec
from msgspec.structs import replace

from tukang.core.calls import CallState
from tukang.core.context import Context
from tukang.core.effects import fate
from tukang.core.refusals import message_of
from tukang.core.state import State
from tukang.errors import RunError, UsageError
from tukang.events import Finished, Notice, Requested, Steered
from tukang.journal.base import no_such_run
from tukang.messages import Call
from tukang.policy import Policy, Ruling, Subject
from tukang.runtime.admitting import admitted
from tukang.runtime.driver import Driver
from tukang.runtime.host import CallHost
from tukang.runtime.scopes import Drivers, tool_of
from tukang.runtime.setup import Setup
from tukang.runtime.source import Source
from tukang.support.threads import in_thread
from tukang.tools.encoding import encode
from tukang.tools.registry import undo_name
from tukang.tools.tool import AnyTool, Tool


class UndoStep(msgspec.Struct):
    """One effect of a run, and whether it can be undone."""

    call_id: str
    tool: str
    arguments: dict[str, Any]
    status: Literal["can", "cannot", "unknown", "undone"]
    """It `cannot` be undone if its tool has no `undo=`. An undo stops at one whose outcome is `unknown`."""


def plan(state: State, setup: Setup) -> list[UndoStep]:
    """The calls that changed something, or may have, newest first."""
    ended = [event.call_id for event in state.events if event.type == "result"]
    steps = []
    for call in (state.calls[call_id] for call_id in reversed([*ended, *state.open])):
        how, intent, tool = fate(call, state.calls), call.started, tool_of(setup, state, call)
        how = "incomplete" if call.awaits_input and not call.result else how
        if not intent or intent.risk == "low" or call.terms.undoes:
            continue
        about = call.call.id, intent.tool, intent.arguments
        if how in ("unknown", "undone"):
            steps.append(UndoStep(*about, how))
        elif how in ("done", "incomplete"):
            steps.append(UndoStep(*about, "can" if tool and tool.undo else "cannot"))
    return steps


async def plan_of(setup: Setup, state: State, deps: Any = None) -> list[UndoStep]:
    return plan(state, (await Drivers.reading(setup, state, deps).top()).setup if setup.choosers else setup)


async def ask_to_undo(drivers: Drivers, request: Steered) -> bool:
    """Records the request, unless there is nothing for it to do."""
    while await has_undoing_to_do(drivers, request):
        if await drivers.session.offer(request):
            return True
    return False


async def has_undoing_to_do(drivers: Drivers, request: Steered) -> bool:
    """Raises if the request cannot be met."""
    if not (state := drivers.session.state).events:
        raise no_such_run(drivers.session.run_id)
    if state.is_erased:
        raise RunError("This run's content has been erased, so it cannot be undone.")
    drivers.check_deps()
    setup = (await drivers.top()).setup
    steps = plan(state, setup)
    if unknown := set(request.skip) - {step.call_id for step in steps}:
        raise UsageError(f"{min(unknown)!r} is not one of this run's effects, so it cannot be skipped.")
    has_work = any(step.status in ("can", "unknown") and step.call_id not in request.skip for step in steps)
    return not setup.only_rehearses and (has_work or bool(state.undoing and state.standing != "undone"))


class _Asked(Policy):
    """The same policy, for calls that a person has asked for."""

    def __init__(self, policy: Policy, by: str) -> None:
        vars(self).update(vars(policy))
        self._policy, self._asked = policy, Ruling("allow", f"undo asked by {by}")

    def decide(self, call: Subject) -> Ruling:
        ruling = self._policy.decide(call)
        is_met = ruling.effect == "allow" or (ruling.is_default and call.risk != "critical")
        return self._asked if is_met else ruling


def undo_policy(policy: Policy, state: State) -> Policy:
    """Asking for the undo is its approval, unless the policy objects, or a second person is needed."""
    assert state.undoing
    started, by = state.started, state.undoing.by
    is_enough = (started.self_approval and policy.self_approval) or by != started.principal
    return _Asked(policy, by) if is_enough else policy


class Undoing(Source):
    def __init__(self, drivers: Drivers) -> None:
        assert drivers.session.state.undoing
        self._drivers, self._session, self._request = drivers, drivers.session, drivers.session.state.undoing

    def _undoer(self, tool: AnyTool) -> AnyTool:
        async def undo(values: dict[str, Any], context: Context) -> object:
            assert tool.undo
            calls = self._session.state.calls
            done = calls[calls[context.call_id].terms.undoes]
            arguments = tool.defaults | values | (done.started.resolved if done.started else {})
            is_known = done.result and done.result.outcome == "ok"
            value = await cast(CallHost, context.host).value_of(done) if is_known else None
            given = value, replace(context, kept=done.kept)
            result = await in_thread(tool.undo, arguments, *given)
            result = await result if hasattr(result, "__await__") else result
            return "Undone." if result is None else result

        undoer: AnyTool = Tool.__new__(Tool)  # Not of the tool's own class, which its server would replace.
        vars(undoer).update(vars(tool))
        undoer.name, undoer.is_async = undo_name(tool.name), True
        undoer.definition = replace(tool.definition, name=undoer.name)
        undoer.invoke = lambda _, values, context: undo(values, context)
        undoer.traits = {"risk": tool.risk, "harmless": tool.harmless, "untrusted": tool.untrusted}
        return undoer.with_options(**({"timeout": tool.timeout} if tool.timeout else {}))  # type: ignore[arg-type]

    async def _go_on(self) -> None:
        session, state = self._session, self._session.state
        session.interrupt([call_id for call_id, call in state.open.items() if not call.terms.undoes])
        top = await self._drivers.top()
        self._setup = top.setup
        for step in plan(state, self._setup):
            if step.status in ("cannot", "undone") or step.call_id in self._request.skip:
                continue
            if step.status == "unknown":
                return self._end(
                    f"The outcome of {step.tool} ({step.call_id}) is unknown. Look into it, then skip it."
                )
            undoer = self._undoer(cast(AnyTool, tool_of(self._setup, state, state.calls[step.call_id])))
            policy = undo_policy((await self._drivers.of(state.calls[step.call_id])).setup.policy, state)
            setup = self._setup.narrowed({undoer.name: undoer}, policy, tool_options={})
            # The budget of calls bounds a model. A run that has used it up must still be undone.
            driver = Driver(setup, session, top.deps, ((replace(setup.limits, calls=None), ""),))
            call = self._call_for(step, undoer.name)
            while call.result is None:
                await driver.settle([call])
                if call.result is None and (self._is_stopped() or await self._pause()):
                    return None
            if call.result.for_model().is_error or call.result.outcome == "dry_run":
                return self._end(f"{step.tool} ({step.call_id}) was not undone. {message_of(call.result)}")
        return self._end("")

    def _call_for(self, step: UndoStep, name: str) -> CallState:
        """One for each request, unless an earlier one is still open."""
        state, request = self._session.state, str(self._request.at)
        earlier = state.calls.get(state.calls[step.call_id].undo)
        if earlier and (
            earlier.result is None
            or (earlier.terms.key == request and earlier.result.outcome != "interrupted")
        ):
            return earlier
        done = state.calls[step.call_id]
        arguments = (done.edit.written or encode(done.edit.edit)) if done.edit else done.call.arguments
        call = Call(f"undo-{step.call_id}", name, arguments)
        calls = admitted([call], self._setup.limits, state.call_ids, len(state.events))
        self._session.record(Requested(calls, "undo", key=request, undoes=step.call_id))
        return state.calls[calls[0].id]

    def _end(self, problem: str) -> None:
        session = self._session
        session.interrupt(list(session.state.open))
        undone = [
            f"{step.tool} ({step.call_id})"
            for step in plan(session.state, self._setup)
            if step.status == "undone"
        ]
        if undone and session.state.started.source == "agent":  # A later turn must not count on them.
            session.record(Notice(f"These calls have since been undone: {', '.join(undone)}."))
        session.record(
            Finished("failed", error=f"The undo stopped. {problem}") if problem else Finished("undone")
        )
