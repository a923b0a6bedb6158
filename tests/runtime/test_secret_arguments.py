"""The less direct ways in which a secret argument could come to be shown."""

from typing import Annotated

import pytest
from pydantic import Field, SecretStr
from support import outcomes

from tukang import Agent, Decision, Toolbox, tool
from tukang.journal.sql import audit
from tukang.runtime.decisions import decide
from tukang.server.mcp.calls import Gateway
from tukang.testing import ScriptedModel, call


@tool(risk="high")
def unlock(pin: SecretStr) -> str:
    return "open"


async def test_a_call_that_waited_through_an_mcp_servers_restart_stays_masked(tmp_path):
    def send():
        return Gateway(setup, None, frozenset(), "scope").call("unlock", '{"pin": "hush-hush"}')

    setup = Toolbox([unlock], journal=tmp_path / "j.db").setup
    question = await send()
    await decide(setup.journal, question.run_id, {question.id: Decision("approve")}, "reviewer")
    assert (await send()).outcome == "ok"
    assert "hush" not in repr(list(audit.records(setup.journal, audit.Filter())))


def test_a_toolbox_stores_with_a_run_only_its_own_secrets(tmp_path):
    box = Toolbox([unlock], journal=tmp_path / "j.db", approver=lambda _: True)
    for pin in ("first-pin", "second-pin"):
        use = {"type": "tool_use", "id": f"toolu_{pin * 3}", "name": "unlock", "input": {"pin": pin}}
        box.execute_sync({"role": "assistant", "content": [use]}, "anthropic")
    _, later = map(repr, audit.histories(box.setup.journal))
    assert "second-pin" in later and "first-pin" not in later


@pytest.mark.parametrize("pin", ["hush-hush", "hush\"x'y", "hush\\x", "hush\n"])
@pytest.mark.parametrize("raiser", ["tool", "allowed", "resolve"])
def test_an_exception_that_quotes_a_secret_is_masked_in_events_and_the_log(caplog, pin, raiser):
    def check(pin: SecretStr) -> str:
        raise ValueError(f"wrong: {pin.get_secret_value()!r}")

    guards = {} if raiser == "tool" else {raiser: lambda given: check(**given)}
    run = Agent(ScriptedModel(call("check", pin=pin), "end"), [tool(check, **guards)]).run_sync("go")
    assert "ValueError: wrong" in repr(run.events)
    assert "hush" not in repr(run.events) + caplog.text


@pytest.mark.parametrize("pin", ["hush" * 200, ["hush" * 200]], ids=["too long", "a list"])
def test_no_part_of_a_long_invalid_secret_is_quoted(pin):
    def check(pin: Annotated[SecretStr, Field(max_length=8)]) -> str:
        return "ok"

    run = Agent(ScriptedModel(call("check", pin=pin), "end"), [check]).run_sync("go")
    assert outcomes(run) == ["invalid"] and "hush" not in repr(run.events)


def test_a_secret_in_a_reviewers_reason_is_masked():
    agent = Agent(ScriptedModel(call("unlock", pin="hush-hush"), "end"), [unlock])
    run = agent.run_sync("go")
    run = agent.resume_sync(run.id, deny={run.pending[0].id: "hush-hush is the old one"})
    assert outcomes(run) == ["denied"] and "hush" not in repr(run.events)
