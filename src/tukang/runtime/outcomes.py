"""Words what a tool returned or raised, for the model and the journal."""

import asyncio
from typing import Any

from tukang.confidential import log_failure, scrub, scrub_error
from tukang.core.limits import Limits
from tukang.core.masking import masker
from tukang.core.refusals import EDITED, UNKNOWN_HINT, failure
from tukang.errors import ToolError, UnknownOutcomeError
from tukang.messages import Document, Image, shown_images
from tukang.runtime.checks import Cleared
from tukang.support.argument_text import excerpt, well_formed
from tukang.support.options import checked
from tukang.tools import ToolResult
from tukang.tools.encoding import encode
from tukang.tools.plain_data import is_document, plain, set_aside
from tukang.tools.shortening import shorten

Fields = dict[str, Any]
"""Of a `CallEnded`."""


def _error(message: str, hint: str) -> Fields:
    return {"outcome": "error", "content": failure(message, hint)}


def _unknown(message: str, hint: str = "") -> Fields:
    message = f"{excerpt(message, 3_500)} Its outcome is unknown: it may have taken effect."
    return {"outcome": "unknown", "content": failure(message, hint or UNKNOWN_HINT)}


def timed_out(call: Cleared, timeout: float, stopped: bool, changes: str) -> Fields:
    message = f"{call.tool.name} timed out after {timeout:g} seconds"
    message += " and was cancelled." if stopped else ". It cannot be stopped, and may still finish."
    message += changes
    if call.tool.risk != "low":
        return _unknown(message)
    fields = _error(message, "Try a smaller request, or go on without it.")
    return fields if stopped else fields | {"outcome": "unknown"}


def failed(call: Cleared, error: BaseException) -> Fields:
    if not isinstance(error, (Exception, SystemExit, asyncio.CancelledError)):
        raise error
    note = (
        f"A reviewer changed the arguments to {encode(call.facts.intent.arguments)}. "
        if call.is_edited
        else ""
    )
    if isinstance(error, UnknownOutcomeError):
        return _unknown(f"{note}{error.message}", error.hint)
    if isinstance(error, ToolError):
        return _error(f"{note}{error.message}", error.hint or "Correct the call, or go on without it.")
    log_failure(f"The tool {call.tool.name} raised.", error, masker(call.facts.intent.secrets))
    message = scrub_error(f"{note}{type(error).__name__}: {error}")
    if call.tool.risk != "low" and not isinstance(error, call.tool.harmless):
        return _unknown(message)
    return _error(message, "The tool failed. Check the arguments, try another way, or tell the user.")


def _attachments(result: ToolResult) -> Fields:
    links = checked("A result's links", [well_formed(link) for link in result.links], tuple[str, ...])
    return {
        "documents": tuple(map(Document.load, result.documents)),
        "loaded": checked("A result's tools", result.tools, tuple[str, ...]),
        "links": tuple(map(scrub, links)),
        "incomplete": bool(result.incomplete),
    }


def _with_edit(call: Cleared, value: Any) -> Any:
    return (
        {"note": EDITED, "arguments": call.facts.intent.arguments, "result": value}
        if call.is_edited
        else value
    )


def presented(call: Cleared, value: Any, limits: Limits) -> Fields:
    fields: Fields = {"outcome": "ok", "untrusted": call.tool.untrusted}
    if isinstance(value, Image):
        value = ToolResult("An image.", images=[value])
    try:
        if isinstance(value, ToolResult):
            fields["images"], notes = shown_images(value.images)
            value, fields = value.value, fields | _attachments(value)
            if notes and not (call.tool.undo or call.facts.intent.parent):  # Code reads those by shape.
                value = {"note": notes.strip(), "result": value}
        with set_aside.set(found := list[Document]()):
            value = plain(value) if is_document(value) else value
            is_text, text = isinstance(value, str), encode(_with_edit(call, value))
        fields["documents"] = (*fields.get("documents", ()), *found)
        if call.tool.hands_over:
            fields["hands_over"] = True
        if call.tool.undo or call.tool.once or call.tool.untrusted or call.facts.intent.parent:
            fields["is_json"] = call.is_edited or not is_text
        text = scrub(text)
    except Exception as error:
        log_failure(
            f"The result of {call.tool.name} could not be encoded.", error, masker(call.facts.intent.secrets)
        )
        cause = scrub_error(f"{type(error).__name__}: {error}")
        text = failure(f"The call ran, but its result cannot be shown: {cause}", "Do not repeat it.")
    return fields | fitted(text, call.facts.intent.call_id, limits)


def fitted(text: str, call_id: str, limits: Limits) -> Fields:
    if len(text) <= limits.result_chars:
        return {"content": text}
    lost = len(text) - limits.kept_chars
    full = text if lost <= 0 else f"{text[:-lost]}\n[The other {lost} characters were not kept.]"
    return {"content": shorten(text, limits.result_chars, call_id), "full": full}
