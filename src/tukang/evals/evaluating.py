"""Compares an agent with the runs of a journal, some at a time."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, TypedDict, Unpack

from tukang.agent import Agent
from tukang.errors import UsageError
from tukang.evals.recordings import Recording, Skipped, recording_of, selected
from tukang.evals.results import Comparison, Report
from tukang.evals.understudy import Understudy
from tukang.events import Stored
from tukang.journal import JournalSource, open_existing
from tukang.journal.queries import Filter
from tukang.journal.sql.journal import SQLJournal
from tukang.support.options import checked_count, refuse_unknown
from tukang.support.threads import in_thread, wait_for

_AHEAD = 8
"""Runs in hand for each job, so that one slow run does not leave the other jobs idle."""


class TrialOptions(TypedDict, total=False):
    ignore: Iterable[str]
    """Arguments to leave out of the comparison, each as NAME or TOOL.NAME."""
    repeat: int
    deps: Any
    """For instructions and tools that are a function of the context."""


class EvalOptions(TrialOptions, total=False):
    wanted: Filter
    limit: int | None
    jobs: int
    on_result: Callable[[Comparison], object]
    """Is given each run's comparison, oldest first."""


class Comparer:
    def __init__(self, agent: Agent, options: TrialOptions) -> None:
        self._understudy = Understudy(agent, options.get("ignore", ()), options.get("deps"))
        self._repeat = checked_count("repeat", options.get("repeat", 1))

    async def compare(self, run: Recording | Skipped) -> Comparison:
        if isinstance(run, Recording) and run.started.has_deps and self._understudy.lacks_deps:
            run = Skipped(run.started.run_id, "the agent needs deps, which are not stored")
        if isinstance(run, Skipped):
            return Comparison(run.run_id, "skipped", reason=run.reason)
        trials = [await self._understudy.play(run) for _ in range(self._repeat)]
        return Comparison.of(run.started.run_id, tuple(trials))


async def evaluate(agent: Agent, journal: JournalSource = None, **options: Unpack[EvalOptions]) -> Report:
    """No tool runs, and the journal, which is the agent's own unless given, is only read."""
    refuse_unknown(options, EvalOptions)
    if not isinstance(opened := open_existing(journal or agent.setup.journal), SQLJournal):
        raise UsageError("An eval needs a journal that is stored.")
    comparer, report, limit = Comparer(agent, options), Report(), options.get("limit")
    seats = asyncio.Semaphore(jobs := checked_count("jobs", options.get("jobs", 4)))
    limit = None if limit is None else checked_count("limit", limit)
    runs = islice(selected(opened, options.get("wanted", Filter())), limit)

    async def compare(run: list[Stored] | Skipped) -> Comparison:
        async with seats:
            return await comparer.compare(
                run if isinstance(run, Skipped) else await recording_of(opened, run)
            )

    tasks = deque[asyncio.Task[Comparison]]()
    try:
        while True:
            if len(tasks) <= jobs * _AHEAD // 2:
                batch = await in_thread(lambda: list(islice(runs, jobs * _AHEAD // 2)))
                tasks.extend(asyncio.create_task(compare(run)) for run in batch)
            if not tasks:
                return report
            report.add(found := await tasks.popleft())
            if on_result := options.get("on_result"):
                on_result(found)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def evaluate_sync(agent: Agent, journal: JournalSource = None, **options: Unpack[EvalOptions]) -> Report:
    """`evaluate`, for code that is not async."""
    return wait_for(evaluate(agent, journal, **options))
