"""A question for a person as an MCP form, and the client's answer as a decision."""

from typing import Any

import mcp_types as types

from tukang.core.decision import Decision
from tukang.events import Pending, Verdict
from tukang.runtime.written_input import value_of
from tukang.tools.deferred import VALUE

_ABOUT_UNKNOWN: dict[str, Verdict] = {
    "It happened": "confirm",
    "Go on without it": "deny",
    "Run it again": "approve",
}


def can_ask(capabilities: types.ClientCapabilities | None) -> bool:
    """A capability that names no mode means forms."""
    offered = capabilities.elicitation if capabilities else None
    return offered is not None and (offered.form is not None or offered.url is None)


def _is_form(question: Pending) -> bool:
    """It has flat fields, as one from an MCP server has, so the client can show each."""
    wanted = question.parameters["properties"][VALUE] if question.goes_on else {}
    kinds = ("string", "number", "integer", "boolean", "array")
    fields = wanted.get("properties", {}).values()
    return wanted.get("type") == "object" and all(
        isinstance(each, dict) and each.get("type") in kinds for each in fields
    )


def form(question: Pending, text: str) -> types.ElicitRequestFormParams:
    """It has a field to fill in, since some clients accept an empty form without showing it."""
    field: dict[str, Any] = {"approve": {"type": "boolean", "title": "Run this call"}}
    if question.reason == "unknown_outcome":
        field = {"outcome": {"type": "string", "title": "What now?", "enum": list(_ABOUT_UNKNOWN)}}
    if _is_form(question):
        fields = question.parameters["properties"][VALUE]
        schema = {name: fields[name] for name in ("type", "properties", "required") if name in fields}
        return types.ElicitRequestFormParams(message=text, requested_schema=schema)
    if question.reason == "input":
        field = {"answer": {"type": "string", "title": "Your answer"}}
    schema = {"type": "object", "properties": field, "required": list(field)}
    return types.ElicitRequestFormParams(message=text, requested_schema=schema)


def decision(question: Pending, answer: object) -> Decision | None:
    """None if the form was dismissed, or came back without an answer to this question."""
    if not isinstance(answer, types.ElicitResult) or answer.action == "cancel":
        return None
    if answer.action == "decline":
        return Decision("deny")
    filled = answer.content or {}
    if question.reason == "unknown_outcome":
        verdict = _ABOUT_UNKNOWN.get(str(filled.get("outcome")))
        return Decision(verdict) if verdict else None
    if _is_form(question):
        return Decision("answer", value=filled)
    if question.reason == "input":
        text = filled.get("answer")
        return Decision("answer", value=value_of(text, question)) if text and isinstance(text, str) else None
    approved = filled.get("approve")
    return Decision("approve" if approved else "deny") if isinstance(approved, bool) else None
