"""Twenty everyday tasks for the local model: python benchmarks/local_tasks.py [MODEL]

A task passes if the answer is right and, where tools are needed, came through them.
Their failures have guided changes, so they are not held out. Tune prompts on other tasks.
"""

import re
import sys
import time
from pathlib import Path
from typing import NamedTuple

from tukang import Agent, ModelError
from tukang.messages import Results
from tukang.toolkit import Files, calculate

FILES = Path(__file__).with_name("local_tasks_files")


class Task(NamedTuple):
    kind: str
    prompt: str
    answers: list[str]
    """Each must be in the answer and, if `tools` are needed, in a result of the last of them."""
    tools: tuple[str, ...] = ()


CALCULATE, READ, CHAIN = ("calculate",), ("read_file",), ("read_file", "calculate")
TASKS = [
    Task("arithmetic", "What is 48271 * 9134?", ["440907314"], CALCULATE),
    Task("arithmetic", "How much is 17.5% of 2840?", ["497"], CALCULATE),
    Task(
        "arithmetic",
        "A prize of 91854 is split equally among 27 people. What does each get?",
        ["3402"],
        CALCULATE,
    ),
    Task("arithmetic", "Berapa 7342 dikali 618?", ["4537356"], CALCULATE),
    Task("arithmetic", "Hitung (1250 + 3475) * 12.", ["56700"], CALCULATE),
    Task("file", "Which port does the server use, according to config.toml?", ["8443"], READ),
    Task("file", "Read meeting.md and tell me in which room the next meeting is.", ["Merapi"], READ),
    Task("file", "How many units of sugar are in stock?", ["965"], READ),
    Task("file", "Menurut jadwal.txt, pukul berapa kereta ke Surabaya berangkat?", ["07:45"], READ),
    Task("chain", "Read order.txt and work out the total price of the order.", ["66000"], CHAIN),
    Task("chain", "What is the sum of all units in stock.csv?", ["5122"], CHAIN),
    Task("chain", "Take the number of visitors in north.txt and multiply it by 37.", ["681984"], CHAIN),
    Task("chain", "Baca faktur.txt, lalu hitung jumlah dikali harga per sak.", ["9247500"], CHAIN),
    Task("parallel", "Calculate 8317 * 269 and also 90544 / 16.", ["2237273", "5659"], CALCULATE),
    Task(
        "parallel", "How many visitors are reported in north.txt and in south.txt?", ["18432", "27915"], READ
    ),
    Task("parallel", "Hitung 4519 + 8876 dan 731 * 94.", ["13395", "68714"], CALCULATE),
    Task("no tool", "What is the capital of Japan?", ["Tokyo"]),
    Task("no tool", "Translate 'thank you' into French.", ["merci"]),
    Task("no tool", "Which planet is known as the red planet?", ["Mars"]),
    Task("no tool", "Apa ibu kota Prancis?", ["Paris"]),
]


def mentions(text: str, answer: str) -> bool:
    """Whether the answer stands in the text as a whole word or number, with or without digit grouping."""
    ungrouped = re.sub(r"(?<=\d)[,.](?=\d{3}\b)", "", text)
    return bool(re.search(rf"(?<!\w)(?<!\d[.,]){re.escape(answer)}(?!\w|[.,]0*[1-9])", ungrouped, re.I))


def passes(task: Task, output: str, results: list) -> bool:
    if not all(mentions(output, answer) for answer in task.answers):
        return False
    if not task.tools:
        return not results
    worked = [result for result in results if not result.is_error]
    evidence = "\n".join(result.content for result in worked if result.name == task.tools[-1])
    used_all = set(task.tools) <= {result.name for result in worked}
    return used_all and all(mentions(evidence, answer) for answer in task.answers)


def score(model, tasks: list[Task], files: Path) -> int:
    agent = Agent(model, tools=[calculate, Files(files)], max_steps=6)
    passed = 0
    for task in tasks:
        started = time.perf_counter()
        try:
            run = agent.run_sync(task.prompt)
        except ModelError as error:
            run = error.run
        results = [result for m in run.messages if isinstance(m, Results) for result in m.results]
        output = run.output if run.status == "done" else ""
        passed += (right := passes(task, output, results))
        calls = [call.name + call.arguments for m in run.messages for call in getattr(m, "calls", ())]
        print(
            f"{'pass' if right else 'FAIL'} {time.perf_counter() - started:3.0f} s {task.kind}: {task.prompt}"
        )
        print(f"            {' '.join(calls)} -> {output[:200]!r}", flush=True)
    print(f"{passed} of {len(tasks)}")
    return passed


if __name__ == "__main__":
    score(sys.argv[1] if len(sys.argv) > 1 else "local", TASKS, FILES)
