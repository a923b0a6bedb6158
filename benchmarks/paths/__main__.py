"""Times the other ways through tukang, each beside its async Chat Completions counterpart."""
# ruff: noqa: E402

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
import environment

environment.enter("paths", "psutil", extras="server")

import argparse
import asyncio
import json
import os
import subprocess
import tempfile
import time
from statistics import median

from cases import Case, Cases
from features import features
from server import Job
from service import served

from tukang import Agent
from tukang.testing import ScriptedModel, call

HERE = Path(__file__).resolve().parent
TUKANG = Path(sys.executable).with_name("tukang")
APP = """
import sys
from tukang import Agent

def lookup_0(record: int, city: str) -> str:
    "Look up a record."
    return "found"

agent = Agent("openai-chat:scripted", [lookup_0])
if __name__ == "__main__":
    print(agent.run_sync(sys.argv[1]).output)
"""


def microseconds(cases: list[Case], rounds: int, repeats: int) -> dict[str, float]:
    """The median CPU time of a unit. The cases take turns, and the first round only warms up."""
    samples: dict[str, list[float]] = {case.title: [] for case in cases}
    for _ in range(rounds + 1):
        for case in cases:
            spent = 0.0
            for _ in range(repeats):
                case.before()
                began = case.clock()
                case.run()
                spent += case.clock() - began
            samples[case.title].append(spent * 1e6 / case.units / repeats)
    return {title: median(values[1:]) for title, values in samples.items()}


def paths(url: str, folder: str, rounds: int, only: str) -> None:
    columns = []
    with asyncio.Runner() as runner:
        for scale in (1, 10):
            sized = Cases(url, folder, scale, runner.run)
            with served(sized, folder) as service:
                cases = [*sized.all(), *features(sized), service]
                wanted = {
                    name for case in cases if only in case.title for name in (case.title, case.counterpart)
                }
                cases = [case for case in cases if case.title in wanted]
                columns.append(microseconds(cases, rounds, repeats=10 // scale))
    print("| Path | CPU µs per | Usual size | Ratio | Ten times the size | Ratio | At most 2x |")
    print("|-" * 7 + "|")
    for case in cases:
        pairs = [(times[case.title], times[case.title] / times[case.counterpart]) for times in columns]
        cells = " | ".join(f"{cost:,.{1 if cost < 100 else 0}f} | {ratio:.1f}" for cost, ratio in pairs)
        verdict = "met" if all(ratio <= 2 for _, ratio in pairs) else "missed"
        print(
            f"| {case.title} | {case.unit} | {cells} | {verdict if case.title != case.counterpart else ''} |"
        )


def milliseconds(lines: dict, folder: str, variables: dict[str, str], rounds: int) -> dict[str, float]:
    """The median time of each command, which must print the text that comes with it."""
    samples: dict[str, list[float]] = {title: [] for title in lines}
    for _ in range(rounds + 1):
        for title, (command, expected) in lines.items():
            began = time.perf_counter()
            ended = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
            samples[title].append((time.perf_counter() - began) * 1e3)
            assert not ended.returncode and expected in ended.stdout, ended
    return {title: median(values[1:]) for title, values in samples.items()}


def commands(url: str, folder: str, rounds: int) -> None:
    Path(folder, "app.py").write_text(APP)
    prompt = json.dumps(Job(steps=2, tools=1))
    variables = {"OPENAI_BASE_URL": url, "TUKANG_JOURNAL": f"{folder}/runs.db", "HOME": folder}
    script = "A script that does a 2-step run"
    lines = {
        script: ([sys.executable, "app.py", prompt], "word"),
        "`tukang run`, the same run": ([TUKANG, "run", prompt, "--agent", "app.py:agent"], "word"),
        "`tukang runs`": ([TUKANG, "runs"], "done"),
        "`tukang --help`": ([TUKANG, "--help"], "Usage"),
    }
    times = milliseconds(lines, folder, variables, rounds)
    print("| Command | Start to end, ms | Target, ms |\n|-|-|-|")
    for (title, taken), target in zip(times.items(), (0, 2 * times[script], 300, 150), strict=True):
        verdict = f"{target:.0f}, {'met' if taken <= target else 'missed'}" if target else ""
        print(f"| {title} | {taken:.0f} | {verdict} |")


def reports(folder: str, rounds: int) -> None:
    """The commands that read a whole journal, of runs with 10 steps."""
    lines = {
        "`tukang usage`": ([TUKANG, "usage", "--by", "tool"], "lookup_8"),
        "`tukang audit --csv`": ([TUKANG, "audit", "--csv"], "lookup_8"),
        "`tukang runs --search`": ([TUKANG, "runs", "--search", "customer-0007"], "done"),
    }
    steps = [call(f"lookup_{record}", record=record, city="Bandung") for record in range(9)]
    tools, columns = Cases("", folder, 1).tools, []
    for count in (100, 1000):
        journal = f"{folder}/{count}-runs.db"
        agent = Agent(ScriptedModel(*[*steps, "word"] * count, record=False), tools, journal=journal)
        for number in range(count):
            assert agent.run_sync(f"Serve customer-{number:04}.").output == "word"
        columns.append(milliseconds(lines, folder, {"TUKANG_JOURNAL": journal, "HOME": folder}, rounds))
    print("| Command | 100 runs, ms | 1,000 runs, ms | µs for each further run |\n|-|-|-|-|")
    for title in lines:
        few, many = (times[title] for times in columns)
        print(f"| {title} | {few:,.0f} | {many:,.0f} | {(many - few) / 900 * 1e3:,.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python benchmarks/paths", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help='the paths whose title holds this, or "commands"')
    options = parser.parse_args()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, HERE / "server.py"], text=True, **pipes) as server,
        tempfile.TemporaryDirectory(dir=sys.prefix) as folder,  # /tmp may be in memory.
    ):
        url = server.stdout.readline().strip()
        if options.only != "commands":
            paths(url, folder, options.rounds, options.only)
            print()
        if options.only in ("", "commands"):
            commands(url, folder, options.rounds)
            print()
            reports(folder, options.rounds)
    print(f"\nLoad average: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")


main()
