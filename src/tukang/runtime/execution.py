"""Runs one cleared call under its timeout, and words the outcome."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from typing import Any

from tukang.confidential import log_failure, scrub, scrub_error
from tukang.core.gate import UNKNOWN_HINT, Cleared
from tukang.core.limits import Limits
from tukang.core.masking import masker
from tukang.errors import ToolError, UnknownOutcomeError
from tukang.events import CallEnded
from tukang.messages import Image
from tukang.runtime.starting import callers_taint
from tukang.support.argument_text import excerpt, well_formed
from tukang.support.options import checked
from tukang.support.threads import in_thread
from tukang.tools import ToolResult
from tukang.tools.encoding import encode, failure
from tukang.tools.shortening import shorten

_CLEAN_UP_SECONDS = 1.0

Fields = dict[str, Any]


async def execute(call: Cleared, limits: Limits, record: Callable[[CallEnded], None]) -> None:
    """Records the outcome, even while being cancelled if the tool has finished."""
    tool = call.tool
    timeout = tool.timeout or limits.timeout
    began = time.monotonic()

    def end(fields: Fields) -> None:
        seconds = round(time.monotonic() - began, 6)
        record(CallEnded(call_id=call.intent.call_id, tool=tool.name, seconds=seconds, **fields))

    # Even an async tool gets a task of its own, so that one which ignores cancellation can be left behind.
    work = asyncio.create_task(_awaited(call, limits)) if tool.is_async else in_thread(_invoked, call, limits)
    try:
        await asyncio.wait((work,), timeout=timeout)
        if not tool.is_async and work.done() and inspect.isawaitable(started := work.result()):
            # A sync wrapper on an async function.
            work = asyncio.create_task(_awaited(call, limits, started))
            await asyncio.wait((work,), timeout=began + timeout - time.monotonic())
    except asyncio.CancelledError:
        if work.cancel() and isinstance(work, asyncio.Task):
            await asyncio.wait((work,), timeout=_CLEAN_UP_SECONDS)
        if work.done() and not work.cancelled() and isinstance(work.result(), dict):
            end(work.result())
        raise
    if work.cancel():
        end(_timed_out(call, timeout, stopped=isinstance(work, asyncio.Task)))
    elif isinstance(result := work.result(), BaseException):
        end(_failed(call, result) | {"untrusted": tool.untrusted})
    else:
        end(result)


def _invoked(call: Cleared, limits: Limits) -> Any:
    """The result is encoded here too: a lazy one, such as a cursor, needs this thread and this timeout."""
    callers_taint.set(call.intent.tainted_by)
    try:
        value = call.tool.invoke(call.tool.function, call.values, call.context)
        return value if inspect.isawaitable(value) else _presented(call, value, limits)
    except BaseException as error:
        return error


async def _awaited(call: Cleared, limits: Limits, started: Awaitable[Any] | None = None) -> Any:
    callers_taint.set(call.intent.tainted_by)
    try:
        value = await (started or call.tool.invoke(call.tool.function, call.values, call.context))
        return _presented(call, value, limits)
    except BaseException as error:
        return error


def _error(message: str, hint: str) -> Fields:
    return {"outcome": "error", "content": failure(message, hint)}


def _unknown(message: str, hint: str = "") -> Fields:
    message = f"{excerpt(message, 3_500)} Its outcome is unknown: it may have taken effect."
    return {"outcome": "unknown", "content": failure(message, hint or UNKNOWN_HINT)}


def _timed_out(call: Cleared, timeout: float, stopped: bool) -> Fields:
    message = f"{call.tool.name} timed out after {timeout:g} seconds"
    message += " and was cancelled." if stopped else ". It cannot be stopped, and may still finish."
    if call.tool.risk != "low":
        return _unknown(message)
    fields = _error(message, "Try a smaller request, or go on without it.")
    return fields if stopped else fields | {"outcome": "unknown"}


def _failed(call: Cleared, error: BaseException) -> Fields:
    if not isinstance(error, Exception | SystemExit | asyncio.CancelledError):
        raise error
    note = f"A reviewer changed the arguments to {encode(call.intent.arguments)}. " if call.edited else ""
    if isinstance(error, UnknownOutcomeError):
        return _unknown(f"{note}{error.message}", error.hint)
    if isinstance(error, ToolError):
        return _error(f"{note}{error.message}", error.hint or "Correct the call, or go on without it.")
    log_failure(f"The tool {call.tool.name} raised.", error, masker(call.intent.secrets))
    message = scrub_error(f"{note}{type(error).__name__}: {error}")
    if call.tool.risk != "low" and not isinstance(error, call.tool.harmless):
        return _unknown(message)
    return _error(message, "The tool failed. Check the arguments, try another way, or tell the user.")


def _attachments(result: ToolResult) -> Fields:
    links = checked("A result's links", [well_formed(link) for link in result.links], tuple[str, ...])
    return {
        "images": tuple(map(Image.load, result.images)),
        "loaded": checked("A result's tools", result.tools, tuple[str, ...]),
        "links": tuple(map(scrub, links)),
        "incomplete": bool(result.incomplete),
    }


def _presented(call: Cleared, value: Any, limits: Limits) -> Fields:
    fields: Fields = {"outcome": "ok", "untrusted": call.tool.untrusted}
    if isinstance(value, Image):
        value = ToolResult("An image.", images=[value])
    try:
        if isinstance(value, ToolResult):
            value, fields = value.value, fields | _attachments(value)
        if call.edited:
            note = "A reviewer changed the arguments."
            value = {"note": note, "arguments": call.intent.arguments, "result": value}
        text = scrub(encode(value))
    except Exception as error:
        log_failure(
            f"The result of {call.tool.name} could not be encoded.", error, masker(call.intent.secrets)
        )
        cause = scrub_error(f"{type(error).__name__}: {error}")
        text = failure(f"The call ran, but its result cannot be shown: {cause}", "Do not repeat it.")
    if len(text) <= limits.result_chars:
        return fields | {"content": text}
    lost = len(text) - limits.kept_chars
    full = text if lost <= 0 else f"{text[:-lost]}\n[The other {lost} characters were not kept.]"
    return fields | {"content": shorten(text, limits.result_chars, call.intent.call_id), "full": full}
