"""Times a streamed turn through each chat protocol, over loopback HTTP, against `agent.stream`.

The model is scripted and answers at once: one call, then 500 pieces of text.
"""

import asyncio
import socket
import statistics
import tempfile
import time
import uuid

import aiohttp
import uvicorn

from tukang import Agent, tool
from tukang.messages import Results
from tukang.server.chat import ChatRouter, ChatUser
from tukang.testing import ScriptedModel, call

ROUNDS = 40


@tool(risk="low")
async def look_up(order: str) -> str:
    """Finds an order."""
    return "shipped"


def reply(request):
    return " word" * 500 if isinstance(request.messages[-1], Results) else call("look_up", order="A-17")


async def in_library(agent):
    pieces = [
        event async for event in agent.stream("go", conversation=uuid.uuid4().hex) if event.type == "text"
    ]
    assert len(pieces) == 500


async def over_http(http, protocol):
    name = uuid.uuid4().hex
    message = {"id": "m", "role": "user", "content": "go", "parts": [{"type": "text", "text": "go"}]}
    body = {"id": name, "threadId": name, "runId": "r", "messages": [message]}
    async with http.post(f"/{protocol}", json=body) as response:
        assert (await response.read()).count(b" word") == 500


async def measure(journal):
    agent = Agent(ScriptedModel(reply, repeat=True, record=False), [look_up], journal=journal)
    router = ChatRouter(agent, lambda _: ChatUser("ana"), name="benchmark")
    server = uvicorn.Server(uvicorn.Config(router, log_level="warning", lifespan="off"))
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    serving = asyncio.create_task(server.serve([listener]))
    async with (
        router.running(),
        aiohttp.ClientSession(f"http://127.0.0.1:{listener.getsockname()[1]}") as http,
    ):
        seconds = {"library": [], "ag-ui": [], "ai-sdk": []}
        for _ in range(ROUNDS):
            for way, times in seconds.items():
                began = time.perf_counter()
                await (in_library(agent) if way == "library" else over_http(http, way))
                times.append(time.perf_counter() - began)
    server.should_exit = True
    await serving
    medians = (f"{way} {statistics.median(times) * 1000:.1f} ms" for way, times in seconds.items())
    print("SQLite:" if journal else "memory:", ", ".join(medians))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for journal in (None, f"{folder}/runs.db"):
            asyncio.run(measure(journal))
