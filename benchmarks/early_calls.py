"""The wall time that `early_calls=True` saves, against a scripted server that streams at a set pace."""

import argparse
import asyncio
import statistics
import time

from tukang import Agent, tool
from tukang.messages import Assistant, Reply
from tukang.testing import Response, ScriptedServer, call, openai_chat

CASES = {
    "one lookup": [0.3],
    "four equal lookups": [0.3] * 4,
    "four, the slowest first": [0.6, 0.05, 0.05, 0.05],
    "four, the slowest second": [0.05, 0.6, 0.05, 0.05],
    "four, the slowest last": [0.05, 0.05, 0.05, 0.6],
}


@tool(risk="low")
async def look_up(query: str, seconds: float) -> str:
    await asyncio.sleep(seconds)
    return "found"


async def seconds_for(delays: list[float], pause: float, early_calls: bool) -> float:
    calls = tuple(call("look_up", query="word " * 10, seconds=delay) for delay in delays)
    reply = Response.events(*openai_chat.events(Reply(Assistant(calls=calls))), pause=pause)
    with ScriptedServer(reply, "Done.") as server:
        agent = Agent(server.model(), [look_up], early_calls=early_calls)
        began = time.perf_counter()
        ended = [event.outcome async for event in agent.stream("Go.") if event.type == "result"]
        assert ended == ["ok"] * len(delays)
        return time.perf_counter() - began


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pause", type=float, default=0.01, help="seconds between chunks")
    options = parser.parse_args()
    print("| Reply | Off | On | Saved |\n|-|-|-|-|")
    for name, delays in CASES.items():
        rounds = [
            [await seconds_for(delays, options.pause, early_calls) for early_calls in (False, True)]
            for _ in range(options.rounds)
        ]
        off, on = (statistics.median(each) * 1000 for each in zip(*rounds, strict=True))
        print(f"| {name} | {off:.0f} ms | {on:.0f} ms | {1 - on / off:.0%} |")


if __name__ == "__main__":
    asyncio.run(main())
