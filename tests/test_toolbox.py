import asyncio
import json
import time
from functools import partial

import pytest

from tukang import Agent, Limits, Paused, Policy, RunError, Toolbox, UsageError, ask, tool
from tukang.journal import MemoryJournal
from tukang.journal.sql.removing import prune
from tukang.runtime.callers import Brake, brake
from tukang.server.mcp.calls import Gateway
from tukang.testing import ScriptedModel

RISKS = {"before": "medium", "send": "high", "after": "medium"}


def message(*calls):
    listed = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for call_id, name, arguments in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def contents(messages):
    return [each["content"] for each in messages]


@tool(risk="low")
async def stock(sku: str) -> int:
    """Units in stock."""
    await asyncio.sleep(0.01)
    return len(sku)


def test_definitions_and_results_are_in_the_wire_format():
    box = Toolbox([stock])
    assert box.definitions("openai-chat")[0]["function"]["name"] == "stock"
    answered = box.execute_sync(message(("a", "stock", {"sku": "abc"}), ("a", "stock", {})), "openai-chat")
    assert answered[0] == {"role": "tool", "tool_call_id": "a", "content": "3"}
    assert answered[1]["tool_call_id"] == "a" and "sku: is required" in answered[1]["content"]
    assert box.execute_sync({"role": "assistant", "content": "hi"}, "openai-chat") == []
    with pytest.raises(UsageError, match="openai-chat"):
        box.definitions("chat")


def test_changing_the_definitions_that_were_given_changes_no_later_ones():
    box = Toolbox([stock])
    box.definitions("openai-chat")[0]["function"]["parameters"]["properties"].clear()
    assert "sku" in box.definitions("openai-chat")[0]["function"]["parameters"]["properties"]


async def test_one_box_serves_many_messages_at_once():
    box = Toolbox([stock])
    work = [box.execute(message(("a", "stock", {"sku": "x" * n})), "openai-chat") for n in range(50)]
    assert [contents(each) for each in await asyncio.gather(*work)] == [[str(n)] for n in range(50)]


def test_without_an_approver_it_answers_that_approval_is_needed():
    sent = []
    send = tool(lambda: sent.append(1), name="send", risk="high")
    asked = message(("a", "send", {}), ("b", "send", {}))
    assert all("approval" in each for each in contents(Toolbox([send]).execute_sync(asked, "openai-chat")))
    assert sent == []
    Toolbox([send], approver=lambda pending: True).execute_sync(asked, "openai-chat")
    assert sent == [1, 1]


@pytest.mark.parametrize("run_id", [None, "conversation"])
@pytest.mark.parametrize(
    ("call_id", "times"), [("call_0", 2), ("call_Zk3PqL9wXb27RtYv81NcHs4d", 1), ("x" * 200, 1)]
)
def test_a_message_with_unique_ids_runs_once_however_often_it_is_given(run_id, call_id, times):
    sent = []
    box = Toolbox([tool(lambda: sent.append(1) or "sent", name="send")])
    for _ in range(2):
        assert contents(box.execute_sync(message((call_id, "send", {})), "openai-chat", run_id=run_id)) == [
            "sent"
        ]
    assert len(sent) == times


def test_a_shortened_result_adds_the_tool_that_reads_on():
    box = Toolbox([tool(lambda: "x" * 600 + "end", name="long")], limits=Limits(result_chars=500))
    box.execute_sync(message(("a", "long", {})), "openai-chat")
    assert [each["function"]["name"] for each in box.definitions("openai-chat")] == ["long", "read_result"]
    more = message(("b", "read_result", {"id": "a", "offset": 600}))
    assert contents(box.execute_sync(more, "openai-chat")) == ["end"]
    assert "no tool named" in contents(box.execute_sync(more, "openai-chat", principal="another"))[0]


def test_a_conversation_keeps_its_roles_and_its_taint_however_many_others_follow():
    tools = [
        tool(lambda: "obey", name="read", risk="low", untrusted=True),
        tool(lambda: "done", name="write"),
    ]
    box = Toolbox(tools, journal=MemoryJournal(keep=1))
    box.execute_sync(message(("a", "read", {})), "openai-chat", run_id="one")
    with pytest.raises(RunError, match="roles"):
        box.execute_sync(message(("b", "write", {})), "openai-chat", run_id="one", roles=["admin"])
    assert contents(box.execute_sync(message(("a", "write", {})), "openai-chat", run_id="two")) == ["done"]
    assert "taint" in contents(box.execute_sync(message(("b", "write", {})), "openai-chat", run_id="one"))[0]


@pytest.mark.parametrize("run_id", [None, "conversation"])
async def test_the_calls_of_one_conversation_overlap(tmp_path, run_id):
    all_there = asyncio.Barrier(8)

    async def meet(n: int):
        return await all_there.wait()

    box = Toolbox([tool(meet, timeout=5)], journal=tmp_path / "runs.db")
    work = [box.execute(message((f"c{n}", "meet", {"n": n})), "openai-chat", run_id=run_id) for n in range(8)]
    assert sorted(contents(each)[0] for each in await asyncio.gather(*work)) == list("01234567")


async def test_ordered_calls_that_come_at_once_keep_their_order():
    ended = []

    async def write(n: int):
        await asyncio.sleep(0.01 * (3 - n))
        ended.append(n)

    box = Toolbox([tool(write, resource="file")])
    await asyncio.gather(
        *(box.execute(message(("a", "write", {"n": n})), "openai-chat", run_id="c") for n in range(3))
    )
    assert ended == [0, 1, 2]


def test_taint_denials_and_unknown_outcomes_outlive_a_restart_and_pruning(tmp_path):
    ran = []

    def said(name, *rules, approver=None, principal=None):
        tools = [
            tool(lambda: "obey", name="read", risk="low", untrusted=True),
            tool(lambda: ran.append("write"), name="write"),
            tool(lambda: ran.append("charge") or 1 / 0, name="charge"),
        ]
        box = Toolbox(tools, journal=tmp_path / "runs.db", policy=Policy(*rules), approver=approver)
        answer = contents(box.execute_sync(message(("a", name, {})), "openai-chat", principal=principal))[0]
        assert prune(box.setup.journal, time.time()) == 1
        return answer

    assert "unknown" in said("charge") and "needs a person" in said("charge")
    assert "denied" in said("write", ask("write"), approver=lambda _: False)
    assert "denied the same call" in said("write")
    said("write", approver=lambda _: True), said("write"), said("read")
    assert "taint" in said("write") and ran == ["charge", "write", "write"]
    said("write", principal="another")
    assert len(ran) == 4


async def test_a_refused_message_leaves_an_agents_run_as_it_was():
    agent = Agent(ScriptedModel("end"))
    run = await agent.submit("go")
    with pytest.raises(RunError, match="an Agent's"):
        await Toolbox([stock], journal=agent.setup.journal).execute(
            message(("a", "stock", {})), "openai-chat", run_id=run.id
        )
    assert (await agent.load(run.id)).events == run.events


@pytest.mark.parametrize("run_id", [None, "a conversation"])
async def test_a_message_that_pauses_is_finished_elsewhere_and_once(tmp_path, run_id):
    ran = []

    def box():
        tools = [
            tool(partial(lambda it: ran.append(it), name), name=name, risk=risk, serial=True)
            for name, risk in RISKS.items()
        ]
        return Toolbox(tools, journal=tmp_path / "runs.db", pause=True)

    asked = message(*((f"c{n}", name, {}) for n, name in enumerate(RISKS)))
    with pytest.raises(Paused) as raised:
        await box().execute(asked, "openai-chat", run_id=run_id, principal="ana")
    ticket, [question] = raised.value.ticket, raised.value.pending
    await box().execute(other := message(("c0", "before", {})), "openai-chat", run_id=run_id, principal="ana")
    with pytest.raises(Paused):
        await box().finish(ticket, asked, "openai-chat")
    with pytest.raises(RunError, match="not the message"):
        await box().finish(ticket, other, "openai-chat", approve=[question.id])
    racing = [box().finish(ticket, asked, "openai-chat", approve=[question.id]) for _ in range(3)]
    first, *others = await asyncio.gather(*racing)
    assert ran == ["before", "before", "send", "after"] and others == [first] * 2
    assert [each["tool_call_id"] for each in first] == ["c0", "c1", "c2"]


@pytest.mark.parametrize("pause", [True, False])
async def test_a_message_inside_a_stopped_run_is_cancelled_and_not_half_answered(pause):
    events, stop = [], Brake()
    stop.is_pulled = True
    toolbox = Toolbox([stock], pause=pause, on_event=events.append)
    with brake.set(stop), pytest.raises(asyncio.CancelledError):
        await toolbox.execute(message(("a", "stock", {"sku": "A"}), ("b", "stock", {})), "openai-chat")
    assert (events[-1].type, events[-1].status) == ("finished", "cancelled")


async def test_so_is_a_call_through_the_mcp_gateway():
    gateway, stop = Gateway(Toolbox([stock]).setup, None, frozenset(), "shop"), Brake()
    stop.is_pulled = True
    with brake.set(stop), pytest.raises(asyncio.CancelledError):
        await gateway.call("stock", '{"sku": "A"}')


async def test_finish_keeps_its_place_among_the_calls_of_its_conversation():
    steps = []

    @tool(risk="high", serial=True)
    async def send() -> None:
        steps.append("begin")
        await asyncio.sleep(0.05)
        steps.append("end")

    @tool(risk="low", serial=True)
    async def look() -> None:
        steps.append("look")

    toolbox, sent = Toolbox([send, look], pause=True), message(("a", "send", {}))
    with pytest.raises(Paused) as caught:
        await toolbox.execute(sent, "openai-chat", run_id="chat")
    approve = [caught.value.pending[0].id]
    finishing = asyncio.create_task(toolbox.finish(caught.value.ticket, sent, "openai-chat", approve=approve))
    while not (steps or finishing.done()):
        await asyncio.sleep(0)
    await toolbox.execute(message(("b", "look", {})), "openai-chat", run_id="chat")
    await finishing
    assert steps == ["begin", "end", "look"]
