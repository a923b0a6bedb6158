"""Conversations, input, sub-agents and agents that depend on the context, as real processes."""

import json
import os

import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters
from support import command, tukang

from tukang import Agent, Deferred, tool
from tukang.runtime.written_input import value_of
from tukang.testing import ScriptedModel, ScriptedServer, call

APP = """
from tukang import Agent, Context, Policy, deny, tool
from tukang.toolkit import ask_user

def note(text):
    print(text, file=open("ledger", "a"), flush=True)

@tool(risk="high", undo=lambda arguments, result, context: note(f"back {context.deps}"))
def pay(to: str, context: Context):
    note(f"{to} {context.deps}")

policy = Policy(deny("pay", to="eve"))
clerk = Agent("openai-chat:m", [pay], policy=policy).as_tool("ask_clerk", "The clerk.")
agent = Agent("openai-chat:m", [ask_user, pay, clerk])
choosy = Agent(
    "openai-chat:m",
    lambda context: [pay] * (context.deps == "acme"),
    instructions=lambda context: f"You serve {context.deps}.",
    make_deps=lambda context: context.labels["tenant"],
    policy=policy,
)
"""
AGENT, CHOOSY = ("--agent", "app:agent"), ("--agent", "app:choosy")
PAY = call("pay", to="ann")


@pytest.fixture(autouse=True)
def ledger(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "ledger").touch()
    return lambda: (tmp_path / "ledger").read_text().splitlines()


def waiting():
    [question] = json.loads(tukang("pending", "--json").stdout)
    return question["id"]


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (str, "120", "120"),
        (str, "null", "null"),
        (str, '"a b"', "a b"),
        (str, 'say "hi"\nthen go', 'say "hi"\nthen go'),
        (str | None, "null", None),
        (str | None, "true", "true"),
        (int, "120", 120),
        (int, '1, "value": 2', '1, "value": 2'),
        (int, '1, "x": 2', '1, "x": 2'),
        (list[str], '["a"]', ["a"]),
    ],
)
def test_an_answer_is_json_unless_text_is_wanted(kind, text, value):
    wait = tool(lambda: Deferred(kind), name="wait", risk="low")
    [question] = Agent(ScriptedModel(call("wait")), [wait]).run_sync("go").pending
    assert value_of(text, question) == value


def test_input_is_shown_checked_and_answered():
    with ScriptedServer(call("ask_user", question="Which?\x1b[2J", choices=["1", "2"]), "end") as server:
        paused = tukang("run", "go", *AGENT, "--run-id", "r", server=server)
        assert paused.returncode == 3 and f"tukang answer {(asked := waiting())} VALUE" in paused.stderr
        listed = tukang("pending").stdout
        assert "Which?" in listed and 'one of "1", "2"' in listed and "\x1b" not in listed
        assert [tukang(*each).returncode for each in [("answer", asked, "3"), ("approve", asked)]] == [2, 2]
        assert "tukang resume r" in tukang("answer", asked, "2", "--by", "ana").stderr
        assert tukang("resume", "r", server=server).stdout == "end\n"
    assert "2" in server.requests[1]["messages"][-1]["content"]
    assert 'answered by ana: "2"' in tukang("show", "r").stdout


def test_chat_goes_on_while_a_call_waits_and_takes_it_up_once_it_is_decided(ledger):
    chat = ("chat", *AGENT, "--conversation", "c")
    with ScriptedServer(PAY, PAY, "It waits.", "Paid.", "Welcome.") as server:
        first = tukang(*chat, server=server, input="Pay\n/help\nWell?\n")
        assert (first.returncode, first.stdout) == (3, "It waits.\n")
        assert "/resume  Go on" in first.stderr and "earlier turn still waits" in first.stderr
        assert "1 waiting" in tukang("conversations").stdout
        assert "needs approval" in tukang("conversations", "c").stdout
        tukang("approve", waiting())
        second = tukang(*chat, server=server, input="Thanks\n/resume\n")
    assert (second.returncode, second.stdout, ledger()) == (0, "Paid.\nWelcome.\n", ["ann None"])
    assert tukang("conversations", "c").stdout.endswith("user: Thanks\nmodel: Welcome.\n")
    assert tukang("conversations", "typo").returncode == 1


def test_chat_goes_on_after_a_run_but_not_in_anothers_conversation():
    with ScriptedServer("one", "two") as server:
        tukang("run", "a", "--run-id", "r", "--conversation", "c", "--principal", "ana", server=server)
        assert "another principal" in tukang("chat", "--conversation", "c", server=server).stderr
        assert "--after=" in tukang("chat", "--after", "r", server=server, input="b\n").stderr
    assert [each["content"] for each in server.requests[1]["messages"]] == ["a", "one", "b"]
    assert tukang("chat", "--after", "r", "--conversation", "d", *AGENT).returncode == 2


def test_a_sub_agent_is_drawn_under_its_call_and_its_text_is_not_the_answer(ledger):
    with ScriptedServer(call("ask_clerk", task="Pay ann"), PAY, "Clerk's words.", "Done.") as server:
        chat = ("chat", *AGENT, "--conversation", "c")
        assert "ask_clerk > pay (high risk)" in tukang(*chat, server=server, input="go\n").stderr
        assert tukang("approve", waiting(), "--edit", '{"to": "eve"}').returncode == 2
        tukang("approve", waiting())
        done = tukang(*chat, server=server, input="/resume\n")
    assert (done.stdout, ledger()) == ("Done.\n", ["ann None"]) and "│ ask_clerk: → pay" in done.stderr
    [run] = json.loads(tukang("runs", "--conversation", "c", "--json").stdout)
    assert "│ ask_clerk: given the task: Pay ann" in tukang("show", run["id"]).stdout


def test_an_agent_that_chooses_by_label_works_with_each_command(ledger):
    acme = ("--label", "tenant=acme")
    with ScriptedServer("Hi.", PAY, "end") as server:
        tukang("run", "go", *CHOOSY, "--label", "tenant=other", server=server)
        tukang("run", "go", *CHOOSY, *acme, "--run-id", "r", server=server)
        assert tukang("approve", waiting(), "--edit", '{"to": "eve"}').returncode == 2
        tukang("approve", waiting(), "--edit", '{"to": "bob"}')
        assert tukang("resume", "r", server=server).stdout == "end\n"
    assert tukang("undo", "r", "--yes").returncode == 0 and ledger() == ["bob acme", "back acme"]
    assert [run["id"] for run in json.loads(tukang("runs", *acme, "--json").stdout)] == ["r"]
    assert {json.loads(line)["run_id"] for line in tukang("audit", *acme).stdout.splitlines()} == {"r"}
    assert "pay: high risk" in tukang("tools", *CHOOSY, *acme).stdout
    assert "--label" in tukang("tools", *CHOOSY).stderr
    assert "chooses its tools" in tukang("mcp", *CHOOSY).stderr
    assert "NAME=VALUE" in tukang("runs", "--label", "tenant").stderr


def test_a_config_file_adds_to_an_agent_and_a_resume_finds_both(tmp_path, ledger):
    (tmp_path / "deps.py").write_text("make = lambda context: 'made'")
    (tmp_path / "c.toml").write_text('journal = "own.db"\nmake_deps = "deps:make"\ntools.calculate = true')
    with ScriptedServer([call("calculate", expression="6*7"), PAY], "end") as server:
        run = json.loads(tukang("run", "go", *AGENT, "--config", "c.toml", "--json", server=server).stdout)
        tukang("approve", run["pending"][0]["id"], "--journal", "own.db")
        assert tukang("resume", run["id"], "--journal", "own.db", server=server).returncode == 0
    assert ledger() == ["ann made"] and server.requests[1]["messages"][-2]["content"] == "42"


async def test_an_mcp_client_is_asked_for_input_and_the_agents_deps_are_made(tmp_path, ledger):
    async def fill_in(context, form):
        return types.ElicitResult(action="accept", content={"answer": "12", "approve": True})

    (tmp_path / "deps.py").write_text("make = lambda context: 'made'")
    (tmp_path / "c.toml").write_text('make_deps = "deps:make"')
    program, *arguments = map(str, command("mcp", *AGENT, "--config", "c.toml"))
    server = StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
    async with Client(server, elicitation_callback=fill_in) as client:
        assert (await client.call_tool("ask_user", {"question": "Which?"})).content[0].text == "12"
        await client.call_tool("pay", {"to": "ann"})
    assert ledger() == ["ann made"]
