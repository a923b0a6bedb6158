"""Runs that race for one key: a short go of the benchmark, and the orders of events that matter in it."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

from support import outcomes

from tukang import Agent, Decision, Policy, limit, tool
from tukang.testing import ScriptedModel, call

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "refund_race.py"


def race(folder, monkeypatch, *options):
    monkeypatch.setenv("TMPDIR", str(folder))
    command = [sys.executable, SCRIPT, "--refunds", "40", "--pause", "0.05", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=140)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def test_killed_processes_pay_each_refund_once_within_the_cap(tmp_path, monkeypatch):
    found = race(tmp_path, monkeypatch, "--kills", "30")
    assert found["broken"] == []
    assert found["kills_between_intent_and_outcome"] and found["paid"] and found["refused_by_cap"]


def test_the_bank_shows_repeats_when_there_are_no_keys(tmp_path, monkeypatch):
    assert "paid_twice" in race(tmp_path, monkeypatch, "--kills", "1", "--no-keys")["broken"]


class Hold:
    """Stops whoever awaits it, until the test lets go."""

    def __init__(self):
        self.reached, self.released = asyncio.Event(), asyncio.Event()

    async def __call__(self):
        self.reached.set()
        await self.released.wait()


async def test_a_late_finding_of_not_paid_frees_nothing_that_was_paid_since(journal):
    paid, tasks = [], []

    def agent(*steps, before_paying=None, after_paying=None, before_looking=None, after_looking=None):
        async def refund(order: str, amount: int):
            await (before_paying or nothing)()
            paid.append(order)
            await (after_paying or nothing)()

        async def look_up(arguments):
            await (before_looking or nothing)()
            verdict = "confirm" if paid else "approve"
            await (after_looking or nothing)()
            return Decision(verdict)

        tools = [tool(refund, once="{order}", reconcile=look_up, reconcile_after=0)]
        policy = Policy(limit("refund", "10/day", sum="amount"))
        return Agent(ScriptedModel(*steps, "end"), tools, journal=journal, policy=policy)

    async def nothing(): ...

    async def held(work, hold):
        tasks.append(asyncio.create_task(work))
        await hold.reached.wait()
        return tasks[-1]

    pay = call("refund", order="A", amount=5)
    crash, confirming, late, early, paying = (Hold() for _ in range(5))
    first = await (crashing := agent(pay, before_paying=crash)).submit("go")
    (await held(crashing.advance(first.id), crash)).cancel()
    await asyncio.wait(tasks)
    slow = await held(agent(pay, after_looking=late).run("go"), late)
    payer = await held(agent(pay, after_looking=early, after_paying=paying).run("go"), early)
    resumed = await held(agent(before_looking=confirming).resume(first.id), confirming)
    early.released.set()
    await paying.reached.wait()
    ends = []
    for hold, task in [(confirming, resumed), (paying, payer), (late, slow)]:
        hold.released.set()
        ends += outcomes(await task)
    assert (ends, paid) == (["duplicate", "ok", "duplicate"], ["A"])
    assert outcomes(await agent(call("refund", order="B", amount=6)).run("go")) == ["denied"]
