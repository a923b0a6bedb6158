"""What a worker does for a workflow."""

import asyncio
import contextlib
import logging
from collections.abc import Coroutine
from contextvars import ContextVar
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError

from tukang.agent import Agent
from tukang.confidential import log_failure, scrub_error
from tukang.errors import JournalError, RunBusyError, TukangError
from tukang.events import Event
from tukang.fleet.workflow import HEARTBEAT

_LONGEST_PAUSE = 30
_calls_in_flight: ContextVar[set[str]] = ContextVar("calls_in_flight")


class Activities:
    def __init__(self, agent: Agent) -> None:
        self._subscriber = agent.setup.on_event
        self._agent = agent.replace(on_event=self._note)

    @activity.defn(name="tukang.advance")
    async def advance(self, run_id: str, revive: bool) -> None:
        _calls_in_flight.set(set())
        work = asyncio.create_task(_discreetly(run_id, self._agent.advance(run_id, revive=revive)))
        beating = asyncio.create_task(_beat())
        try:
            await asyncio.shield(work)
        except asyncio.CancelledError:
            await _hand_over(work)
            raise
        finally:
            beating.cancel()

    @activity.defn(name="tukang.cancel")
    async def cancel(self, run_id: str) -> None:
        await _discreetly(run_id, self._agent.cancel(run_id))

    def _note(self, event: Event) -> None:
        if event.type == "call":
            _calls_in_flight.get(set()).add(event.call_id)
        elif event.type == "result":
            _calls_in_flight.get(set()).discard(event.call_id)
        if self._subscriber:
            self._subscriber(event)


async def _hand_over(work: asyncio.Task[None]) -> None:
    """Unless a person cancels, calls in flight may end first, so that a deploy leaves none unknown."""
    why = activity.cancellation_details()
    while not work.done() and _calls_in_flight.get() and not (why and why.cancel_requested):
        with contextlib.suppress(asyncio.CancelledError):  # Told again, for another reason.
            await asyncio.sleep(0.02)
    work.cancel()
    await asyncio.gather(work, return_exceptions=True)


async def _beat() -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(HEARTBEAT.total_seconds())


async def _discreetly(run_id: str, work: Coroutine[Any, Any, Any]) -> None:
    """An error's text may quote the run, so it goes to the log, and only its kind to Temporal."""
    try:
        await work
    except Exception as error:
        if isinstance(error, TukangError):
            logging.getLogger("tukang").warning("Run %r stopped: %s", run_id, scrub_error(str(error)))
        else:
            log_failure(f"Run {run_id!r} stopped.", error)
        raise ApplicationError(
            type(error).__name__,
            non_retryable=not isinstance(error, JournalError | RunBusyError),
            next_retry_delay=timedelta(seconds=min(activity.info().attempt / 2, _LONGEST_PAUSE)),
        ) from None
