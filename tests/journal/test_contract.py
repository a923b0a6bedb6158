"""What every journal must do."""

import asyncio
import time

import pytest
from support import outcomes

from tukang import Agent, Policy, RunBusyError, RunError, UsageError, deny, tool
from tukang.events import Notice, Started
from tukang.journal import MemoryJournal, Quota, SQLiteJournal
from tukang.limits import Rate
from tukang.testing import ScriptedModel, call


@pytest.fixture(params=["memory", "sqlite"])
def journal(request, tmp_path):
    return MemoryJournal() if request.param == "memory" else SQLiteJournal(tmp_path / "runs.db")


async def test_events_come_back_whole_and_in_order(journal):
    events = [Started("a\0é", run_id="r", at=1.5), *(Notice(str(n), run_id="r") for n in range(50))]
    log = await journal.open("r")
    for event in events:
        log.append(event)
        await asyncio.sleep(0.0005)
    await log.close()
    log = await journal.open("r")
    await log.close()
    assert list(log.events) == list(await journal.read("r")) == events
    assert not await journal.read("another")


async def test_a_run_has_one_owner_at_a_time(journal):
    first, other = await journal.open("r"), await journal.open("s")
    with pytest.raises(RunBusyError):
        await journal.open("r")
    await first.close()
    await (await journal.open("r")).close()
    await other.close()


async def test_quotas_are_taken_together_or_not_at_all_and_free_up(journal):
    wide, narrow = Quota("wide", Rate(3, 60, ""), ""), Quota("narrow", Rate(1, 0.3, ""), "")
    began = time.monotonic()
    taken = await asyncio.gather(*(journal.reserve([wide, narrow]) for _ in range(5)))
    assert taken.count(None) == 1
    assert all(full == narrow and 0 < wait <= 0.3 for full, wait in filter(None, taken))
    while await journal.reserve([wide, narrow]):
        await asyncio.sleep(0.02)
    assert time.monotonic() - began >= 0.29
    assert await journal.reserve([wide]) is None and (await journal.reserve([wide]))[0] == wide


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
