"""What a worker does for a workflow."""

import asyncio
import logging
from collections.abc import Coroutine
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError

from tukang.agent import Agent
from tukang.confidential import log_failure, scrub_error
from tukang.errors import JournalError, RunBusyError, TukangError
from tukang.fleet.workflow import HEARTBEAT
from tukang.runtime.callers import Brake
from tukang.support.threads import cancel_once, outlast

_LONGEST_PAUSE = 30


class Activities:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    @activity.defn(name="tukang.advance")
    async def advance(self, run_id: str, revive: bool) -> None:
        work = Brake(spares_reads=True)
        work.start(_discreetly(run_id, self._agent.advance(run_id, revive=revive)))
        beating = asyncio.create_task(_beat())
        try:
            await asyncio.shield(work.task)
        except asyncio.CancelledError:
            await _end(work)
            raise
        finally:
            beating.cancel()

    @activity.defn(name="tukang.cancel")
    async def cancel(self, run_id: str) -> None:
        await _discreetly(run_id, self._agent.cancel(run_id))


async def _end(work: Brake) -> None:
    """At once if a person cancels."""
    if (why := activity.cancellation_details()) and why.cancel_requested:
        cancel_once(work.task)
    else:
        work.pull()
    await outlast([work.task])
    await asyncio.gather(work.task, return_exceptions=True)  # Its error is in the log already.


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
