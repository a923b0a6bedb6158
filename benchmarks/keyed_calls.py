"""What a business key and a limit on a sum add to a stored call, in a small journal and a large one."""

import argparse
import asyncio
import itertools
import tempfile
import time
from decimal import Decimal
from pathlib import Path

from msgspec.structs import replace

from tukang import Agent, Policy, limit, tool
from tukang.core.claims import Claim, Quota, Reservation, digest_of
from tukang.journal import SQLiteJournal
from tukang.journal.sql import ledger
from tukang.testing import ScriptedModel, call

CALLS = 10
CAP = limit("refund", "1000000000/day", sum="amount")
orders = itertools.count()


async def refund(order: str, amount: Decimal) -> str:
    return "paid"


def next_reply(request):
    return (
        call("refund", order=f"A{next(orders)}", amount=5) if len(request.messages) < 2 * CALLS else "Done."
    )


def agent_for(journal, *rules, **traits):
    model = ScriptedModel(next_reply, repeat=True, record=False)
    return Agent(model, [tool(refund, risk="medium", **traits)], journal=journal, policy=Policy(*rules))


def add_keys(journal, count):
    """Copies of a real call's key, since a million real calls would take too long."""
    with journal.database.writing(False) as connection:
        (key,) = connection.execute("SELECT key FROM claims").fetchone()
        real = ledger.obstacles(
            connection, Reservation("", claim=Claim(key, "", "", 0, "done", *[""] * 4, None))
        )
        connection.execute("PRAGMA cache_size = -500000")  # This connection is not the one timed.
        for key in map(digest_of, range(count)):
            ledger.reserve(
                connection, Reservation(key, claim=replace(real.claim, key=key, idempotency_key=key))
            )


def add_amounts(journal, count):
    with journal.database.writing(False) as connection:
        (bucket,) = connection.execute("SELECT bucket FROM totals").fetchone()
        for number in range(count):
            ledger.reserve(
                connection, Reservation(digest_of(number), (Quota(bucket, CAP.rate, "", Decimal(5)),))
            )


async def contenders(folder, options):
    """Each has a journal of its own."""
    once, found = {"once": "refund:{order}"}, {}
    for name, rules, traits, fill, count in [
        ("Plain", (), {}, None, 0),
        ("Plain, again", (), {}, None, 0),
        ("Keyed", (), once, None, 0),
        (f"Keyed, {options.keys:,} keys", (), once, add_keys, options.keys),
        *((f"Sum limit, {count:,} amounts", (CAP,), {}, add_amounts, count) for count in options.amounts),
    ]:
        path = folder / f"{len(found)}.db"
        if fill:
            await agent_for(filled := SQLiteJournal(path), *rules, **traits).run("go")
            fill(filled, count)
            filled.tidy()
        found[name] = agent_for(SQLiteJournal(path), *rules, **traits)
    return found


async def timed(agent, runs):
    """CPU of all threads, and wall time, in µs a call."""
    cpu, wall = time.process_time(), time.perf_counter()
    done = [await agent.run("go") for _ in range(runs)]
    spent = time.process_time() - cpu, time.perf_counter() - wall
    assert sum(e.type == "result" and e.outcome == "ok" for run in done for e in run.events) == runs * CALLS
    return [seconds * 1e6 / runs / CALLS for seconds in spent]


async def measure(folder, options):
    agents = await contenders(folder, options)
    names, times = list(agents), {name: [] for name in agents}
    for number in range(options.rounds):
        for name in names[number % len(names) :] + names[: number % len(names)]:
            times[name].append(await timed(agents[name], options.runs))
    best = {name: [min(column) for column in zip(*rounds, strict=True)] for name, rounds in times.items()}
    print("| Call | CPU µs | Ratio | Wall µs | Ratio |\n|-|-|-|-|-|")
    for name, own in best.items():
        cells = (f"{each:,.0f} | {each / plain:.2f}" for each, plain in zip(own, best["Plain"], strict=True))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=18)
    parser.add_argument("--runs", type=int, default=20, help=f"in a round, of {CALLS} calls each")
    parser.add_argument("--keys", type=int, default=1_000_000)
    parser.add_argument("--amounts", type=int, nargs="+", default=[1_000, 100_000])
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(measure(Path(scratch), parser.parse_args()))
