"""A server on the SDK that has all that a gateway passes on."""

import mcp_types as types
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("trips", instructions="Book early.", log_level="ERROR")


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
async def count(ctx: Context) -> int:
    await ctx.report_progress(1, 2, "half")
    return 7


@server.resource("notes://today")
def today() -> str:
    return "x" * 30_000


@server.resource("trips://{city}")
def trip(city: str) -> bytes:
    return city.encode()


@server.prompt()
def plan(city: str) -> str:
    return f"Plan a day in {city}."


server.run()
