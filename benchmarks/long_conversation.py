"""CPU for turn 200 and for turn 2,000 of a compacted conversation on SQLite, and the journal's size.

python benchmarks/long_conversation.py
"""

import asyncio
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tukang import Agent, Limits, tool
from tukang.messages import Results
from tukang.testing import ScriptedModel, call

EARLY, LATE, SPAN, CONTEXT_TOKENS = 200, 2_000, 100, 8_000


@tool(risk="low")
async def find_order(order: int) -> str:
    return f"order {order} ".ljust(300, "x")


def step(request):
    if not request.tools:
        return "The user asked about many orders."
    if isinstance(request.messages[-1], Results):
        return "It is on its way. ".ljust(200, "a")
    return call("find_order", order=len(request.messages))


def stored_bytes(path: Path) -> int:
    with closing(sqlite3.connect(path)) as database:
        return database.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()[0]


async def measure(path: Path, is_fresh: bool) -> None:
    """Each figure is a mean over the turns around it, so that summaries and stored histories count."""
    model = ScriptedModel(step, repeat=True, record=False)
    agent = Agent(model, [find_order], journal=path, limits=Limits(context_tokens=CONTEXT_TOKENS))
    seconds, sizes, summaries = [], {}, 0
    for turn in range(1, LATE + SPAN // 2 + 1):
        taker = agent.replace(journal=path) if is_fresh else agent
        began = time.process_time()
        run = await taker.run(f"Where is order {turn}? ".ljust(100, "q"), conversation="c")
        seconds.append(time.process_time() - began)
        assert run.status == "done" and (taker.setup.journal is not agent.setup.journal) == is_fresh
        summaries += sum(event.type == "compacted" for event in run.events)
        if turn in (EARLY, LATE):
            sizes[turn] = stored_bytes(path)
    early, late = (statistics.mean(seconds[turn - SPAN // 2 : turn + SPAN // 2]) for turn in (EARLY, LATE))
    print(
        f"{'A fresh journal each turn' if is_fresh else 'One agent'}: turn {EARLY} {early * 1e3:.1f} ms,"
        f" turn {LATE} {late * 1e3:.1f} ms, ratio {late / early:.2f}; {summaries} compactions;"
        f" journal {sizes[EARLY] / 1e6:.1f} MB, then {sizes[LATE] / 1e6:.1f} MB"
    )


for is_fresh in (False, True):
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder) / "runs.db", is_fresh))
