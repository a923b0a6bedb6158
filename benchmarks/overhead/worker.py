"""Runs workloads on one contender, and prints the figures as JSON.

worker.py CONTENDER PORT SECONDS WORKLOAD ...
"""

import asyncio
import gc
import json
import os
import resource
import shutil
import sys
import tempfile
import time
from importlib import import_module

from workloads import ANSWER, PER_STEP, PROMPT, WARM_UP, WORKLOADS, Workload, make_tool


async def measure(contender_name: str, port: str, seconds: float, name: str, folder: str) -> dict[str, float]:
    adapter = import_module(f"contenders.with_{contender_name.replace('-', '_')}")
    full, ran = WORKLOADS[name], list[int]()
    full = full._replace(sync=full.sync or getattr(adapter, "SYNC_ONLY", False))
    tools = [make_tool(full, number, ran) for number in range(full.tools)]
    url, store = f"http://127.0.0.1:{port}/{name}/v1", [folder] if full.stored else []
    contender = adapter.Contender(url, tools, full.steps, *store)

    async def run(prompt: str, workload: Workload) -> None:
        if workload.chunks:
            answer = "".join([text async for text in contender.stream(prompt)])
        else:
            answer = await contender.run(prompt)
        assert answer.split() == (ANSWER * (workload.chunks or 1)).split(), f"Wrong answer: {answer:.300}"

    def check_calls(runs: int, workload: Workload) -> None:
        expected = [*range((workload.steps - 1) * workload.calls)] * runs
        assert sorted(ran) == sorted(expected), f"{len(ran)} calls ran, not these {len(expected)}"
        ran.clear()

    await run(WARM_UP, full.warm_up())
    check_calls(1, full.warm_up())
    if name == "start":
        return {"ended": time.time()}
    gc.collect()
    runs, cpu, wall = 0, time.process_time(), time.perf_counter()
    while not runs or (full.at_once == 1 and time.perf_counter() - wall < seconds):
        await asyncio.gather(*(run(PROMPT, full) for _ in range(full.at_once)))
        runs += full.at_once
    cpu, wall = (time.process_time() - cpu) / runs, (time.perf_counter() - wall) / runs
    check_calls(runs, full)
    assert not store or any(files for _, _, files in os.walk(folder)), "Nothing was stored."
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        PER_STEP: cpu * 1e6 / full.steps,
        "CPU µs per chunk": cpu * 1e6 / (full.chunks or 1),
        "ms per run": wall * 1e3,
        "runs/s": 1 / wall,
        "peak MB": peak / 1e6,
    }


async def main(contender: str, port: str, seconds: str, *workloads: str) -> None:
    folder = tempfile.mkdtemp(dir=sys.prefix)  # /tmp may be in memory.
    try:
        figures = {name: await measure(contender, port, float(seconds), name, folder) for name in workloads}
    finally:
        shutil.rmtree(folder)
    print(f"\n{json.dumps(figures)}", flush=True)  # A contender may have printed part of a line.
    os._exit(0)  # Some stores leave threads that would keep the process alive.


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
