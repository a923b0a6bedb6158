"""Time and added memory for one call on a large input, through an Agent. Needs the dev extra and Linux."""

import json
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

ROWS = 1_000_000
LINES = 10_000_000  # of 100 bytes
QUERIES = {
    "all rows": ("SELECT * FROM sales", '"incomplete"'),
    "a sum": ("SELECT sum(amount) FROM sales", str(ROWS * (ROWS + 1) // 2)),
}
TABLE = "CREATE TABLE sales(amount int, note text); INSERT INTO sales "
NOTE = f"'{'x' * 60}'"


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(source, name, arguments, expected):
    """Runs in a new process, so that the peak is this call's."""
    from tukang import Agent, toolkit
    from tukang.testing import ScriptedModel, call

    tools = toolkit.Files(source) if name == "read_file" else toolkit.Database(source)
    agent = Agent(ScriptedModel(call(name, arguments), "end"), [tools])
    before, start = megabytes("VmRSS"), time.perf_counter()
    run = agent.run_sync("go")
    figures = [1000 * (time.perf_counter() - start), megabytes("VmHWM") - before]
    [result] = [event for event in run.events if event.type == "result"]
    assert expected in result.content, result.content[:500]
    print(json.dumps(figures))


def report(label, *case):
    command = [sys.executable, __file__, json.dumps(case)]
    times, added = zip(*(json.loads(subprocess.check_output(command)) for _ in range(3)), strict=True)
    print(f"| {label} | {statistics.median(times):.0f} | {max(added):.1f} |", flush=True)


def report_queries(engine, url):
    for label, (sql, expected) in QUERIES.items():
        report(f"{engine}, {label}", url, "database_query", {"sql": sql}, expected)


def main(folder):
    from servers import MariaDB, Postgres, running

    print("| Call | ms | MB added |\n|-|-|-|")
    with closing(sqlite3.connect(folder / "sales.db")) as connection:
        numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {ROWS})"
        connection.executescript(f"{TABLE}{numbers} SELECT i, {NOTE} FROM n")
    report_queries("SQLite", f"sqlite:///{folder}/sales.db")
    for engine, kind, numbers in [
        ("PostgreSQL", Postgres, f"generate_series(1, {ROWS}) AS seq"),
        ("MariaDB", MariaDB, f"seq_1_to_{ROWS}"),
    ]:
        with running(kind()) as server:
            name = server.create_database()
            grant = "CREATE USER reader; GRANT SELECT ON sales TO reader"
            server.execute(f"{TABLE}SELECT seq, {NOTE} FROM {numbers}; {grant}", name)
            report_queries(engine, server.url(name, "reader"))

    with open(folder / "large.log", "wb") as file:
        for block in range(LINES // 10_000):
            file.write((b"block %04d " % block + b"x" * 88 + b"\n") * 10_000)
    for label, line in [("start", 1), ("middle", LINES // 2 + 1), ("end", LINES - 49)]:
        arguments = {"path": "large.log", "start_line": line, "end_line": line + 49}
        expected = f"block {(line - 1) // 10_000:04}"
        report(f"1 GB file, 50 lines at the {label}", str(folder), "read_file", arguments, expected)


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(*json.loads(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(Path(temporary))
