"""The features that build on a run, each as a case beside the plain run that it adds to."""

import json
import os

from cases import DISK, STEP, Case, Cases
from server import CLERK

from tukang import Agent, Policy, allow, from_tool, tool


def features(cases: Cases) -> list[Case]:
    steps = cases.job.steps
    return [
        Case("Conversation, in turns of 2 steps", STEP, conversation(cases), steps),
        Case("Conversation, on disk", DISK, conversation(cases, cases.journal), steps),
        Case("Sub-agent", STEP, sub_agent(cases), steps + 2),
        Case("`from_tool`, among 50 records", STEP, vouched(cases), steps),
        Case("Keyed calls, on disk", DISK, keyed(cases), steps),
        undo(cases),
    ]


def conversation(cases: Cases, journal=None):
    agent, turns = Agent(cases.model(), cases.tools, journal=journal), cases.job.steps // 2

    async def talk() -> None:
        name = os.urandom(8).hex()
        for turn in range(turns):  # The server counts the calls of earlier turns too.
            prompt = json.dumps(cases.job._replace(steps=turn + 2))
            assert (await agent.run(prompt, conversation=name)).output == "word "
        cases.check(turns)

    return lambda: cases.wait(talk())


def sub_agent(cases: Cases):
    clerk = Agent(cases.model(), cases.tools, max_steps=cases.job.steps)
    return cases.loop(tools=[clerk.as_tool(CLERK, "Looks records up.")], spare_steps=2)


def vouched(cases: Cases):
    """Each later call is of high risk, and would wait if the first had not returned its city."""
    offices = [{"city": f"City {number}"} for number in range(50 * cases.scale - 1)] + [{"city": "Bandung"}]

    @tool(risk="low")
    async def lookup_0(record: int, city: str) -> list:
        """List the offices."""
        cases.ran.append(record)
        return offices

    tools = [lookup_0, *(tool(each, risk="high") for each in cases.tools[1:])]
    job = cases.job._replace(first_city="any")  # A tool does not vouch for a value that it was given.
    return cases.loop(job=job, tools=tools, policy=Policy(allow("lookup_*", city=from_tool("lookup_0"))))


def keyed(cases: Cases):
    tools = [tool(each, once="{city}:{record}") for each in cases.tools]
    agent = Agent(cases.model(), tools, max_steps=cases.job.steps, journal=cases.journal)

    def run() -> None:
        prompt = json.dumps(cases.job._replace(city=os.urandom(8).hex()))  # So that each key is new.
        assert cases.wait(agent.run(prompt)).output == "word "
        cases.check(cases.job.steps - 1)

    return run


def undo(cases: Cases) -> Case:
    async def take_back(arguments, result, context) -> None:
        cases.ran.remove(arguments["record"])

    tools, done = [tool(each, undo=take_back) for each in cases.tools], []
    agent = Agent(cases.model(), tools, max_steps=cases.job.steps, journal=cases.journal)

    def before() -> None:
        done.append(cases.wait(agent.run(json.dumps(cases.job))).id)
        assert len(cases.ran) == cases.job.steps - 1

    def run() -> None:
        assert cases.wait(agent.undo(done.pop())).status == "undone"
        cases.check(0)

    return Case("Undo, on disk", DISK, run, cases.job.steps - 1, "call", before)
