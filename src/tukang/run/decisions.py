"""People's answers to pending calls."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from tukang.argument_text import map_leaves, well_formed
from tukang.decision import Decision
from tukang.errors import ForbiddenError, RunError, UsageError
from tukang.events import Decided, Pending, Started
from tukang.journal import Journal
from tukang.run.session import Session
from tukang.run.state import State
from tukang.tools.encoding import as_stored


def gather_decisions(
    approve: Iterable[str],
    deny: Iterable[str] | Mapping[str, str],
    confirm: Iterable[str],
    edit: Mapping[str, dict[str, Any]] | None,
) -> dict[str, Decision]:
    if any(isinstance(ids, str) for ids in (approve, deny, confirm)):
        raise UsageError("approve, deny and confirm each take a list of ids, as in approve=[pending.id].")
    edit = edit or {}
    reasons = deny if isinstance(deny, Mapping) else dict.fromkeys(deny, "")
    given = [
        *((each, Decision("approve", edit=edit.get(each))) for each in dict.fromkeys([*approve, *edit])),
        *((each, Decision("deny", reason)) for each, reason in reasons.items()),
        *((each, Decision("confirm")) for each in dict.fromkeys(confirm)),
    ]
    if len(decisions := dict(given)) < len(given):
        raise UsageError("One pending call was given two different decisions.")
    return decisions


def decided(run: Started, question: Pending, decision: Decision, by: str) -> Decided:
    if decision.verdict not in ("approve", "deny", "confirm"):
        raise UsageError(f"A verdict is approve, deny or confirm, not {decision.verdict!r}.")
    if decision.verdict == "confirm" and question.reason != "unknown_outcome":
        raise UsageError(f"{question.id} has not run, so it cannot be confirmed. Approve or deny it.")
    if decision.edit is not None and (decision.verdict != "approve" or not isinstance(decision.edit, dict)):
        raise UsageError("An edit is a dict of all the arguments, and goes with an approval.")
    edit = None if decision.edit is None else as_stored(map_leaves(decision.edit, _plain))
    by, reason = well_formed(decision.by or by), well_formed(decision.reason)
    if by == run.principal and decision.verdict != "deny" and not run.self_approval:
        raise ForbiddenError(f"{by} started this run, so the policy needs someone else to decide.")
    return Decided(question.id, question.call_id, question.tool, decision.verdict, by, reason, edit)


async def decide(journal: Journal, run_id: str, decisions: Mapping[str, Decision], by: str) -> State:
    """Records decisions without resuming, which needs neither the model nor the tools."""
    async with Session(journal, run_id) as session:
        for event in new_decisions(session.state, decisions, by):
            session.record(event)
    return session.state


def new_decisions(state: State, decisions: Mapping[str, Decision], by: str) -> list[Decided]:
    """The events to record: all or, if one is wrong, none. Saying again what was said changes nothing."""
    asked = {event.id: event for event in state.events if isinstance(event, Pending)}
    answered = {event.id: event for event in state.events if isinstance(event, Decided)}
    waiting = [question.id for question in state.pending]
    events = []
    for question_id, decision in decisions.items():
        if earlier := answered.get(question_id):
            again = decided(state.started, asked[question_id], decision, by)
            if (again.verdict, again.edit) != (earlier.verdict, earlier.edit):
                edited = " with an edit" if earlier.edit is not None else ""
                raise RunError(
                    f"{question_id} was already decided: {earlier.verdict}{edited}, by {earlier.by}."
                )
        elif question_id in waiting:
            events.append(decided(state.started, asked[question_id], decision, by))
        else:
            raise RunError(
                f"{question_id!r} is not pending in this run. Pending: {', '.join(waiting) or 'none'}."
            )
    return events


def _plain(value: Any) -> Any:
    """A Decimal is stored as text, so it stays one only where a float would change its value."""
    return float(value) if isinstance(value, Decimal) and Decimal(repr(float(value))) == value else value
