"""Scores a model's first reply through tukang, beside the local model with its card's prompt."""

import json
import random
import sys
import time
from collections import Counter

from baseline import Baseline
from cases import as_tool, load
from scoring import interval, mistake

from tukang import Agent, Policy, ask
from tukang.messages import Assistant, Reply, Usage
from tukang.models import Local

CALLING = ("simple_python", "multiple", "parallel", "parallel_multiple")


class CallsOnly(Local):
    """Prose is not scored, and would take most of the time."""

    async def _answer(self, *_):
        return Reply(Assistant("No call."), Usage())


class ThroughTukang:
    def __init__(self, model):
        self.model = CallsOnly() if model == "local" else model

    async def ask(self, case):
        """Every call waits for a person, so the run stops after one reply."""
        agent = Agent(self.model, map(as_tool, case.functions), policy=Policy(ask()), max_steps=1)
        run = await agent.run(case.question)
        reply = next(each for each in run.messages if isinstance(each, Assistant))
        valid = {each.call_id: each.arguments for each in run.pending}
        calls = [{call.name: valid.get(call.id, {"refused": call.arguments})} for call in reply.calls]
        return {"text": reply.text or str(reply.native or ""), "calls": calls}


def draw(count, seed, parity):
    pool = [case for case in load(*CALLING, "irrelevance") if int(case.id.rpartition("_")[2]) % 2 == parity]
    random.Random(seed).shuffle(pool)
    return pool[:count]


async def replies(name, arm, cases, folder):
    """Each case's reply, by id. With a folder, a stopped command goes on where it was."""
    file = folder and folder / f"{name}.jsonl"
    rows = [json.loads(line) for line in file.read_text().splitlines()] if file and file.exists() else []
    known = {row["id"]: row for row in rows}
    for number, case in enumerate(cases, 1):
        if case.id not in known:
            started = time.perf_counter()
            row = known[case.id] = {"id": case.id, **await arm.ask(case)}
            row["seconds"] = round(time.perf_counter() - started, 1)
            print(f"{name}: {number} of {len(cases)}", file=sys.stderr)
            if file:
                with file.open("a") as output:
                    print(json.dumps(row), file=output)
    return known


def cell(verdicts):
    if not verdicts:
        return ""
    right, total = verdicts.count(""), len(verdicts)
    low, high = interval(right, total)
    return f"{right / total:.0%} ({right} of {total}; {low:.0%} to {high:.0%})"


def report(cases, mistakes):
    groups = {name: [name] for name in CALLING} | {
        "The four together": CALLING,
        "irrelevance": ["irrelevance"],
    }
    print(f"| Set | {' | '.join(mistakes)} |\n" + "|-" * (len(mistakes) + 1) + "|")
    for title, categories in groups.items():
        ids = [case.id for case in cases if case.category in categories]
        print(f"| {title} | {' | '.join(cell([arm[each] for each in ids]) for arm in mistakes.values())} |")
    for name, arm in mistakes.items():
        print(f"\nMistakes of {name}:", Counter(filter(None, arm.values())).most_common())


async def main(options):
    cases = draw(options.cases, options.seed, parity=0 if options.tune else 1)
    arms = {"tukang": ThroughTukang(options.model)} if options.only != "baseline" else {}
    if options.only == "baseline" or (options.model == "local" and not options.only):
        arms["baseline"] = Baseline()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    mistakes = {}
    for name, arm in arms.items():
        given = await replies(name, arm, cases, options.keep)
        mistakes[name] = {case.id: mistake(case, given[case.id]["calls"]) for case in cases}
    report(cases, mistakes)
