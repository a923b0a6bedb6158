"""Sends a call's progress to the client that asked for it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from contextvars import ContextVar

from mcp.server.session import ServerSession

from tukang.events import Event, Progress

_reports: ContextVar[asyncio.Queue[Progress | None]] = ContextVar("reports")


def note_progress(event: Event) -> None:
    """A subscriber. It is called in the context of the request that opened the run."""
    if isinstance(event, Progress) and (reports := _reports.get(None)):
        reports.put_nowait(event)


@contextlib.asynccontextmanager
async def reported(session: ServerSession) -> AsyncIterator[None]:
    reports = asyncio.Queue[Progress | None]()
    sending = asyncio.create_task(_send(reports, session))
    try:
        with _reports.set(reports):
            yield
        reports.put_nowait(None)
        await sending
    finally:
        sending.cancel()


async def _send(reports: asyncio.Queue[Progress | None], session: ServerSession) -> None:
    last = -1.0
    while report := await reports.get():
        done = last + 1 if report.done is None else report.done
        if done > last:  # The protocol demands it.
            last = done
            with contextlib.suppress(Exception):  # A client that has left must not fail the call.
                await session.report_progress(done, report.total, report.text or None)
