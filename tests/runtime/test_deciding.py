"""Decisions and requests that come while another owns the run, and what observers see."""

import asyncio
import sqlite3

import pytest
from support import outcomes

from tukang import Agent, Context, Decision, tool
from tukang.errors import AlreadyDecidedError
from tukang.journal.sql import audit
from tukang.runtime.decisions import decide, steer
from tukang.testing import ScriptedModel, call


async def beside_a_slow_call(journal, **options):
    """A run in which `send` waits for a person, while `slow` runs until it is released."""
    sent, release, asked = asyncio.Event(), asyncio.Event(), asyncio.Queue()

    async def send():
        sent.set()

    tools = [tool(send, risk="high"), tool(lambda: release.wait(), name="slow", risk="low")]
    model = ScriptedModel([call("send"), call("slow")], "end")
    agent = Agent(
        model,
        tools,
        journal=journal,
        on_event=lambda e: e.type == "pending" and asked.put_nowait(e),
        **options,
    )
    task = asyncio.create_task(agent.run("go", run_id="r"))
    return agent, task, await asked.get(), sent, release


async def test_a_decision_is_recorded_and_acted_on_while_a_sibling_runs(journal):
    agent, task, question, sent, release = await beside_a_slow_call(journal)
    async with asyncio.timeout(20):
        seen = await decide(journal, "r", {question.id: Decision("approve")}, "ana")
        assert (seen.status, seen.pending) == ("running", [])
        await sent.wait()
    with pytest.raises(AlreadyDecidedError, match="approve, by ana"):
        await decide(journal, "r", {question.id: Decision("approve")}, "budi")
    await decide(journal, "r", {question.id: Decision("approve")}, "ana")
    release.set()
    assert (await task).events == (await agent.load("r")).events and outcomes(await task) == ["ok", "ok"]


async def test_of_many_reviewers_at_once_one_decides_and_the_others_are_told(journal):
    _, task, question, sent, release = await beside_a_slow_call(journal)
    verdicts = {f"reviewer {n}": Decision(["deny", "approve"][n % 2]) for n in range(8)}
    told = await asyncio.gather(
        *(decide(journal, "r", {question.id: verdict}, by) for by, verdict in verdicts.items()),
        return_exceptions=True,
    )
    release.set()
    [decision] = [event for event in (await task).events if event.type == "decision"]
    assert [each.decision for each in told if isinstance(each, AlreadyDecidedError)] == [decision] * 7
    assert sent.is_set() == (decision.verdict == "approve")


async def test_a_denial_beats_an_approver_that_answers_later(journal):
    denied = asyncio.Event()

    async def approver(question):
        return await denied.wait()

    _, task, question, sent, release = await beside_a_slow_call(journal, approver=approver)
    await decide(journal, "r", {question.id: Decision("deny")}, "ana")
    denied.set(), release.set()
    assert outcomes(await task) == ["denied", "ok"] and not sent.is_set()


async def test_a_decision_that_crosses_with_the_pause_is_not_left_lying(journal):
    _, task, question, sent, release = await beside_a_slow_call(journal)
    await decide(journal, "r", {question.id: Decision("approve")}, "ana")
    release.set()
    assert (await task).status == "done" and sent.is_set()


async def test_who_cancelled_and_who_resumed_is_recorded(journal):
    agent, task, _, sent, release = await beside_a_slow_call(journal)
    await steer(journal, "r", "cancel", "ana")
    release.set()
    ending = (await task).events[-1]
    assert (ending.status, ending.by, sent.is_set()) == ("cancelled", "ana", False)
    run = await agent.replace(labels={"shift": "night"}).resume("r", by="budi")
    [resumed] = [event for event in run.events if event.type == "resumed"]
    assert (resumed.by, resumed.model, resumed.asked) == ("budi", "scripted", {"shift": "night"})


async def test_a_submitted_run_has_one_status_everywhere(tmp_path):
    agent = Agent(ScriptedModel("end"), journal=tmp_path / "runs.db")
    run = await agent.submit("go")
    listed = audit.runs(agent.setup.journal, status="running")
    assert run.status == (await agent.load(run.id)).status == listed[0].status == "running"


def test_an_event_is_committed_before_anyone_sees_it_and_pieces_keep_their_place(tmp_path):
    path, seen = tmp_path / "runs.db", []

    def subscriber(event):
        connection = sqlite3.connect(path)
        seen.append((event.type, connection.execute("SELECT count(*) FROM events").fetchone()[0]))
        connection.close()

    def look(context: Context):
        context.progress("half", done=1, total=2)

    async def read():
        agent = Agent(
            ScriptedModel(call("look"), "end"), [tool(look, risk="low")], journal=path, on_event=subscriber
        )
        return [event.type async for event in agent.stream("go")]

    kinds = ["started", "reply", "call", "progress", "result", "text", "reply", "finished"]
    assert [kind for kind in asyncio.run(read()) if kind != "arguments"] == kinds
    stored = [count for kind, count in seen if kind not in ("text", "progress", "arguments")]
    assert all(count > position for position, count in enumerate(stored))


@pytest.mark.parametrize("error", [asyncio.CancelledError, SystemExit, KeyboardInterrupt])
def test_a_subscriber_can_neither_stop_a_run_nor_change_it(error):
    def subscriber(event):
        if event.type in ("call", "pending"):
            event.arguments["n"] = 2
        raise error

    @tool(risk="high")
    def echo(n: int):
        return n

    run = Agent(
        ScriptedModel(call("echo", n=1), "end"), [echo], on_event=subscriber, approver=lambda _: True
    ).run_sync("go")
    assert run.output == "end" and run.effects[0].arguments == {"n": 1}


@pytest.mark.parametrize("how", ["break", "cancel"])
async def test_a_reader_that_leaves_lets_a_change_end_and_starts_no_other(journal, how):
    done, started = [], asyncio.Event()

    async def change(n: int):
        started.set()
        await asyncio.sleep(0.1)
        done.append(n)

    async def read():
        async with agent.stream("go", run_id="r") as stream:
            async for event in stream:
                if event.type == "call" and how == "break":
                    break

    agent = Agent(
        ScriptedModel([call("change", n=1), call("change", n=2)]),
        [tool(change, serial=True)],
        journal=journal,
    )
    reader = asyncio.create_task(read())
    await started.wait()
    if how == "cancel":
        reader.cancel()
    await asyncio.wait([reader])
    run = await agent.load("r")
    assert (run.status, outcomes(run), done) == ("cancelled", ["ok", "interrupted"], [1])


async def test_no_change_starts_once_a_cancel_is_on_record(journal):
    class Slow(ScriptedModel):
        async def reply(self, request, on_text=None):
            await steer(journal, "r", "cancel", "ana")
            return await super().reply(request, on_text)

    sent = []
    run = await Agent(Slow(call("send")), [tool(lambda: sent.append(1), name="send")], journal=journal).run(
        "go", run_id="r"
    )
    assert (run.status, outcomes(run), sent) == ("cancelled", ["interrupted"], [])


async def test_a_decision_does_not_wait_for_the_approver_or_revive_a_run_cancelled_since(journal):
    agent, task, question, sent, _ = await beside_a_slow_call(journal, approver=lambda _: asyncio.sleep(30))
    deciding = asyncio.create_task(agent.resume("r", approve=[question.id], by="budi"))
    await asyncio.wait_for(sent.wait(), 20)
    await agent.cancel("r", by="ana")
    assert (await task).status == (await deciding).status == "cancelled"
