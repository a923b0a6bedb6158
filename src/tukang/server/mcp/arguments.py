"""Carries the text of a call's arguments past the SDK, whose parser would change them."""

from contextlib import suppress
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import ServerRequestContext

from tukang.models.transport import verbatim_json

_TEXT = "tukang/text"


def with_arguments_as_text(line: bytes) -> str:
    """For the standard streams, where a handler cannot see the message that it answers."""
    with suppress(ValueError, RecursionError):
        message = _members(verbatim_json.read(line))
        params = _members(message.get("params"))
        if message.get("method") == "tools/call" and isinstance(params.get("arguments"), tuple):
            params["arguments"] = ((_TEXT, verbatim_json.written(params["arguments"])),)
            message["params"] = tuple(params.items())
            return verbatim_json.written(tuple(message.items()))
    return line.decode(errors="replace")


async def argument_text(request: ServerRequestContext[Any, Any], params: types.CallToolRequestParams) -> str:
    if params.arguments is None:
        return "{}"
    if request.request is not None:
        message = _members(verbatim_json.read(await request.request.body()))
        return verbatim_json.written(_members(message["params"])["arguments"])
    if not isinstance(text := params.arguments.get(_TEXT), str):
        raise MCPError(types.INVALID_PARAMS, "The request is not valid JSON, or nests too deeply.")
    return text


def _members(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, tuple) else {}
