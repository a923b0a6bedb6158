"""Scores a model's first reply through tukang, beside the local model with its card's prompt."""

import json
import random
import sys
from collections import Counter

from baseline import Baseline
from cases import as_tool, load
from scoring import interval, mistake

from tukang import Agent, Policy, ask
from tukang.messages import Assistant, Reply, Usage
from tukang.models import Local

CALLING = ("simple_python", "multiple", "parallel", "parallel_multiple")


class CallsOnly(Local):
    """Only the first reply's calls are scored. Prose is cut short, since it would take most of the time."""

    async def _generate(self, prompt, grammars, on_text):
        grammars = [grammar.replace("(?s:.*)", "(?s:.{0,40})") for grammar in grammars]
        return await super()._generate(prompt, grammars, on_text)

    async def reply(self, request, on_text=None):
        is_first = len(request.messages) == 1
        return await super().reply(request) if is_first else Reply(Assistant("No more."), Usage())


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
        return {"text": reply.text, "calls": calls}


def draw(count, seed, parity):
    pool = [case for case in load(*CALLING, "irrelevance") if int(case.id.rpartition("_")[2]) % 2 == parity]
    random.Random(seed).shuffle(pool)
    return pool[:count]


async def calls_of(name, arm, case, folder):
    """With a folder, a stopped command goes on where it was."""
    file = folder and folder / f"{name}-{case.id}.json"
    if file and file.exists():
        return json.loads(file.read_text())["calls"]
    reply = await arm.ask(case)
    if file:
        file.write_text(json.dumps(reply))
    return reply["calls"]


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
    mistakes = {name: {} for name in arms}
    for number, case in enumerate(
        cases, 1
    ):  # Both arms in turn, since their prompts share the engine's cache.
        for name, arm in arms.items():
            if options.quick and name == "baseline" and mistakes.get("tukang", {}).get(case.id) == "":
                mistakes[name][case.id] = ""
                continue
            mistakes[name][case.id] = mistake(case, await calls_of(name, arm, case, options.keep))
        print(f"{number} of {len(cases)}", file=sys.stderr)
    report(cases, mistakes)
