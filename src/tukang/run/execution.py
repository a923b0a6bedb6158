"""Runs one cleared call under its timeout, and words the outcome."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from typing import Any

from tukang.confidential import scrub, scrub_error
from tukang.errors import ToolError, UnknownOutcomeError
from tukang.events import CallEnded, Outcome
from tukang.limits import Limits
from tukang.run.gate import UNKNOWN_HINT, Cleared
from tukang.run.session import log_failure
from tukang.threads import in_thread
from tukang.tools import ToolResult
from tukang.tools.encoding import encode, failure, well_formed
from tukang.tools.shortening import shorten

_CLEAN_UP_SECONDS = 1.0


class _Raised:
    def __init__(self, error: BaseException) -> None:
        self.error = error


async def execute(call: Cleared, limits: Limits, edited: bool, record: Callable[[CallEnded], None]) -> None:
    """Records the outcome, even while being cancelled if the tool has finished."""
    tool = call.tool
    timeout = tool.timeout or limits.timeout
    began = time.monotonic()

    def end(outcome: Outcome, content: str, **more: Any) -> None:
        seconds = round(time.monotonic() - began, 6)
        more |= {"call_id": call.intent.call_id, "tool": tool.name, "seconds": seconds}
        record(CallEnded(outcome=outcome, content=content, **more))

    # Even an async tool gets a task of its own, so that one which ignores cancellation can be left behind.
    work = asyncio.create_task(_awaited(call, None)) if tool.is_async else in_thread(_invoked, call)
    try:
        await asyncio.wait((work,), timeout=timeout)
        if not tool.is_async and work.done() and inspect.isawaitable(work.result()):
            work = asyncio.create_task(_awaited(call, work.result()))  # A sync wrapper on an async function.
            await asyncio.wait((work,), timeout=began + timeout - time.monotonic())
    except asyncio.CancelledError:
        if work.cancel() and isinstance(work, asyncio.Task):
            await asyncio.wait((work,), timeout=_CLEAN_UP_SECONDS)
        if work.done() and not work.cancelled() and not isinstance(value := work.result(), _Raised):
            end("ok", **_presented(call, value, limits, edited))
        raise
    if work.cancel():
        end(*_timed_out(call, timeout, stopped=isinstance(work, asyncio.Task)))
    elif isinstance(value := work.result(), _Raised):
        end(*_failed(call, value.error, edited), untrusted=tool.untrusted)
    else:
        end("ok", **_presented(call, value, limits, edited))


def _invoked(call: Cleared) -> Any:
    try:
        return call.tool.invoke(call.tool.function, call.values, call.context)
    except BaseException as error:
        return _Raised(error)


async def _awaited(call: Cleared, started: Awaitable[Any] | None) -> Any:
    try:
        return await (started or call.tool.invoke(call.tool.function, call.values, call.context))
    except BaseException as error:
        return _Raised(error)


def _timed_out(call: Cleared, timeout: float, stopped: bool) -> tuple[Outcome, str]:
    message = f"{call.tool.name} timed out after {timeout:g} seconds"
    message += " and was cancelled." if stopped else ". It cannot be stopped, and may still finish."
    if call.tool.risk == "low":
        return "error" if stopped else "unknown", failure(
            message, "Try a smaller request, or go on without it."
        )
    return "unknown", failure(f"{message} Its outcome is unknown: it may have taken effect.", UNKNOWN_HINT)


def _failed(call: Cleared, error: BaseException, edited: bool) -> tuple[Outcome, str]:
    if not isinstance(error, Exception | SystemExit | asyncio.CancelledError):
        raise error
    note = f"A reviewer changed the arguments to {encode(call.intent.arguments)}. " if edited else ""
    if isinstance(error, UnknownOutcomeError):
        return "unknown", failure(
            f"{note}{error.message} Its outcome is unknown.", error.hint or UNKNOWN_HINT
        )
    if isinstance(error, ToolError):
        return "error", failure(
            f"{note}{error.message}", error.hint or "Correct the call, or go on without it."
        )
    log_failure(f"The tool {call.tool.name} raised.", error)
    message = scrub_error(f"{note}{type(error).__name__}: {error}")
    if isinstance(error, TimeoutError | asyncio.CancelledError) and call.tool.risk != "low":
        return "unknown", failure(
            f"{message} Its outcome is unknown: it may have taken effect.", UNKNOWN_HINT
        )
    return "error", failure(
        message, "The tool failed. Check the arguments, try another way, or tell the user."
    )


def _presented(call: Cleared, value: Any, limits: Limits, edited: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {"untrusted": call.tool.untrusted}
    if isinstance(value, ToolResult):
        value, fields["links"] = value.value, tuple(scrub(well_formed(link)) for link in value.links)
    if edited:
        value = {
            "note": "A reviewer changed the arguments.",
            "arguments": call.intent.arguments,
            "result": value,
        }
    try:
        text = scrub(encode(value))
    except Exception as error:
        log_failure(f"The result of {call.tool.name} could not be encoded.", error)
        cause = scrub_error(f"{type(error).__name__}: {error}")
        text = failure(f"The call ran, but its result cannot be shown: {cause}", "Do not repeat it.")
    if len(text) <= limits.result_chars:
        return fields | {"content": text}
    lost = len(text) - limits.kept_chars
    full = text if lost <= 0 else f"{text[:-lost]}\n[The other {lost} characters were not kept.]"
    return fields | {"content": shorten(text, limits.result_chars, call.intent.call_id), "full": full}
