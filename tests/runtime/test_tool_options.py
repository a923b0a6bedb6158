"""Retries, concurrency, guards that are async, and tools that were renamed or removed."""

import asyncio
import threading

import pytest
from support import call_once, error_of, outcomes, results

from tukang import Agent, Limits, Policy, RunError, ToolError, UsageError, deny, tool
from tukang.testing import ScriptedModel, call
from tukang.toolkit import Files


@pytest.mark.parametrize(
    ("traits", "error", "tries", "outcome"),
    [
        ({"risk": "low"}, OSError, 2, "ok"),
        ({"idempotent": True}, OSError, 2, "ok"),
        ({"harmless": OSError}, OSError, 2, "ok"),
        ({}, OSError, 1, "unknown"),
        ({"risk": "low"}, ToolError, 1, "error"),
    ],
)
def test_only_what_is_safe_to_repeat_is_tried_again(traits, error, tries, outcome):
    made = []

    def flaky():
        made.append(1)
        if len(made) == 1:
            raise error("Down.")

    assert (call_once(tool(flaky, retries=2, **traits)).outcome, len(made)) == (outcome, tries)


def test_retries_end_need_one_approval_and_do_not_hide_an_unknown_try():
    errors, asked = [ToolError("Gone."), OSError()], []

    def flaky():
        raise errors.pop()

    made = tool(flaky, retries=1, idempotent=True, risk="high")
    result = call_once(made, approver=lambda each: not asked.append(each))
    assert (result.outcome, len(asked), errors) == ("unknown", 1, [])


def test_concurrency_holds_across_runs_and_loops(monkeypatch):
    monkeypatch.setattr("tukang.runtime.driver.GRACE_SECONDS", 20)
    inside, most = [], []

    async def work(n: int):
        inside.append(n)
        most.append(len(inside))
        await asyncio.sleep(0.02)
        inside.remove(n)

    limited = tool(work, concurrency=2, timeout=0.1)
    agents = [Agent(ScriptedModel([call("work", n=n) for n in range(8)], "end"), [limited]) for _ in range(3)]
    threads = [threading.Thread(target=asyncio.run, args=(agent.run("go"),)) for agent in agents]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(most), max(most)) == (24, 2)


def test_a_hung_thread_keeps_its_slot_and_the_next_call_does_not_wait_for_ever():
    release = threading.Event()
    hang = tool(lambda: release.wait(30), name="hang", risk="low", concurrency=1, timeout=0.02)
    run = Agent(ScriptedModel(call("hang"), call("hang"), "end"), [hang]).run_sync("go")
    release.set()
    assert "calls at once" in error_of(results(run)[1])
    assert call_once(hang.with_options(timeout=20)).outcome == "ok"


async def is_blocked(arguments, context):
    return await context.deps(arguments["order"])


async def owner(arguments, context):
    return {"order": "blocked" if await is_blocked(arguments, context) else "free"}


async def is_free(arguments, context):
    return not await is_blocked(arguments, context)


@pytest.mark.parametrize(
    ("traits", "rules"),
    [
        ({}, [deny(when=is_blocked)]),
        ({"allowed": is_free}, []),
        ({"resolve": owner}, [deny(order="blocked")]),
    ],
)
def test_guards_may_be_async_and_refuse_if_they_raise_or_hang(traits, rules):
    async def look(order):
        await asyncio.sleep(30 * (order == "hangs"))
        return {"free": False, "held": True}[order]

    def ship(order: str): ...

    calls = [call("ship", order=order) for order in ("free", "held", "raises", "hangs")]
    tools = [tool(ship, timeout=20, **traits)]
    agent = Agent(ScriptedModel(calls, "end"), tools, policy=Policy(*rules), limits=Limits(timeout=0.2))
    assert outcomes(agent.run_sync("go", deps=look)) == ["ok", "denied", "denied", "denied"]


def test_a_waiting_call_outlives_its_tools_name_and_can_be_denied_without_the_tool():
    agent = Agent(
        ScriptedModel(call("send"), call("send"), "end", "end"), [tool(lambda: 1, name="send", risk="high")]
    )
    first, second = agent.run_sync("go"), agent.run_sync("go")
    with pytest.raises(RunError, match="former_names"):
        agent.replace(tools=[]).resume_sync(first.id, approve=[first.pending[0].id])
    assert outcomes(agent.replace(tools=[]).resume_sync(first.id, deny=[first.pending[0].id])) == ["denied"]
    renamed = agent.replace(tools=[tool(lambda: 1, name="post", risk="high", former_names=["send"])])
    assert outcomes(renamed.resume_sync(second.id, approve=[second.pending[0].id])) == ["ok"]
    with pytest.raises(UsageError, match="is now post"):
        renamed.replace(policy=Policy(deny("send")))


def test_guards_that_are_added_do_not_replace_a_tools_own(tmp_path):
    added = {"resolve": lambda arguments: {"path": "a.txt"}, "allowed": lambda arguments: True}
    model = ScriptedModel(call("read_file", path="../a.txt"), "end")
    run = Agent(model, [Files(tmp_path)], tool_options={"read_file": added}).run_sync("go")
    assert results(run)[0].rule == "the guard of read_file"
