"""The CPU that a Guard adds to a step of another framework, with the journal in memory.

The programs are those of the tests. They take turns, so that a busy machine slows all alike.
"""
# ruff: noqa: E402

import sys

import environment

environment.enter("guards", "langchain-openai==1.8.11", extras="pydantic-ai,openai-agents,langchain")
sys.path.insert(0, str(environment.ROOT / "tests"))

import argparse
import asyncio
import multiprocessing
import operator
import statistics
import time

from guarded import LangChain, OpenAIAgents, PydanticAI
lazy from agents import OpenAIChatCompletionsModel
lazy from langchain_openai import ChatOpenAI
lazy from openai import AsyncOpenAI
lazy from pydantic_ai.models.openai import OpenAIChatModel
lazy from pydantic_ai.providers.openai import OpenAIProvider

from tukang import Policy, deny
from tukang.interop.frameworks.guard import Keeper
from tukang.testing import ScriptedServer, call

GUARDS = {
    "Its own CPU per step, ms": None,
    "The hook alone": {},
    "A read": {"tools": {"add": {"risk": "low"}}},
    "A change": {},
    "A change under a rule": {"policy": Policy(deny("add", b=0))},
}

CLIENTS = {
    PydanticAI: lambda url: OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="none")),
    OpenAIAgents: lambda url: OpenAIChatCompletionsModel("m", AsyncOpenAI(base_url=url, api_key="none")),
    LangChain: lambda url: ChatOpenAI(model="m", base_url=url, api_key="none"),
}


class Idle(Keeper):
    """Checks and records nothing, which leaves the cost of getting between a framework and its tool."""

    async def may_ask(self, call):
        return False

    async def answer(self, call, *_, **__):
        return await call.run(None)


def serve(steps: int, urls: multiprocessing.Queue) -> None:
    """In a process of its own, whose CPU is not counted."""

    def reply(request):
        done = len(request.messages) // 2
        return call("add", a=done, b=1) if done < steps else "Done."

    with ScriptedServer(reply, repeat=True) as server:
        urls.put(server.url)
        time.sleep(3600)


def add(a: int, b: int) -> int:
    return a + b


async def measure(framework: type, steps: int, rounds: int, url: str | None) -> str:
    script = [("add", {"a": number, "b": 1}) for number in range(steps)]
    model = CLIENTS[framework](url) if url else None
    programs = {name: framework([add], script, guard, model=model) for name, guard in GUARDS.items()}
    programs["The hook alone"].guard._keeper.__class__ = Idle
    times: dict[str, list[float]] = {name: [] for name in programs}
    for _ in range(rounds + 1):
        for name, program in programs.items():
            began = time.process_time()
            outcome = await program.start()
            times[name].append((time.process_time() - began) / steps * 1000)
            assert list(map(int, outcome.results)) == list(range(1, steps + 1))
    bare, *guarded = (each[1:] for each in times.values())
    own = statistics.median(bare)
    extra = (statistics.median(map(operator.sub, each, bare, strict=True)) for each in guarded)
    added = " | ".join(f"{each:.2f} ({each / own:.0%})" for each in extra)
    return f"| {framework.__name__} | {'HTTP' if url else 'Fake'} | {own:.2f} | {added} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=40)
    options = parser.parse_args()
    urls = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=(options.steps, urls), daemon=True).start()
    print(f"| Framework | Model | {' | '.join(GUARDS)} |\n|{'-|' * (len(GUARDS) + 2)}")
    with asyncio.Runner() as runner:  # One loop, since the clients close themselves late.
        for url in (None, urls.get()):
            for framework in CLIENTS:
                print(runner.run(measure(framework, options.steps, options.rounds, url)), flush=True)
