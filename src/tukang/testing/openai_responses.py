"""The server's side of OpenAI's Responses. It shares no code with the client that it is there to test."""

import json
from collections.abc import Iterator
from typing import Any

from tukang.messages import Assistant, Call, Message, Reply, Request, Result, Results, User
from tukang.testing.openai_chat import add_to, content_of, definition, valid_name
from tukang.testing.openai_chat import error as error
from tukang.testing.openai_chat import wants_stream as wants_stream
from tukang.testing.script import pieces, rejection

PATH = "/responses"
MODEL_CLASS = "OpenAIResponses"


def read_request(body: dict[str, Any]) -> Request:
    tools = tuple(definition(tool) for tool in body.get("tools", ()) if tool["type"] == "function")
    if not tools and "tool_choice" in body:
        raise rejection("tool_choice is given without tools")
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    system = [item for item in items if item.get("role") in ("system", "developer")]
    instructions = body.get("instructions") or "\n".join(content_of(item["content"])[0] for item in system)
    request = Request(_messages([item for item in items if item not in system]), instructions, tools)
    choice = body.get("tool_choice", "auto")
    request.tool_choice, request.only_tool = (
        ("required", choice["name"]) if isinstance(choice, dict) else (choice, None)
    )
    if (answer := body.get("text", {}).get("format", {})).get("type") == "json_schema":
        request.output = definition(answer, "schema")
    return request


def _messages(items: list[dict[str, Any]]) -> list[Message]:
    messages: list[Message] = []
    names: dict[str, str] = {}
    for item, following in zip(items, [*items[1:], {}], strict=False):
        kind = item.get("type", "message")
        if kind == "reasoning":
            if not following.get("id"):
                raise rejection(f"the reasoning item {item['id']!r} lacks the item that followed it")
        elif kind == "function_call":
            call = _call(item)
            names[call.id] = call.name
            add_to(messages, Assistant(calls=(call,)))
        elif kind == "function_call_output":
            text, images, documents = content_of(item["output"])
            result = Result(item["call_id"], names.get(item["call_id"], ""), text, False, images, documents)
            add_to(messages, Results((result,)))
        elif kind != "message":  # The work of a tool that the provider ran.
            continue
        elif item["role"] == "user":
            messages.append(User(*content_of(item["content"])))
        else:
            add_to(messages, Assistant(content_of(item["content"])[0]))
    return messages


def _call(item: dict[str, Any]) -> Call:
    if len(item["call_id"]) > 64:
        raise rejection(f"the call id {item['call_id']!r} is over 64 characters")
    if not isinstance(json.loads(item["arguments"]), dict):
        raise rejection(f"the arguments of {item['call_id']!r} are not an object")
    return Call(item["call_id"], valid_name(item["name"]), item["arguments"])


def whole(reply: Reply) -> dict[str, Any]:
    message, usage = reply.message, reply.usage
    text = {"type": "output_text", "text": message.text, "annotations": []}
    said = {"type": "message", "id": "msg_scripted", "role": "assistant", "content": [text]}
    calls = [
        {"type": "function_call", "id": f"fc_{n}", "call_id": c.id, "name": c.name, "arguments": c.arguments}
        for n, c in enumerate(message.calls)
    ]
    items: list[dict[str, Any]] = [said, *calls] if message.text else [*calls]
    reason = {"cut": "max_output_tokens", "refused": "content_filter"}.get(message.stop)
    return {
        "id": "resp_scripted",
        "object": "response",
        "created_at": 0,
        "model": "scripted",
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "status": "incomplete" if reason else "completed",
        "incomplete_details": {"reason": reason} if reason else None,
        "output": [item | {"status": "completed"} for item in items],
        "usage": {
            "input_tokens": usage.input_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.total_tokens,
        },
    }


def events(reply: Reply) -> Iterator[dict[str, Any]]:
    response = whole(reply)
    yield {"type": "response.created", "response": response | {"status": "in_progress", "output": []}}
    for index, item in enumerate(response["output"]):
        is_call = item["type"] == "function_call"
        empty: dict[str, Any] = {"arguments": ""} if is_call else {"content": []}
        begun = item | empty | {"status": "in_progress"}
        yield {"type": "response.output_item.added", "output_index": index, "item": begun}
        kind = "function_call_arguments" if is_call else "output_text"
        for piece in pieces(item.get("arguments", reply.message.text)):
            yield {"type": f"response.{kind}.delta", "output_index": index, "delta": piece}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}
