"""Four processes race for the same refunds and are killed at random. The bank's ledger is the judge.

Exits with 1 if a promise is broken. The seed fixes amounts, faults and delays, but not the scheduler.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import logging
import multiprocessing
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter, deque
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import aiohttp
from aiohttp import web

from tukang import Agent, Context, Decision, Policy, limit, tool
from tukang.journal import PostgresJournal, SQLiteJournal
from tukang.journal.sql import audit
from tukang.testing import ScriptedModel, call

sys.path += [str(Path(__file__).resolve().parents[1] / name) for name in ("examples", "tests")]

from bank import Bank
lazy from servers import Postgres, running

WORKERS, CHATS_AT_ONCE = 4, 4
LATENCY, LOST_REQUESTS, LOST_REPLIES = 0.02, 0.02, 0.05
NEVER = ("paid_twice", "over_cap", "people_asked", "left_unpaid", "told_wrong", "altered", "cap_idle")

processes = multiprocessing.get_context("forkserver")  # It has this module loaded, so a restart is cheap.


async def look_up(arguments, context):
    async with context.deps.get("/refunds", params={"reference": context.idempotency_key}) as response:
        return Decision("confirm" if await response.json() else "approve")


@tool(risk="medium", reconcile=look_up, reconcile_after=5 * LATENCY)
async def refund(context: Context, order: str, amount: Decimal) -> dict:
    fields = {"order": order, "amount": str(amount), "reference": context.idempotency_key}
    async with context.deps.post("/refunds", params=fields) as response:
        return await response.json()


def next_reply(request):
    order, amount = request.messages[0].text.split()
    return call("refund", order=order, amount=amount) if len(request.messages) == 1 else "Done."


@dataclass
class Desk:
    """All that a worker is told."""

    journal: str
    bank: str
    amounts: dict[str, Decimal]
    cap: Decimal
    has_keys: bool

    def agent(self):
        is_file = "://" not in self.journal
        return Agent(
            ScriptedModel(next_reply, repeat=True, record=False),
            [refund],
            policy=Policy(limit("refund", f"{self.cap}/day", sum="amount")),
            journal=SQLiteJournal(self.journal) if is_file else PostgresJournal(self.journal, lease=2),
            tool_options={"refund": {"once": "refund:{order}"}} if self.has_keys else None,
        )

    def work(self, name, finished, started):
        logging.disable()  # Each lost reply would be logged.
        asyncio.run(self.serve(name, finished, started))

    async def serve(self, name, finished, started):
        """Has a chat of its own about each order. One that a kill cut short goes on under its id."""
        agent = self.agent()
        waiting = deque(each for each in enumerate(self.amounts) if not finished[each[0]])

        async def chat(bank):
            while waiting:
                number, order = waiting.popleft()
                if await agent.setup.journal.has_owner(run_id := f"{name}-{order}"):
                    waiting.append((number, order))  # Its dead owner's lease has yet to lapse.
                    await asyncio.sleep(0.01)
                else:
                    await agent.run(f"{order} {self.amounts[order]}", run_id=run_id, deps=bank)
                    finished[number] = True

        async with aiohttp.ClientSession(self.bank, raise_for_status=True) as bank:
            started.value = True
            await asyncio.gather(*(chat(bank) for _ in range(CHATS_AT_ONCE)))


class Worker:
    def __init__(self, desk, name):
        self.desk, self.name = desk, name
        self.finished = processes.RawArray("b", len(desk.amounts))  # No lock, which a kill could leave held.
        self.started = processes.RawValue("b")
        self.start()

    def start(self):
        self.started.value = False
        arguments = (self.name, self.finished, self.started)
        self.process = processes.Process(target=self.desk.work, args=arguments, daemon=True)
        self.process.start()

    def has_work(self):
        status, has_work = self.process.exitcode, not all(self.finished)
        assert status is None or not has_work, f"A worker failed with status {status}."
        return has_work

    def kill(self):
        """Whether it died with refunds still to see to."""
        self.process.kill()
        self.process.join()
        assert self.process.exitcode in (0, -signal.SIGKILL), "A worker failed."
        if has_landed := not all(self.finished):
            self.start()
        return has_landed


def torment(desk, names, chance, kills, pause):
    """Until every worker has been through all the orders. Returns the kills that landed."""
    workers, landed, deadline = [Worker(desk, name) for name in names], 0, time.monotonic() + 120
    while busy := [worker for worker in workers if worker.has_work()]:
        assert time.monotonic() < deadline, "The round hangs."
        time.sleep(chance.uniform(0, 2 * pause * WORKERS / len(busy)))
        if landed < kills and (victim := chance.choice(busy)).started.value:
            landed += victim.kill()
    for worker in workers:
        worker.process.join()
    return landed


class Network:
    """Delays each payment before and after it lands, and drops some requests and replies."""

    def __init__(self, chance):
        self.chance, self.is_lossy, self.lost = chance, True, Counter()

    @web.middleware
    async def carry(self, request, handler):
        if request.method == "GET":
            await asyncio.sleep(LATENCY)
            return await handler(request)
        for stage, share in (("lost_requests", LOST_REQUESTS), ("lost_replies", LOST_REPLIES)):
            response = await handler(request) if stage == "lost_replies" else web.Response()
            await asyncio.sleep(self.chance.uniform(0, LATENCY))
            if self.is_lossy and self.chance.random() < share and request.transport:
                self.lost[stage] += 1
                request.transport.abort()
                break
        return response


async def play_round(options, chance, folder, journal, kills):
    amounts = {
        f"A{number}": Decimal(chance.randrange(100, 10_000)) / 100 for number in range(options.refunds)
    }
    bank, network = Bank(folder / "ledger", amounts), Network(random.Random(chance.random()))
    app = web.Application(middlewares=[network.carry])
    app.add_routes(bank.routes)
    await (server := web.AppRunner(app)).setup()
    await web.TCPSite(server, "127.0.0.1", 0).start()
    cap = round(sum(amounts.values()) * Decimal("0.9"), 2)
    desk = Desk(journal, f"http://127.0.0.1:{server.addresses[0][1]}", amounts, cap, not options.no_keys)
    agent, names = desk.agent(), [f"worker{number}" for number in range(WORKERS)]
    try:
        landed = await asyncio.to_thread(
            torment, desk, names, random.Random(chance.random()), kills, options.pause
        )
        # A refund may have been refused for room that an attempt in doubt held then, so all ask once more.
        network.is_lossy, paid = False, len(bank.refunds)
        await asyncio.to_thread(torment, desk, ["last"], random.Random(0), 0, 0.01)
    finally:
        await server.cleanup()
    runs = [await agent.load(f"{name}-{order}") for name in [*names, "last"] for order in amounts]
    found = {"rounds": 1, "kills": landed, "paid_on_asking_again": len(bank.refunds) - paid, **network.lost}
    found["altered"] = len(audit.verify(agent.setup.journal)[2])
    return found | from_ledger(desk, bank.refunds) | from_journal(runs, bank.refunds)


def from_ledger(desk, refunds):
    """Nothing is ever paid back to the bank, so a sum that ends within the cap has always been."""
    paid, room = (
        {each["order"] for each in refunds},
        desk.cap - sum(Decimal(each["amount"]) for each in refunds),
    )
    unpaid = [amount for order, amount in desk.amounts.items() if order not in paid]
    return {
        "paid": len(paid),
        "refused_by_cap": len(unpaid),
        "paid_twice": len(refunds) - len(paid),
        "over_cap": int(room < 0),
        "left_unpaid": sum(amount <= room for amount in unpaid),
        "cap_idle": int(not unpaid),
    }


def from_journal(runs, refunds):
    paid, events = {each["order"] for each in refunds}, [event for run in runs for event in run.events]
    cut = [e for e, after in itertools.pairwise(events) if (e.type, after.type) == ("call", "resumed")]
    findings = Counter(e.verdict for e in events if e.type == "decision" and e.by == "reconcile")
    told_paid = [e for e in events if e.type == "result" and e.outcome in ("ok", "confirmed", "duplicate")]
    return {
        "kills_between_intent_and_outcome": len({intent.worker.split()[1] for intent in cut}),
        "attempts_cut_short": len(cut),
        "found_paid": findings["confirm"],
        "found_not_paid": findings["approve"],
        "people_asked": sum(e.type == "pending" for e in events),
        "told_wrong": sum(e.run_id.partition("-")[2] not in paid for e in told_paid)
        + sum(e.type == "result" and e.outcome == "unknown" for e in events),
    }


async def race(options, postgres):
    chance, totals, began = random.Random(options.seed), Counter(), time.monotonic()
    while totals["kills"] < options.kills and time.monotonic() - began < options.seconds:
        folder = Path(tempfile.mkdtemp(prefix="tukang-race-"))
        journal = postgres.url(postgres.create_database()) if postgres else str(folder / "runs.db")
        totals.update(await play_round(options, chance, folder, journal, options.kills - totals["kills"]))
        if broken := [name for name in NEVER if totals[name]]:
            return {**totals, "broken": broken, "kept_in": str(folder)}
        shutil.rmtree(folder)
    return {**totals, "seconds": round(time.monotonic() - began), "broken": []}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--refunds", type=int, default=200, help="in each round")
    parser.add_argument("--pause", type=float, default=0.1, help="mean seconds between kills")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="after which no round starts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--postgres", action="store_true", help="start a server, and keep the journal there")
    parser.add_argument("--no-keys", action="store_true", help="a control, which must fail")
    options = parser.parse_args()
    with running(Postgres()) if options.postgres else contextlib.nullcontext() as postgres:
        found = asyncio.run(race(options, postgres))
    print(json.dumps(found, indent=1))
    sys.exit(bool(found["broken"]))


if __name__ == "__main__":
    processes.set_forkserver_preload(["__main__", "tukang.journal.sqlite", "tukang.journal.postgres"])
    main()
