"""Runs one workload on one contender, and prints the figures as JSON: worker.py CONTENDER WORKLOAD PORT"""

import asyncio
import json
import resource
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from workloads import ANSWER, PROMPT, WORKLOADS, make_tool


async def measure(contender_name: str, workload_name: str, port: str, folder: str) -> dict[str, float]:
    workload = WORKLOADS[workload_name]
    ran: list[int] = []
    tools = [make_tool(workload, number, ran) for number in range(workload.tools)]
    url = f"http://127.0.0.1:{port}/{workload_name}/v1"
    store = [f"{folder}/runs.db"] if workload.stored else []
    contender = import_module(f"contenders.{contender_name}").Contender(url, tools, workload.steps, *store)

    async def run() -> None:
        if workload.chunks:
            answer = "".join([text async for text in contender.stream(PROMPT)])
        else:
            answer = await contender.run(PROMPT)
        assert answer.split() == (ANSWER * (workload.chunks or 1)).split(), f"Wrong answer: {answer:.300}"

    def check_calls(runs: int) -> None:
        expected = [*range((workload.steps - 1) * workload.calls)] * runs
        assert sorted(ran) == sorted(expected), f"{len(ran)} calls ran, not these {len(expected)}"
        ran.clear()

    await run()
    check_calls(1)
    if workload_name == "start":
        return {"ended": time.time(), "CPU ms": time.process_time() * 1e3}
    cpu, wall = time.process_time(), time.perf_counter()
    if workload.at_once:
        await asyncio.gather(*(run() for _ in range(workload.runs)))
    else:
        for _ in range(workload.runs):
            await run()
    cpu, wall = (time.process_time() - cpu) / workload.runs, (time.perf_counter() - wall) / workload.runs
    check_calls(workload.runs)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "CPU µs per step": cpu * 1e6 / workload.steps,
        "CPU µs per chunk": cpu * 1e6 / (workload.chunks or 1),
        "ms per run": wall * 1e3,
        "runs/s": 1 / wall,
        "peak MB": peak / 1e6,
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=Path(sys.prefix)) as folder:  # /tmp may be in memory.
        print(json.dumps(asyncio.run(measure(*sys.argv[1:], folder))))
