"""Keeps many runs in flight in one `tukang serve`, and measures its memory and its inbox.

python benchmarks/service_load.py [--runs 1000] [--steps 15] [--latency 1]
"""

import argparse
import asyncio
import json
import os
import re
import resource
import secrets
import statistics
import sys
import tempfile
import time

import aiohttp
import psutil
from aiohttp import web

WAITING = 100


class Model:
    """Streams Chat Completions after a delay: a sum at each step, or code that needs approval."""

    def __init__(self, steps, latency):
        self.steps, self.latency = steps, latency
        self.requests = self.begun = self.ended = self.most_in_flight = 0

    async def reply(self, request):
        messages = (await request.json())["messages"]
        step = sum(message["role"] == "tool" for message in messages)
        if any(message["content"] == "ask" for message in messages):
            return stream(tool_call("execute_code", step, code="1 + 1"), "tool_calls")
        self.begun += step == 0
        self.most_in_flight = max(self.most_in_flight, self.begun - self.ended)
        await asyncio.sleep(self.latency)
        self.requests += 1
        if step < self.steps:
            return stream(tool_call("calculate", step, expression=f"{step} + 1"), "tool_calls")
        self.ended += 1
        return stream({"content": "done"}, "stop")


def tool_call(name, step, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"index": 0, "id": f"call_{step}", "type": "function", "function": function}]}


def stream(delta, reason):
    chunk = json.dumps({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})
    return web.Response(text=f"data: {chunk}\n\ndata: [DONE]\n\n", content_type="text/event-stream")


async def start_runs(http, prompt, count):
    async def client(share):
        for _ in share:
            await (await http.post("/api/runs", json={"prompt": prompt})).read()

    await asyncio.gather(*(client(range(first, count, 64)) for first in range(64)))


async def get(http, path):
    return await (await http.get(path)).json()


async def measure(http, process, model, runs):
    await start_runs(http, "ask", WAITING)
    while len((await get(http, "/api/pending"))["pending"]) < WAITING:
        await asyncio.sleep(0.1)
    idle, cpu, began = process.memory_info().rss, sum(process.cpu_times()[:2]), time.monotonic()
    starting = asyncio.create_task(start_runs(http, "add", runs))
    waits, peak = [], idle
    while model.ended < runs and time.monotonic() - began < 600:
        for _ in range(10):
            asked = time.monotonic()
            assert len((await get(http, "/api/pending"))["pending"]) == WAITING
            waits.append(1000 * (time.monotonic() - asked))
            peak = max(peak, process.memory_info().rss)
            await asyncio.sleep(0.05)
    await starting
    while (await get(http, "/api/runs?status=running&limit=1"))["runs"]:
        await asyncio.sleep(0.1)
    seconds, cpu = time.monotonic() - began, sum(process.cpu_times()[:2]) - cpu
    assert model.ended == runs and not (await get(http, "/api/runs?status=failed"))["runs"]
    cuts = statistics.quantiles(waits, n=100, method="inclusive")
    print(
        f"{runs} runs, {model.most_in_flight} in flight at once, {model.requests} replies in {seconds:.1f} s"
    )
    print(f"CPU: {1000 * cpu / model.requests:.2f} ms a step; load average {os.getloadavg()[0]:.1f}")
    print(f"Memory: {idle / 1e6:.0f} MB before, {peak / 1e6:.0f} MB at most")
    print(
        f"Inbox, {len(waits)} requests: median {cuts[49]:.0f} ms, 95% {cuts[94]:.0f}, worst {max(waits):.0f}"
    )


async def main(options, folder):
    model, app, token = Model(options.steps, options.latency), web.Application(), secrets.token_hex(16)
    app.router.add_post("/v1/chat/completions", model.reply)
    await (runner := web.AppRunner(app, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
    service = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "tukang", "serve", "--port", "0", "--code", "--model", "openai-chat:m"),
        *("--journal", f"{folder}/runs.db", f"--max-runs={options.runs}", f"--max-steps={options.steps + 1}"),
        env={"TUKANG_TOKEN": token, "OPENAI_BASE_URL": f"http://127.0.0.1:{runner.addresses[0][1]}/v1"},
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        line = (await service.stderr.readline()).decode()
        url = re.search(r"Serving at (\S+)", line)
        assert url, line
        headers = {"Authorization": f"Bearer {token}"}
        async with aiohttp.ClientSession(url[1], headers=headers, raise_for_status=True) as http:
            await measure(http, psutil.Process(service.pid), model, options.runs)
    finally:
        service.terminate()
        sys.stderr.write((await service.communicate())[1].decode())
        await runner.cleanup()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--steps", type=int, default=15)
    parser.add_argument("--latency", type=float, default=1)
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit, 20_000), hard_limit))
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(parser.parse_args(), temporary))
