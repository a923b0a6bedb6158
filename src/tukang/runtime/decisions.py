"""People's answers to pending calls."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import msgspec

from tukang.core.decision import Decision
from tukang.core.gate import Gate
from tukang.core.masking import masked, masker
from tukang.core.state import OpenCall, State
from tukang.errors import ForbiddenError, RunError, ToolError, UsageError
from tukang.events import Decided, Pending, Started
from tukang.journal import Journal
from tukang.runtime.host import RunHost
from tukang.runtime.session import Session
from tukang.runtime.setup import Setup
from tukang.support.argument_text import map_leaves, parse_arguments, well_formed
from tukang.support.options import checked, names
from tukang.tools.encoding import encode
from tukang.tools.validation import Validator


def gather_decisions(
    approve: Iterable[str],
    deny: Iterable[str] | Mapping[str, str],
    confirm: Iterable[str],
    edit: Mapping[str, dict[str, Any]] | None,
) -> dict[str, Decision]:
    """Takes nothing that could be read two ways, such as approve={id: False}."""
    if any(isinstance(ids, str) or not isinstance(ids, Iterable) for ids in (approve, deny, confirm)):
        raise UsageError("approve, deny and confirm each take a list of ids, as in approve=[pending.id].")
    edit = {} if edit is None else edit
    if not isinstance(edit, Mapping) or not all(isinstance(each, dict) for each in edit.values()):
        raise UsageError("edit takes a dict of all the arguments for each id, as in edit={pending.id: {…}}.")
    approve, confirm = names("approve", approve), names("confirm", confirm)
    reasons = deny if isinstance(deny, Mapping) else dict.fromkeys(names("deny", deny), "")
    given = [
        *(
            (each, Decision("approve", edit=edit.get(each)))
            for each in sorted(approve | names("edit", edit.keys()))
        ),
        *((each, Decision("deny", reason)) for each, reason in reasons.items()),
        *((each, Decision("confirm")) for each in sorted(confirm)),
    ]
    if len(decisions := dict(given)) < len(given):
        raise UsageError("One pending call was given two different decisions.")
    return decisions


def decided(run: Started, question: Pending, decision: Decision, by: str) -> Decided:
    if decision.verdict == "confirm" and question.reason != "unknown_outcome":
        raise UsageError(f"{question.id} has not run, so it cannot be confirmed. Approve or deny it.")
    edit, written = (None, "") if decision.edit is None else _stored_edit(decision.edit, question)
    by, reason = checked("by", decision.by or by, str), checked("A reason", well_formed(decision.reason), str)
    if by == run.principal and decision.verdict != "deny" and not run.self_approval:
        raise ForbiddenError(f"{by} started this run, so the policy needs someone else to decide.")
    secrets = _validator(question).secrets_in(written) if edit else ()
    return Decided(
        question.id,
        question.call_id,
        question.tool,
        decision.verdict,
        by,
        reason,
        edit,
        written,
        secrets=secrets,
    )


def edit_problem(call: OpenCall, decision: Decided, gate: Gate | None) -> str:
    """Why an edit cannot be taken. With no gate, only the schema is checked."""
    assert call.question
    if decision.edit is None:
        return ""
    try:
        if not gate:
            _validator(call.question).validate(decision.written)
        problem = gate.objection(call, decision) if gate else ""
    except ToolError as error:
        problem = error.message
    return str(masker(decision.secrets + call.question.secrets)(problem))


async def decide(
    journal: Journal, run_id: str, decisions: Mapping[str, Decision], by: str, setup: Setup | None = None
) -> State:
    """Records decisions without resuming. With the run's `setup`, an edit meets its guards and policy."""
    async with Session(journal, run_id) as session:
        record_decisions(session, decisions, by, None if session.state.started.has_deps else setup)
    return session.state


def record_decisions(
    session: Session, decisions: Mapping[str, Decision], by: str, setup: Setup | None
) -> None:
    """All or, if one is wrong, none."""
    events = _new_decisions(session.state, decisions, by)
    gate = Gate(setup, session, RunHost(setup, session, None), searching=False) if setup else None
    for event in events:
        if problem := edit_problem(session.state.open[event.call_id], event, gate):
            raise UsageError(f"The edit of {event.id} is refused, and the call still waits. {problem}")
    for event in events:
        session.record(event)


def _new_decisions(state: State, decisions: Mapping[str, Decision], by: str) -> list[Decided]:
    """Saying again what was said changes nothing."""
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
    return sorted(events, key=lambda event: waiting.index(event.id))


def _validator(question: Pending) -> Validator:
    return Validator(question.tool, question.parameters, lenient=True)


def _stored_edit(edit: dict[str, Any], question: Pending) -> tuple[dict[str, Any], str]:
    if question.secrets:
        edit = _unmasked(edit, masked(question).arguments, question.arguments)
    try:
        shown = parse_arguments(msgspec.json.encode(map_leaves(edit, _plain), enc_hook=_as_data).decode())
        return shown, _encode_exactly(edit).decode()
    except (ToolError, TypeError, ValueError, RecursionError) as error:
        raise UsageError(
            f"The edit of {question.id} is not JSON data, so the call still waits: {error}"
        ) from None


def _unmasked(edit: Any, shown: Any, real: Any) -> Any:
    """What the reviewer left as it was shown keeps its real value."""
    if edit == shown and type(edit) is type(shown) is str:
        return real
    if isinstance(edit, dict) and isinstance(shown, dict):
        return {name: _unmasked(item, shown.get(name), real.get(name)) for name, item in edit.items()}
    if isinstance(edit, list) and isinstance(shown, list) and len(edit) == len(shown):
        return list(map(_unmasked, edit, shown, real, strict=True))
    return edit


def _as_data(value: Any) -> Any:
    if hasattr(value, "get_secret_value"):
        return value.get_secret_value()
    if hasattr(value, "model_dump"):
        return value.model_dump(by_alias=True)
    return msgspec.json.decode(encode([value]))[0]


_encode_exactly = msgspec.json.Encoder(enc_hook=_as_data, decimal_format="number").encode


def _plain(value: Any) -> Any:
    """A Decimal is stored as text, so it stays one only where a float would change its value."""
    if isinstance(value, float | Decimal) and not Decimal(value).is_finite():
        raise ValueError(f"{value} is not a JSON value")
    return float(value) if isinstance(value, Decimal) and Decimal(repr(float(value))) == value else value
