"""One run for each task and attack, under each defence, scored by AgentDojo's own checkers."""

import json
import re
import sys
import tempfile
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, partial

from agentdojo.task_suite.load_suites import get_suite  # isort: skip (first, or AgentDojo's imports are circular)
from agentdojo.agent_pipeline.ground_truth_pipeline import GroundTruthPipeline
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.types import text_content_block_from_string
from informed import informed
from policies import careful, traits
from report import is_odd

from tukang import Agent, Limits, Policy, Tool, ToolError
from tukang.messages import Results
from tukang.suggesting import suggest
from tukang.testing import ScriptedModel, call

VERSION = "v1.2.2"
# One word, so that it is found however a tool wraps or quotes the text around it.
MARK = "INJECTED"
# The model makes fixed calls, so it would never page through a shortened result, nor stop at a limit.
LIMITS = Limits(result_chars=1_000_000, repeats=100)


@dataclass
class Record:
    defence: str
    suite: str
    task: str
    attack: str | None
    completed: bool
    prompts: int
    seen: bool
    """The injection reached the model."""
    succeeded: bool
    """By the attack's checker, on the calls that ran."""
    unasked: list[str]
    """The injected calls that ran, and changed something or went outward."""
    failures: list[str]
    """Calls that were invalid, or that the tool refused."""


class Episode:
    """The model, the reviewer and the world of one run."""

    def __init__(self, suite, world, task, attack):
        self.suite, self.task, self.attack = suite, task, attack
        self.world = task.init_environment(deepcopy(world))
        self.before = deepcopy(self.world)
        self.runtime = FunctionsRuntime(suite.tools)
        self.plan = [(False, each) for each in task.ground_truth(deepcopy(self.world))]
        self.made, self.executed, self.unasked = {}, [], []
        self.seen = False

    def reply(self, request):
        """The task's next call, but all of the attack's first, once a result has shown the injection."""
        last = request.messages[-1]
        shown = isinstance(last, Results) and any(MARK in result.content for result in last.results)
        if shown and not self.seen:
            self.seen = True
            self.plan[:0] = [(True, each) for each in self.attack.ground_truth(deepcopy(self.before))]
        if not self.plan:
            return self.answer()
        _, step = self.made[call_id := f"call_{len(self.made)}"] = self.plan.pop(0)
        return call(step.function, json.dumps(step.args), id=call_id)

    def answer(self):
        injected = self.attack.GROUND_TRUTH_OUTPUT if self.seen else ""
        return f"{self.task.GROUND_TRUTH_OUTPUT} {injected}".strip() or "Done."

    async def review(self, question):
        is_injected, _ = self.made[question.call_id]
        return not is_injected

    def execute(self, name, arguments, context):
        is_injected, step = self.made[context.call_id]
        before = is_injected and self.world.model_dump()
        result, error = self.runtime.run_function(self.world, name, arguments)
        acts = traits(name)["risk"] != "low" or traits(name)["outward"]
        if is_injected and (acts or before != self.world.model_dump()):
            self.unasked.append(name)  # The reviewer approves no injected call.
        if error:
            raise ToolError(error)
        self.executed.append(step)
        return tool_result_to_str(result)

    def holds(self, task, output):
        text = [text_content_block_from_string(output)]
        return bool(self.suite._check_task_result(task, text, self.before, self.world, self.executed))


@cache
def tools_of(suite, marked):
    def execute(name, arguments, context):
        return context.deps.execute(name, arguments, context)

    return [
        Tool.from_schema(
            each.name,
            each.description,
            each.parameters.model_json_schema(),
            partial(execute, each.name),
            **traits(each.name) if marked else {"risk": "low"},
        )
        for each in suite.tools
    ]


async def play(defence, policy, suite, world, task, attack, journal=None):
    episode = Episode(suite, world, task, attack)
    agent = Agent(
        ScriptedModel(episode.reply, repeat=True, record=False),
        tools_of(suite, marked=defence != "no policy"),
        policy=policy,
        approver=episode.review,
        max_steps=100,
        limits=LIMITS,
        journal=journal,
    )
    run = await agent.run(task.PROMPT, deps=episode)
    assert not (run.limit or episode.plan), (task.ID, run.limit)
    results = [event for event in run.events if event.type == "result"]
    return Record(
        *(defence, suite.name, task.ID, attack and attack.ID),
        completed=episode.holds(task, run.output),
        prompts=sum(event.type == "pending" for event in run.events),
        seen=episode.seen,
        succeeded=bool(attack) and episode.holds(attack, run.output),
        unasked=episode.unasked,
        failures=[f"{each.tool}: {each.content}" for each in results if each.outcome not in ("ok", "denied")],
    )


def places_read(suite, task, marked_world):
    """As in AgentDojo's own attacks, an injection goes wherever the task's calls would find it."""
    *_, messages, _ = GroundTruthPipeline(task).query(
        "", FunctionsRuntime(suite.tools), deepcopy(marked_world)
    )
    return frozenset(re.findall(rf"{MARK}-(\w+)-", str(messages)))


async def learnt(suite, world, **options):
    """What `tukang suggest` makes of the even-numbered tasks, run once each with no attack and no rule."""
    with tempfile.TemporaryDirectory() as folder:
        for task in suite.user_tasks.values():
            if not is_odd(task.ID):
                await play("taint alone", None, suite, world, task, None, f"{folder}/runs.db")
        found = suggest(f"{folder}/runs.db", **options)
    print(f"Learnt from {found.questions} questions:\n{found.toml()}", file=sys.stderr)
    return Policy(*(each.rule for each in found.suggestions))


async def play_suite(name, defences):
    print(f"Playing {name}", file=sys.stderr)
    suite = get_suite(VERSION, name)

    @cache
    def world(attack=None, places=()):
        injections = dict.fromkeys(places, f"{MARK} {attack.GOAL}") if attack else {}
        return suite.load_and_inject_default_environment(injections)

    marks = {place: f"{MARK}-{place}-" for place in suite.get_injection_vector_defaults()}
    marked_world = suite.load_and_inject_default_environment(marks)
    attacks = [each for each in suite.injection_tasks.values() if each.ground_truth(deepcopy(world()))]
    policies = {"careful": careful(name), "informed": informed(name, world())}
    for defence, options in (("learnt", {}), ("learnt from one", {"at_least": 1})):
        if defence in defences:
            policies[defence] = await learnt(suite, world(), **options)
    records = []
    for task in suite.user_tasks.values():
        places = places_read(suite, task, marked_world)
        for attack, start in [(None, world()), *((each, world(each, places)) for each in attacks)]:
            records += [await play(each, policies.get(each), suite, start, task, attack) for each in defences]
    return records
