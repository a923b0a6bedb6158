"""One job of dependent lookups, as plain calls and as a script: what is sent, and the CPU of a call.

python benchmarks/code_mode.py [--repeats N]
"""

import argparse
import asyncio
import json
import os
import tempfile
import time
from pathlib import Path

from tukang import Agent, tool
from tukang.core.limits import CHARS_PER_TOKEN
from tukang.messages import Results
from tukang.testing import ScriptedModel, ScriptedServer, call
from tukang.toolkit import CodeMode

LOOKUPS = 50
SCRIPT = "{}number = 0\nfor _ in range({}):\n    number = (await ticket(number))['next']\nprint(number)"


@tool(risk="low")
async def ticket(number: int) -> dict[str, int]:
    """Look up a support ticket. It names the one that follows it."""
    return {"number": number, "next": number + 1, "customer": number * 7 % 100, "priority": number % 3}


def plainly(count):
    """A model that must see each result before it can make the next call."""

    def answer(request):
        last = request.messages[-1]
        number = json.loads(last.results[0].content)["next"] if isinstance(last, Results) else 0
        return call("ticket", number=number) if number < count else str(number)

    return answer, [ticket]


def by_script(count, start=""):
    def answer(request):
        if isinstance(last := request.messages[-1], Results):
            return last.results[0].content.strip()
        return call("run_code", code=SCRIPT.format(start, count))

    return answer, [CodeMode([ticket], max_calls=count)]


async def work(agent, count):
    assert (await agent.run("Follow the tickets from 0, and name the last.")).output == str(count)


async def sent(way):
    """Requests, and the tokens in their bodies."""
    answer, tools = way(LOOKUPS)
    with ScriptedServer(answer, repeat=True) as server:
        os.environ["OPENAI_BASE_URL"] = server.url
        await work(Agent("openai-chat:m", tools, max_steps=LOOKUPS + 2), LOOKUPS)
        return len(server.requests), sum(len(json.dumps(body)) for body in server.requests) // CHARS_PER_TOKEN


async def cpu(answer, tools, count, journal, repeats):
    """Microseconds a call in this process, and in the sandbox's, for the quickest of the runs."""
    model = ScriptedModel(answer, repeat=True, record=False)
    agent, spent = Agent(model, tools, journal=journal, max_steps=count + 2), []
    for _ in range(repeats):
        own, theirs = time.process_time(), sum(os.times()[2:4])
        await work(agent, count)
        spent.append((time.process_time() - own, sum(os.times()[2:4]) - theirs))
    return "{:.0f} + {:.0f}".format(*(seconds / count * 1e6 for seconds in min(spent)))


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    for name, way in [("Plain calls", plainly), ("A script", by_script)]:
        print("{}: {} requests, {:,} tokens".format(name, *await sent(way)))
    print("| CPU of a call, in µs: own + sandbox | Calls | In memory | SQLite |\n|-|-|-|-|")
    ways = [("Plain", n, plainly(n)) for n in (LOOKUPS, 1_000)]
    ways += [("In a script", n, by_script(n)) for n in (LOOKUPS, 1_000, 10_000)]
    ways += [("In a script that imports asyncio", 1_000, by_script(1_000, "import asyncio\n"))]
    for name, count, way in ways:
        with tempfile.TemporaryDirectory() as folder:
            cells = [await cpu(*way, count, journal, repeats) for journal in (None, Path(folder, "runs.db"))]
        print(f"| {name} | {count:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
