"""What `tukang mcp` adds to a call, against calling the same server directly. Needs Node.js.

The calls take turns, so that a busy machine slows all alike. The relay is the SDK's client and server,
joined with nothing between them.
"""

import argparse
import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

SERVER = Path(__file__).resolve().parents[1] / "tests/node/node_modules/@modelcontextprotocol"
APP = """
from tukang import Agent, Policy, allow
from tukang.interop import MCP

files = MCP("fs", command="node", args={args}, risk={{"read_text_file": "low", "write_file": "medium"}})
agent = Agent("openai-chat:unused", [files], policy=Policy(allow("write_file", content="x" * 100)))
"""
RELAY = """
import asyncio
from mcp import Client, StdioServerParameters
from mcp.server import Server
from mcp.server.stdio import stdio_server

async def main():
    async with Client(StdioServerParameters(command="node", args={args})) as client, stdio_server() as pipes:
        server = Server(
            "relay",
            on_list_tools=lambda _, params: client.list_tools(),
            on_call_tool=lambda _, params: client.call_tool(params.name, params.arguments),
        )
        await server.run(*pipes, server.create_initialization_options())

asyncio.run(main())
"""


async def measure(folder: Path, calls: int) -> None:
    (root := folder / "root").mkdir()
    (root / "small.txt").write_text("x" * 100)
    (root / "large.txt").write_text("x" * 10_000)
    args = [str(SERVER / "server-filesystem/dist/index.js"), str(root)]
    (folder / "app.py").write_text(APP.format(args=json.dumps(args)))
    direct = StdioServerParameters(command="node", args=args)
    relay = StdioServerParameters(command=sys.executable, args=["-c", RELAY.format(args=json.dumps(args))])
    gateway = StdioServerParameters(
        command=sys.executable,
        args=["-m", "tukang", "mcp", "--agent", "app.py:agent"],
        env={"XDG_STATE_HOME": str(folder / "state")},
        cwd=folder,
    )
    workloads = {
        "Read 100 bytes": ("read_text_file", {"path": str(root / "small.txt")}),
        "Read 10 KB": ("read_text_file", {"path": str(root / "large.txt")}),
        "Write 100 bytes": ("write_file", {"path": str(root / "out.txt"), "content": "x" * 100}),
    }
    print("| Call | Direct, ms | A bare relay adds, ms | The gateway adds, ms | Gateway to direct |")
    print("|-|-|-|-|-|")
    async with Client(direct) as first, Client(relay) as second, Client(gateway) as third:
        for label, (name, arguments) in workloads.items():
            times: list[list[float]] = [[], [], []]
            for _ in range(calls + 50):
                for client, kept in zip((first, second, third), times, strict=True):
                    began = time.perf_counter()
                    result = await client.call_tool(name, arguments)
                    kept.append((time.perf_counter() - began) * 1000)
                    assert not result.is_error, result
            bare, relayed, through = (statistics.median(each[50:]) for each in times)
            added = f"{relayed - bare:.2f} | {through - bare:.2f}"
            print(f"| {label} | {bare:.2f} | {added} | {through / bare:.1f} |")
    print(f"\nLoad average: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=500)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder).resolve(), parser.parse_args().calls))
