"""What `tukang mcp` adds to a call, against calling the same server directly. Needs Node.js.

The calls take turns, so that a busy machine slows both alike.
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


async def measure(folder: Path, calls: int) -> None:
    (root := folder / "root").mkdir()
    (root / "small.txt").write_text("x" * 100)
    (root / "large.txt").write_text("x" * 10_000)
    args = [str(SERVER / "server-filesystem/dist/index.js"), str(root)]
    (folder / "app.py").write_text(APP.format(args=json.dumps(args)))
    direct = StdioServerParameters(command="node", args=args)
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
    print("| Call | Direct, ms | Through the gateway, ms | Added, ms | Ratio |\n|-|-|-|-|-|")
    async with Client(direct) as first, Client(gateway) as second:
        for label, (name, arguments) in workloads.items():
            times: tuple[list[float], list[float]] = [], []
            for _ in range(calls + 50):
                for client, kept in zip((first, second), times, strict=True):
                    began = time.perf_counter()
                    result = await client.call_tool(name, arguments)
                    kept.append((time.perf_counter() - began) * 1000)
                    assert not result.is_error, result
            bare, through = (statistics.median(each[50:]) for each in times)
            print(f"| {label} | {bare:.2f} | {through:.2f} | {through - bare:.2f} | {through / bare:.1f} |")
    print(f"\nLoad average: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=500)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder).resolve(), parser.parse_args().calls))
