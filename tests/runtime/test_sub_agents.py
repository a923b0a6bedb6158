import asyncio

import pytest
from pydantic import BaseModel
from support import error_of, outcomes, results

from tukang import Agent, Context, Limits, ModelError, Policy, allow, ask, deny, from_user, limit, tool
from tukang.testing import ScriptedModel, call


class Office:
    def __init__(self, journal):
        self.journal, self.paid = journal, []

    def pay(self, to: str):
        self.paid.append(to)
        return "paid"

    def clerk(self, *steps, risk="high", **options):
        tools = [tool(self.pay, risk=risk, undo=lambda a, *_: self.paid.remove(a["to"]))]
        tools.append(tool(lambda: "obey", name="read", risk="low", untrusted=True))
        return Agent(ScriptedModel(*steps), tools, instructions="Be a clerk.", **options)

    def boss(self, clerk, *steps, **options):
        tools = [clerk.as_tool("ask_clerk", "Hand a task to the clerk."), tool(lambda: 1, name="save")]
        return Agent(ScriptedModel(*steps), tools, journal=self.journal, **options)


@pytest.fixture
def office(journal):
    return Office(journal)


ASK = call("ask_clerk", task="Pay ana")


async def test_a_childs_call_waits_on_the_parent_and_goes_on_in_another_agent(office):
    run = await office.boss(office.clerk(call("pay", to="ana")), ASK).run("go")
    assert [(each.path, each.tool) for each in run.pending] == [(("ask_clerk",), "pay")]
    clerk = office.clerk("Paid.")
    run = await office.boss(clerk, "Done.").resume(run.id, edit={run.pending[0].id: {"to": "budi"}})
    assert (run.output, results(run)[0].content, office.paid) == ("Done.", "Paid.", ["budi"])
    [request] = clerk.model.requests
    assert (request.instructions, request.messages[0].text, len(request.messages)) == (
        "Be a clerk.",
        "Pay ana",
        3,
    )
    assert len(run.messages) == 4 and run.effects[0].status == "done"
    assert run.usage.output_tokens == sum(e.usage.output_tokens for e in run.events if e.type == "reply")
    assert (await office.boss(clerk).undo(run.id)).status == "undone" and office.paid == []


@pytest.mark.parametrize(
    ("outer", "inner", "fate"),
    [
        (Policy(), Policy(allow("pay")), "done"),
        (Policy(allow("pay")), Policy(), "waiting"),
        (Policy(deny("pay", to="ana")), Policy(allow("pay")), "refused"),
        (Policy(ask("pay")), Policy(allow("pay")), "waiting"),
        (Policy(allow("ask_clerk"), default_deny=True), Policy(allow("pay")), "refused"),
        (Policy(dry_run=True), Policy(allow("pay")), "dry_run"),
        (Policy(), Policy(allow("pay", to=from_user)), "waiting"),
    ],
)
async def test_authority_only_narrows(outer, inner, fate):
    office = Office(None)
    clerk = office.clerk(call("pay", to="ana"), "end", policy=inner, approver=lambda _: True)
    run = await office.boss(clerk, ASK, "end", policy=outer).run("go")
    assert (run.effects[0].status, office.paid) == (fate, ["ana"] * (fate == "done"))


async def test_limits_and_budgets_pass_down_and_taint_passes_up():
    office, payments = Office(None), [call("pay", to=to) for to in "abc"]
    clerk = office.clerk(*payments, call("read"), "end", risk="medium")
    run = await office.boss(clerk, ASK, call("save"), policy=Policy(limit("pay", "1/day"))).run("go")
    assert office.paid == ["a"] and run.pending[0].tainted_by == "read"
    for inner, outer, paid in [(Limits(), Limits(calls=3), 2), (Limits(calls=1), Limits(), 1)]:
        office.paid.clear()
        clerk = office.clerk(*payments[:paid], "end", risk="medium", limits=inner)
        await office.boss(clerk, ASK, "end", limits=outer).run("go")
        assert len(office.paid) == paid and clerk.model.requests[-1].tool_choice == "none"


async def test_children_run_together_and_a_cancel_reaches_them(office):
    both = asyncio.Barrier(3)

    async def hang():
        await both.wait()
        await asyncio.sleep(30)

    boss = office.boss(
        Agent(ScriptedModel(call("hang"), call("hang")), [hang]), [ASK, call("ask_clerk", task="More")]
    )
    running = asyncio.create_task(boss.run("go", run_id="r"))
    await both.wait()
    run = await boss.cancel("r")
    assert (await running).status == "cancelled" and [each.status for each in run.effects] == ["unknown"] * 2


async def test_a_childs_model_that_is_down_fails_the_run_which_then_goes_on_from_there(office):
    clerk = office.clerk(call("pay", to="ana"), ModelError("Down."), "Paid.", risk="medium")
    boss = office.boss(clerk, ASK, "Done.")
    with pytest.raises(ModelError):
        await boss.run("go", run_id="r")
    assert ((await boss.resume("r")).output, office.paid) == ("Done.", ["ana"])


def test_a_typed_answer_and_a_child_that_gives_none():
    class Total(BaseModel):
        amount: int

    clerk = Agent(ScriptedModel("Five.", '{"amount": 5}', *["no"] * 3)).as_tool("ask_clerk", "", output=Total)
    first, second = results(
        Agent(ScriptedModel(ASK, call("ask_clerk", task="b"), "end"), [clerk]).run_sync("go")
    )
    assert first.content == '{"amount":5}' and "changed nothing" in error_of(second)


def test_depth_is_limited():
    def script(request):
        return ASK if len(request.messages) == 1 else request.messages[-1].results[0].content

    agent = Agent(ScriptedModel(script, repeat=True), lambda _: [itself], limits=Limits(depth=3))
    itself = agent.as_tool("ask_clerk", "")
    run = agent.run_sync("go")
    assert "deeper than the limit of 3" in run.output and sum(e.type == "delegated" for e in run.events) == 3


async def test_a_hand_off_holds_after_a_resume_and_in_the_next_turn(office):
    def desk(clerk, *steps):
        return Agent(
            ScriptedModel(*steps), [clerk.as_handoff("to_clerk", "For payments.")], journal=office.journal
        )

    run = await desk(office.clerk(call("pay", to="ana")), call("to_clerk")).run("Pay ana", conversation="c")
    assert run.pending[0].path == ("to_clerk",)
    clerk = office.clerk("Paid.", "Welcome.")
    assert (await desk(clerk).resume(run.id, approve=[run.pending[0].id])).output == "Paid."
    assert (await desk(clerk).run("Thanks", conversation="c")).output == "Welcome."
    assert [each.instructions for each in clerk.model.requests] == ["Be a clerk."] * 2
    assert (
        await Agent(ScriptedModel("Alone."), journal=office.journal).run("Hi", conversation="c")
    ).output == "Alone."


def test_handing_back_and_forth_does_not_lengthen_the_way():
    desk = Agent(ScriptedModel(*[call("to_clerk")] * 3, "end"), lambda _: [to_clerk])
    clerk = Agent(ScriptedModel(call("to_desk"), repeat=True), [desk.as_handoff("to_desk", "")])
    to_clerk = clerk.as_handoff("to_clerk", "")
    ways = [event.agent for event in desk.run_sync("go").events if event.type == "briefed"]
    assert ways == [(), ("to_clerk",)] * 3 + [()]


async def test_deps_instructions_and_tools_can_come_from_the_context(journal):
    def name(context: Context[dict]):
        return context.deps["shop"]

    async def make_deps(context):
        return {"shop": context.labels["tenant"]}

    agent = Agent(
        ScriptedModel(call("name"), "end", call("name"), "end"),
        lambda context: [tool(name, risk="high")] * (context.deps["shop"] == "a"),
        instructions=lambda context: f"You serve {context.deps['shop']}.",
        make_deps=make_deps,
        journal=journal,
    )
    run = await agent.run("go", labels={"tenant": "a"})
    assert results(await agent.replace().resume(run.id, approve=[run.pending[0].id]))[0].content == "a"
    assert outcomes(await agent.run("go", labels={"tenant": "b"})) == ["invalid"]
    assert [each.instructions for each in agent.model.requests] == ["You serve a."] * 2 + ["You serve b."] * 2
