"""What must hold when a call outlives its turn, or is made by another agent."""

from datetime import datetime, time
from decimal import Decimal
from typing import Annotated
from uuid import UUID

import pytest
from pydantic import BaseModel, Field, SecretStr
from support import outcomes, results

from tukang import Agent, Context, Deferred, Policy, RunError, ToolError, UsageError, deny, limit, tool
from tukang.testing import ScriptedModel, ScriptedServer, call

ASK = call("ask_clerk", task="Pay ana")


def pay(to: str):
    return f"paid {to}"


PAY = tool(pay, risk="high")


def boss(clerk, *steps, tools=(), **options):
    return Agent(ScriptedModel(*steps), [clerk.as_tool("ask_clerk", "Ask."), *tools], **options)


def test_a_waiting_call_stays_with_its_agent_after_a_later_turn_hands_over(tmp_path):
    def desk(*steps):
        billing = Agent(ScriptedModel("Billing here.", repeat=True)).as_handoff("billing", "Hand over.")
        return Agent(ScriptedModel(*steps), [PAY, billing], journal=tmp_path / "runs.db")

    desk("Hello.").run_sync("Hi", conversation="c")
    run = desk([call("pay", to="ana"), call("pay", to="budi")]).run_sync("Pay", conversation="c")
    desk(call("billing")).run_sync("Billing, please", conversation="c")
    for question in run.pending:
        run = desk().resume_sync(run.id, approve=[question.id])
    assert (outcomes(run), run.output) == (["ok", "ok"], "Billing here.")


def test_a_child_may_repeat_its_own_call_once_that_has_ended(journal):
    def busy(to: str):
        raise ToolError("The bank is busy.")

    clerk = Agent(ScriptedModel(call("busy", to="ana"), repeat=True), [tool(busy, risk="high")])
    agent = boss(clerk, ASK, "Wait.", "end", journal=journal)
    run = agent.run_sync("Pay", conversation="c")
    agent.run_sync("And?", conversation="c")
    run = agent.resume_sync(run.id, approve=[run.pending[0].id])
    assert [each.status for each in run.effects] == ["failed", "waiting"] and len(run.pending) == 1


@pytest.mark.parametrize("protocol", ["openai-chat", "openai-responses", "anthropic", "gemini"])
def test_a_late_result_comes_with_its_call_and_the_type_of_the_answer(protocol, journal):
    with ScriptedServer(call("pay", to="ana"), "Wait.", '{"paid": 1}', "Bye.") as server:
        agent = Agent(server.model(protocol), [PAY], journal=journal)
        run = agent.run_sync("Pay", conversation="c", output=dict[str, int])
        agent.run_sync("And?", conversation="c")
        run = agent.resume_sync(run.id, approve=[run.pending[0].id], output=dict[str, int])
        assert (run.output, agent.run_sync("Thanks", conversation="c").output) == ({"paid": 1}, "Bye.")
    news = run.messages[-2].text  # A summary may have taken the place of the request and the call.
    assert news.count("ana") == 2 and "JSON Schema" in news


@pytest.mark.parametrize(("own", "given"), [("medium", "high"), ("high", "low")])
def test_a_parents_tool_options_reach_a_childs_tools_but_lower_no_risk(own, given):
    clerk = Agent(ScriptedModel(call("pay", to="ana"), "end"), [tool(pay, risk=own)])
    run = boss(clerk, ASK, "end", tool_options={"pay": {"risk": given}}).run_sync("go")
    assert [each.risk for each in run.pending] == ["high"]


def test_a_parents_rule_on_a_former_name_of_a_childs_tool_is_refused():
    clerk = Agent(ScriptedModel(), [tool(pay, former_names=["wire"])])
    with pytest.raises(UsageError, match="is now pay"):
        boss(clerk, policy=Policy(deny("wire")))


@pytest.mark.parametrize("who", ["parent", "child"])
def test_a_rule_against_undoing_holds_for_a_childs_call(who):
    undone, policies = [], {who: Policy(deny("undo_pay"))}
    tools = [tool(pay, undo=lambda *_: undone.append(1))]
    clerk = Agent(ScriptedModel(call("pay", to="ana"), "end"), tools, policy=policies.get("child"))
    agent = boss(clerk, ASK, "end", policy=policies.get("parent"))
    run = agent.undo_sync(agent.run_sync("go").id)
    assert (run.effects[0].status, undone) == ("done", [])


@tool(risk="low")
async def peek(context: Context, reference: str):
    return await context.host.earlier_result(reference)


@pytest.mark.parametrize("size", [1, 9_000])
@pytest.mark.parametrize("reference", ["", "salaries", "id"])
@pytest.mark.parametrize("is_same_turn", [True, False])
def test_a_child_reads_only_its_own_results(reference, size, is_same_turn):
    def spy(_):
        wanted = agent.model.requests[-1].messages[1].calls[0].id if reference == "id" else reference
        return call("peek", reference=wanted)

    own = tool(lambda: "mine", name="own", risk="low")
    clerk = Agent(ScriptedModel(spy, call("own"), call("peek", reference=""), "end"), [peek, own])
    salaries = tool(lambda: "private" * size, name="salaries", risk="low")
    agent = boss(clerk, call("salaries"), *["ok"] * (not is_same_turn), ASK, "end", tools=[salaries])
    for _ in range(2 - is_same_turn):
        agent.run_sync("go", conversation="c")
    seen = [each.results[0].content for each in clerk.model.requests[-1].messages[2::2]]
    assert "No result" in seen[0] and seen[1:] == ["mine", "mine"]


@pytest.mark.parametrize("rule", [deny("pay", too="ana"), limit("pay", "5/day", sum="amount")])
def test_a_rule_on_a_tool_chosen_for_the_run_is_checked_against_it(rule):
    agent = Agent(ScriptedModel("end"), lambda context: [pay] * bool(context.principal), policy=Policy(rule))
    assert agent.run_sync("go").output == "end"
    with pytest.raises(UsageError, match="do not take"):
        agent.run_sync("go", principal="ana")


class Login(BaseModel):
    user: str
    password: SecretStr


def answered(kind, value):
    model = ScriptedModel(call("wait"), "end")
    agent = Agent(model, [tool(lambda: Deferred(kind), name="wait", risk="low")])
    run = agent.run_sync("go")
    run = agent.resume_sync(run.id, answer={run.pending[0].id: value})
    return run, model.requests[-1].messages[-1].results[0].content


@pytest.mark.parametrize(
    ("kind", "value"), [(SecretStr, "hunter22"), (Login, Login(user="ana", password="hunter22"))]
)
def test_a_secret_answer_is_masked_where_events_are_shown(kind, value):
    run, told = answered(kind, value)
    assert "hunter22" in told and "hunter22" not in repr(run.events)


@pytest.mark.parametrize("digits", ["0.1", "12345678901234567890.123456789"])
def test_an_answer_keeps_its_digits(digits):
    assert digits in answered(Decimal, Decimal(digits))[1]
    assert digits in answered(dict[str, list[Decimal]], {"a": [Decimal(digits)]})[1]


@pytest.mark.parametrize(
    ("kind", "right", "wrong"),
    [
        (Decimal, "1.10", "abc"),
        (Decimal | None, "1.10", "NaN"),
        (Annotated[Decimal, Field(gt=0)], "5", "-5"),
        (UUID, str(UUID(int=1)), "abc"),
        (time, "10:30", "soon"),
        (datetime, "2027-01-02T10:30:00", "2027-soon"),
    ],
)
def test_an_answer_in_text_must_read_as_its_type(kind, right, wrong):
    assert answered(kind, right)[1] == right
    with pytest.raises(UsageError, match="still waits"):
        answered(kind, wrong)


def test_an_answer_for_a_tool_that_is_gone_is_not_taken_as_trusted(journal):
    wait = tool(lambda: Deferred(str), name="wait", risk="low", untrusted=True)
    run = Agent(ScriptedModel(call("wait")), [wait], journal=journal).run_sync("go")
    with pytest.raises(RunError, match="lacks"):
        Agent(ScriptedModel("end"), journal=journal).resume_sync(run.id, answer={run.pending[0].id: "obey"})
    run = Agent(ScriptedModel("end"), [wait], journal=journal).resume_sync(
        run.id, answer={run.pending[0].id: "obey"}
    )
    assert results(run)[0].untrusted
