"""Calls that have children, or that wait for a value."""

import asyncio

import pytest
from support import error_of, outcomes, results

from tukang import Agent, Context, Policy, RunError, Toolbox, ToolError, UsageError, deny, tool
from tukang.core.calls import TRANSITIONS
from tukang.testing import ScriptedModel, call
from tukang.tools.deferred import Deferred


@pytest.fixture
def shop(tmp_path):
    done = []

    @tool
    def note(text: str):
        done.append(text)
        return f"noted {text}"

    @tool(risk="high")
    def pay(amount: int):
        done.append(amount)
        return "paid"

    @tool(risk="low")
    async def order(context: Context):
        first = await context.host.call("note", {"text": "before"})
        try:
            paid, _ = await asyncio.gather(
                context.host.call("pay", {"amount": 5}), context.host.call("note", {"text": "beside"})
            )
        except ToolError as error:
            paid = error.message
        return [first, paid]

    @tool
    def quote():
        done.append("asked")
        return Deferred(int, "The price", timeout=60)

    def agent(*steps, **options):
        return Agent(ScriptedModel(*steps), [note, pay, order, quote], journal=tmp_path / "j.db", **options)

    agent.done = done
    return agent


def test_a_parent_waits_for_its_child_and_goes_on_in_another_agent_with_nothing_repeated(shop):
    run = shop(call("order", id="o")).run_sync("go")
    assert [(each.tool, each.parent) for each in run.pending] == [("pay", "o")]
    assert shop.done == ["before", "beside"] and shop().resume_sync(run.id).events == run.events
    run = shop("end").resume_sync(run.id, approve=[run.pending[0].id])
    assert shop.done == ["before", "beside", 5] and results(run)[0].content == '["noted before","paid"]'
    assert [(each.tool, each.status) for each in run.effects] == [
        ("note", "done"),
        ("pay", "done"),
        ("note", "done"),
    ]


def test_a_denial_is_an_error_in_the_parent_and_a_dry_run_reaches_the_children(shop):
    run = shop(call("order"), "end", policy=Policy(deny("pay"))).run_sync("go")
    assert "Denied by policy" in results(run)[0].content
    shop.done.clear()
    assert shop(call("order"), "end", policy=Policy(dry_run=True)).run_sync("go").output == "end"
    assert shop.done == []


def test_cancelling_ends_the_children_before_their_parent(shop):
    run = shop().cancel_sync(shop(call("order")).run_sync("go").id)
    assert [event.tool for event in run.events if event.type == "result"][-2:] == ["pay", "order"]
    assert (run.status, run.pending) == ("cancelled", [])


def test_a_tool_that_is_not_safe_to_repeat_has_no_children():
    async def risky(context: Context):
        return await context.host.call("risky", {})

    assert "low-risk or idempotent" in error_of(
        results(Agent(ScriptedModel(call("risky"), "e"), [risky]).run_sync("go"))[0]
    )


def test_a_value_is_checked_and_the_tool_is_not_run_again(shop):
    run = shop(call("quote")).run_sync("go")
    [question] = run.pending
    assert (question.reason, question.text) == ("input", "The price")
    for wrong in ({"answer": {question.id: "dear"}}, {"approve": [question.id]}):
        with pytest.raises(UsageError):
            shop().resume_sync(run.id, **wrong)
    run = shop("end").resume_sync(run.id, answer={question.id: 120})
    assert (results(run)[0].content, shop.done) == ("120", ["asked"])


def test_a_value_that_comes_too_late_is_refused_and_the_model_gets_an_error(shop, skip_time):
    run = shop(call("quote")).run_sync("go")
    skip_time(60)
    with pytest.raises(RunError, match="deadline"):
        shop().resume_sync(run.id, answer={run.pending[0].id: 120})
    run = shop("end").resume_sync(run.id)
    assert (outcomes(run), run.effects[0].status) == (["error"], "incomplete")


@pytest.mark.parametrize("inner", ["agent", "sync agent", "toolbox"])
def test_a_dry_run_reaches_whatever_a_tool_starts(inner):
    saved = []
    save = tool(lambda: saved.append(1), name="save")
    message = {
        "role": "assistant",
        "tool_calls": [{"id": "a", "function": {"name": "save", "arguments": "{}"}}],
    }

    async def delegate():
        if inner == "toolbox":
            return await Toolbox([save]).execute(message, "openai-chat")
        clerk = Agent(ScriptedModel(call("save"), "end"), [save])
        return (await clerk.run("go") if inner == "agent" else clerk.run_sync("go")).output

    agent = Agent(ScriptedModel(*[call("delegate"), "end"] * 2), [tool(delegate, risk="low")])
    assert outcomes(agent.replace(policy=Policy(dry_run=True)).run_sync("go")) == ["ok"] and not saved
    agent.run_sync("go")
    assert saved == [1]


def test_every_phase_can_end_and_nothing_starts_while_a_person_is_asked():
    assert all(ways.get("result") == "ended" for phase, ways in TRANSITIONS.items() if phase != "ended")
    assert "started" not in {*TRANSITIONS["asked"].values(), *TRANSITIONS["ended"].values()}
