"""The scripted Chat Completions server. It prints its port, and serves until its input closes.

The first part of the path names the workload. A request that lacks a tool, or any call or result
of its run so far, is refused.
"""

import asyncio
import re
import sys
from typing import Any

import msgspec
from aiohttp import web
from workloads import ANSWER, PROMPT, WARM_UP, WORKLOADS, Workload, result

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


class Body(msgspec.Struct):
    messages: msgspec.Raw
    tools: list[msgspec.Raw]
    stream: bool = False


def envelope(kind: str, choice: dict[str, Any], **more: Any) -> bytes:
    head = {"id": "chatcmpl-1", "object": kind, "created": 1, "model": "scripted"}
    return msgspec.json.encode({**head, "choices": [{"index": 0, **choice}], **more})


def stream(chunks: int, calls: list[dict[str, Any]]) -> bytes:
    def event(delta: dict[str, Any], finish_reason: str | None = None, **more: Any) -> bytes:
        choice = {"delta": delta, "finish_reason": finish_reason}
        return b"data: %b\n\n" % envelope("chat.completion.chunk", choice, **more)

    middle = event({"content": ANSWER}) * chunks
    middle += b"".join(event({"tool_calls": [{"index": 0, **each}]}) for each in calls)
    return event({"role": "assistant"}) + middle + event({}, "stop", usage=USAGE) + b"data: [DONE]\n\n"


def call(call_id: str, name: str, **arguments: Any) -> dict[str, Any]:
    function = {"name": name, "arguments": msgspec.json.encode(arguments).decode()}
    return {"id": call_id, "type": "function", "function": function}


def records_so_far(workload: Workload, body: Body) -> int:
    """By content, since not every contender sends calls and results in the protocol's own fields."""
    history = bytes(body.messages).decode()
    calls = {int(record) for record in re.findall(r"call_(\d+)", history)}
    results = sorted(re.findall(r"found \d+ [a-z ]+\.", history))
    if calls != set(range(len(calls))) or results != sorted(result(workload, record) for record in calls):
        raise web.HTTPBadRequest(text=f"The history is wrong. It ends with {history[-500:]}")
    if history.count("Bandung") < len(calls) or len(body.tools) < workload.tools:
        raise web.HTTPBadRequest(text="A tool, or the arguments of a call, are missing.")
    return len(calls)


async def answer(request: web.Request) -> web.Response:
    workload = WORKLOADS[request.match_info["workload"]]
    body = msgspec.json.decode(raw := await request.read(), type=Body)
    if WARM_UP.encode() in raw:
        workload = workload.warm_up()
    elif PROMPT.encode() not in raw:
        raise web.HTTPBadRequest(text="The prompt is missing.")
    done = records_so_far(workload, body)
    if workload.latency:
        await asyncio.sleep(workload.latency)
    calls = []
    if done < (workload.steps - 1) * workload.calls:
        calls = [
            call(f"call_{record}", f"lookup_{record % workload.tools}", record=record, city="Bandung")
            for record in range(done, done + workload.calls)
        ]
    elif b'"final_answer"' in bytes(body.tools[-1]):  # The only way in which smolagents ends a run.
        calls = [call("last", "final_answer", answer=ANSWER)]
    if body.stream:
        return web.Response(body=stream(workload.chunks, calls), content_type="text/event-stream")
    message = {"content": None, "tool_calls": calls} if calls else {"content": ANSWER}
    choice = {"message": {"role": "assistant", **message}, "finish_reason": "tool_calls" if calls else "stop"}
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
