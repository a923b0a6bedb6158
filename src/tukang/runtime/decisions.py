"""People's decisions and requests, recorded at once, whoever owns the run."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any, Literal, TypedDict

from tukang.core.decision import Decision, current_user
from tukang.core.state import State
from tukang.errors import AlreadyDecidedError, RunError, UsageError
from tukang.events import Decided, Steered
from tukang.journal import Journal
from tukang.journal.base import no_such_run
from tukang.runtime.answers import decided, edit_problem
from tukang.runtime.run import Run, as_it_stands
from tukang.runtime.scopes import Drivers
from tukang.runtime.session import Session
from tukang.runtime.setup import Setup
from tukang.runtime.undoing import has_undoing_to_do
from tukang.support.options import checked, names


class ResumeOptions[Deps = Any](TypedDict, total=False):
    """Decisions on waiting calls, by their ids, and who made them."""

    approve: Iterable[str]
    deny: Iterable[str] | Mapping[str, str]
    """Ids, or reasons for the model by id."""
    confirm: Iterable[str]
    edit: Mapping[str, dict[str, Any]]
    """All the arguments to run with, by id. An edit is an approval."""
    answer: Mapping[str, Any]
    """The values for calls that wait for input, by id."""
    by: str
    deps: Deps


def decisions_in(options: ResumeOptions) -> dict[str, Decision]:
    """Takes nothing that could be read two ways, such as approve={id: False}."""
    approve, deny, confirm = options.get("approve", ()), options.get("deny", ()), options.get("confirm", ())
    edit, answer = options.get("edit"), options.get("answer")
    if any(isinstance(ids, str) or not isinstance(ids, Iterable) for ids in (approve, deny, confirm)):
        raise UsageError("approve, deny and confirm each take a list of ids, as in approve=[pending.id].")
    edit = {} if edit is None else edit
    if not isinstance(edit, Mapping) or not all(isinstance(each, dict) for each in edit.values()):
        raise UsageError("edit takes a dict of all the arguments for each id, as in edit={pending.id: {…}}.")
    if not isinstance(answer, Mapping | None):
        raise UsageError("answer takes a value for each id, as in answer={pending.id: 120}.")
    approve, confirm = names("approve", approve), names("confirm", confirm)
    reasons = deny if isinstance(deny, Mapping) else dict.fromkeys(names("deny", deny), "")
    given = [
        *(
            (each, Decision("approve", edit=edit.get(each)))
            for each in sorted(approve | names("edit", edit.keys()))
        ),
        *((each, Decision("deny", reason)) for each, reason in reasons.items()),
        *((each, Decision("confirm")) for each in sorted(confirm)),
        *((each, Decision("answer", value=value)) for each, value in (answer or {}).items()),
    ]
    if len(decisions := dict(given)) < len(given):
        raise UsageError("One waiting call was given two different decisions.")
    return decisions


async def decide(
    journal: Journal,
    run_id: str,
    decisions: Mapping[str, Decision],
    by: str | None,
    setup: Setup | None = None,
    deps: Any = None,
) -> Run[Any]:
    """Records decisions without resuming. With the run's `setup`, an edit meets its guards and policy."""
    async with Session(journal, run_id, guest=True) as session:
        can_check = setup and (deps is not None or setup.make_deps or not session.state.started.has_deps)
        drivers = Drivers(setup, session, deps) if setup and can_check else None
        with setup.secrets.in_force() if setup else nullcontext():
            await record_decisions(session, decisions, by, drivers)
    run = await as_it_stands(journal, session.state)
    session.keep()
    return run


async def record_decisions(
    session: Session, decisions: Mapping[str, Decision], by: str | None, drivers: Drivers | None
) -> None:
    """All or, if one is wrong, none."""
    while events := _new_decisions(session.state, decisions, by):
        news = session.news
        for event in events:
            call = session.state.open[event.call_id]
            driver = await drivers.of(call) if drivers and event.edit is not None else None
            if problem := await edit_problem(call, event, driver):
                raise UsageError(f"The edit of {event.id} is refused, and the call still waits. {problem}")
        if news == session.news and await session.offer(*events):
            return


def _new_decisions(state: State, decisions: Mapping[str, Decision], by: str | None) -> list[Decided]:
    """Saying again what one has said changes nothing. Another person is told who came first."""
    waiting = [question.id for question in state.pending]
    events = []
    for question_id, decision in decisions.items():
        earlier = state.decisions.get(question_id)
        if not earlier and question_id not in waiting:
            raise RunError(
                f"{question_id!r} is not pending in this run. Pending: {', '.join(waiting) or 'none'}."
            )
        event = decided(state.started, state.questions[question_id], decision, by or current_user())
        if earlier is None:
            events.append(event)
        elif _gist(event) != _gist(earlier) or ((by or decision.by) and event.by != earlier.by):
            how = earlier.verdict + " with an edit" * (earlier.edit is not None)
            raise AlreadyDecidedError(f"{question_id} was already decided: {how}, by {earlier.by}.", earlier)
    return sorted(events, key=lambda event: waiting.index(event.id))


def _gist(event: Decided) -> object:
    return event.verdict, event.written if event.verdict == "answer" else event.edit


async def request_undo(setup: Setup, run_id: str, request: Steered) -> bool:
    """Records that a person wants the run undone, for its next owner. False if there is nothing to do."""
    async with Session(setup.journal, run_id, guest=True) as session:
        drivers = Drivers(setup, session)
        while await has_undoing_to_do(drivers, request):
            if session.state.standing in ("submitted", "running"):
                raise RunError("This run is still going on. Cancel it first, or wait until it stops.")
            if await session.offer(request):
                return True
    return False


async def steer(journal: Journal, run_id: str, action: Literal["cancel", "resume"], by: str) -> None:
    """Records that a person wants the run stopped, or taken up again. Its next owner acts on that."""
    fitting = (
        ("failed", "cancelled")
        if action == "resume"
        else ("submitted", "running", "ready", "paused", "failed")
    )
    async with Session(journal, run_id, guest=True) as session:
        if not (state := session.state).events:
            raise no_such_run(run_id)
        while state.standing in fitting and not await session.offer(Steered(action, checked("by", by, str))):
            pass
