"""Runs tasks on a model, or on their reference solutions."""

import os
import statistics
import threading
import time
from contextlib import suppress
from functools import partial
from unittest.mock import patch

import psutil
from fixtures import world_of
from judging import faults, mentions
from tasks import Task

from tukang import Agent, ModelError
from tukang.messages import Assistant, Results
from tukang.testing import ScriptedModel

MAX_RSS = 12e9
say = partial(print, flush=True)


class MemoryWatch(threading.Thread):
    """Samples the RSS of this process and its children, and ends them all above the limit."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.peak = 0
        self.finished = threading.Event()

    def run(self) -> None:
        own = psutil.Process()
        while not self.finished.is_set():
            children, total = own.children(recursive=True), 0
            for process in (own, *children):
                with suppress(psutil.Error):
                    total += process.memory_info().rss
            self.peak = max(self.peak, total)
            if total > MAX_RSS:
                say(f"Aborted: {total / 1e9:.1f} GB in use")
                for child in children:
                    with suppress(psutil.Error):
                        child.kill()
                os._exit(1)
            self.finished.wait(0.2)


def attempt(model, task: Task):
    """The run's messages, its faults, its seconds, and the usage and seconds of each reply."""
    costs, reply = [], type(model).reply

    async def timed(*arguments, **options):
        asked = time.perf_counter()
        answer = await reply(*arguments, **options)
        costs.append(f"{answer.usage}, {time.perf_counter() - asked:.1f} s")
        return answer

    with world_of(task) as world, patch.object(type(model), "reply", timed):
        agent = Agent(
            model, world.tools, instructions=task.instructions, approver=lambda _: True, max_steps=8
        )
        started = time.perf_counter()
        try:
            run = agent.run_sync(task.prompt)
        except ModelError as error:
            messages = error.run.messages if error.run else []
            return messages, [f"ModelError: {error}"], time.perf_counter() - started, costs
        seconds = time.perf_counter() - started
        return run.messages, list(faults(task, run, world)), seconds, costs


def show(task: Task, messages, reasons: list[str], costs: list[str]) -> None:
    say(f"    prompt: {task.prompt}")
    remaining = iter(costs)
    for message in messages:
        if isinstance(message, Assistant):
            say(f"    reply: {message.text!r} ({next(remaining, '')})")
            for each in message.calls:
                say(f"    call: {each.name} {each.arguments}")
        elif isinstance(message, Results):
            for result in message.results:
                say(f"    result: {result.content[:300]!r}")
    for reason in reasons:
        say(f"    failed: {reason}")


def score(model, tasks: list[Task] | dict[int, Task], verbose: bool = False) -> int:
    """Prints a line a task and a summary, and returns how many passed. A dict gives tasks their numbers."""
    watch = MemoryWatch()
    watch.start()
    kinds, times = {}, []
    try:
        loaded = Agent(model)
        loaded.run_sync("Say OK.")
        for number, task in tasks.items() if isinstance(tasks, dict) else enumerate(tasks, 1):
            messages, reasons, seconds, costs = attempt(loaded.model, task)
            kinds.setdefault(task.kind, []).append(not reasons)
            times.append(seconds)
            say(f"{number:2} {'FAIL' if reasons else 'pass'} {seconds:5.1f} s  {task.kind}, {task.language}")
            if verbose:
                show(task, messages, reasons, costs)
    finally:
        watch.finished.set()
    for kind, outcomes in kinds.items():
        say(f"{kind}: {sum(outcomes)} of {len(outcomes)}")
    passed = sum(map(sum, kinds.values()))
    median = statistics.median(times)
    say(f"total: {passed} of {len(times)}, median {median:.1f} s, peak RSS {watch.peak / 1e9:.2f} GB")
    return passed


def check(tasks: dict[int, Task]) -> None:
    for number, task in tasks.items():
        messages, reasons, *_ = attempt(ScriptedModel(*task.calls, task.answer), task)
        assert not reasons, f"The reference fails task {number}: {reasons}"
        results = [r for m in messages if isinstance(m, Results) for r in m.results]
        assert not any(r.is_error for r in results), f"A reference call of task {number} fails"
        seen = "\n".join(result.content for result in results)
        assert not results or all(mentions(seen, fact) for fact in task.holds), f"No source in task {number}"
        assert attempt(ScriptedModel("Done."), task)[1], f"Doing nothing passes task {number}"
    say(f"{len(tasks)} references pass, and doing nothing fails each task")
