"""`tukang mcp` as a real process, against the official clients."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys

import httpx2
import mcp_types as types
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from node import node_folder, npm_server  # noqa: F401
from support import command, tukang

from tukang import Agent
from tukang.errors import RunError
from tukang.journal import open_journal
from tukang.journal.sql import audit

APP = """
import asyncio, os, subprocess
from decimal import Decimal
from pathlib import Path
from tukang import Agent, Context, tool
from tukang.errors import UnknownOutcomeError
from tukang.messages import Image

print("imported", flush=True)
both = asyncio.Barrier(2)

def note(text):
    with open("effects", "a") as file:
        file.write(text + "\\n")

@tool(risk="low")
def who(context: Context):
    "Who calls."
    print("noise")
    subprocess.run(["echo", "more noise"])
    return {"principal": context.principal, "roles": sorted(context.roles), "pid": os.getpid()}

@tool(risk="low")
async def meet():
    "Returns once two have called it."
    await both.wait()
    return Image.load(bytes.fromhex(
        "89504e470d0a1a0a0000000d4948445200000001000000010100000000376ef9240000"
        "000a49444154789c636000000002000148afa4710000000049454e44ae426082"
    ))

@tool(risk="low", untrusted=True)
def page():
    "A long page."
    return "a" * 20_000 + "end"

@tool(risk="medium")
def save(text: str):
    "Saves."
    note(text)
    if text == "lost":
        raise UnknownOutcomeError("No answer.")

@tool(risk="medium")
async def hang():
    "Never ends."
    note("hang")
    await asyncio.sleep(60)

@tool(risk="high")
def send(text: str):
    "Sends."
    note(text)
    return "sent"

@tool
def pay(amount: Decimal, to: str):
    "Pays."
    note(str(amount))

agent = Agent("openai-chat:m", [who, meet, page, save, hang, send, pay])
"""
TYPESCRIPT = """
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
const { url, headers, stdio } = JSON.parse(process.argv[1]);
for (const transport of [
  new StdioClientTransport(stdio),
  new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }),
]) {
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { approve: true } }));
  await client.connect(transport);
  const { tools } = await client.listTools();
  const { content } = await client.callTool({ name: "send", arguments: { text: "ts" } });
  console.log(tools.length, content[0].text);
  await client.close();
}
"""
YES = types.ElicitResult(action="accept", content={"approve": True})
OWN = ("--agent", "app.py:agent", "--journal", "runs.db")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "effects").touch()
    return tmp_path


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """One HTTP server: its folder, its address and the header that opens it."""
    folder = tmp_path_factory.mktemp("served")
    (folder / "app.py").write_text(APP)
    (folder / "effects").touch()
    env = {name: value for name, value in os.environ.items() if not name.startswith("TUKANG_")}
    line = command("mcp", *OWN, "--http", "--port", 0)
    with subprocess.Popen(line, cwd=folder, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            token, url = (process.stderr.readline().split()[-1] for _ in range(2))
            yield folder, url, {"Authorization": f"Bearer {token}"}
        finally:
            process.terminate()
        assert process.wait(30) == 0


def stdio(folder, *arguments, **options):
    program, *rest = command("mcp", *arguments)
    return Client(StdioServerParameters(command=program, args=rest, cwd=folder), **options)


@contextlib.asynccontextmanager
async def over_http(served, **options):
    async with (
        httpx2.AsyncClient(headers=served[2], trust_env=False, timeout=30) as http,
        Client(streamable_http_client(served[1], http_client=http), **options) as client,
    ):
        yield client


def effects(folder):
    return (folder / "effects").read_text().split()


def pending(folder):
    return audit.pending(open_journal(str(folder / "runs.db")))


async def until(condition):
    async with asyncio.timeout(20):
        while not (found := condition()):
            await asyncio.sleep(0.02)
    return found


def text(result):
    return result.content[0].text


async def test_results_hints_paging_and_taint(folder):
    async with stdio(folder, *OWN, "--principal", "ana", "--role", "ops", "--wait", 0) as client:
        hints = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
        assert [name for name in hints if hints[name].read_only_hint] == [
            "who",
            "meet",
            "page",
            "read_result",
        ]
        assert hints["send"].destructive_hint and not hints["send"].idempotent_hint
        who = (await client.call_tool("who")).structured_content
        assert (who["principal"], who["roles"]) == ("ana", ["ops"])
        met = await asyncio.gather(client.call_tool("meet"), client.call_tool("meet"))
        assert [result.content[1].data[:5] for result in met] == ["iVBOR"] * 2
        assert (await client.call_tool("save", {"txt": 1})).is_error
        with pytest.raises(MCPError, match="save"):
            await client.call_tool("saev")
        assert not (await client.call_tool("save", {"text": "before"})).is_error
        call_id = text(await client.call_tool("page")).split("'")[1]
        assert text(await client.call_tool("read_result", {"id": call_id, "offset": 19_999})) == "aend"
        assert "waits" in text(await client.call_tool("save", {"text": "after"}))
    assert effects(folder) == ["before"]
    assert [question.tainted_by for question in pending(folder)] == ["page"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_approval_in_the_client(served, mode):
    asked, answers = [], []

    async def answer(context, params):
        asked.append(params.message)
        return answers.pop()

    async def call(name, value, given):
        answers.append(given)
        return text(await client.call_tool(name, {"text": value}))

    folder = served[0]
    (folder / "effects").write_text("")
    async with over_http(served, mode=mode, elicitation_callback=answer) as client:
        assert client.protocol_version == {"auto": "2026-07-28", "legacy": "2025-11-25"}[mode]
        assert "denied" in await call("send", "no\u202e", types.ElicitResult(action="decline"))
        assert '"text": "no\\u202e"' in asked[0]
        assert "waits" in await call("send", "yes", types.ElicitResult(action="cancel"))
        assert "waits" in await call("send", "yes", types.ElicitResult(action="accept", content={}))
        assert await call("send", "yes", YES) == "sent"
        assert asked[1] == asked[2] == asked[3]
        assert effects(folder) == ["yes"]


async def test_an_answer_serves_only_its_own_question(served):
    async def never(context, params):
        raise AssertionError

    async def call(value, answers=None):
        return await client.session.call_tool(
            "send", {"text": value}, input_responses=answers, allow_input_required=True
        )

    (served[0] / "effects").write_text("")
    async with over_http(served, elicitation_callback=never) as client:
        answers = dict.fromkeys((await call("shown")).input_requests, YES)
        assert (await call("other", answers)).result_type == "input_required"
        assert text(await call("shown", answers)) == "sent"
        assert (await call("shown", answers)).result_type == "input_required"
    assert effects(served[0]) == ["shown"]


async def test_a_call_given_up_while_it_runs_is_not_repeated(served):
    async def yes(context, params):
        assert "may or may not have taken effect" in params.message
        return YES

    (served[0] / "effects").write_text("")
    async with over_http(served, elicitation_callback=yes) as client:
        hanging = asyncio.create_task(client.call_tool("hang"))
        await until(lambda: effects(served[0]))
        hanging.cancel()
        assert "Not run again" in text(await client.call_tool("hang"))
    assert effects(served[0]) == ["hang"]


async def test_questions_and_unknown_outcomes_outlive_a_kill(folder):
    async with stdio(folder, *OWN, "--wait", 0) as client:
        first = await client.call_tool("send", {"text": "once"})
        assert first.is_error and text(await client.call_tool("send", {"text": "once"})) == text(first)
        assert "unknown" in text(await client.call_tool("save", {"text": "lost"}))
        hanging = asyncio.create_task(client.call_tool("hang"))
        await until(lambda: "hang" in effects(folder))
        os.kill((await client.call_tool("who")).structured_content["pid"], signal.SIGKILL)
        with pytest.raises(MCPError):
            await hanging
    (question,) = pending(folder)
    approved = tukang("approve", question.id, "--journal", "runs.db", cwd=folder)
    assert approved.returncode == 0 and "resume" not in approved.stderr
    with pytest.raises(RunError, match="Toolbox or an MCP client"):
        await Agent("openai-chat:m", journal=str(folder / "runs.db")).resume(question.run_id)
    answers = [types.ElicitResult(action="accept", content={"outcome": "Run it again"}), YES, YES]

    async def answer(context, params):
        return answers.pop()

    async with stdio(folder, *OWN, elicitation_callback=answer) as client:
        assert text(await client.call_tool("send", {"text": "once"})) == "sent"
        assert "Not run again" in text(await client.call_tool("hang"))
        assert "Not run again" in text(await client.call_tool("save", {"text": "lost"}))
        assert effects(folder) == ["lost", "hang", "once"]
        await client.call_tool("save", {"text": "lost"})
    assert effects(folder) == ["lost", "hang", "once", "lost"]


async def test_a_write_through_the_gateway_waits_and_runs_once(tmp_path, node_folder):  # noqa: F811
    (root := tmp_path / "root").mkdir()
    server = {"command": "node", "args": [npm_server(node_folder, "filesystem"), str(root)]}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"fs": server}}))
    journal = ("--journal", "runs.db")

    async def yes(context, params):
        return YES

    async with stdio(
        tmp_path, "--mcp", "mcp.json", *journal, "--no-elicit", elicitation_callback=yes
    ) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert "calculate" not in names
        (write,) = (name for name in names if name.endswith("write_file"))
        arguments = {"path": str(root / "a.txt"), "content": "hello"}
        abandoned, *waiting = (asyncio.create_task(client.call_tool(write, arguments)) for _ in range(3))
        (question,) = await until(lambda: pending(tmp_path))
        abandoned.cancel()
        assert not (root / "a.txt").exists()
        await asyncio.to_thread(tukang, "approve", question.id, "--by", "ana", *journal, cwd=tmp_path)
        assert not any(result.is_error for result in await asyncio.gather(*waiting))
    assert (root / "a.txt").read_text() == "hello"
    (events,) = audit.histories(open_journal(str(tmp_path / "runs.db")))
    assert [event.type for event in events].count("call") == 1
    log = tukang("audit", *journal, cwd=tmp_path).stdout
    assert "write_file" in log and "ana" in log


def test_the_typescript_client(served, folder, node_folder):  # noqa: F811
    spawned = {"command": sys.executable, "args": command("mcp", *OWN)[1:], "cwd": str(folder)}
    given = json.dumps({"url": served[1], "headers": served[2], "stdio": spawned})
    line = ["node", "--input-type=module", "-e", TYPESCRIPT, given]
    done = subprocess.run(line, cwd=node_folder, capture_output=True, text=True, timeout=60)
    assert done.stdout == "8 sent\n" * 2, done.stderr
    assert effects(folder) == ["ts"]


def test_only_protocol_reaches_stdout(folder):
    meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {}}
    params = {"name": "who", "_meta": {f"io.modelcontextprotocol/{name}": meta[name] for name in meta}}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command("mcp", *OWN), cwd=folder, text=True, **pipes) as process:
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        print(json.dumps(request), file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["id"] == 1
        assert process.communicate(timeout=20) == ("", "imported\nnoise\nmore noise\n")


@pytest.mark.parametrize(
    ("headers", "size", "status"),
    [
        ({"Authorization": ""}, 1, 401),
        ({"Authorization": "Bearer wrong"}, 1, 401),
        ({"Origin": "https://other.test"}, 1, 403),
        ({"Host": "other.test"}, 1, 421),
        ({}, 5_000_000, 413),
    ],
)
def test_http_guards(served, headers, size, status):
    with httpx2.Client(headers=served[2], trust_env=False, timeout=30) as http:
        assert http.post(served[1], headers=headers, json="x" * size).status_code == status


WRITTEN = [
    b'{"amount": 12345678901234567.89, "to": "a"}',
    b'{"amount": 1, "amount": 1000, "to": "a"}',
    b'{"amount": 1, "to": "Jos\xe9"}',
    b'{"amount": NaN, "to": "a"}',
]
OPENING = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
INITIALIZE = json.dumps({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": OPENING}).encode()
INITIALIZED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}'
PAY = b'{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"pay","arguments":%b}}'


def test_arguments_arrive_as_written_over_stdio(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command("mcp", *OWN), cwd=folder, bufsize=0, **pipes) as process:
        process.stdin.write(INITIALIZE + b"\n" + INITIALIZED + b"\n")
        process.stdout.readline()
        replies = []
        for number, arguments in enumerate(WRITTEN, 1):
            process.stdin.write(PAY % (number, arguments) + b"\n")
            replies.append(json.loads(process.stdout.readline())["result"])
    assert [reply["isError"] for reply in replies] == [False, True, True, True]
    assert effects(folder) == ["12345678901234567.89"]


def test_arguments_arrive_as_written_over_http(served):
    folder, url, headers = served
    headers = headers | {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    before = effects(folder)
    with httpx2.Client(headers=headers, trust_env=False, timeout=30) as http:
        http.headers["Mcp-Session-Id"] = http.post(url, content=INITIALIZE).headers["Mcp-Session-Id"]
        http.post(url, content=INITIALIZED)
        replies = [http.post(url, content=PAY % pair).text for pair in enumerate(WRITTEN, 1)]
    assert "given twice" in replies[1]
    assert effects(folder)[len(before) :] == ["12345678901234567.89"]
    (folder / "effects").write_text("".join(f"{each}\n" for each in before))


async def test_a_form_masks_a_secret_that_the_tool_still_gets(folder):
    app = APP.replace("def send(text: str)", "def send(text: SecretStr)").replace(
        'note(text)\n    return "sent"', "note(text.get_secret_value())"
    )
    (folder / "app.py").write_text(f"from pydantic import SecretStr\n{app}")
    shown = []

    async def answer(context, form):
        shown.append(form.message)
        return YES

    async with stdio(folder, *OWN, elicitation_callback=answer) as client:
        await client.call_tool("send", {"text": "open-sesame"})
    assert "send" in shown[0] and "sesame" not in shown[0] and effects(folder) == ["open-sesame"]
