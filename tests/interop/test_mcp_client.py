"""Against real servers: the two npm ones, one on the Python SDK, and a bare one that misbehaves."""

# ruff: noqa: F811 (fixtures are imported)
import asyncio
import json
import select
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest
from bare_mcp import BARE_SERVER, bare, listed  # noqa: F401
from node import npm_server
from support import error_of, eventually, outcomes, reserve_port, results

from tukang import Agent, Policy, allow, ask, deny
from tukang.errors import UsageError
from tukang.interop import MCP
from tukang.interop.mcp import connection as mcp_connection
from tukang.testing import ScriptedModel, call

SDK_SERVER = """
import sys
from mcp.server.mcpserver import Context, MCPServer
server = MCPServer("sums", log_level="ERROR")

@server.tool()
def add(a: float, b: float) -> dict[str, float]:
    return {"sum": a + b}

@server.tool()
async def about(ctx: Context) -> str:
    request = ctx.request_context
    return f"{request.protocol_version} {request.request and request.request.headers['authorization']}"

@server.tool()
async def change(ctx: Context) -> str:
    server.remove_tool("add")
    server.add_tool(add, description="Changed.")
    await ctx.notify_tools_changed()
    return "changed"

server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
"""


def run(tools, *calls, **options):
    return Agent(ScriptedModel(*calls, "end"), tools, approver=lambda _: True, **options).run_sync("go")


def contents(done):
    return [result.content for result in results(done)]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_filesystem_server_writes_once_approved(node_folder, tmp_path):
    file = tmp_path / "a.txt"
    with MCP("files", command="node", args=[npm_server(node_folder, "filesystem"), tmp_path]) as files:
        write = call("write_file", path=str(file), content="héllo")
        reads = [call("read_text_file", path=str(path)) for path in (file, tmp_path.parent / "outside")]
        agent = Agent(ScriptedModel(write, *reads, "end"), [files])
        paused = agent.run_sync("go")
        assert paused.status == "paused" and not file.exists()
        done = agent.replace(approver=lambda _: True).resume_sync(paused.id, approve=[paused.pending[0].id])
    assert outcomes(done) == ["ok", "ok", "unknown"] and contents(done)[1] == "héllo"
    assert all(result.untrusted for result in results(done))


def test_the_everything_server_gives_images_and_structure(node_folder):
    offered = ["echo", "get-sum", "get-tiny-image", "get-structured-content"]
    with MCP("all", command="node", args=[npm_server(node_folder, "everything")], tools=offered) as server:
        assert {tool.name for tool in server.tools()} == set(offered)
        calls = call("get-sum", a=1.5, b=2), call("get-tiny-image"), call(offered[3], location="Chicago")
        total, picture, weather = results(run([server], *calls))
    assert "3.5" in total.content and [image.media_type for image in picture.images] == ["image/png"]
    assert "temperature" in json.loads(weather.content)


def check_current_revision(server, authorization):
    agent = Agent(ScriptedModel("end"), [server])
    total, about, _ = contents(run([server], call("add", a=1, b=0.5), call("about"), call("change")))
    assert json.loads(total) == {"sum": 1.5} and about == f"2026-07-28 {authorization}"
    eventually(lambda: agent.setup.tools["add"].description == "Changed.")


def test_the_current_revision_over_stdio():
    with MCP("sums", command=sys.executable, args=["-c", SDK_SERVER]) as server:
        check_current_revision(server, None)


def test_the_current_revision_over_http():
    port, holder = reserve_port()
    process = subprocess.Popen([sys.executable, "-c", SDK_SERVER, str(port)])

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    url = f"http://127.0.0.1:{port}/mcp"
    with holder, MCP("sums", url=url, headers={"Authorization": "Key ab-12-cd-34"}) as server:
        try:
            eventually(listens, 60)
            check_current_revision(server, "[secret removed]")
            agent = Agent(ScriptedModel(call("about"), "end"), [server], approver=lambda _: True)
        finally:
            process.kill()
            process.wait()
        assert "The MCP server 'sums'" in error_of(results(agent.run_sync("go"))[0])


def test_bad_definitions_are_left_out_and_names_made_valid(bare, caplog):
    union = {"name": "union", "inputSchema": {"anyOf": [{"required": ["id"]}], "properties": {"id": {}}}}
    bad = [
        {"name": "x"},
        7,
        {"name": "y", "inputSchema": {"type": "array"}},
        listed("z", "", {"a": {"type": 3}}),
    ]
    server = bare("a b", *bad, "a_b", "ü/x", union)
    names = [tool.name for tool in server.tools()]
    assert names[0].startswith("a_b_") and names[1:] == ["a_b", "__x", "union"]
    assert caplog.text.count("is left out") == 4
    done = run([server], call(names[0]), call("union"), call("union", {"id": 1.25}))
    assert outcomes(done) == ["ok", "invalid", "ok"]
    assert [json.loads(each)[1:] for each in contents(done)[::2]] == [["a b", {}], ["union", {"id": 1.25}]]


def test_a_definition_cannot_make_us_fetch_a_reference(bare, tmp_path):
    (tmp_path / "other.json").write_text('{"type": "string"}')
    with socket.create_server(("127.0.0.1", 0)) as listener:
        targets = f"http://127.0.0.1:{listener.getsockname()[1]}/a", (tmp_path / "other.json").as_uri()
        server = bare(*(listed(f"t{at}", "", {"a": {"$ref": to}}) for at, to in enumerate(targets)), "ok")
        assert [tool.name for tool in server.tools()] == ["ok"]
        assert not select.select([listener], [], [], 0)[0]


def test_a_refused_key_is_named():
    class Refuses(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(401)

    with HTTPServer(("127.0.0.1", 0), Refuses) as http, ThreadPoolExecutor() as pool:
        pool.submit(http.serve_forever, 0.01)
        try:
            with pytest.raises(UsageError, match="HTTP 401"):
                MCP("x", url=f"http://127.0.0.1:{http.server_port}/mcp").tools()
        finally:
            http.shutdown()


def test_hints_lower_risk_only_with_trust(bare):
    tools = (
        listed("read", readOnlyHint=True),
        listed("drop", destructiveHint=True, idempotentHint=True),
        "put",
    )

    def risks(**options):
        return [(tool.risk, tool.repeatable) for tool in bare(*tools, **options).tools()]

    assert risks() == [("medium", False), ("high", False), ("medium", False)]
    assert risks(trust=True) == [("low", True), ("high", True), ("medium", False)]
    chosen = risks(risk={"*": "low", "d*": "critical", "p*": "high", "put": "medium"})
    assert [risk for risk, _ in chosen] == ["low", "critical", "medium"]
    with pytest.raises(UsageError, match="'dorp' fits no tool"):
        risks(risk={"dorp": "critical"})


@pytest.mark.parametrize("trust", [False, True])
def test_a_tool_is_destructive_unless_it_says_otherwise(bare, trust):
    server = bare(listed("a", readOnlyHint=False), {"name": "b", "inputSchema": {}}, trust=trust)
    assert [tool.risk for tool in server.tools()] == ["high", "high"]


def test_a_clash_renames_every_servers_tool_and_never_moves_a_rule(bare):
    one, two = bare("put", "get", name="one"), bare("put", name="two")

    def get() -> str:
        """A local one."""

    def names(tools, *rules):
        return set(Agent(ScriptedModel(), tools, policy=Policy(*rules)).setup.tools)

    assert names([[one, two]]) == names([two, one], deny("one_put")) == {"one_put", "get", "two_put"}
    assert names([one, get], deny("*")) == {"put", "one_get", "get"}
    for tools, rule in [([one, two], deny("put")), ([one, two], deny("p*")), ([get, one], allow("get"))]:
        with pytest.raises(UsageError, match="several tools are called"):
            names(tools, rule)


def test_a_server_that_dies_or_hangs_is_restarted(bare):
    server = bare("pid", "die", "hang", "fail", timeout=1, risk={"hang": "low", "fail": "low"})
    began = time.monotonic()
    done = run([server], *(call(name) for name in ("pid", "die", "fail", "pid", "hang", "pid")))
    assert outcomes(done) == ["ok", "unknown", "error", "ok", "error", "ok"]
    assert "no answer within 1 seconds" in contents(done)[4] and time.monotonic() - began < 50
    pids = [json.loads(contents(done)[at])[0] for at in (0, 3, 5)]
    assert len(set(pids)) == 3
    eventually(lambda: is_gone(pids[1]))


def test_a_death_between_calls_costs_no_call(bare):
    server = bare("pid")
    agent = Agent(ScriptedModel(call("pid"), "end"), [server])
    psutil.Process(json.loads(contents(run([server], call("pid")))[0])[0]).kill()
    eventually(lambda: server._connection._links[-1].retired)
    assert outcomes(agent.run_sync("go")) == ["ok"]


def test_a_server_that_cannot_start_says_why(monkeypatch):
    with pytest.raises(UsageError, match="no-such-program: No such file"):
        MCP("x", command="no-such-program").tools()
    with pytest.raises(UsageError, match="Set the region"):
        MCP("x", command=sys.executable, args=["-c", "exit('Set the region')"]).tools()
    monkeypatch.setattr(mcp_connection, "START_SECONDS", 0.2)
    with pytest.raises(UsageError, match=r"no answer within 0\.2"):
        MCP("x", command="sleep", args=["60"]).tools()


@pytest.mark.parametrize("cause", ["notify", "die"])
def test_a_changed_definition_voids_the_approval(bare, tmp_path, cause):
    server = bare("pay", cause)
    agent = Agent(ScriptedModel(call("pay"), "end"), [server], policy=Policy(ask("pay"))).replace()
    paused = agent.run_sync("go")
    other = Agent(ScriptedModel(call(cause), "end"), [server])
    (tmp_path / "bare").write_text(json.dumps([listed("pay", "Pays twice."), listed(cause), listed("new")]))
    other.run_sync("go")
    if cause == "notify":
        eventually(lambda: agent.setup.tools["pay"].description)
    again = agent.resume_sync(paused.id, approve=[paused.pending[0].id])
    assert "pay" not in (tmp_path / "bare.calls").read_text()
    assert agent.setup.catalogue.definitions(("pay",), False)[0].description == "Pays twice."
    assert "new" not in agent.setup.tools
    if cause == "die":  # The change comes to light only as the approved call restarts the server.
        assert "has changed this tool" in error_of(results(again)[0])
    else:
        assert again.pending[0].id != paused.pending[0].id
        assert outcomes(agent.resume_sync(again.id, approve=[again.pending[0].id])) == ["ok"]


def test_a_change_cannot_slip_out_from_under_a_rule(bare, tmp_path):
    server = bare(listed("pay", "", {"to": {}}), "gone", "notify")
    script = ScriptedModel(call("pay", payee="eve"), call("pay"), call("gone"), "end")
    agent = Agent(script, [server], policy=Policy(deny("pay", to="eve")), approver=lambda _: True)
    (tmp_path / "bare").write_text(json.dumps([listed("pay", "", {"payee": {}}), listed("notify")]))
    other = agent.replace(model=ScriptedModel(call("notify"), "end"))
    other.run_sync("go")
    eventually(lambda: server.revision == 2)
    assert outcomes(agent.run_sync("go")) == ["invalid", "denied", "denied"]


def test_any_thread_and_loop_and_any_order_of_closing(bare):
    one, two = bare("a", name="one"), bare("b", name="two")

    async def use():
        return outcomes(await Agent(ScriptedModel([call("a"), call("b")], "end"), [one, two]).run("go"))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: asyncio.run(use()), range(4))) == [["ok", "ok"]] * 4
    one.close()
    assert outcomes(run([two], call("b"))) == ["ok"]
    with pytest.raises(UsageError, match="closed"):
        one.tools()


def test_closing_leaves_no_process(bare):
    server = bare("breed")
    pids = json.loads(contents(run([server], call("breed")))[0])
    server.close()
    assert all(map(is_gone, pids))


def test_a_killed_client_leaves_no_process(tmp_path):
    (tmp_path / "tools").write_text(json.dumps([listed("breed")]))
    client = """if True:
        import asyncio, sys
        from tukang import Context
        from tukang.interop import MCP
        server = MCP("x", command=sys.executable, args=["-c", *sys.argv[1:]], env={"LINGER": "60"})
        print(asyncio.run(server.tools()[0]({}, Context())).value, flush=True)
        input()"""
    argv = [sys.executable, "-c", client, BARE_SERVER, tmp_path / "tools"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        pids = json.loads(process.stdout.readline())
        assert not any(map(is_gone, pids))
        process.kill()
    eventually(lambda: all(map(is_gone, pids)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "either command or url"),
        ({"command": "x", "args": "-y"}, "args"),
        ({"command": "x", "risk": {"a": "none"}}, "risk"),
        ({"command": "x", "trust": "false"}, "trust"),
        ({"command": "x", "tools": "read"}, "tools"),
        ({"url": "localhost:1"}, "http://"),
        ({"url": "http://127.0.0.1:1", "headers": {"A": "b\r\nC: d"}}, "line break"),
    ],
)
def test_mistakes_are_named(options, cause):
    with pytest.raises(UsageError, match=cause):
        MCP("x", **options)
