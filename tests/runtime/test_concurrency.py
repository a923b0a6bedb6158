import asyncio
import contextlib
import contextvars
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import call_once, error_of, outcomes, results

from tukang import Agent, RunError, tool
from tukang.testing import ScriptedModel, ScriptedServer, call


def test_sync_and_async_calls_of_one_reply_all_run_at_once():
    threads, tasks = threading.Barrier(64), asyncio.Barrier(64)

    def blocking(n: int):
        threads.wait(10)
        return n

    async def waiting(n: int):
        await tasks.wait()
        return n

    calls = [call(["blocking", "waiting"][n % 2], n=n) for n in range(128)]
    model = ScriptedModel(calls, "end")
    Agent(model, [blocking, waiting]).run_sync("go")
    assert [result.content for result in model.requests[1].messages[-1].results] == list(map(str, range(128)))


def test_one_call_that_raises_leaves_its_siblings_alone():
    async def share(n: int):
        await asyncio.sleep(n / 100)
        return 2 // n

    run = Agent(ScriptedModel([call("share", n=n) for n in (2, 0, 1)], "end"), [share]).run_sync("go")
    assert outcomes(run) == ["ok", "unknown", "ok"]


@pytest.mark.parametrize(
    ("first", "second", "in_order"),
    [
        ({"serial": True}, {"serial": True}, True),
        ({"risk": "high"}, {"risk": "critical"}, True),
        ({"resource": "r"}, {"resource": "r", "risk": "low"}, True),
        ({"resource": "r", "risk": "low"}, {"resource": "r", "risk": "low"}, False),
        ({"resource": "r"}, {"resource": "s"}, False),
    ],
)
def test_which_calls_keep_the_models_order(first, second, in_order):
    ended, overtaken = [], asyncio.Event()

    async def slow():
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(overtaken.wait(), 0.05 if in_order else 20)
        ended.append("slow")

    async def quick():
        ended.append("quick")
        overtaken.set()

    model = ScriptedModel([call("slow"), call("quick")], "end")
    Agent(model, [tool(slow, **first), tool(quick, **second)], approver=lambda _: True).run_sync("go")
    assert ended == (["slow", "quick"] if in_order else ["quick", "slow"])


def test_a_hung_sync_tool_times_out_and_may_still_finish():
    release = threading.Event()
    result = call_once(tool(lambda: release.wait(30), name="hang", timeout=0.05))
    release.set()
    assert result.outcome == "unknown" and result.seconds < 20 and "may still finish" in error_of(result)


async def test_an_async_tool_that_ignores_cancellation_is_left_behind():
    release = asyncio.Event()

    @tool(risk="low", timeout=0.05)
    async def stubborn():
        try:
            await asyncio.sleep(30)
        finally:
            await release.wait()

    run = await Agent(ScriptedModel(call("stubborn"), "end"), [stubborn]).run("go")
    release.set()
    assert "timed out after 0.05 seconds" in error_of(results(run)[0])


def test_a_hung_thread_does_not_keep_the_process_alive():
    program = """
import time, tukang, tukang.testing as t
hang = tukang.tool(lambda: time.sleep(600), name="hang", timeout=0.01)
with t.ScriptedServer(t.call("hang"), "end") as server:
    print(tukang.Agent(server.model(), [hang]).run_sync("go").output)
"""
    done = subprocess.run(
        [sys.executable, "-X", "dev", "-c", program], capture_output=True, text=True, timeout=30
    )
    assert done.stdout == "end\n" and "Unclosed" not in done.stderr


async def test_a_fatal_error_cancels_and_awaits_siblings():
    class Fatal(BaseException): ...

    happened = []

    async def fatal():
        await asyncio.sleep(0.01)
        raise Fatal

    async def slow():
        try:
            await asyncio.sleep(30)
            happened.append("wrote")
        finally:
            await asyncio.sleep(0.01)
            happened.append("cleaned up")

    with pytest.raises(Fatal):
        await Agent(ScriptedModel([call("fatal"), call("slow")]), [fatal, slow]).run("go")
    assert happened == ["cleaned up"]


@pytest.mark.parametrize("how", ["task", "agent", "stream"])
async def test_cancelling_keeps_finished_results_and_a_history_that_continues(how):
    sleeping = asyncio.Event()

    async def quick():
        return "kept"

    async def slow():
        await asyncio.sleep(0.02)
        sleeping.set()
        await asyncio.sleep(30)

    tools = [quick, tool(slow, risk="low"), tool(slow, name="change")]
    agent = Agent(ScriptedModel([call("slow"), call("quick"), call("change")], "next", "resumed"), tools)
    if how == "stream":
        async with agent.stream("go", run_id="r") as stream:
            async for event in stream:
                if event.type == "result":
                    stream.cancel()
                    break
    else:
        task = asyncio.create_task(agent.run("go", run_id="r"))
        await sleeping.wait()
        if how == "agent":
            await agent.cancel("r")
            assert (await task).status == "cancelled"
        else:
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
    run = await agent.load("r")
    assert (run.status, outcomes(run)) == ("cancelled", ["interrupted", "ok", "unknown"])
    assert (await agent.run("and now?", after=run)).output == "next"
    assert (await agent.resume("r")).output == "resumed"


async def test_breaking_out_of_a_stream_cancels_the_run():
    async def slow():
        await asyncio.sleep(30)

    agent = Agent(ScriptedModel(call("slow")), [tool(slow, risk="low")])
    async for event in agent.stream("go", run_id="r"):
        if event.type == "call":
            break
    async with asyncio.timeout(20):
        while (await agent.load("r")).status != "cancelled":
            await asyncio.sleep(0.001)


def test_run_sync_again_and_from_many_threads_and_inside_a_loop():
    with ScriptedServer(lambda request: request.messages[0].text, repeat=True) as server:
        agent = Agent(server.model())
        with ThreadPoolExecutor(16) as pool:
            prompts = [f"p{n}" for n in range(64)]
            assert [run.output for run in pool.map(agent.run_sync, prompts)] == prompts

        async def inside():
            return agent.run_sync("a").output + (await agent.run("b")).output

        assert [asyncio.run(inside()) for _ in range(2)] == ["ab", "ab"]


def test_a_tool_of_either_kind_can_run_another_agent():
    inner = Agent(ScriptedModel("inner", repeat=True))

    def plain():
        return inner.run_sync("go").output

    async def blocking():
        return inner.run_sync("go").output

    assert call_once(plain).content == call_once(blocking).content == "inner"


def test_context_variables_reach_tools():
    tenant = contextvars.ContextVar("tenant")
    tenant.set("ours")
    assert call_once(tool(lambda: tenant.get(), name="read")).content == "ours"


def test_threads_are_reused():
    nap = tool(lambda: time.sleep(0), name="nap")
    call_once(nap)
    before = threading.active_count()
    for _ in range(20):
        call_once(nap)
    assert threading.active_count() <= before


def test_a_write_does_not_overtake_one_that_timed_out():
    release = threading.Event()
    write = tool(lambda: release.wait(30), name="write", resource="r", timeout=0.02)
    run = Agent(ScriptedModel([call("write"), call("write")], "end"), [write]).run_sync("go")
    release.set()
    assert outcomes(run) == ["unknown", "interrupted"]


async def test_cancelling_twice_records_each_call_once():
    started = asyncio.Event()

    async def finishing():
        started.set()
        try:
            await asyncio.sleep(30)
        except asyncio.CancelledError:
            await asyncio.sleep(0.05)
        return "finished"

    agent = Agent(ScriptedModel([call("finishing"), call("finishing")]), [finishing])
    task = asyncio.create_task(agent.run("go", run_id="r"))
    await started.wait()
    first = asyncio.create_task(agent.cancel("r"))
    await asyncio.sleep(0.02)
    await asyncio.gather(first, agent.cancel("r"), task)
    assert outcomes(await agent.load("r")) == ["ok", "ok"]


def test_cancel_sync_stops_a_run_of_another_thread_and_a_paused_one():
    sleeping = threading.Event()

    async def slow():
        sleeping.set()
        await asyncio.sleep(30)

    agent = Agent(ScriptedModel(call("slow"), call("risky")), [slow, tool(slow, name="risky", risk="high")])
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(asyncio.run, agent.run("go", run_id="r"))
        assert sleeping.wait(10)
        cancelled = agent.cancel_sync("r")
        assert cancelled.status == running.result(10).status == "cancelled"
    assert outcomes(cancelled) == ["unknown"]
    assert agent.cancel_sync("r").events == cancelled.events

    paused = agent.run_sync("go")
    cancelled = agent.cancel_sync(paused.id)
    assert paused.pending and not cancelled.pending and outcomes(cancelled) == ["interrupted"]
    with pytest.raises(RunError, match="no run 'other'"):
        agent.cancel_sync("other")
