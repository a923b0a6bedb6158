"""The server's side of Anthropic's Messages. It shares no code with the client that it is there to test."""

import json
import re
from base64 import b64decode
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
from tukang.support.schemas import COMBINERS, is_recursive, nodes
from tukang.testing.script import pieces, rejection

PATH = "/v1/messages"
MODEL_CLASS = "Anthropic"

_NEVER_STRICT = {"oneOf", "minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems"}
_ERROR_TYPES = {"auth": "authentication_error", "rate_limit": "rate_limit_error", "unavailable": "api_error"}


def read_request(body: dict[str, Any]) -> Request:
    if body["max_tokens"] <= body.get("thinking", {}).get("budget_tokens", 0):
        raise rejection("max_tokens is not above the thinking budget")
    tools = tuple(_definition(tool) for tool in body.get("tools", ()) if tool.get("type") in (None, "custom"))
    strict = [tool["input_schema"] for tool in body.get("tools", ()) if tool.get("strict")]
    output = body.get("output_config", {}).get("format")
    _check_strict(strict, [output["schema"]] if output else [])
    choice = body.get("tool_choice", {"type": "auto"})
    forced = choice["type"] in ("any", "tool")
    if "tool_choice" in body and (not tools or (forced and "budget_tokens" in body.get("thinking", {}))):
        raise rejection("tool_choice is given without tools, or forced beside a thinking budget")
    return Request(
        _messages(body["messages"]),
        _text(_blocks(body.get("system", []))),
        tools,
        "required" if forced else choice["type"],
        choice.get("name"),
        Definition("answer", "", output["schema"]) if output else None,
    )


def _checked(text: str, pattern: str = r"[A-Za-z0-9_-]{1,128}") -> str:
    if not re.fullmatch(pattern, text):
        raise rejection(f"{text!r} does not match {pattern}")
    return text


def _definition(tool: dict[str, Any]) -> Definition:
    schema = tool["input_schema"]
    if schema.get("type") != "object" or schema.keys() & set(COMBINERS):
        raise rejection("the root of a tool's schema is not a plain object")
    for key in schema.get("properties", ()):
        _checked(key, r"[A-Za-z0-9_.-]{1,64}")
    return Definition(_checked(tool["name"]), tool.get("description", ""), schema)


def _check_strict(tools: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
    optionals = unions = 0
    for schema in tools + outputs:
        for node in nodes(schema):
            is_open = node.get("type") == "object" and node.get("additionalProperties") is not False
            if is_open or node.keys() & _NEVER_STRICT or node.get("minItems", 0) > 1:
                raise rejection(f"this cannot be enforced: {node}")
            for name, value in node.get("properties", {}).items():
                optionals += name not in node.get("required", ())
                unions += "anyOf" in value or isinstance(value.get("type"), list)
    if len(tools) > 20 or optionals > 24 or unions > 16 or any(map(is_recursive, tools + outputs)):
        raise rejection("the enforced schemas are recursive, or over a limit")


def _blocks(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    if any(block["type"] == "text" and not block["text"].strip() for block in blocks):
        raise rejection("a text block is blank")
    return blocks


def _text(blocks: list[dict[str, Any]]) -> str:
    return "".join(block["text"] for block in blocks if block["type"] == "text")


def _images(blocks: list[dict[str, Any]]) -> tuple[Image, ...]:
    sources = (block["source"] for block in blocks if block["type"] == "image")
    return tuple(Image(source["media_type"], b64decode(source["data"])) for source in sources)


def _documents(blocks: list[dict[str, Any]]) -> tuple[Document, ...]:
    found = [(block["source"], block.get("title")) for block in blocks if block["type"] == "document"]
    return tuple(Document.load(b64decode(source["data"]), title) for source, title in found)


def _messages(turns: list[dict[str, Any]]) -> list[Message]:
    messages: list[Message] = []
    names: dict[str, str] = {}
    for turn in turns:
        if not (blocks := _blocks(turn["content"])):
            raise rejection("a turn is empty")
        if turn["role"] == "assistant":
            calls = tuple(_call(block) for block in blocks if block["type"] == "tool_use")
            names = {each.id: each.name for each in calls}
            messages.append(Assistant(_text(blocks), calls))
            continue
        results = [block for block in blocks if block["type"] == "tool_result"]
        if blocks[: len(results)] != results:
            raise rejection("results do not come first in their turn")
        if results:
            messages.append(Results(tuple(_result(block, names) for block in results)))
        if len(blocks) > len(results):
            messages.append(User(_text(blocks), _images(blocks), _documents(blocks)))
    return messages


def _call(block: dict[str, Any]) -> Call:
    if not isinstance(block["input"], dict):
        raise rejection(f"the input of {block['id']!r} is not an object")
    return Call(_checked(block["id"]), _checked(block["name"]), json.dumps(block["input"]))


def _result(block: dict[str, Any], names: dict[str, str]) -> Result:
    call_id, is_error = block["tool_use_id"], block.get("is_error", False)
    blocks = _blocks(block.get("content") or [])
    if is_error and not blocks:
        raise rejection("an error result is empty")
    return Result(
        call_id, names.get(call_id, ""), _text(blocks), is_error, _images(blocks), _documents(blocks)
    )


def wants_stream(path: str, body: dict[str, Any]) -> bool:
    return bool(body.get("stream"))


def whole(reply: Reply) -> dict[str, Any]:
    message = reply.message
    blocks: list[dict[str, Any]] = [{"type": "text", "text": message.text}] if message.text else []
    blocks += [_tool_use(call, _input(call.arguments)) for call in message.calls]
    return _envelope(reply, blocks, _stop_reason(message))


def _input(arguments: str) -> Any:
    """Arguments that a script gives as broken text can only travel as a string."""
    try:
        return json.loads(arguments or "{}")
    except ValueError:
        return arguments


def events(reply: Reply) -> Iterator[dict[str, Any] | str]:
    message = reply.message
    yield {"type": "message_start", "message": _envelope(reply, [], None)}
    blocks = [({"type": "text", "text": ""}, "text_delta", "text", message.text)] if message.text else []
    blocks += [
        (_tool_use(each, {}), "input_json_delta", "partial_json", each.arguments) for each in message.calls
    ]
    for index, (block, kind, key, text) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for piece in pieces(text):
            yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}
        yield {"type": "content_block_stop", "index": index}
    usage = {"output_tokens": reply.usage.output_tokens}
    yield {"type": "message_delta", "delta": {"stop_reason": _stop_reason(message)}, "usage": usage}
    yield {"type": "message_stop"}


def error(problem: ModelError) -> dict[str, Any]:
    fields: dict[str, Any] = {"type": _ERROR_TYPES.get(problem.kind, "invalid_request_error")}
    fields["message"] = f"prompt is too long: {problem}" if problem.kind == "context_full" else str(problem)
    if problem.kind == "quota":
        fields["details"] = {"error_code": "enforced_spend_limit_reached"}
    return {"type": "error", "error": fields}


def _tool_use(call: Call, arguments: Any) -> dict[str, Any]:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _stop_reason(message: Assistant) -> str:
    usual = "tool_use" if message.calls else "end_turn"
    return {"cut": "max_tokens", "refused": "refusal"}.get(message.stop, usual)


def _envelope(reply: Reply, blocks: list[dict[str, Any]], stop_reason: str | None) -> dict[str, Any]:
    usage = {"input_tokens": reply.usage.input_tokens, "output_tokens": reply.usage.output_tokens}
    head = {"id": "msg_scripted", "type": "message", "role": "assistant", "model": "scripted"}
    return head | {"content": blocks, "stop_reason": stop_reason, "usage": usage}
