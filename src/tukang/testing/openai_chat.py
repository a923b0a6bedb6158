"""The server's side of Chat Completions. It shares no code with the client that it is there to test."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

from tukang.errors import ModelError
from tukang.messages import (
    Assistant,
    Call,
    Definition,
    Document,
    Image,
    Message,
    Reply,
    Request,
    Result,
    Results,
    User,
)
from tukang.support.schemas import nodes
from tukang.testing.script import pieces, rejection

PATH = "/chat/completions"
MODEL_CLASS = "OpenAIChat"

_CODES = {"context_full": "context_length_exceeded", "quota": "insufficient_quota"}


def read_request(body: dict[str, Any]) -> Request:
    tools = tuple(
        definition(tool["function"]) for tool in body.get("tools", ()) if tool["type"] == "function"
    )
    if not tools and (body.get("tools") == [] or "tool_choice" in body):
        raise rejection("tools is empty, or tool_choice is given without it")
    system = [turn for turn in body["messages"] if turn["role"] in ("system", "developer")]
    messages = _messages([turn for turn in body["messages"] if turn not in system])
    instructions = "\n".join(map(_text, system))
    choice = body.get("tool_choice", "auto")
    answer = body.get("response_format", {}).get("json_schema")
    output = definition(answer, "schema") if answer else None
    if isinstance(choice, dict):
        return Request(messages, instructions, tools, "required", choice["function"]["name"], output)
    return Request(messages, instructions, tools, choice, output=output)


def definition(wire: dict[str, Any], schema_key: str = "parameters") -> Definition:
    schema = wire.get(schema_key, {})
    if schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}:
        raise rejection(f"the schema of {wire['name']!r} is not a plain object")
    for node in nodes(schema) if wire.get("strict") else ():
        closed = node.get("additionalProperties") is False
        if node.get("type") == "object" and not (closed and set(node["required"]) == set(node["properties"])):
            raise rejection(
                f"the strict schema of {wire['name']!r} has an open object or an optional property"
            )
        if node.keys() & {"default", "oneOf", "allOf", "uniqueItems"} or ("$ref" in node and len(node) > 1):
            raise rejection(f"the strict schema of {wire['name']!r} cannot hold {sorted(node)} together")
    return Definition(valid_name(wire["name"]), wire.get("description", ""), schema)


def _messages(turns: list[dict[str, Any]]) -> list[Message]:
    messages: list[Message] = []
    names: dict[str, str] = {}
    for turn in turns:
        if turn["role"] == "user":
            messages.append(User(*content_of(turn["content"])))
        elif turn["role"] == "assistant":
            calls = tuple(map(_call, turn.get("tool_calls") or ()))
            if len(calls) > 128:
                raise rejection("a turn has more than 128 calls")
            names = {each.id: each.name for each in calls}
            messages.append(Assistant(_text(turn), calls))
        else:
            result = Result(turn["tool_call_id"], names.get(turn["tool_call_id"], ""), _text(turn))
            add_to(messages, Results((result,)))
    return messages


def add_to(messages: list[Message], new: Assistant | Results) -> None:
    """Consecutive items of one side make one message."""
    last = messages[-1] if messages else None
    if isinstance(last, Assistant) and isinstance(new, Assistant):
        messages[-1] = Assistant(last.text + new.text, last.calls + new.calls)
    elif isinstance(last, Results) and isinstance(new, Results):
        messages[-1] = Results(last.results + new.results)
    else:
        messages.append(new)


def _text(turn: dict[str, Any]) -> str:
    text, images, documents = content_of(turn.get("content") or "")
    if images or documents:
        raise rejection("only a user's message can hold an image or a file")
    return text


def content_of(content: str | list[dict[str, Any]]) -> tuple[str, tuple[Image, ...], tuple[Document, ...]]:
    if isinstance(content, str):
        return content, (), ()
    images = []
    for url in (part["image_url"] for part in content if "image_url" in part):
        kind, data = (url if isinstance(url, str) else url["url"]).removeprefix("data:").split(";base64,")
        images.append(Image(kind, base64.b64decode(data, validate=True)))
    documents = []
    for file in (part.get("file", part) for part in content if part.get("type") in ("file", "input_file")):
        kind, data = file["file_data"].removeprefix("data:").split(";base64,")
        documents.append(Document(kind, base64.b64decode(data, validate=True), file["filename"]))
    return "".join(part.get("text", "") for part in content), tuple(images), tuple(documents)


def valid_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise rejection(f"{name!r} is not a valid tool name")
    return name


def _call(wire: dict[str, Any]) -> Call:
    call = Call(wire["id"], valid_name(wire["function"]["name"]), wire["function"]["arguments"])
    if len(call.id) > 40:
        raise rejection(f"the call id {call.id!r} is over 40 characters")
    if not isinstance(json.loads(call.arguments), dict):
        raise rejection(f"the arguments of {call.id!r} are not an object")
    return call


def wants_stream(path: str, body: dict[str, Any]) -> bool:
    return bool(body.get("stream"))


def whole(reply: Reply) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": reply.message.text or None}
    if reply.message.calls:
        message["tool_calls"] = [_wire_call(call, call.arguments) for call in reply.message.calls]
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(reply.message)}
    return _envelope("chat.completion", [choice]) | _usage(reply)


def events(reply: Reply) -> Iterator[dict[str, Any] | str]:
    yield _chunk({"role": "assistant"})
    for piece in pieces(reply.message.text):
        yield _chunk({"content": piece})
    for index, call in enumerate(reply.message.calls):
        yield _chunk({"tool_calls": [{"index": index, **_wire_call(call, "")}]})
        for piece in pieces(call.arguments):
            yield _chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield _chunk({}, _finish_reason(reply.message))
    yield _envelope("chat.completion.chunk", []) | _usage(reply)
    yield "[DONE]"


def error(problem: ModelError) -> dict[str, Any]:
    return {"error": {"message": str(problem), "code": _CODES.get(problem.kind)}}


def _wire_call(call: Call, arguments: str) -> dict[str, Any]:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _finish_reason(message: Assistant) -> str:
    usual = "tool_calls" if message.calls else "stop"
    return {"cut": "length", "refused": "content_filter"}.get(message.stop, usual)


def _envelope(kind: str, choices: list[dict[str, Any]]) -> dict[str, Any]:
    return {"id": "chatcmpl-scripted", "object": kind, "created": 0, "model": "scripted", "choices": choices}


def _chunk(delta: dict[str, Any], finish_reason: str | None = None) -> dict[str, Any]:
    return _envelope("chat.completion.chunk", [{"index": 0, "delta": delta, "finish_reason": finish_reason}])


def _usage(reply: Reply) -> dict[str, Any]:
    usage = reply.usage
    counts = {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens}
    return {"usage": counts | {"total_tokens": usage.total_tokens}}
