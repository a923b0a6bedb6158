"""Reads a message of any provider's format. No two formats give one shape different meanings."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from tukang.errors import UsageError
from tukang.messages import PDF_START, Assistant, Call, Document, Image, Message, Result, Results, User


class System(msgspec.Struct, frozen=True):
    text: str


class ServerTool(msgspec.Struct, frozen=True):
    """A trace of a tool that the provider ran. No other provider would take it."""


Item = User | Assistant | Result | System | ServerTool
_Part = str | Image | Document | Call | Result | ServerTool

_THINKING = ("thinking", "redacted_thinking", "reasoning")
_SERVER_TOOL = re.compile(
    r"server_tool_use|\w+_tool_result|mcp_\w+|tool_search_\w+"
    r"|(web_search|file_search|code_interpreter|image_generation)_call"
)
# How a tool's data reads where a protocol has it travel in the user's role.
_RELAYED = re.compile(r"\AFrom result \d+ above|\A(Images|Files) returned by |<tool_response>")


def as_data(value: Any) -> Any:
    """The official SDKs' objects as the JSON that they were made from."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    if isinstance(value, dict):
        return {name: as_data(item) for name, item in value.items()}
    return [as_data(item) for item in value] if isinstance(value, (list, tuple)) else value


def read_message(message: Any) -> list[Item]:
    """Raises ValueError or TypeError for what it cannot read."""
    if isinstance(message, Assistant) and message.tainted_by:
        return [message, ServerTool()]
    if isinstance(message, Message):
        return [*message.results] if isinstance(message, Results) else [message]
    match data := as_data(message):
        case {"role": "results"} | {"role": _, "text": _} | {"role": "assistant", "calls": _}:
            return read_message(msgspec.convert(data, Message))
        case {"role": "tool" | "function", "content": content}:
            return [_result(data.get("tool_call_id"), data.get("name"), content)]
        case {"role": str(role)} if "parts" not in data:
            said = [data["refusal"]] if data.get("refusal") else []
            older = [{"function": data["function_call"]}] if data.get("function_call") else []
            calls = map(_chat_call, data.get("tool_calls") or older)
            searched = [ServerTool()] if data.get("annotations") or data.get("executed_tools") else []
            return _turn(role, [*_parts(data.get("content")), *_parts(said), *calls, *searched])
        case {"parts": list(parts)}:
            return _turn(data.get("role") or "user", [each for part in parts for each in _gemini(part)])
        case {"type": "function_call", "name": str(name)}:
            return [Assistant(calls=(_call(data.get("call_id"), name, data.get("arguments")),))]
        case {"type": "function_call_output", "call_id": call_id, "output": content}:
            return [_result(call_id, "", content)]
        case {"type": "reasoning"}:
            return []
        case {"type": str(kind)} if _SERVER_TOOL.fullmatch(kind):
            return [ServerTool()]
    raise _unknown("a message", data)


def _unknown(what: str, value: Any) -> UsageError:
    """It names the shape alone, since the content may be confidential."""
    shape = type(value).__name__
    if isinstance(value, dict):
        shape = f"type {value['type']!r}" if "type" in value else f"keys {', '.join(map(str, value))}"
    return UsageError(f"This is not {what} that can be read ({shape:.100})")


def _turn(role: str, parts: list[_Part]) -> list[Item]:
    text, images, documents = _content(parts)
    calls = tuple(part for part in parts if isinstance(part, Call))
    items: list[Item] = [part for part in parts if isinstance(part, (Result, ServerTool))]
    if role in ("assistant", "model") and not (images or documents):
        return [Assistant(text, calls), *items]
    if role in ("system", "developer") and not (images or documents or calls or items):
        return [System(text)]
    if role in ("user", "tool", "function") and not calls:
        return [*items, User(text, images, documents, role != "user" or bool(_RELAYED.search(text)))]
    raise UsageError(f"The role {role!r:.40} is unknown, or cannot have this content")


def _content(parts: list[_Part]) -> tuple[str, tuple[Image, ...], tuple[Document, ...]]:
    return (
        "\n".join(part for part in parts if isinstance(part, str) and part),
        tuple(part for part in parts if isinstance(part, Image)),
        tuple(part for part in parts if isinstance(part, Document)),
    )


def _parts(content: Any) -> Iterator[_Part]:
    for block in content if isinstance(content, list) else [] if content is None else [content]:
        match block:
            case str(text) | {"type": "refusal", "refusal": str(text)}:
                yield text
            case {"type": "text" | "input_text" | "output_text", "text": str(text)}:
                yield text
            case {"type": "tool_use", "name": str(name)}:
                yield _call(block.get("id"), name, block.get("input"))
            case {"type": "tool_result", "tool_use_id": call_id}:
                yield _result(call_id, "", block.get("content"), bool(block.get("is_error")))
            case {"type": "image" | "document", "source": dict(source)}:
                yield _file(
                    source.get("data") if source.get("type") == "base64" else None, block.get("title")
                )
            case {"image_url": {"url": url}} | {"image_url": url}:
                yield _file(url)
            case {"type": "file", "file": dict(file)} | ({"type": "input_file" | "input_image"} as file):
                yield _file(file.get("file_data"), file.get("filename"))
            case {"type": "tool_reference", "tool_name": str(name)}:
                yield name
            case {"type": str(kind)} if _SERVER_TOOL.fullmatch(kind):
                yield ServerTool()
            case {"type": kind} if kind in _THINKING:
                pass
            case _:
                raise _unknown("a kind of content", block)


def _gemini(part: Any) -> Iterator[_Part]:
    """Its SDK takes names in snake case too."""
    if isinstance(part, dict):
        part = {name.replace("_", "").lower(): value for name, value in part.items() if value is not None}
    match part:
        case {"functioncall": {"name": str(name)} as call}:
            yield _call(call.get("id"), name, call.get("args"))
        case {"functionresponse": {"name": str(name)} as given}:
            response = given.get("response") or {}
            is_wrapped = isinstance(response, dict) and [*response] in (["output"], ["error"])
            text = _as_text(next(iter(response.values())) if is_wrapped else response)
            _, images, documents = _content([each for p in given.get("parts") or () for each in _gemini(p)])
            yield Result(
                _id(given.get("id")), name, text, is_wrapped and "error" in response, images, documents
            )
        case {"thought": True}:
            pass
        case str(text) | {"text": str(text)}:
            yield text
        case {"inlinedata": dict(blob)} | {"filedata": dict(blob)}:
            yield _file(blob.get("data"), blob.get("displayName") or blob.get("display_name"))
        case {"executablecode": _} | {"codeexecutionresult": _} | {"toolcall": _} | {"toolresponse": _}:
            yield ServerTool()
        case _ if not isinstance(part, dict) or part.keys() - {"thoughtsignature"}:
            raise _unknown("a kind of content", part)


def _file(data: Any, name: str | None = None) -> Image | Document:
    if isinstance(data, str) and (data.startswith("data:") or ":" not in data):
        data = base64.b64decode(data.rpartition(",")[2].replace("-", "+").replace("_", "/") + "==")
    if not isinstance(data, bytes):
        raise UsageError("An image or a PDF must be given as base64, not by an address or an id")
    return Document.load(data, name) if data.startswith(PDF_START) else Image.load(data)


def _chat_call(call: Any) -> Call:
    match call:
        case {"function": {"name": str(name)} as function}:
            return _call(call.get("id"), name, function.get("arguments"))
    raise _unknown("a call", call)


def _call(call_id: Any, name: str, arguments: Any) -> Call:
    return Call(_id(call_id), name, _as_text(arguments or {}))


def _result(call_id: Any, name: str | None, content: Any, is_error: bool = False) -> Result:
    parts = [*_parts(_as_text(content) if isinstance(content, dict) else content)]
    if any(isinstance(part, (Call, Result)) for part in parts):
        raise UsageError("A result holds a call or another result")
    text, images, documents = _content(parts)
    return Result(_id(call_id), name or "", text, is_error, images, documents)


def _id(given: Any) -> str:
    return "" if given is None else str(given)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
