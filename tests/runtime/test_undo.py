import asyncio

import pytest

from tukang import Agent, Context, Policy, ToolError, deny, tool
from tukang.testing import ScriptedModel, call


class Trip:
    def __init__(self, journal):
        self.journal, self.undone, self.faults = journal, [], {}

    def book(self, context: Context, what: str):
        context.keep_sync(f"before {what}")
        if what == "lost":
            raise ConnectionError
        return {"booking": what}

    async def cancel(self, arguments, result, context):
        if fault := self.faults.pop(arguments["what"], None):
            await fault()
        self.undone.append((result["booking"], context.kept))

    def agent(self, *booked, **options):
        tools = [
            tool(self.book, risk="high", undo=self.cancel, once="{what}"),
            tool(lambda: "sent", name="mail"),
        ]
        steps = [call("mail") if what == "mail" else call("book", what=what, id=what) for what in booked]
        options = {"approver": lambda question: question.tool == "book" or None} | options
        return Agent(ScriptedModel(*steps, "end"), tools, journal=self.journal, **options)


@pytest.fixture
def trip(journal):
    return Trip(journal)


async def test_effects_are_undone_newest_first_and_once(trip):
    run = await trip.agent("flight", "mail", "hotel").run("go")
    assert [(step.tool, step.status) for step in await trip.agent().undo_plan(run.id)] == [
        ("book", "can"),
        ("mail", "cannot"),
        ("book", "can"),
    ]
    run, _ = await asyncio.gather(*(trip.agent().undo(run.id, by="ana") for _ in range(2)))
    assert trip.undone == [("hotel", "before hotel"), ("flight", "before flight")]
    assert run.status == "undone" and "since been undone" in run.messages[-1].text
    assert [each.status for each in run.effects] == ["undone", "done", "undone", "done", "done"]
    assert (await trip.agent().resume(run.id)).events == run.events
    assert (await trip.agent("hotel").run("again")).effects[0].status == "done"


async def test_it_stops_at_an_unknown_outcome_until_that_is_skipped(trip):
    run = await trip.agent("flight", "lost", "hotel").run("go")
    run = await trip.agent().undo(run.id)
    assert (run.status, len(trip.undone)) == ("failed", 1) and "(lost) is unknown" in run.error
    assert (await trip.agent().undo(run.id, skip=["lost"])).status == "undone" and len(trip.undone) == 2


async def test_it_stops_at_a_failure_and_can_be_asked_for_again(trip):
    async def refuse():
        raise ToolError("Closed.")

    trip.faults["hotel"] = refuse
    run = await trip.agent().undo((await trip.agent("flight", "hotel").run("go")).id)
    assert "Closed" in run.error and trip.undone == []
    assert (await trip.agent().undo(run.id)).status == "undone" and len(trip.undone) == 2


async def test_an_undo_that_was_cut_off_is_not_repeated_unasked(trip):
    began = asyncio.Event()
    trip.faults["hotel"] = lambda: began.set() or asyncio.sleep(30)
    run = await trip.agent("flight", "hotel").run("go")
    undoing = asyncio.create_task(trip.agent().undo(run.id))
    await began.wait()
    undoing.cancel()
    await asyncio.wait([undoing])
    run = await trip.agent().undo(run.id)
    assert [(each.tool, each.reason) for each in run.pending] == [("undo_book", "unknown_outcome")]
    run = await trip.agent().resume(run.id, confirm=[run.pending[0].id])
    assert (run.status, [what for what, _ in trip.undone]) == ("undone", ["flight"])


async def test_the_policy_a_second_person_and_a_dry_run_hold_for_an_undo(trip):
    run = await trip.agent("hotel", policy=Policy(self_approval=False)).run("go", principal="ana")
    assert (await trip.agent(policy=Policy(dry_run=True)).undo(run.id)).events == run.events
    assert "Denied by policy" in (await trip.agent(policy=Policy(deny("undo_*"))).undo(run.id)).error
    assert (await trip.agent().undo(run.id, by="ana")).status == "paused" and trip.undone == []
