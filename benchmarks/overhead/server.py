"""The scripted Chat Completions server. It prints its port, and serves until its input closes.

The first part of the path names the workload. A request that lacks a tool, or any call or result
of its run so far, is refused.
"""

import asyncio
import sys
from typing import Any

import msgspec
from aiohttp import web
from workloads import ANSWER, PROMPT, WORKLOADS, Workload, result

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


class Body(msgspec.Struct):
    messages: list[dict[str, Any]]
    tools: list[msgspec.Raw]
    stream: bool = False


def envelope(kind: str, choice: dict[str, Any], **more: Any) -> bytes:
    head = {"id": "chatcmpl-1", "object": kind, "created": 1, "model": "scripted"}
    return msgspec.json.encode({**head, "choices": [{"index": 0, **choice}], **more})


def stream(chunks: int) -> bytes:
    def event(delta: dict[str, str], finish_reason: str | None = None, **more: Any) -> bytes:
        choice = {"delta": delta, "finish_reason": finish_reason}
        return b"data: %b\n\n" % envelope("chat.completion.chunk", choice, **more)

    middle = event({"content": ANSWER}) * chunks
    return event({"role": "assistant"}) + middle + event({}, "stop", usage=USAGE) + b"data: [DONE]\n\n"


def call(workload: Workload, record: int) -> dict[str, Any]:
    arguments = f'{{"record":{record},"city":"Bandung"}}'
    function = {"name": f"lookup_{record % workload.tools}", "arguments": arguments}
    return {"id": f"call_{record}", "type": "function", "function": function}


def records_so_far(workload: Workload, body: Body) -> int:
    calls = [each["id"] for turn in body.messages for each in turn.get("tool_calls") or ()]
    results = [(turn["tool_call_id"], turn["content"]) for turn in body.messages if turn["role"] == "tool"]
    expected = [(f"call_{record}", result(workload, record)) for record in range(len(calls))]
    if results != expected or calls != [call_id for call_id, _ in expected]:
        raise web.HTTPBadRequest(text=f"The history is wrong. It ends with {body.messages[-1]}")
    if len(body.tools) < workload.tools or not any(turn.get("content") == PROMPT for turn in body.messages):
        raise web.HTTPBadRequest(text="The prompt or a tool is missing.")
    return len(calls)


async def answer(request: web.Request) -> web.Response:
    workload = WORKLOADS[request.match_info["workload"]]
    body = msgspec.json.decode(await request.read(), type=Body)
    done = records_so_far(workload, body)
    if workload.latency:
        await asyncio.sleep(workload.latency)
    if body.stream:
        return web.Response(body=stream(workload.chunks), content_type="text/event-stream")
    choice = {"message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
    if done < (workload.steps - 1) * workload.calls:
        calls = [call(workload, done + offset) for offset in range(workload.calls)]
        message = {"role": "assistant", "content": None, "tool_calls": calls}
        choice = {"message": message, "finish_reason": "tool_calls"}
    return web.Response(
        body=envelope("chat.completion", choice, usage=USAGE), content_type="application/json"
    )


async def main() -> None:
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/{workload}/v1/chat/completions", answer)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await runner.cleanup()


if __name__ == "__main__":
    asyncio.run(main())
