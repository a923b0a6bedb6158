"""The server's side of the Gemini API. It shares no code with the client that it is there to test."""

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
from tukang.testing.script import pieces, rejection

PATH = "/models/"
MODEL_CLASS = "Gemini"

_SIGNATURE = "c2NyaXB0ZWQ="
_CAUSES = {"context_full": "The input token count is too high. ", "quota": "spend_limit_exceeded. "}


def read_request(body: dict[str, Any]) -> Request:
    tools = tuple(
        Definition(_name(each["name"]), each.get("description", ""), each.get("parametersJsonSchema", {}))
        for group in body.get("tools", ())
        for each in group.get("functionDeclarations", ())
    )
    config = body.get("toolConfig", {}).get("functionCallingConfig", {})
    if not tools and (config or body.get("tools") in ([], [{"functionDeclarations": []}])):
        raise rejection("tools or functionCallingConfig is given without declarations")
    schema = body.get("generationConfig", {}).get("responseJsonSchema")
    if schema and config.get("mode") == "ANY":
        raise rejection("forced function calling cannot have a response schema")
    messages: list[Message] = []
    used_ids: set[str] = set()
    for content in body["contents"]:
        messages.append(_message(content, messages[-1] if messages else None, used_ids))
    request = Request(messages, _text(body.get("systemInstruction", {}).get("parts", [])), tools)
    request.output = Definition("answer", "", schema) if schema else None
    if config.get("mode") == "ANY":
        request.tool_choice, request.only_tool = "required", config.get("allowedFunctionNames", [None])[0]
    elif config.get("mode") == "NONE":
        request.tool_choice = "none"
    return request


def _message(content: dict[str, Any], before: Message | None, used_ids: set[str]) -> Message:
    parts = content["parts"]
    if not parts or {"text": ""} in parts or content["role"] not in ("user", "model"):
        raise rejection("a content is empty, or has an unknown role")
    if content["role"] == "model":
        calling = [part for part in parts if "functionCall" in part]
        if calling and not (isinstance(before, User | Results) and calling[0].get("thoughtSignature")):
            raise rejection("a call turn must follow a user or response turn, and its first call be signed")
        return Assistant(_text(parts), tuple(_call(part["functionCall"], used_ids) for part in calling))
    responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
    if not responses:
        return User(_text(parts), *_files(parts))
    calls = before.calls if isinstance(before, Assistant) else ()
    if not len(calls) == len(responses) == len(parts):
        raise rejection("a response turn must hold one response for each call, and nothing else")
    return Results(tuple(map(_result, calls, responses, strict=False)))


def _text(parts: list[dict[str, Any]]) -> str:
    return "".join(part.get("text", "") for part in parts if not part.get("thought"))


def _files(parts: list[dict[str, Any]]) -> tuple[tuple[Image, ...], tuple[Document, ...]]:
    blobs = [part["inlineData"] for part in parts if "inlineData" in part]
    files = [(blob["mimeType"], b64decode(blob["data"])) for blob in blobs]
    images = tuple(Image(kind, data) for kind, data in files if kind != "application/pdf")
    return images, tuple(Document.load(data) for kind, data in files if kind == "application/pdf")


def _name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}", name):
        raise rejection(f"{name!r} is not a valid tool name")
    return name


def _call(wire: dict[str, Any], used_ids: set[str]) -> Call:
    """Ids are optional here, so a call that has none of its own gets one."""
    if not isinstance(wire["args"], dict):
        raise rejection(f"the arguments of {wire['name']!r} are not an object")
    call_id = wire.get("id", "")
    if not call_id or call_id in used_ids:
        call_id += f"#{len(used_ids)}"
    used_ids.add(call_id)
    return Call(call_id, _name(wire["name"]), json.dumps(wire["args"], separators=(",", ":")))


def _result(call: Call, wire: dict[str, Any]) -> Result:
    response = wire["response"]
    if wire["name"] != call.name or call.id.partition("#")[0] != wire.get("id", "").partition("#")[0]:
        raise rejection(f"the response for {wire['name']!r} does not match its call")
    if '"$ref":' in json.dumps(response):
        raise rejection("a response refers to a part that does not exist")
    value = response.get("error", response.get("output", response))
    text = value if isinstance(value, str) else json.dumps(value)
    return Result(call.id, call.name, text, "error" in response, *_files(wire.get("parts", [])))


def wants_stream(path: str, body: dict[str, Any]) -> bool:
    return ":streamGenerateContent" in path and "alt=sse" in path


def whole(reply: Reply) -> dict[str, Any]:
    text = [{"text": reply.message.text}] if reply.message.text else []
    return _last(reply, text + _call_parts(reply.message))


def events(reply: Reply) -> Iterator[dict[str, Any] | str]:
    for part in [{"text": piece} for piece in pieces(reply.message.text)] + _call_parts(reply.message):
        yield {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
    yield _last(reply, [{"text": ""}])


def error(problem: ModelError) -> dict[str, Any]:
    return {"error": {"message": _CAUSES.get(problem.kind, "") + str(problem)}}


def _arguments(call: Call) -> dict[str, Any] | None:
    try:
        arguments = json.loads(call.arguments or "{}")
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None


def _malformed(message: Assistant) -> Call | None:
    return next((call for call in message.calls if _arguments(call) is None), None)


def _call_parts(message: Assistant) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = [
        {
            "functionCall": {
                "name": call.name,
                "args": _arguments(call),
                **({"id": call.id} if call.id else {}),
            }
        }
        for call in message.calls
        if _arguments(call) is not None or message.stop != "end"
    ]
    if parts:
        parts[0]["thoughtSignature"] = _SIGNATURE
    return parts


def _last(reply: Reply, parts: list[dict[str, Any]]) -> dict[str, Any]:
    reason = {"end": "STOP", "cut": "MAX_TOKENS", "refused": "SAFETY"}[reply.message.stop]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": reason}
    if reason == "STOP" and (call := _malformed(reply.message)):
        candidate["finishReason"] = "MALFORMED_FUNCTION_CALL"
        candidate["finishMessage"] = f"Malformed function call: {call.name}({call.arguments})"
    usage = {"promptTokenCount": reply.usage.input_tokens, "candidatesTokenCount": reply.usage.output_tokens}
    return {"candidates": [candidate], "usageMetadata": usage | {"totalTokenCount": reply.usage.total_tokens}}
