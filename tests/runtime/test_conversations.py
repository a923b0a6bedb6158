import asyncio
import time

import pytest
from support import outcomes

from tukang import Agent, Limits, RunError, tool
from tukang.journal import SQLiteJournal
from tukang.journal.sql.removing import prune
from tukang.testing import ScriptedModel, call


def texts(run):
    return [each.text for each in run.messages if hasattr(each, "text") and each.text]


def desk(journal, *steps, sent=None, **options):
    def send(to: str, copies: int = 1):
        sent.append(to)
        return f"sent to {to}"

    return Agent(ScriptedModel(*steps), [tool(send, risk="high")], journal=journal, **options)


class Slow(ScriptedModel):
    async def reply(self, request, on_text=None):
        await asyncio.sleep(0.02)
        return await super().reply(request, on_text)


async def test_turns_that_come_at_once_make_one_history(journal):
    agent = Agent(Slow(lambda request: f"re {request.messages[-1].text}", repeat=True), journal=journal)
    runs = await asyncio.gather(*(agent.replace().run(str(n), conversation="c") for n in range(6)))
    last = max(runs, key=lambda run: len(run.messages))
    assert sorted(texts(last)[::2]) == list("012345") and texts(last)[1::2] == [
        f"re {n}" for n in texts(last)[::2]
    ]


async def test_submitted_turns_keep_their_order_whichever_is_taken_up_first(journal):
    agent = desk(journal, "one", "two")
    first, second = [await agent.submit(prompt, conversation="c") for prompt in "ab"]
    later = asyncio.create_task(agent.advance(second.id))
    await asyncio.sleep(0.05)
    await agent.advance(first.id)
    assert texts(await later) == ["a", "one", "b", "two"]


async def test_a_conversation_has_one_principal(journal):
    await desk(journal, "private").run("hi", conversation="c", principal="ana")
    with pytest.raises(RunError, match="another principal"):
        await desk(journal).run("hi", conversation="c", principal="budi")
    racing = [desk(journal, "hi").run("hi", conversation="d", principal=name) for name in ("ana", "budi")]
    assert (
        sum(isinstance(each, RunError) for each in await asyncio.gather(*racing, return_exceptions=True)) == 1
    )


async def test_a_call_outlives_its_turn_is_asked_about_once_and_is_heard_of(journal):
    sent = []
    first = await desk(journal, call("send", to="ana")).run("Send it", conversation="c")
    asker = desk(journal, call("send", to="ana", copies=1), "It waits.")
    second = await asker.run("Any news?", conversation="c")
    assert "no result yet" in asker.model.requests[0].messages[2].results[0].content
    assert (second.output, second.pending, outcomes(second)) == ("It waits.", [], ["waiting"])
    assert (await desk(journal).resume(first.id)).events == first.events
    first = await desk(journal, "Sent.", sent=sent).resume(first.id, approve=[first.pending[0].id])
    assert (first.output, sent) == ("Sent.", ["ana"]) and "sent to ana" in texts(first)[-2]
    third = await desk(journal, call("send", to="ana")).run("Again", conversation="c")
    assert texts(third) == [*texts(first), "Again"] and third.status == "paused"
    if isinstance(journal, SQLiteJournal):
        for run in (first, second, third):
            assert (await desk(journal.path).load(run.id)).messages == run.messages


async def test_the_next_turn_hears_of_a_call_that_was_cancelled_meanwhile(journal):
    first = await desk(journal, call("send", to="ana")).run("Send it", conversation="c")
    await desk(journal, "Wait.").run("And?", conversation="c")
    await desk(journal).cancel(first.id)
    third = await desk(journal, call("send", to="ana")).run("Try again", conversation="c")
    assert "interrupted" in texts(third)[-1] and third.status == "paused"


async def test_a_change_that_was_cut_off_is_not_repeated_by_a_later_turn(journal):
    began, charged = asyncio.Event(), []

    async def charge():
        charged.append(began.set())
        await asyncio.sleep(30)

    agent = Agent(
        ScriptedModel(call("charge"), call("charge"), "Hm.", call("charge")), [charge], journal=journal
    )
    first = await agent.submit("Charge", conversation="c")
    crashing = asyncio.create_task(agent.advance(first.id))
    await began.wait()
    crashing.cancel()
    assert outcomes(await agent.run("Well?", conversation="c")) == ["waiting"]
    await agent.cancel(first.id)
    assert (await agent.run("Now", conversation="c")).pending[0].reason == "unknown_outcome" and len(
        charged
    ) == 1


def test_pruning_takes_a_conversation_whole_and_only_once_nothing_in_it_waits(tmp_path):
    journal = SQLiteJournal(tmp_path / "runs.db")
    first = desk(journal, call("send", to="ana")).run_sync("Send it", conversation="c")
    desk(journal, "Wait.").run_sync("And?", conversation="c")
    assert prune(journal, time.time()) == 0
    desk(journal, "Sent.", sent=[]).resume_sync(first.id, approve=[first.pending[0].id])
    assert prune(journal, time.time()) == 2
    with pytest.raises(RunError, match="pruned"):
        desk(journal).run_sync("Hello?", conversation="c")


def test_a_long_compacted_conversation_reads_the_same_in_another_process(tmp_path):
    model = ScriptedModel("a" * 600, repeat=True, record=False)
    agent = Agent(model, journal=tmp_path / "runs.db", limits=Limits(context_tokens=4000))
    for turn in range(70):
        run = agent.run_sync(f"{turn} " + "q" * 600, conversation="c")
    assert agent.replace(journal=tmp_path / "runs.db").load_sync(run.id).messages == run.messages
