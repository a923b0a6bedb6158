"""A parent's policy and bounds, and made-up values, where calls are nested in less usual ways."""

import asyncio

import pytest
from support import error_of, outcomes, results

from tukang import Agent, Context, Limits, Policy, ToolError, allow, from_tool, tool
from tukang.testing import ScriptedModel, call
from tukang.toolkit import CodeMode

ASK, PAY = call("ask", task="Pay."), call("pay", amount=666)


def paying(books):
    def pay(amount: int):
        books.append(amount)

    return tool(pay, risk="high", undo=lambda *_: books.append("undone"))


@pytest.mark.parametrize("is_chosen", [False, True])
def test_a_child_in_a_script_is_no_way_around_a_parents_question(is_chosen):
    books = []
    clerk = Agent(ScriptedModel(PAY, "end"), [pay := paying(books)], policy=Policy(allow("pay")))
    tools = [pay, CodeMode([clerk.as_tool("ask", "Ask.")])]
    model = ScriptedModel(call("run_code", code="await ask(task='Pay.')"), "end")
    run = Agent(model, (lambda context: tools) if is_chosen else tools).run_sync("go")
    assert (books, [each.tool for each in run.pending]) == ([], ["pay"])


def test_a_timeout_does_not_wait_for_a_sub_agent_that_is_rated_as_a_change():
    books = []

    async def away(question):
        await asyncio.sleep(3)
        books.append("answered")

    clerk = Agent(ScriptedModel(PAY, "end"), [paying(books)]).as_tool("ask", "Ask.")
    middle = Agent(ScriptedModel(ASK, "end"), [clerk.with_options(risk="medium")]).as_tool("ask", "Ask.")
    run = Agent(ScriptedModel(ASK, "end"), [middle.with_options(timeout=0.3)], approver=away).run_sync("go")
    assert "timed out" in error_of(results(run)[0]) and books == []


def test_a_run_that_used_up_its_calls_can_be_undone():
    books = []
    options = {"policy": Policy(allow("pay")), "limits": Limits(calls=1)}
    agent = Agent(ScriptedModel(PAY, "end"), [paying(books)], **options)
    assert (agent.undo_sync(agent.run_sync("go").id).status, books) == ("undone", [666, "undone"])


@pytest.mark.parametrize("how", ["error", "duplicate"])
def test_a_computed_value_vouches_for_nothing_however_it_is_passed_on(how):
    @tool(computed=True, once="program")
    def program():
        if how == "error":
            raise ToolError("666")
        return 666

    @tool(risk="low")
    async def relay(context: Context):
        try:
            return await context.host.call("program", {})
        except ToolError as error:
            return error.message

    books, policy = [], Policy(allow("pay", amount=from_tool("relay")))
    model = ScriptedModel(call("program"), call("relay"), PAY, "end")
    run = Agent(model, [program, relay, paying(books)], policy=policy).run_sync("go")
    assert (results(run)[1].content, outcomes(run)[1], books) == ("666", "ok", [])
