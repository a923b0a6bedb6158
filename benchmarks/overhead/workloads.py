"""The workloads, and the tools that every contender is given."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, NamedTuple

PROMPT = "Look up the records."
WARM_UP = "Look up one record."
ANSWER = "word "


class Row(NamedTuple):
    figure: str
    lead: float = 0
    """The target, as a multiple of the best framework's figure."""
    at_most: float = 0
    """Or the target in the figure's own unit."""


class Workload(NamedTuple):
    title: str
    rows: tuple[Row, ...] = ()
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
    at_once: int = 1

    def warm_up(self) -> Workload:
        return self._replace(steps=min(self.steps, 3), chunks=min(self.chunks, 10), latency=0)


PER_STEP = "CPU µs per step"
WORKLOADS = {
    "start": Workload("Process start to the end of a 2-step run", (Row("ms", 4),), steps=2),
    "short": Workload("10 steps, 10 tools", (Row(PER_STEP, 8),), steps=10),
    "long": Workload("100 steps, 2 KB results", (Row(PER_STEP, 15),), steps=100, result_size=2048),
    "wide": Workload("10 steps, 100 tools", (Row(PER_STEP, 15),), steps=10, tools=100),
    "stream": Workload("2,000 chunks in a burst", (Row("CPU µs per chunk", 20),), chunks=2000),
    "crowd": Workload(
        "500 three-step runs at once, 100 ms latency",
        (Row("runs/s", 8), Row("peak MB", 2.5)),
        steps=3,
        latency=0.1,
        at_once=500,
    ),
    "stored": Workload("10 steps, stored on disk", (Row(PER_STEP, 8),), steps=10, stored=True),
    "parallel": Workload(
        "32 parallel 50 ms async calls",
        (Row("ms per run", at_most=60),),
        steps=2,
        calls=32,
        tool_seconds=0.05,
    ),
}
WORKLOADS["parallel-sync"] = WORKLOADS["parallel"]._replace(title="32 parallel 50 ms sync calls", sync=True)
WORKLOADS["size"] = Workload("Base install, with bytecode", (Row("MB", at_most=65),))


def result(workload: Workload, record: int) -> str:
    prose = "and sent on by the office to its holder " * (workload.result_size // 40 + 1)
    return f"found {record} {prose}"[: workload.result_size - 1] + "."


def make_tool(workload: Workload, number: int, ran: list[int]) -> Callable[..., Any]:
    def blocking(record: int, city: str, detailed: bool = False) -> str:
        if workload.tool_seconds:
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
