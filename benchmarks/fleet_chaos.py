"""Three workers finish many runs, while they are killed and frozen and the database restarts.

Needs PostgreSQL and `temporal` on PATH. Exits with 1 if a promise is broken.
"""

import argparse
import asyncio
import contextlib
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tukang import Agent, Context, tool
from tukang.core.decision import Decision
from tukang.errors import JournalError, RunBusyError
from tukang.fleet import TemporalRunner
from tukang.journal.sql import audit
from tukang.runners import MANAGED
from tukang.runtime.decisions import decide
from tukang.testing import ScriptedModel, call

PRIVATE = "kept-out-of-temporal"


async def effect(name, context):
    """Seen in a file outside the journal. A kill may come before it or after it."""
    await asyncio.sleep(random.uniform(0, 0.2))
    with open(os.environ["CHAOS_EFFECTS"], "a") as effects:
        effects.write(f"{context.run_id} {name}\n")
    await asyncio.sleep(random.uniform(0, 0.2))
    return PRIVATE


@tool(risk="medium")
async def charge(note: str, context: Context) -> str:
    """Charges a card."""
    return await effect("charge", context)


@tool(risk="medium", rate_limit=f"{os.environ.get('CHAOS_LIMIT', 1)}/hour")
async def text(note: str, context: Context) -> str:
    """Sends a text message."""
    return await effect("text", context)


@tool(risk="high")
async def ship(note: str, context: Context) -> str:
    """Ships an order."""
    return await effect("ship", context)


def next_reply(request):
    steps = [[call("charge", note=PRIVATE), call("text", note=PRIVATE)], call("ship", note=PRIVATE), PRIVATE]
    return steps[len(request.messages) // 2]


class SlowModel(ScriptedModel):
    async def reply(self, request, on_text=None):
        await asyncio.sleep(0.7)
        return await super().reply(request, on_text)


agent = Agent(SlowModel(next_reply, repeat=True, record=False), [charge, text, ship], labels={MANAGED: "1"})


async def patiently(attempt):
    while True:
        with contextlib.suppress(JournalError, RunBusyError):
            return await attempt()
        await asyncio.sleep(0.2)


class Chaos:
    def __init__(self, options, postgres, temporal, folder):
        self.options, self.postgres, self.temporal = options, postgres, temporal
        self.random, self.effects = random.Random(options.seed), folder / "effects"
        self.agent = agent.replace(journal=postgres.url())
        self.journal = self.agent.setup.journal
        self.fleet = TemporalRunner(None, temporal.address)
        self.ids = [f"run-{number}" for number in range(options.runs)]
        self.limit = options.runs // 3
        self.workers, self.frozen, self.faults, self.orphans = [], set(), Counter(), []

    def start_worker(self):
        command = [sys.executable, "-m", "tukang", "worker", "--agent", f"{__file__}:agent"]
        command += ["--journal", self.postgres.url(), "--temporal", self.temporal.address]
        command += ["--heartbeat", str(self.options.heartbeat)]
        variables = {"CHAOS_EFFECTS": str(self.effects), "CHAOS_LIMIT": str(self.limit)}
        with open(self.options.log, "a") as log:
            self.workers.append(subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log))

    async def ask(self, question, *arguments):
        return await patiently(lambda: asyncio.to_thread(question, self.journal, *arguments))

    async def submit(self, run_id, delay):
        await asyncio.sleep(delay)
        await patiently(lambda: self.agent.submit(PRIVATE, run_id=run_id))
        await self.fleet.wake(run_id)

    async def approve(self, question):
        decisions = {question.id: Decision("approve")}
        await patiently(lambda: decide(self.journal, question.run_id, decisions, "reviewer"))
        await self.fleet.wake(question.run_id)

    async def review(self, tasks):
        """Approves what asks, until each run is done or waits on an unknown outcome."""
        seen, deadline = set(), time.monotonic() + self.options.seconds + 120
        while time.monotonic() < deadline:
            runs = await self.ask(audit.runs, len(self.ids))
            asking = [each for each in await self.ask(audit.pending) if each.reason == "approval"]
            for question in asking:
                if question.id not in seen:
                    seen.add(question.id)
                    tasks.create_task(self.approve(question))
            at_rest = [run for run in runs if run.status in ("done", "paused", "failed", "cancelled")]
            if len(at_rest) == len(self.ids) and not asking:
                return
            await asyncio.sleep(0.3)

    async def disturb(self, tasks):
        """Kills and freezes busy workers by turns, but leaves one that can take over."""
        end, up = time.monotonic() + self.options.seconds, set()
        while time.monotonic() < end or len(self.faults.keys() - {"restarts"}) < 2:
            busy = [each for each in await self.ask(self.busy) if each not in self.frozen]
            up = (up | set(busy)) & set(self.workers)
            if not busy or len(up - self.frozen) < 2:
                if time.monotonic() > end + 10:
                    return
                await asyncio.sleep(0.1)
                continue
            victim = self.random.choice(busy)
            if self.faults["kills"] <= self.faults["freezes"]:
                await self.kill(victim)
            else:
                tasks.create_task(self.freeze(victim, self.random.uniform(2, 9)))
            await asyncio.sleep(self.random.uniform(2, 4))

    async def kill(self, victim):
        victim.kill()
        at = time.time()
        self.faults["kills"] += 1
        victim.wait()
        self.workers.remove(victim)
        self.orphans += [(run_id, at) for run_id in await self.ask(runs_held, victim)]
        self.start_worker()

    async def freeze(self, victim, seconds):
        self.faults["freezes"] += 1
        self.frozen.add(victim)
        victim.send_signal(signal.SIGSTOP)
        await asyncio.sleep(seconds)
        victim.send_signal(signal.SIGCONT)
        self.frozen.remove(victim)

    def busy(self, journal):
        return [worker for worker in self.workers if runs_held(journal, worker)]

    async def restart_database(self):
        await asyncio.sleep(self.options.seconds * 0.6)
        await asyncio.to_thread(self.postgres.restart)
        self.faults["restarts"] += 1

    async def run(self):
        await self.fleet.start()
        try:
            for _ in range(3):
                self.start_worker()
            await self.submit(self.ids[0], 0)
            await self.fleet.at_rest(self.ids[0])  # The clock starts once a worker is up.
            began = time.monotonic()
            async with asyncio.TaskGroup() as tasks:
                for number, run_id in enumerate(self.ids[1:]):
                    tasks.create_task(self.submit(run_id, self.options.seconds * number / len(self.ids)))
                for job in (self.review(tasks), self.disturb(tasks), self.restart_database()):
                    tasks.create_task(job)
            crashed = sum(worker.poll() is not None for worker in self.workers)
            return await self.judge() | {
                "workers_crashed": crashed,
                "seconds": round(time.monotonic() - began),
            }
        finally:
            for worker in self.workers:
                worker.kill()
                worker.wait()

    async def judge(self):
        runs = {run_id: await self.agent.load(run_id) for run_id in self.ids}
        effects = Counter(tuple(line.split()) for line in self.effects.read_text().splitlines())
        events = [event for run in runs.values() for event in run.events]
        intended = {(e.run_id, e.tool) for e in events if e.type == "call"}
        succeeded = {(e.run_id, e.tool) for e in events if e.type == "result" and e.outcome == "ok"}
        approved = {e.run_id for e in events if e.type == "decision"}
        takeovers = [
            min((e.at for e in runs[run_id].events if e.type == "resumed" and e.at > at), default=1e12) - at
            for run_id, at in self.orphans
        ]
        history = await self.temporal.history()
        assert self.ids[-1].encode() in history
        return {
            "runs": len(runs),
            **self.faults,
            "done": sum(run.status == "done" for run in runs.values()),
            "unknown": sum({p.reason for p in run.pending} == {"unknown_outcome"} for run in runs.values()),
            "effects": effects.total(),
            "repeated": effects.total() - len(effects),
            "unrecorded": len(effects.keys() - intended) + len(succeeded - effects.keys()),
            "unapproved": sum(name == "ship" and run_id not in approved for run_id, name in effects),
            "limit": self.limit,
            "limited_effects": sum(name == "text" for _, name in effects),
            "takeovers": len(takeovers),
            "takeover_median": round(statistics.median(takeovers or [0]), 1),
            "takeover_longest": round(max(takeovers, default=0), 1),
            "altered": len(audit.verify(self.journal)[2]),
            "leaked": history.count(PRIVATE.encode()),
        }


def runs_held(journal, worker):
    query = "SELECT id FROM owners JOIN runs USING (id) WHERE status = 'running' AND token LIKE ?"
    with journal.database.reading() as connection:
        return [run_id for (run_id,) in connection.execute(query, (f"%{worker.pid} %",))]


def broken(found, takeover):
    never = ("repeated", "unrecorded", "unapproved", "altered", "leaked", "workers_crashed")
    checks = {name: not found[name] for name in never} | {
        "stranded": found["done"] + found["unknown"] == found["runs"],
        "limit": found["limited_effects"] <= found["limit"],
        "takeover": found["takeover_longest"] <= takeover,
    }
    return [name for name, held in checks.items() if not held]


def main():
    tests = Path(__file__).resolve().parent.parent / "tests"
    sys.path += [str(tests), str(tests / "fleet")]
    from servers import Postgres, running
    from temporal_server import Temporal

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--seconds", type=float, default=60, help="over which the runs arrive")
    parser.add_argument("--takeover", type=float, default=10, help="the most seconds that one may take")
    parser.add_argument("--heartbeat", type=float, default=0.5, help="seconds; a takeover takes four")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--log", default=os.devnull, help="a file for the workers' messages")
    options = parser.parse_args()
    with (
        running(Postgres()) as postgres,
        running(Temporal()) as temporal,
        tempfile.TemporaryDirectory() as folder,
    ):
        found = asyncio.run(Chaos(options, postgres, temporal, Path(folder)).run())
    print(json.dumps(found | {"broken": (failures := broken(found, options.takeover))}, indent=1))
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
