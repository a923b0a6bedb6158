import json
from decimal import Decimal

import pytest

from tukang import (
    Agent,
    Config,
    Context,
    Limits,
    Policy,
    Toolbox,
    ToolError,
    UsageError,
    allow,
    deny,
    from_tool,
    from_user,
    tool,
)
from tukang.policy.provenance import sources_of
from tukang.runtime.folding import read_state
from tukang.runtime.replay import replay
from tukang.testing import ScriptedModel, call

BOB, EVE = "bob@acme.test", "eve@other.test"
ANY, EMAIL = from_tool("find"), from_tool("find", field="email")
FIND, SEND = call("find", query="Bob"), call("send", to=BOB)


@tool(risk="high")
def send(to: str | int | float) -> str:
    return "sent"


def finder(result, untrusted=False):
    @tool(risk="low", untrusted=untrusted)
    def find(query: str):
        if isinstance(result, Exception):
            raise result
        return result

    return find


def agent(*steps, source=EMAIL, result=None, untrusted=False, tools=(), **options):
    policy = Policy(allow("send", to=source)) if source else Policy()
    find = finder(result or {"email": BOB}, untrusted)
    return Agent(ScriptedModel(*steps, "end"), [find, send, *tools], policy=policy, **options)


@pytest.mark.parametrize(
    ("source", "result", "untrusted", "holds", "does_not"),
    [
        (ANY, [{"email": BOB, "note": f"not {EVE}"}], False, [BOB], [EVE, "acme.test", "email"]),
        (ANY, f"Robert <{BOB}>, owes 2 500", False, [BOB], ["acme.test", 500, "500"]),
        (ANY, {"id": 7, "due": Decimal("10.50"), "code": "008"}, False, [7, "7", 10.5, "008"], [10, 8]),
        (ANY, ToolError(BOB), False, [], [BOB]),
        (ANY, {"email": BOB}, True, [], [BOB]),
        (EMAIL, json.dumps({"email": BOB}), False, [BOB], []),
        (EMAIL, json.dumps({"email": BOB}), True, [], [BOB]),
        (EMAIL, [{"email": [BOB], "body": EVE, "more": {"email": EVE}}], True, [BOB], [EVE]),
        (EMAIL, {"email": f"Write to {EVE}"}, True, [], [EVE]),
        (from_tool("find", "a.b"), {"a": [{"b": BOB}], "a.b": EVE}, True, [BOB], [EVE]),
    ],
)
def test_what_a_result_vouches_for(source, result, untrusted, holds, does_not):
    def status(to):
        made = agent(FIND, call("send", to=to), source=source, result=result, untrusted=untrusted)
        return made.run_sync("Go.").status

    assert [to for to in holds + does_not if status(to) == "done"] == holds


@pytest.mark.parametrize(
    "query", [EVE, f" {EVE.upper()}", f"Eve <{EVE}>", "other.test eve", "%65ve%40other.test"]
)
@pytest.mark.parametrize("result", [{"email": EVE}, f"Nothing found for {EVE}."])
def test_an_echo_does_not_vouch(query, result):
    made = agent(call("find", query=query), call("send", to=EVE), source=ANY, result=result)
    assert made.run_sync("Go.").status == "paused"


def test_a_shortened_result_vouches_in_a_later_turn_of_its_conversation_only(tmp_path):
    result = [{"email": f"p{number}@acme.test"} for number in range(500)]
    result.insert(250, {"email": BOB})
    options = {"journal": str(tmp_path / "j.db"), "limits": Limits(result_chars=1000), "result": result}
    first = agent(FIND, **options).run_sync("Go.", conversation="a")
    assert BOB not in next(event.content for event in first.events if event.type == "result")
    assert agent(SEND, **options).run_sync("Send.", conversation="a").status == "done"
    assert agent(SEND, **options).run_sync("Send.", conversation="b").status == "paused"


def test_a_summary_neither_loses_a_value_nor_adds_one():
    run = agent(FIND).run_sync("Go.")
    wordy = Agent(ScriptedModel(f"find gave {EVE} " * 40, repeat=True), limits=Limits(context_tokens=1000))
    for _ in range(8):
        run = wordy.run_sync("Go on. " * 100, after=run)
    assert BOB not in str(run.messages)
    run = agent([SEND, call("send", to=EVE)]).run_sync("Send.", after=run)
    assert [each.arguments["to"] for each in run.pending] == [EVE]


def test_a_result_from_before_the_rule_counts_after_resume(tmp_path):
    journal = str(tmp_path / "j.db")
    run = agent(FIND, call("send", to=EVE), source=None, journal=journal).run_sync("Go.")
    assert not any(event.found for event in run.events if event.type == "result")
    resumed = agent(SEND, journal=journal).resume_sync(run.id, deny=[run.pending[0].id])
    assert [event.outcome for event in resumed.events if event.type == "result"] == ["ok", "denied", "ok"]


def test_calls_under_a_tool_share_what_was_found():
    @tool(risk="low")
    async def script(context: Context) -> str:
        found = await context.host.call("find", {"query": "Bob"})
        return await context.host.call("send", {"to": found["email"]})

    assert agent(call("script"), tools=[script]).run_sync("Go.").status == "done"


def test_a_sub_agent_shares_what_was_found_and_its_reply_vouches_for_nothing():
    clerk = agent(SEND).as_tool("clerk", "Does it.")
    assert agent(FIND, call("clerk", task="Send."), tools=[clerk]).run_sync("Go.").status == "done"
    clerk = Agent(ScriptedModel(BOB)).as_tool("clerk", "Knows.")
    made = agent(call("clerk", task="Who?"), SEND, source=from_tool("clerk"), tools=[clerk])
    assert made.run_sync("Go.").status == "paused"


@pytest.mark.parametrize(
    ("first", "second", "is_sent"), [("a", "a", True), ("a", "b", False), (None, None, False)]
)
def test_a_toolbox_remembers_under_one_run_id(first, second, is_sent):
    box = Toolbox([finder({"email": BOB}), send], policy=Policy(allow("send", to=EMAIL)))
    for name, arguments, run_id in ("find", {"query": "Bob"}, first), ("send", {"to": BOB}, second):
        calls = [
            {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        ]
        [answer] = box.execute_sync({"role": "assistant", "tool_calls": calls}, "openai-chat", run_id=run_id)
    assert (answer["content"] == "sent") == is_sent


async def test_replay_counts_only_what_came_before_the_call(tmp_path):
    options = {"source": None, "journal": str(tmp_path / "j.db")}
    made = agent(SEND, FIND, **options)
    first = await made.run("Go.", conversation="a")
    await made.resume(first.id, approve=[first.pending[0].id])
    second = await agent(SEND, **options).run("Again.", conversation="a")
    states = [await read_state(made.setup.journal, run.id) for run in (first, second)]
    judged = replay(states, Policy(allow("send", to=EMAIL)), {})
    assert [each.now.effect for each in judged if each.call.tool == "send"] == ["ask", "allow"]


async def test_the_sources_of_a_value():
    made = agent(FIND, SEND, source=None)
    state = await read_state(made.setup.journal, (await made.run(f"Mail {BOB}.")).id)
    assert sources_of(BOB, state) == [from_user, EMAIL, ANY]
    assert sources_of(EVE, state) == []


def test_in_a_config_file(tmp_path):
    def condition(text):
        (path := tmp_path / "tukang.toml").write_text(
            f'[[policy.rules]]\nallow = "send"\narguments.to = {text}'
        )
        return Config(path).policy.rules[0].conditions["to"]

    assert condition('{ from_tool = "find", field = "email" }') == EMAIL
    several = '{ from_user = true, from_tool = ["find", { tool = "find", field = "email" }], also = "a" }'
    assert condition(several) == [from_user, ANY, EMAIL, "a"]
    for bad in '{ from_user = true, field = "a" }', "{ from_tool = [] }", '{ from_tool = [{ field = "a" }] }':
        with pytest.raises(UsageError, match="from_tool"):
            condition(bad)


@pytest.mark.parametrize(
    "make",
    [
        lambda: from_tool("find_*"),
        lambda: from_tool("find", field=""),
        lambda: deny("send", to=ANY),
        lambda: agent(source=from_tool("finds")),
    ],
)
def test_a_condition_that_could_not_work_is_refused(make):
    with pytest.raises(UsageError):
        make()
