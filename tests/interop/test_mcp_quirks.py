"""Old servers, paging and patterns."""

import json
import subprocess
import sys
from pathlib import Path
from shutil import which
from types import SimpleNamespace

import pytest
from support import require, results

from tukang import Agent, Tool
from tukang.errors import ToolError
from tukang.interop import MCP
from tukang.interop.mcp.paging import all_pages
from tukang.testing import ScriptedModel, call

OLD_SERVER = """
from pydantic._internal import _typing_extra
_typing_extra.eval_type_backport = None  # It imports this name, which today's pydantic has dropped.
from mcp.server.fastmcp import FastMCP
server = FastMCP("old")

@server.tool()
def add(a: int, b: int) -> int:
    return a + b

server.run()
"""


def test_a_server_on_the_sdk_of_2025():
    python = Path(sys.prefix, "old-mcp/bin/python")
    require(python.exists(), "Needs `make .venv/old-mcp`.")
    with MCP("old", command=python, args=["-c", OLD_SERVER], risk={"add": "low"}) as server:
        done = Agent(ScriptedModel(call("add", a=2, b=3), "end"), [server]).run_sync("go")
    assert [result.content for result in results(done)] == ["5"]


@pytest.mark.parametrize(
    "pages",
    [
        [("a", ""), ("b", None)],
        [("a", "1"), ("", "2"), ("b", None)],
        [("a", "same"), ("b", "same"), ("c", None)],
        [("a", "stuck"), ("a", "stuck")],
    ],
)
async def test_a_cursor_is_opaque(pages):
    left, sent = list(pages), []

    async def fetch(cursor):
        sent.append(cursor)
        names, following = left.pop(0)
        return SimpleNamespace(tools=[SimpleNamespace(name=name) for name in names], next_cursor=following)

    assert set(await all_pages(fetch, "tools", "name")) == set("".join(names for names, _ in pages))
    assert sent == [None, *(cursor for _, cursor in pages[:-1])]


def test_patterns_match_what_they_match_in_node():
    require(which("node"), "Needs node.")
    patterns = [r"^[\w-\.]+$", r"^[\s-_]$", r"^[a-\d]$", "a{,", "^{x}$", r"\e", r"\<", "^[a&&b]$", "^[+--]$"]
    patterns += ["^[[]$", "^a{2}$", "^[^-a]$", "^[a-c-e]$", r"^[\u0061-\u0063]$", "^[~~]$", "[^]", r"\{x\}"]
    texts = ["a.b-c", "a b", "-", "_", "a{,", "{x}", "e", "<", "&", ",", "[", "aa", "a", "b", "d", "5", "~"]
    script = "const [p, t] = JSON.parse(process.argv[1]); console.log(JSON.stringify("
    script += "p.map((each) => t.filter((text) => new RegExp(each).test(text)))))"
    expected = json.loads(subprocess.check_output(["node", "-e", script, json.dumps([patterns, texts])]))

    def fits(pattern, text):
        tool = Tool.from_schema("t", "", {"properties": {"a": {"pattern": pattern}}}, lambda _: None)
        try:
            return bool(tool.validate(json.dumps({"a": text})))
        except ToolError:
            return False

    assert [[text for text in texts if fits(pattern, text)] for pattern in patterns] == expected
