"""The config file's [tool_options], on a real MCP server and a real HTTP service."""

# ruff: noqa: F401, F811 (fixtures are imported)
import json
import os
import sys

import httpx2
import pytest
from bare_mcp import BARE_SERVER, bare, listed
from mcp import Client, StdioServerParameters
from payments import KEY, running, service
from support import command, eventually, outcomes, tukang

from tukang import Agent, Config, UsageError
from tukang.interop import OpenAPI
from tukang.testing import ScriptedModel, call

HOOKS = """
undone = []
def reverse(arguments, result, context): undone.append(arguments["order"])
def is_known(arguments): return arguments["order"] != "stranger"
async def is_kept(arguments, context): return arguments["order"] == "kept"
"""
REFUND = listed("refund", "", {"order": {}, "amount": {}})
OPTIONS = """
[tool_options.refund]
once = "refund:{order}"
undo = "shop_hooks:reverse"
allowed = "shop_hooks.py:is_known"
retries = 1
concurrency = 2
harmless = "builtins:KeyError"
former_names = ["pay_back"]
[policy]
limits = [{ tool = "refund", rate = "0.3/day", sum = "amount" }]
rules = [{ deny = "undo_refund", when = "shop_hooks:is_kept" }, { allow = "refund", tainted = true }]
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "shop_hooks.py").write_text(HOOKS)
    (tmp_path / "server.py").write_text(BARE_SERVER)
    (tmp_path / "listed").write_text(json.dumps([REFUND, listed("notify")]))
    server = f"[mcp.shop]\ncommand = '{sys.executable}'\nargs = ['server.py', 'listed']"
    (tmp_path / "a.toml").write_text(f"journal = 'runs.db'\n{server}{OPTIONS}")
    yield tmp_path / "a.toml"
    sys.modules.pop("shop_hooks", None)


def test_options_hold_on_an_mcp_tool_and_after_it_changes(file):
    agent = Config(file).agent(model=ScriptedModel())

    def ask(*calls):
        return agent.replace(model=ScriptedModel(*calls, "end")).run_sync("go")

    def refunds(*orders):
        return ask(*(call("refund", order=order, amount=0.1) for order in orders))

    with agent.setup.tools["refund"].server:
        first = refunds("kept", "a", "a", "stranger")
        assert outcomes(first) == ["ok", "ok", "duplicate", "denied"]
        file.with_name("listed").write_text(json.dumps([REFUND | {"description": "New."}, listed("notify")]))
        ask(call("notify"))
        eventually(lambda: agent.setup.tools["refund"].description)
        assert outcomes(refunds("a", "b", "c")) == ["duplicate", "ok", "denied"]
        assert "Denied by policy" in agent.undo_sync(first.id).error
    assert sys.modules["shop_hooks"].undone == ["a"]
    assert file.with_name("listed.calls").read_text().count("refund") == 3


async def test_a_key_holds_across_gateways(file):
    answers = []
    for conversation in "12":
        program, *arguments = command("mcp", "--config", file, "--conversation", conversation)
        async with Client(
            StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
        ) as client:
            answers.append(await client.call_tool("refund", {"order": "a", "amount": 0.1}))
    assert not answers[1].is_error and "already_done" in answers[1].content[0].text
    assert file.with_name("listed.calls").read_text() == "refund\n"
    first = json.loads(tukang("runs", "--json", "--config", file).stdout)[-1]["id"]
    assert "Undone: refund" in tukang("undo", first, "--yes", "--config", file).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('onse = "x"', "tool_options.refund.onse: unknown key. Did you mean 'once'"),
        ('retries = "2"', "tool_options.refund.retries: must be a valid integer"),
        ('undo = "reverse"', "tool_options.refund.undo: 'reverse' should be MODULE:NAME"),
        ('undo = "shop_hooks:undone"', "not a function"),
        ('once = "shop_hooks:nothing"', "cannot be loaded"),
    ],
)
def test_a_wrong_option_is_named(file, line, message):
    file.write_text(f"[tool_options.refund]\n{line}")
    with pytest.raises(UsageError, match=message):
        Config(file).toolbox()


def test_the_idempotency_key_follows_the_business_key(service, tmp_path):
    (file := tmp_path / "a.toml").write_text(f"""
        tool_options.pay = {{ once = "pay:{{to}}", risk = "medium" }}
        [tools.openapi]
        document = "{service.document}"
        operations = ["pay"]
        headers.X-Api-Key = "{KEY}"
    """)
    for payees, expected in [("aab", ["ok", "duplicate", "ok"]), ("a", ["ok"])]:  # Each has its own journal.
        model = ScriptedModel(*(call("pay", amount="1", to=to) for to in payees), "end")
        assert outcomes(Config(file).agent(model=model, approver=lambda _: True).run_sync("go")) == expected
    assert len(service.charges) == 2 and service.keys[0] == service.keys[2]


@pytest.mark.parametrize(
    ("own", "given", "outcome"), [("low", "medium", "unknown"), ("medium", "low", "error")]
)
def test_a_failure_is_judged_by_the_risk_in_force(bare, service, own, given, outcome):
    service.hold = True
    document = httpx2.get(service.document, timeout=30, trust_env=False).json()  # Not on the short timeout.
    reached = {"base_url": service.document.removesuffix("/openapi.json"), "headers": {"X-Api-Key": KEY}}
    api = OpenAPI(document, operations=["pay"], risk={"pay": own}, timeout=1, **reached)
    for tools, made in [
        (bare("fail", risk={"fail": own}), call("fail")),
        (api, call("pay", amount="1", to="a")),
    ]:
        options = {"pay" if tools is api else "fail": {"risk": given}}
        agent = Agent(ScriptedModel(made, "end"), [tools], tool_options=options)
        assert outcomes(agent.run_sync("go")) == [outcome]
