"""The connection to Temporal: signals to runs, and the worker that takes them on."""

import asyncio
import contextlib
import functools
import logging
import os
from collections.abc import Iterator
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import TemporalError
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from tukang.agent import Agent
from tukang.confidential import add_secret, scrub_error
from tukang.core.decision import current_user
from tukang.errors import TukangError, UsageError
from tukang.fleet.activities import Activities
from tukang.fleet.workflow import HEARTBEAT, MISSED_BEATS, RunWorkflow, worker_heartbeats
from tukang.journal import Journal
from tukang.journal.queries import StoredJournal
from tukang.runners.advancing import Sweeper, record_cancel
from tukang.runtime.decisions import steer

_PATIENCE = timedelta(seconds=10)
_QUICKEST, _SLOWEST = 0.1, 600
_log = logging.getLogger("tukang")


class FleetError(TukangError):
    """Temporal cannot be reached, or refuses."""


class TemporalRunner:
    """Hands runs to the fleet. Given an agent and `max_runs`, it is also a worker, for that many at once.

    `heartbeat` is the seconds between a run's signs of life: else `TUKANG_HEARTBEAT`, else 5. It holds for
    the runs that this runner wakes, and on a worker also for those whose waker set none.
    """

    def __init__(
        self,
        agent: Agent | None,
        address: str,
        *,
        max_runs: int = 0,
        sweep_seconds: float = 30,
        heartbeat: float | None = None,
    ) -> None:
        if agent:
            _shared(agent.setup.journal)
        self._agent, self._address = agent, address
        self._max_runs, self._sweep_seconds = max_runs, sweep_seconds
        self._queue = os.environ.get("TUKANG_TASK_QUEUE") or "tukang"
        self._heartbeat = _chosen_heartbeat(heartbeat)
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        with self._errors():
            settings = ClientConfig.load_client_connect_config()
            settings["target_host"] = self._address
            add_secret(settings.get("api_key"))
            connecting = Client.connect(**settings, runtime=_runtime())
            self._client = await asyncio.wait_for(connecting, _PATIENCE.total_seconds())
            namespace = DescribeNamespaceRequest(namespace=self._client.namespace)
            await self._client.workflow_service.describe_namespace(namespace, timeout=_PATIENCE)
        if self._agent and self._max_runs:
            worker = self._new_worker(Activities(self._agent, self.wake))
            # With no signal, a workflow that is open stays as it is.
            advance, cancel = (functools.partial(self.signal, name=name) for name in (None, "cancel"))
            sweeper = Sweeper(self._agent, self._journal(), advance, cancel)
            jobs = (worker.run(), sweeper.keep_sweeping(self._sweep_seconds))
            self._tasks = [asyncio.create_task(job) for job in jobs]

    async def wake(self, run_id: str, revive: bool = False, by: str | None = None) -> None:
        if revive:
            await steer(self._journal(), run_id, "resume", by or current_user())
        try:
            await self.signal(run_id, "wake")
        except FleetError as error:
            _log.warning("%s Run %r is recorded, and a worker will find it.", error, run_id)

    async def cancel(self, run_id: str, by: str | None = None) -> None:
        """Returns once the run is cancelled."""
        await record_cancel(self._journal(), run_id, by)
        try:
            await self.signal(run_id, "cancel")
        except FleetError as error:
            raise FleetError(f"{error} The cancel is recorded, and a worker will find it.") from None
        takeover = MISSED_BEATS * (self._heartbeat or HEARTBEAT)  # Its worker may be dead.
        try:
            await asyncio.wait_for(self.at_rest(run_id), takeover + 2 * _PATIENCE.total_seconds())
        except TimeoutError:
            raise FleetError(f"No worker has cancelled {run_id!r} yet. The first that can, will.") from None

    async def at_rest(self, run_id: str) -> None:
        """After `wake`: waits until the run has ended, or waits for a person."""
        with self._errors():
            await self._client.get_workflow_handle(f"{self._queue}/{run_id}").result()

    async def stopped(self) -> None:
        """Waits while the worker works, and raises if Temporal turns it away for good."""
        with self._errors():
            await asyncio.shield(self._tasks[0])

    async def stop(self) -> None:
        """Lets calls in flight end, and leaves their runs to the other workers."""
        for task in self._tasks:
            task.cancel()  # The worker takes this as the word to shut down.
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _new_worker(self, activities: Activities) -> Worker:
        worker_heartbeats[self._queue] = self._heartbeat or HEARTBEAT
        # A frozen worker is still handed one task for each open poll, so it has few. Nor does it cache
        # workflows, since Temporal would then wait for it before it tried another.
        return Worker(
            self._client,
            task_queue=self._queue,
            workflows=[RunWorkflow],
            activities=[activities.advance, activities.cancel],
            max_concurrent_activities=self._max_runs,
            max_cached_workflows=0,
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
            max_heartbeat_throttle_interval=timedelta(seconds=_QUICKEST),  # The activity sets the pace.
            disable_eager_activity_execution=True,
        )

    async def signal(self, run_id: str, name: str | None) -> None:
        """Starts the run's workflow, unless it is open, and gives it the signal."""
        with self._errors():
            await self._client.start_workflow(
                RunWorkflow.run,
                run_id,
                id=f"{self._queue}/{run_id}",
                task_queue=self._queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                start_signal=name,
                memo={"heartbeat": self._heartbeat} if self._heartbeat else None,
                task_timeout=timedelta(seconds=3),  # Short, since a frozen worker may be handed the task.
                rpc_timeout=_PATIENCE,
            )

    def _journal(self) -> StoredJournal:
        if not self._agent:
            raise UsageError("To cancel or revive a run, give TemporalRunner the agent that has its journal.")
        return _shared(self._agent.setup.journal)

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (TemporalError, RuntimeError, ValueError, OSError) as error:
            cause = str(error).rstrip(".") or "it does not answer"
            raise FleetError(scrub_error(f"Temporal at {self._address} cannot be used: {cause}.")) from None


def _chosen_heartbeat(given: float | None) -> float | None:
    chosen = os.environ.get("TUKANG_HEARTBEAT") or None if given is None else given
    if chosen is None:
        return None
    with contextlib.suppress(TypeError, ValueError):
        if _QUICKEST <= (seconds := float(chosen)) <= _SLOWEST:
            return seconds
    name = "TUKANG_HEARTBEAT" if given is None else "The heartbeat"
    raise UsageError(f"{name} must be from {_QUICKEST} to {_SLOWEST} seconds, not {chosen!r:.80}.")


@functools.cache
def _runtime() -> Runtime:
    """The SDK's own would print its warnings to standard output, among a command's answer."""
    forwarding = LogForwardingConfig(logging.getLogger("temporalio.core"))
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(LoggingConfig.default.filter, forwarding)))


def _shared(journal: Journal) -> StoredJournal:
    """The journal, if other machines can reach it."""
    if not (isinstance(journal, StoredJournal) and journal.is_shared):
        raise UsageError(
            "A fleet needs a journal that all its machines share, which a SQLite file or memory is not."
            " Set TUKANG_JOURNAL, or --journal, to a postgresql:// URL."
        )
    return journal
