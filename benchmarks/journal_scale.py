"""How the journals bear size: python benchmarks/journal_scale.py [commands] [memory] [size]

Every journal here is filled by real runs of a scripted model. It needs psutil, and a few minutes.
"""

import asyncio
import gc
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tukang import Agent, tool
from tukang.testing import ScriptedModel, call

EVENTS, RUNS, AT_ONCE = 1_000_000, 100_000, 100


@tool(risk="medium")
async def note(number: int) -> str:
    return f"noted {number} ".ljust(200, "x")


@tool(risk="high")
async def send(number: int) -> str:
    return "sent"


def agent_for(journal: Path | None, calls: int) -> Agent:
    """Its runs make so many calls, one a step. If the prompt is "send", they then wait for an approval."""

    def answer(request):
        if (step := len(request.messages) // 2) < calls:
            return call("note", number=step)
        return call("send", number=step) if request.messages[0].text == "send" else "Done."

    model = ScriptedModel(answer, repeat=True, record=False)
    return Agent(model, [note, send], journal=journal, max_steps=calls + 1)


async def commands(folder: Path) -> None:
    agent, events, ids = agent_for(journal := folder / "commands.db", calls=9), 0, []
    while events < EVENTS:
        runs = await asyncio.gather(*map(agent.run, ["send", *["note"] * (AT_ONCE - 1)]))
        events += sum(len(run.events) for run in runs)
        ids += [run.id for run in runs]
    print(f"{events:,} events in {len(ids):,} runs, {len(ids) // AT_ONCE} of them paused, median of 9:")
    for words in (["runs"], ["pending"], ["show", ids[len(ids) // 2]]):
        command = [sys.executable, "-m", "tukang", *words, "--journal", journal]
        print(f"  tukang {words[0]}: {statistics.median(timed(command) for _ in range(9)):.0f} ms")


def timed(command: list) -> float:
    began = time.perf_counter()
    assert subprocess.run(command, check=True, capture_output=True).stdout
    return (time.perf_counter() - began) * 1e3


async def memory(folder: Path) -> None:
    for name, journal in (("In memory", None), ("SQLite", folder / "memory.db")):
        agent, resident = agent_for(journal, calls=1), []
        for done in range(AT_ONCE, RUNS + 1, AT_ONCE):
            runs = await asyncio.gather(*map(agent.run, ["note"] * AT_ONCE))
            assert all(run.output == "Done." for run in runs)
            if done in (RUNS // 10, RUNS // 2, RUNS):
                gc.collect()
                resident.append(f"{psutil.Process().memory_info().rss / 1e6:.1f} MB after {done:,} runs")
        print(f"{name}: {', '.join(resident)}")


async def size(folder: Path) -> None:
    for calls in (10, 100, 1_000):
        agent = agent_for(folder / f"size-{calls}.db", calls)
        empty = stored_bytes(agent)
        await asyncio.gather(*map(agent.run, ["note"] * 10))
        print(f"{calls:,} steps: {(stored_bytes(agent) - empty) / 10 / calls:,.0f} bytes a step")


def stored_bytes(agent: Agent) -> int:
    with agent.setup.journal.database.reading() as connection:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return connection.execute(query).fetchone()[0]


if __name__ == "__main__":
    parts = {"memory": memory, "commands": commands, "size": size}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or parts:
            asyncio.run(parts[part](Path(scratch)))
