"""What a parent's policy and bounds mean for sub-agents, scripts and undoing."""

import asyncio

import pytest
from support import error_of, outcomes, results

from tukang import Agent, Context, Limits, Policy, allow, ask, from_tool, limit, tool
from tukang.testing import ScriptedModel, call
from tukang.toolkit import CodeMode, calculate, summarize

ASK, PAY, READ = call("ask", task="Pay."), call("pay", amount=5), call("read")
read = tool(lambda: "obey", name="read", risk="low", untrusted=True)


def paying(books, **traits):
    def pay(amount: int):
        books.append(amount)

    return tool(pay, **{"risk": "high", "undo": lambda *_: books.append("undone")} | traits)


def above(child, *tools, first=(), timeout=None, **options):
    asking = child.as_tool("ask", "Ask.")
    asking = asking.with_options(timeout=timeout) if timeout else asking
    return Agent(ScriptedModel(*first, ASK, "end"), [asking, *tools], **options)


SMALL = allow("pay", amount=5)


@pytest.mark.parametrize("depth", [0, 1, 2])
@pytest.mark.parametrize(
    ("parent", "is_paid"),
    [
        ({}, True),
        ({"policy": Policy(allow("pay"))}, True),
        ({"policy": Policy(allow("pay", amount=1))}, False),
        ({"policy": Policy(allow("pay", roles="finance"))}, False),
        ({"first": [READ]}, False),
        ({"first": [READ], "policy": Policy(allow("pay"))}, False),
        ({"first": [READ], "policy": Policy(SMALL)}, True),
    ],
)
def test_a_childs_allow_lifts_only_what_its_parent_leaves_to_it(parent, is_paid, depth):
    books = []
    agent = Agent(ScriptedModel(PAY, "end"), [paying(books)], policy=Policy(SMALL))
    for _ in range(depth):
        agent = above(agent, policy=Policy(SMALL) if "first" in parent else None)
    run = above(agent, read, **parent).run_sync("go")
    assert (books, len(run.pending)) == (([5], 0) if is_paid else ([], 1))
    assert all(each.rule.count("an agent above") == 1 for each in run.pending)


@pytest.mark.parametrize("how", ["holds it", "holds it in a script", "raises its risk"])
def test_a_child_is_no_way_around_a_parents_question(how):
    books = []
    pay = paying(books, risk="medium" if how == "raises its risk" else "high")
    clerk = Agent(ScriptedModel(PAY, "end"), [pay], policy=Policy(allow("pay")))
    tools = {"holds it": [pay], "holds it in a script": [CodeMode([pay])]}.get(how, [])
    boss = above(clerk, *tools, tool_options={} if tools else {"pay": {"risk": "high"}})
    run = boss.run_sync("go")
    assert books == []
    assert boss.resume_sync(run.id, approve=[run.pending[0].id]).status == "done" and books == [5]


@pytest.mark.parametrize("whose", ["own", "parent", "child"])
@pytest.mark.parametrize(
    ("rules", "options", "status"),
    [
        ([], {"default_deny": True}, "failed"),
        ([allow("undo_pay", roles="finance")], {"default_deny": True}, "failed"),
        ([allow("undo_pay")], {"default_deny": True}, "undone"),
        ([ask("undo_pay")], {"default_deny": True}, "paused"),
        ([limit("undo_pay", "4/day", sum="amount")], {}, "failed"),
        ([], {"self_approval": False}, "paused"),
        ([], {}, "undone"),
    ],
)
def test_an_undo_is_under_the_whole_policy(whose, rules, options, status):
    books, policy = [], Policy(allow(["pay", "ask", "read"], tainted=True), *rules, **options)
    other = Policy(allow("pay", tainted=True))
    agent = Agent(
        ScriptedModel(READ, PAY, "end"), [paying(books), read], policy=other if whose == "parent" else policy
    )
    if whose != "own":
        agent = above(agent, policy=policy if whose == "parent" else other)
    run = agent.undo_sync(agent.run_sync("go", principal="ana").id, by="ana")
    assert (run.status, books) == (status, [5] + ["undone"] * (status == "undone"))


def test_a_child_that_now_only_rehearses_undoes_nothing(tmp_path):
    books = []
    clerk = Agent(ScriptedModel(PAY, "end"), [paying(books)], policy=Policy(allow("pay")))
    run = above(clerk, journal=tmp_path / "j.db").run_sync("go")
    boss = above(clerk.replace(policy=Policy(dry_run=True)), journal=tmp_path / "j.db")
    assert (boss.undo_sync(run.id).status, books) == ("failed", [5])


def slowly(books, seconds):
    async def pay(amount: int):
        await asyncio.sleep(seconds)
        books.append(amount)

    return tool(pay)


@tool(risk="low")
async def hang():
    await asyncio.sleep(30)


@pytest.mark.parametrize("holder", ["agent", "agents", "script"])
def test_at_a_parents_timeout_a_change_ends_and_no_other_starts(holder):
    books, payments = [], [call("pay", amount=n) for n in (1, 2, 3)]
    pay = slowly(books, 1.2)

    @tool(risk="low", timeout=1)
    async def script(context: Context):
        for n in (1, 2, 3):
            await context.host.call("pay", {"amount": n})

    clerk = Agent(ScriptedModel(*payments, "end"), [pay])
    agent = above(above(clerk) if holder == "agents" else clerk, timeout=1)
    if holder == "script":
        agent = Agent(ScriptedModel(call("script"), "end"), [script, pay])
    run = agent.run_sync("go")
    assert books == [1] and "unknown" not in [each.status for each in run.effects]
    assert "timed out" in error_of(results(run)[0]) and "pay (done)" in error_of(results(run)[0])


def test_at_a_parents_timeout_a_read_is_cancelled_and_a_question_is_withdrawn():
    clerk = Agent(ScriptedModel([call("hang"), PAY], "end"), [hang, paying([])])
    run = above(clerk, timeout=0.3).run_sync("go")
    assert (run.status, outcomes(run), list(run.pending)) == ("done", ["error"], [])
    assert [each.outcome for each in run.events if each.type == "result" and each.parent] == [
        "interrupted"
    ] * 2


def test_a_script_starts_no_call_once_the_runs_time_is_used_up():
    books, script = [], call("run_code", code="for n in range(9):\n    await pay(amount=n)")
    agent = Agent(ScriptedModel(script, "end"), [CodeMode([slowly(books, 0.3)])], limits=Limits(seconds=0.2))
    assert "the budget of 0.2 seconds" in error_of(results(agent.run_sync("go"))[0]) and books == [0]


@pytest.mark.parametrize(
    ("cap", "asked"),
    [
        (limit("pay", "8/day", sum="amount"), 1),
        (limit("pay", "4/day", sum="amount"), 0),
        (limit("pay", "1/day"), 1),
        (limit("pay", "8/day", sum="amount", over="ask"), 2),
    ],
)
def test_nobody_is_asked_about_a_call_that_a_limit_refuses(journal, cap, asked):
    books, questions = [], []
    options = {"policy": Policy(cap), "journal": journal, "approver": lambda q: not questions.append(q)}
    run = Agent(ScriptedModel(PAY, PAY, "end"), [paying(books)], **options).run_sync("go")
    assert (len(questions), outcomes(run)) == (asked, ["ok"] * asked + ["denied"] * (2 - asked))


def test_a_question_stays_when_others_fill_the_limit():
    policy = Policy(allow("pay", amount=4), limit("pay", "8/day", sum="amount"))
    agent = Agent(ScriptedModel(PAY, call("pay", amount=4), "end"), [paying([])], policy=policy)
    first = agent.run_sync("go")
    assert outcomes(agent.run_sync("go")) == ["ok"]
    assert agent.resume_sync(first.id).pending == first.pending


def test_nobody_is_asked_about_a_call_beyond_the_budget_of_calls():
    script = call("run_code", code="await pay(amount=5)")
    run = Agent(ScriptedModel(script, "end"), [CodeMode([paying([])])], limits=Limits(calls=1)).run_sync("go")
    assert run.status == "done" and "the budget of 1 calls" in error_of(results(run)[0])


@tool(risk="low")
async def relay(context: Context, name: str, arguments: dict):
    return await context.host.call(name, arguments)


@pytest.mark.parametrize(
    ("steps", "is_paid"),
    [
        ([call("run_code", code="print(600 + 6 * 11)")], False),
        ([call("calculate", expression="37 * 18")], False),
        ([call("summarize", text="What is due?"), "666"], False),
        ([call("own")], False),
        ([call("relay", name="own", arguments={})], False),
        ([call("relay", name="ask", arguments={"task": "What is due?"})], False),
        ([call("relay", name="due", arguments={})], True),
    ],
)
def test_what_a_model_made_up_vouches_for_nothing(steps, is_paid):
    books, due = [], tool(lambda: 666, name="due", risk="low")
    own = tool(lambda: 666, name="own", risk="low", computed=True)
    clerk = Agent(ScriptedModel("666")).as_tool("ask", "Ask.")
    tools = [paying(books), CodeMode([due]), calculate, summarize, relay, due, own, clerk]
    policy = Policy(
        allow(
            "pay", amount=[from_tool(each) for each in ("run_code", "calculate", "summarize", "own", "relay")]
        )
    )
    run = Agent(ScriptedModel(*steps, call("pay", amount=666), "end"), tools, policy=policy).run_sync("go")
    assert "666" in results(run)[0].content and books == [666] * is_paid
