"""A server's instructions, resources and prompts, for a gateway. Each read is a call to a tool."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Literal

import mcp
import mcp_types as types

from tukang.core.context import Context
from tukang.errors import ToolError
from tukang.interop.mcp.connection import Connection, submit
from tukang.interop.mcp.data import presented, valid_name
from tukang.interop.mcp.paging import all_pages
from tukang.interop.mcp.relay import pass_on
from tukang.tools.tool import AnyTool, Tool, ToolResult

Shelf = Literal["resources", "resource_templates", "prompts"]
_KEYS = {"resources": "uri", "resource_templates": "uri_template", "prompts": "name"}
_TEXT = {"type": "string"}
_URI = {"properties": {"uri": _TEXT}, "required": ["uri"]}
_PROMPT = {
    "properties": {"name": _TEXT, "arguments": {"type": "object", "additionalProperties": _TEXT}},
    "required": ["name"],
}


class Library:
    def __init__(self, name: str, prefix: str, connection: Connection, is_open: bool) -> None:
        self.name, self.prefix, self._connection = name, prefix, connection
        link = submit(connection.ready()).result()
        self.instructions, offered = link.client.instructions or "", link.client.server_capabilities
        self._listed: dict[Shelf, dict[str, Any]] = {}
        self.tools: dict[Shelf, AnyTool] = {}
        if is_open and offered.resources:
            # What the client composes can carry data out. An address that the server listed cannot.
            self.tools["resources"] = self._tool("read_resource", _URI, self._read_listed, outward=False)
            self.tools["resource_templates"] = self._tool("read_template", _URI, self._read, outward=True)
        if is_open and offered.prompts:
            self.tools["prompts"] = self._tool("get_prompt", _PROMPT, self._prompt, outward=True)

    async def listed(self, shelf: Shelf) -> dict[str, Any]:
        async def fetch(client: mcp.Client) -> dict[str, Any]:
            try:
                return await all_pages(getattr(client, f"list_{shelf}"), shelf, _KEYS[shelf])
            except mcp.MCPError as error:
                if error.code != types.METHOD_NOT_FOUND:
                    raise
                return {}

        self._listed[shelf] = found = await self._request(fetch)
        return found

    def had(self, shelf: Shelf, key: str) -> bool:
        """When it was last listed."""
        return key in self._listed.get(shelf, ())

    def _tool(self, name: str, schema: dict[str, Any], read: Callable[..., Any], outward: bool) -> AnyTool:
        return Tool.from_schema(
            valid_name(f"{self.name}_{name}"),
            f"Reads from the MCP server {self.name}.",
            schema,
            read,
            risk="low",
            untrusted=True,
            outward=outward,
            timeout=self._connection.longest_call,
        )

    async def _request[T](self, send: Callable[[mcp.Client], Awaitable[T]]) -> T:
        return await asyncio.wrap_future(submit(self._connection.read(send)))

    async def _read_listed(self, arguments: dict[str, Any], context: Context) -> ToolResult:
        if not self.had("resources", arguments["uri"]):
            raise ToolError("The server does not list this resource.")
        return await self._read(arguments, context)

    async def _read(self, arguments: dict[str, Any], context: Context) -> ToolResult:
        result = await self._request(lambda client: client.read_resource(arguments["uri"]))
        return _recorded(context, result, [types.EmbeddedResource(resource=each) for each in result.contents])

    async def _prompt(self, arguments: dict[str, Any], context: Context) -> ToolResult:
        result = await self._request(lambda client: client.get_prompt(**arguments))
        return _recorded(context, result, [message.content for message in result.messages])


def _recorded(context: Context, result: types.Result, blocks: list[Any]) -> ToolResult:
    parts = {"contents", "messages", "description"}
    pass_on(context.call_id, result.model_dump(mode="json", by_alias=True, exclude_none=True, include=parts))
    return presented(types.CallToolResult(content=blocks), harmless=True)
