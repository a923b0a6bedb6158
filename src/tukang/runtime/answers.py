"""One answer to one question, checked and made into an event."""

import time
from decimal import Decimal
from typing import Any

import msgspec

from tukang.core.calls import CallState
from tukang.core.decision import Decision
from tukang.core.gate import allows_self_approval
from tukang.core.masking import masked, masker
from tukang.errors import ForbiddenError, RunError, ToolError, UsageError
from tukang.events import Decided, Pending, Started
from tukang.runtime.host import Drives
from tukang.support.argument_text import fits_float, map_leaves, parse_arguments, well_formed
from tukang.support.options import checked
from tukang.tools.deferred import VALUE, checked_answer
from tukang.tools.encoding import encode
from tukang.tools.validation import Validator


def decided(run: Started, question: Pending, decision: Decision, by: str) -> Decided:
    verdict, wants_input = decision.verdict, question.reason == "input"
    if verdict != "deny" and wants_input != (verdict == "answer"):
        need = "a value. Answer or deny it" if wants_input else "no value. Approve or deny it"
        raise UsageError(f"{question.id} waits for {need}.")
    if verdict == "confirm" and question.reason != "unknown_outcome":
        raise UsageError(f"{question.id} has not run, so it cannot be confirmed. Approve or deny it.")
    edit, written = (None, "") if decision.edit is None else _stored_edit(decision.edit, question)
    by, reason = checked("by", decision.by or by, str), checked("A reason", well_formed(decision.reason), str)
    if by == run.principal and verdict in ("approve", "confirm") and not allows_self_approval(run, question):
        raise ForbiddenError(f"{by} started this run, so the policy needs someone else to decide.")
    secrets = _validator(question).secrets_in(written) if edit else ()
    if verdict == "answer":
        written = _value(decision.value, question)
        secrets = _validator(question).secrets_in(f'{{"{VALUE}":{written}}}')
    about = (question.id, question.call_id, question.tool)
    return Decided(*about, verdict, by, reason, edit, written, secrets=secrets, parent=question.parent)


async def edit_problem(call: CallState, decision: Decided, driver: Drives | None) -> str:
    """Why an edit cannot be taken. With no driver, only the schema is checked."""
    assert call.question
    if decision.edit is None:
        return ""
    try:
        if driver:
            problem = await driver.checks.objection(call, decision, driver.context(call))
        else:
            _validator(call.question).validate(decision.written)
            return ""
    except ToolError as error:
        problem = error.message
    return str(masker(decision.secrets + call.question.secrets)(problem))


def _value(value: Any, question: Pending) -> str:
    """As JSON text."""
    if question.expires is not None and time.time() >= question.expires:
        raise RunError(f"The deadline of {question.id} has passed.")
    try:
        _, written = _stored_edit({VALUE: value}, question)
        shown = checked_answer(question.parameters, written)
    except ToolError as error:
        raise UsageError(
            f"The answer to {question.id} is refused, and the call still waits. {error.message}"
        ) from None
    return encode([shown])[1:-1]


def _validator(question: Pending) -> Validator:
    return Validator(question.tool, question.parameters, lenient=True)


def _stored_edit(edit: dict[str, Any], question: Pending) -> tuple[dict[str, Any], str]:
    if question.secrets:
        edit = _unmasked(edit, masked(question).arguments, question.arguments)
    try:
        shown = parse_arguments(msgspec.json.encode(map_leaves(edit, _plain), enc_hook=_as_data).decode())
        return shown, _encode_exactly(edit).decode()
    except (ToolError, TypeError, ValueError, RecursionError) as error:
        what = "answer to" if question.reason == "input" else "edit of"
        raise UsageError(
            f"The {what} {question.id} is not JSON data, so the call still waits: {error}"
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
    if isinstance(value, (float, Decimal)) and not Decimal(value).is_finite():
        raise ValueError(f"{value} is not a JSON value")
    return float(value) if isinstance(value, Decimal) and fits_float(value) else value
