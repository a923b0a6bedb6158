"""Search and the inbox, through HTTP, in a large journal: python benchmarks/search_scale.py [RUNS]

Real runs of a scripted model fill a SQLite journal, and one in ten waits for an approval. Its rows are then
copied to a PostgreSQL server that this starts. It needs the tests' packages, and a few minutes.
"""

import asyncio
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psycopg

from tukang import Agent, tool
from tukang.journal import PostgresJournal, SQLiteJournal
from tukang.testing import ScriptedModel, call

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from servers import Postgres, running
from service import Service

AT_ONCE = 100
COMPLAINT = "the parcel came late and its box was torn so please check my order before you refund what I paid"


@tool(risk="low")
async def find_order(order: str, customer: str) -> str:
    return "Delivered."


@tool(risk="high")
async def refund(order: str, customer: str) -> str:
    return "Refunded."


def answer(request):
    if len(request.messages) > 1:
        return "Done."
    number = int(request.messages[0].text.split()[1])
    name = "find_order" if number % 10 else "refund"
    return call(name, order=f"A-{number:07}", customer=f"customer{number}@example.com")


agent = Agent(ScriptedModel(answer, repeat=True, record=False), [find_order, refund])


async def fill(journal: SQLiteJournal, runs: int) -> None:
    clerk, words = Agent(agent.setup.model, [find_order, refund], journal=journal), random.Random(1)

    def start(number: int):
        prompt = (
            f"Ticket {number} {' '.join(words.choices(COMPLAINT.split(), k=40))} {'请退款' * (number == 7)}"
        )
        return clerk.run(prompt, principal=f"clerk{number % 20}", labels={"team": str(number % 5)})

    for done in range(0, runs, AT_ONCE):
        await asyncio.gather(*map(start, range(done, done + AT_ONCE)))


def copy(journal: SQLiteJournal, url: str) -> None:
    PostgresJournal(url)
    with journal.database.reading() as source, psycopg.connect(url) as target:
        for table in ("runs", "events", "questions", "labels", "search"):
            with target.cursor().copy(f"COPY tukang.{table} FROM STDIN") as rows:
                for row in source.execute(f"SELECT * FROM {table}"):
                    rows.write_row(row)
        target.execute("ANALYZE")  # As the server does by itself while a journal grows.


def requests(journal: SQLiteJournal, runs: int) -> dict[str, str]:
    [newest] = journal.runs(1)
    return {
        "A word in most runs": "runs?q=parcel",
        "An address in one old run": "runs?q=customer12@",
        "Chinese, in one old run": "runs?q=退款",
        "Text in no run": "runs?q=the parcel exploded",
        "The start of an id": f"runs?q={newest.id[:10]}",
        "A tool": "runs?tool=refund",
        "A tool in no run": "runs?tool=wire",
        "A label": "runs?label=team=3",
        "A date with no run": "runs?until=2020-01-01",
        "Text, tool, label and status": "runs?q=customer10@&tool=refund&label=team=0&status=paused",
        "The inbox": "pending?limit=200",
        "The inbox, far down": f"pending?limit=200&after={runs * 9 // 10}-0",
    }


def measure(place: str | Path, paths: dict[str, str]) -> None:
    with Service("--agent", "search_scale:agent", "--journal", place, cwd=Path(__file__).parent) as service:
        for name, path in paths.items():
            times = []
            for _ in range(9):
                began = time.perf_counter()
                response = service.http.get(f"/api/{path}").raise_for_status()
                times.append((time.perf_counter() - began) * 1e3)
            rows = len(response.json()[path.partition("?")[0]])
            print(f"  {name}: {statistics.median(times):.0f} ms, at worst {max(times):.0f}; {rows} rows")


def main(runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(fill(journal := SQLiteJournal(Path(folder, "runs.db")), runs))
        print(f"{runs:,} runs, {len(journal.inbox(runs)):,} waiting, median of 9. SQLite:")
        measure(journal.path, paths := requests(journal, runs))
        with running(Postgres()) as server:
            copy(journal, server.url())
            print("PostgreSQL:")
            measure(server.url(), paths)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
