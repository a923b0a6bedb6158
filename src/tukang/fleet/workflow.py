"""The part that Temporal runs and stores. It knows a run's id and nothing else of it."""

from datetime import timedelta
from typing import Literal

from temporalio import workflow
from temporalio.common import RetryPolicy

HEARTBEAT = 5.0
"""Seconds. Temporal Cloud bills each heartbeat, and limits how many it takes."""
MISSED_BEATS = 4
worker_heartbeats: dict[str, float] = {}
"""Of this process's workers, by task queue. Workers may differ, since a replay does not compare timeouts."""
_RETRY = RetryPolicy(initial_interval=timedelta(seconds=0.2), backoff_coefficient=1)


@workflow.defn(name="tukang.run", sandboxed=False)
class RunWorkflow:
    """Open while its run has work to do. A signal to a run that waits starts it again.

    Temporal does not let a workflow end ahead of a signal that it has accepted, so none is lost.
    """

    def __init__(self) -> None:
        self._next: Literal["advance", "cancel", None] = "advance"

    @workflow.signal
    def wake(self) -> None:
        self._next = self._next or "advance"

    @workflow.signal
    def cancel(self) -> None:
        self._next = "cancel"

    @workflow.run
    async def run(self, run_id: str) -> None:
        while step := self._next:
            self._next = None
            if step == "cancel":  # Local, so that it does not queue behind other runs.
                await workflow.execute_local_activity(
                    "tukang.cancel", run_id, start_to_close_timeout=timedelta(seconds=30), retry_policy=_RETRY
                )
            else:
                await self._advance(run_id)

    async def _advance(self, run_id: str) -> None:
        own = worker_heartbeats[workflow.info().task_queue]
        heartbeat = timedelta(seconds=workflow.memo_value("heartbeat", own))
        work = workflow.start_activity(
            "tukang.advance",
            run_id,
            start_to_close_timeout=timedelta(days=30),
            heartbeat_timeout=MISSED_BEATS * heartbeat,
            retry_policy=_RETRY,
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        await workflow.wait_condition(lambda: work.done() or self._next == "cancel")
        if work.cancel():
            await workflow.wait_condition(work.done)
        if not work.cancelled():
            work.exception()  # Seen. The journal has the run's fate, and a later signal still counts.
