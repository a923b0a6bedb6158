"""What every journal must do."""

import asyncio
import time

import pytest
from support import Deaf, eventually, outcomes

from tukang import Agent, Decision, Policy, RunBusyError, RunError, UsageError, deny, limit, tool
from tukang.errors import ForbiddenError
from tukang.events import Notice, Started
from tukang.journal import MemoryJournal
from tukang.journal.base import Entry
from tukang.journal.sql import audit
from tukang.journal.sql.removing import prune
from tukang.runtime.decisions import decide
from tukang.testing import ScriptedModel, call


async def test_events_come_back_whole_and_in_order(journal):
    events = [Started("a\0é", run_id="r", at=1.5), *(Notice(str(n), run_id="r") for n in range(50))]
    log = await journal.open("r", Deaf())
    for event in events:
        log.append(Entry(event))
        await asyncio.sleep(0.0005)
    await log.close()
    log = await journal.open("r", Deaf())
    await log.close()
    assert list(log.events) == list(await journal.read("r")) == events
    assert not await journal.read("another")


async def test_a_run_has_one_owner_at_a_time(journal):
    first, other = await journal.open("r", Deaf()), await journal.open("s", Deaf())
    with pytest.raises(RunBusyError):
        await journal.open("r", Deaf())
    await first.close()
    await (await journal.open("r", Deaf())).close()
    await other.close()


async def test_limits_are_taken_together_or_not_at_all_and_free_up(journal, skip_time):
    tools = [tool(lambda: 1, name="send", rate_limit="1/minute"), tool(lambda: 1, name="post")]
    steps = [call("send") for _ in range(5)], [call("post") for _ in range(3)], "end", call("send"), "end"
    agent = Agent(ScriptedModel(*steps), tools, journal=journal, policy=Policy(limit("*", "3/hour")))
    assert sorted(outcomes(await agent.run("go"))) == ["denied"] * 5 + ["ok"] * 3
    skip_time(60)
    assert outcomes(await agent.replace(policy=None).run("go")) == ["ok"]


async def test_starting_twice_with_one_id_gives_one_run(journal):
    sent = []
    agent = Agent(
        ScriptedModel(call("send"), "end"), [tool(lambda: sent.append(1), name="send")], journal=journal
    )
    runs = await asyncio.gather(*(agent.run("go", run_id="r") for _ in range(5)))
    assert sent == [1] and all(run.events == runs[0].events for run in runs)
    with pytest.raises(RunError, match="another prompt"):
        await agent.run("something else", run_id="r")


async def test_a_paused_run_is_resumed_by_another_agent_and_polling_stores_nothing(journal):
    tools = [tool(lambda: "sent", name="send", risk="high")]
    paused = await Agent(ScriptedModel(call("send")), tools, journal=journal).run("go")
    agent = Agent(ScriptedModel("end"), tools, journal=journal)
    assert (await agent.resume(paused.id)).events == paused.events
    with pytest.raises(RunError, match="a tool that this agent lacks"):
        await agent.replace(tools=[]).resume(paused.id, approve=[paused.pending[0].id])
    run = await agent.resume(paused.id, approve=[paused.pending[0].id])
    assert (run.output, outcomes(run)) == ("end", ["ok"])


def test_memory_forgets_old_runs_but_no_paused_one():
    model = ScriptedModel(call("send"), "end", repeat=True)
    agent = Agent(model, [tool(lambda: 1, name="send", risk="high")], journal=MemoryJournal(keep=2))
    paused, old, *newer = [agent.run_sync("go") for _ in range(4)]
    assert [agent.load_sync(run.id).status for run in (paused, *newer)] == ["paused", "done", "done"]
    with pytest.raises(RunError, match="no run"):
        agent.load_sync(old.id)


def test_a_dry_run_cannot_use_up_a_real_approval(journal):
    agent = Agent(ScriptedModel(call("send")), [tool(lambda: 1, name="send", risk="high")], journal=journal)
    paused = agent.run_sync("go")
    with pytest.raises(RunError, match="not a dry run"):
        agent.replace(policy=Policy(dry_run=True)).resume_sync(paused.id, approve=[paused.pending[0].id])
    with pytest.raises(UsageError, match="Did you mean 'send'"):
        agent.replace(policy=Policy(deny("sends")))


async def test_a_submitted_run_is_handed_over_when_its_caller_leaves_and_stays_cancelled(journal):
    started = asyncio.Event()

    async def send():
        started.set()
        await asyncio.sleep(30)

    agent = Agent(ScriptedModel(call("send"), "end"), [send], journal=journal)
    run = await agent.submit("go", run_id="r")
    task = asyncio.create_task(agent.advance("r"))
    await started.wait()
    assert (await agent.submit("go", run_id="r")).events[0] == run.events[0]
    task.cancel()
    await asyncio.wait([task])
    assert [each.reason for each in (await agent.advance("r")).pending] == ["unknown_outcome"]
    await agent.cancel("r")
    assert (await agent.advance("r")).status == "cancelled"
    assert (await agent.advance("r", revive=True)).output == "end"


async def test_a_policy_can_forbid_approving_ones_own_run(journal):
    tools = [tool(lambda: 1, name="send", risk="high")]
    agent = Agent(
        ScriptedModel(call("send"), "end"), tools, journal=journal, policy=Policy(self_approval=False)
    )
    run = await agent.run("go", principal="clerk")
    with pytest.raises(ForbiddenError):
        await decide(journal, run.id, {run.pending[0].id: Decision("approve")}, "clerk")
    assert (await agent.resume(run.id, approve=[run.pending[0].id], by="reviewer")).output == "end"


@pytest.mark.parametrize("journal", ["sqlite", "postgres"], indirect=True)
def test_a_stored_journal_can_be_listed_verified_and_pruned(journal):
    model = ScriptedModel("end", [call("send"), call("send")], "end")
    agent = Agent(model, [tool(lambda: 1, name="send", risk="high")], journal=journal)
    agent.run_sync("first", run_id="old", principal="clerk")
    first, second = agent.run_sync("second", run_id="new").pending
    assert audit.pending(journal) == [first, second] and audit.unfinished(journal) == []
    asyncio.run(decide(journal, "new", {second.id: Decision("approve")}, "reviewer"))
    assert [(run.id, run.status) for run in audit.runs(journal)] == [("new", "ready"), ("old", "done")]
    eventually(lambda: audit.unfinished(journal) == ["new"])
    assert agent.resume_sync("new").pending == audit.pending(journal) == [first] and not audit.unfinished(
        journal
    )
    assert [run.id for run in audit.runs(journal, principal="clerk", before="new")] == ["old"]
    assert audit.question(journal, second.id) == second
    assert [event.type for event in audit.events_after(journal, "old", 0)] == ["reply", "finished"]
    assert [event.by for event in audit.records(journal, audit.Filter(types=["decision"], since=1))] == [
        "reviewer"
    ]
    assert prune(journal, time.time()) == 1 and audit.verify(journal)[::2] == (1, [])
    with journal.database.writing(True) as connection:
        connection.execute("DELETE FROM events WHERE position = 1")
    assert "record 1 is missing" in audit.verify(journal)[2][0]
