"""What a worker does for a workflow."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from tukang.agent import Agent
from tukang.confidential import log_failure, scrub_error
from tukang.errors import JournalError, RunBusyError, TukangError
from tukang.fleet.workflow import MISSED_BEATS
from tukang.runners.advancing import Advance, finish_cancel, next_turn, pause_after


class Activities:
    def __init__(self, agent: Agent, wake: Callable[[str], Awaitable[None]]) -> None:
        self._agent, self._wake = agent, wake

    @activity.defn(name="tukang.advance")
    async def advance(self, run_id: str, _: bool = False) -> None:
        """A workflow that an earlier release left open passes a second argument."""
        work = Advance(self._agent, run_id, spares_reads=True)
        beating = asyncio.create_task(_beat())
        try:
            await _discreetly(run_id, asyncio.shield(work.task))
        except asyncio.CancelledError:
            why = activity.cancellation_details()
            await (work.cut_off() if why and why.cancel_requested else work.wind_down())
            await asyncio.gather(_discreetly(run_id, work.task), return_exceptions=True)
            raise
        finally:
            try:
                if work.next_turn:
                    await self._wake(work.next_turn)
            finally:
                beating.cancel()

    @activity.defn(name="tukang.cancel")
    async def cancel(self, run_id: str) -> None:
        await _discreetly(run_id, finish_cancel(self._agent, run_id))
        if turn := await next_turn(self._agent, run_id):
            await self._wake(turn)


async def _beat() -> None:
    """At the pace that the workflow expects, whichever process chose it. A short run needs none."""
    while timeout := activity.info().heartbeat_timeout:
        await asyncio.sleep(timeout.total_seconds() / MISSED_BEATS)
        activity.heartbeat()


async def _discreetly(run_id: str, work: Awaitable[object]) -> None:
    """An error's text may quote the run, so it goes to the log, and only its kind to Temporal."""
    try:
        await work
    except RunBusyError:  # It has already waited, for its owner or an earlier turn. That is no fault.
        raise ApplicationError("RunBusyError", category=ApplicationErrorCategory.BENIGN) from None
    except Exception as error:
        if isinstance(error, TukangError):
            logging.getLogger("tukang").warning("Run %r stopped: %s", run_id, scrub_error(str(error)))
        else:
            log_failure(f"Run {run_id!r} stopped.", error)
        raise ApplicationError(
            type(error).__name__,
            non_retryable=not isinstance(error, JournalError),
            next_retry_delay=timedelta(seconds=pause_after(activity.info().attempt)),
        ) from None
