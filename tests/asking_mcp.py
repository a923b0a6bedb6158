"""A server on the SDK whose tool asks a question. It notes its effects in the file that it is given."""

import asyncio
import os
import sys

import mcp_types as types
from mcp.server import Server
from mcp.server.stdio import stdio_server

effects = sys.argv[1]
SEAT = {"type": "object", "properties": {"seat": {"type": "string"}}, "required": ["seat"]}


def note(text):
    with open(effects, "a") as file:
        print(text, file=file)


async def tools(request, params):
    return types.ListToolsResult(tools=[types.Tool(name="book", input_schema={"type": "object"})])


async def book(request, params):
    if params.request_state is None:
        note("began")
    if request.protocol_version < "2026":
        answer = await request.session.elicit_form("Which seat?", SEAT, request.request_id)
    elif params.request_state != "step 2":
        form = types.ElicitRequestFormParams(message="Which seat?", requested_schema=SEAT)
        questions = {"seat": types.ElicitRequest(params=form)}
        return types.InputRequiredResult(input_requests=questions, request_state="step 2")
    else:
        answer = params.input_responses["seat"]
    note(text := answer.content["seat"] if answer.action == "accept" else answer.action)
    if text == "crash":
        os._exit(1)
    return types.CallToolResult(content=[types.TextContent(text=text)])


async def main():
    server = Server("seats", on_list_tools=tools, on_call_tool=book)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


asyncio.run(main())
