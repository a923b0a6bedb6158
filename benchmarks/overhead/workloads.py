"""The workloads, and the tools that every contender is given."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, NamedTuple

PROMPT = "Look up the records."
ANSWER = "word "


class Workload(NamedTuple):
    title: str
    steps: int = 1
    """Requests in one run. Each but the last is answered with calls."""
    tools: int = 10
    calls: int = 1
    result_size: int = 20
    chunks: int = 0
    latency: float = 0
    tool_seconds: float = 0
    sync: bool = False
    stored: bool = False
    runs: int = 1
    at_once: bool = False
    figures: tuple[str, ...] = ("CPU µs per step",)


WORKLOADS = {
    "start": Workload("Process start to the end of a 2-step run", steps=2, figures=("ms", "CPU ms")),
    "short": Workload("10 steps, 10 tools", steps=10, runs=30),
    "stored": Workload(
        "10 steps, stored on disk with fsync",
        steps=10,
        runs=30,
        stored=True,
        figures=("CPU µs per step", "ms per run"),
    ),
    "long": Workload("100 steps, 2 KB results", steps=100, result_size=2048, runs=2),
    "wide": Workload("10 steps, 100 tools", steps=10, tools=100, runs=10),
    "stream": Workload("2,000 chunks in a burst", chunks=2000, runs=5, figures=("CPU µs per chunk",)),
    "crowd": Workload(
        "500 three-step runs at once, 100 ms latency",
        steps=3,
        latency=0.1,
        runs=500,
        at_once=True,
        figures=("runs/s", "CPU µs per step", "peak MB"),
    ),
    "parallel": Workload(
        "32 parallel 50 ms async calls", steps=2, calls=32, tool_seconds=0.05, runs=5, figures=("ms per run",)
    ),
}
WORKLOADS["parallel-sync"] = WORKLOADS["parallel"]._replace(title="32 parallel 50 ms sync calls", sync=True)


def result(workload: Workload, record: int) -> str:
    return f"record {record} ".ljust(workload.result_size, "x")


def make_tool(workload: Workload, number: int, ran: list[int]) -> Callable[..., Any]:
    def blocking(record: int, city: str, detailed: bool = False) -> str:
        time.sleep(workload.tool_seconds)
        ran.append(record)
        return result(workload, record)

    async def awaiting(record: int, city: str, detailed: bool = False) -> str:
        if workload.tool_seconds:
            await asyncio.sleep(workload.tool_seconds)
        ran.append(record)
        return result(workload, record)

    tool = blocking if workload.sync else awaiting
    tool.__name__ = tool.__qualname__ = f"lookup_{number}"
    tool.__doc__ = f"""Look up a record in register {number}.

    Args:
        record: The number of the record.
        city: The city whose office holds it.
        detailed: Whether to include its history.
    """
    return tool
