"""The command that works in a fleet, and how other commands hand a run to one."""

import os
lazy import asyncio
lazy import logging
lazy import signal

import click

from tukang.cli.options import (
    AgentOptions,
    heartbeat_option,
    journal_option,
    option,
    webhook_option,
    with_agent_options,
)
from tukang.errors import UsageError
from tukang.runners import MANAGED
lazy from tukang.cli import terminal
lazy from tukang.cli.building import build
lazy from tukang.cli.tree import Tree
lazy from tukang.core.decision import current_user
lazy from tukang.events import Started
lazy from tukang.fleet import FleetError, TemporalRunner
lazy from tukang.journal.queries import StoredJournal
lazy from tukang.runners.advancing import subscribed
lazy from tukang.runtime.decisions import steer
lazy from tukang.runtime.run import Run, load
lazy from tukang.server.webhook import Webhook
lazy from tukang.support.threads import in_thread

_ADDRESS = "TUKANG_TEMPORAL"


@with_agent_options
@journal_option
@option("--temporal", "HOST:PORT", f"The Temporal server. Default: ${_ADDRESS}.")
@option("--max-runs", "N", "How many runs at once.", type=click.IntRange(1, 100_000), default=100)
@heartbeat_option
@webhook_option
def worker(
    options: AgentOptions,
    journal: str | None,
    temporal: str | None,
    max_runs: int,
    heartbeat: float | None,
    webhook: str | None,
) -> None:
    """Take on the runs of a fleet, until SIGTERM or Ctrl-C."""
    if not (address := temporal or os.environ.get(_ADDRESS)):
        raise UsageError(f"Name the Temporal server with --temporal or {_ADDRESS}, as in localhost:7233.")
    agent = build(options, journal)
    if webhook:
        agent = subscribed(agent, Webhook(webhook))
    asyncio.run(_work(TemporalRunner(agent, address, max_runs=max_runs, heartbeat=heartbeat)))


async def _work(runner: TemporalRunner) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")  # Nobody watches a worker's runs, so it logs.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)  # It would repeat what we log.
    await runner.start()
    working, loop = asyncio.create_task(runner.stopped()), asyncio.get_running_loop()
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(working.cancel))
    terminal.say("Waiting for runs.")
    try:
        await working
    except asyncio.CancelledError:
        terminal.say("Stopping, once the calls in flight have ended.")
    finally:
        await runner.stop()


def fleet_of(started: Started, journal: StoredJournal) -> TemporalRunner | None:
    """The fleet that takes this run further, if one does."""
    is_in_a_file = not journal.is_shared  # Left from before the fleet, which cannot reach it.
    if is_in_a_file or MANAGED not in started.labels or not (address := os.environ.get(_ADDRESS)):
        return None
    return TemporalRunner(None, address)


async def wake(fleet: TemporalRunner, run_id: str) -> None:
    """The decision stands even if Temporal is down, so that is no error."""
    try:
        await fleet.start()
        await fleet.signal(run_id, "wake")
        terminal.say("The fleet goes on with the run.")
    except FleetError as error:
        terminal.say(f"{error} The fleet will find the decision by itself.")


async def hand_over(fleet: TemporalRunner, journal: StoredJournal, run_id: str, known: int) -> Run:
    """Shows the run's progress past its `known` events, until it stops."""
    await fleet.start()
    await steer(journal, run_id, "resume", current_user())
    await fleet.signal(run_id, "wake")
    terminal.say("Handed to the fleet. It goes on there if you press Ctrl-C.")
    ended, is_over, tree = asyncio.create_task(fleet.at_rest(run_id)), False, Tree()
    while not is_over:
        is_over = bool((await asyncio.wait([ended], timeout=0.3))[0])
        for event in await in_thread(journal.events_after, run_id, known - 1):
            terminal.show_progress(event, tree.margin(event))
            known += 1
    ended.result()
    return await load(journal, run_id)
