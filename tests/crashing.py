"""A run for real processes to work on and be killed in, and the checks on what it leaves behind.

Its tools write to a file beside the journal, so the journal is not the witness of its own case.
"""

import asyncio
import json
import multiprocessing.forkserver
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from unittest import mock

from tukang import Agent, Context, tool
from tukang.core.state import State
from tukang.journal import SQLiteJournal
from tukang.journal.queries import Filter
from tukang.journal.sql import audit
from tukang.messages import Results
from tukang.runtime.run import Run
from tukang.testing import ScriptedModel, call
from tukang.testing.script import check_history
from tukang.toolkit import CodeMode

RUN_ID = "the-run"
PLAN = [
    ["look 1", "note 1", "note 2", "upsert 1"],
    ["send 1", "send 2", "look 2", "upsert 2"],
    ["note 3", "script", "clerk"],
]
CLERKS_PLAN = [["look 5", "note 6"], ["send 4"]]
# Its later calls depend on the earlier results, on their order, on chance and on the clock.
SCRIPT = """
import asyncio, random, time
seen = []
async def job(number: int):
    seen.append(await look(f"look {number}"))
    await note(f"note {number + 1}", f"{seen} {random.random()} {time.time()}")
await asyncio.gather(job(3), job(4))
await send("send 3")
await upsert("upsert 3")
"""
PARENTS = {"script": {"code": SCRIPT}, "clerk": {"task": "Do your part."}}
CALLS = [name for step in PLAN + CLERKS_PLAN for name in step if name not in PARENTS]
CALLS += ["look 3", "look 4", "note 4", "note 5", "send 3", "upsert 3"]

processes = multiprocessing.get_context("forkserver")


def start(function, *arguments):
    """In a fork of a process that has this module loaded, but no threads or open journals."""
    processes.set_forkserver_preload([__name__, "pydantic_monty", *sys.modules.keys() & {"pytest"}])
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):
        process = processes.Process(target=function, args=arguments, daemon=True)
        process.start()
    return process


def exit_code(process):
    process.join(60)
    process.kill()
    return process.exitcode


def die():
    os.kill(os.getpid(), signal.SIGKILL)


class World:
    """What lies outside the journal: facts, one a line. `die_at` names a point at which to be killed."""

    def __init__(self, folder, die_at=None):
        self.journal, self._facts = Path(folder, "runs.db"), Path(folder, "facts")
        self.die_at = die_at

    def write(self, kind, **fact):
        with self._facts.open("ab", buffering=0) as file:  # One write, which a kill cannot split or undo.
            file.write(f"{json.dumps([kind, fact])}\n".encode())

    def read(self, kind):
        lines = self._facts.read_text().splitlines() if self._facts.exists() else []
        return [fact for each, fact in map(json.loads, lines) if each == kind]

    def reach(self, *point):
        if point == self.die_at:
            die()

    def act(self, name, context):
        receipt = os.urandom(8).hex()
        self.reach("before", name)
        self.write("effect", name=name, key=context.idempotency_key, receipt=receipt)
        self.reach("after", name)
        return receipt

    def stored(self):
        """Read from a copy, so that the next process finds the files as the kill left them."""
        with tempfile.TemporaryDirectory() as scratch:
            shutil.copytree(self.journal.parent, scratch, dirs_exist_ok=True)
            journal = SQLiteJournal(Path(scratch, self.journal.name))
            problems = audit.verify(journal)[2]
            assert not problems, problems
            return next(audit.histories(journal, Filter(RUN_ID)), [])


@tool(risk="low")
def look(name: str, context: Context) -> str:
    return context.deps.act(name, context)


@tool(risk="medium")
def note(name: str, context: Context, why: str = "") -> str:
    return context.deps.act(name, context)


@tool(risk="medium", idempotent=True)
async def upsert(name: str, context: Context) -> str:
    return context.deps.act(name, context)


@tool(risk="high")
def send(name: str, context: Context) -> str:
    return context.deps.act(name, context)


def calling(name):
    """Under a new id each time, as a real model would."""
    return call(name.split()[0], PARENTS.get(name, {"name": name}), id=os.urandom(6).hex())


TOOLS = [look, note, upsert, send]
SCRIPTS = CodeMode(TOOLS, name="script")


def planned_model(world, plan):
    def answer(request):
        steps = [message.results for message in request.messages if isinstance(message, Results)]
        for result in steps[-1] if steps else ():
            world.write("told", id=result.call_id, tool=result.name, content=result.content)
        return [calling(name) for name in plan[len(steps)]] if len(steps) < len(plan) else "All done."

    return ScriptedModel(answer, repeat=True)


class _CutLog:
    """Lets a run's first `length` events reach the file, and then dies."""

    def __init__(self, log, length):
        self._log, self._left, self.events = log, length - len(log.events), log.events

    async def offer(self, events):
        await self._log.offer(events[: max(self._left, 0)])
        self._left -= len(events)
        return self._left > 0 or die()

    def append(self, entry):
        self._left -= 1
        if self._left >= 0:
            self._log.append(entry)
        if self._left == 0:
            self._dying = asyncio.create_task(self._log.commit())
            self._dying.add_done_callback(lambda _: die())

    async def commit(self, durable=False):
        await (self._log.commit(durable) if self._left > 0 else asyncio.Future())

    async def close(self):
        await (self._log.close() if self._left > 0 else asyncio.Future())


class _CutJournal(SQLiteJournal):
    length = 0

    async def open(self, run_id, listener, start, guest):
        return _CutLog(await super().open(run_id, listener, start, guest), self.length - start)


def work(world, ready=None, after=1):
    """Takes the run to its end from wherever it is, as its operator too.

    The points: before or after a call's effect, and when the Nth event is announced or is stored.
    `ready` is told once `after` events have been announced.
    """
    cut = world.die_at and world.die_at[0] == "stored"
    journal = (_CutJournal if cut else SQLiteJournal)(world.journal)
    if cut:
        journal.length = world.die_at[1]
    announced = []

    def on_event(event):
        announced.append(event)
        world.reach("announced", len(announced))
        if ready and len(announced) == after:
            ready.send(True)

    clerk = Agent(planned_model(world, CLERKS_PLAN), TOOLS).as_tool("clerk", "Hand over a task.")
    agent = Agent(planned_model(world, PLAN), [*TOOLS, SCRIPTS, clerk], journal=journal, on_event=on_event)
    run = agent.run_sync("Do the work.", run_id=RUN_ID, deps=world)
    while run.status == "paused":
        happened = {effect["name"] for effect in world.read("effect")}
        doubts = [each for each in run.pending if each.reason == "unknown_outcome"]
        confirm = [each.id for each in doubts if each.arguments["name"] in happened]
        approve = [each.id for each in run.pending if each.id not in confirm]
        run = agent.resume_sync(RUN_ID, approve=approve, confirm=confirm, by="operator", deps=world)
    assert run.output == "All done."


def check(world, earlier):
    """What must hold after any kill. Takes the events that it returned the time before."""
    events = world.stored()
    assert events[: len(earlier)] == earlier, "A stored event was lost or changed."
    if events:
        check_history(Run(State(events)).messages)
    intents = [event for event in events if event.type == "call"]
    results = {event.call_id: event for event in events if event.type == "result"}
    assert len(results) == sum(event.type == "result" for event in events), "A call has two results."
    confirmed = {event.call_id for event in events if event.type == "decision" and event.verdict == "confirm"}
    for told in world.read("told"):
        if told["tool"] not in ("look", *PARENTS) and told["id"] not in confirmed:  # Those can be had again.
            kept = results.get(told["id"])
            assert kept and kept.content == told["content"], f"The model was told {told}, which is lost."
    effects = world.read("effect")
    for name in CALLS:
        own = [effect for effect in effects if effect["name"] == name]
        started = [intent for intent in intents if intent.arguments.get("name") == name]
        if name.startswith(("note", "send")):
            assert len(own) <= 1, f"{name} was repeated."
        if not name.startswith("look"):
            assert len({effect["key"] for effect in own}) <= 1, f"{name} was repeated under a new key."
            assert len(own) <= len(started), f"{name} ran with no stored intent."
        result = started and results.get(started[0].call_id)
        if result and result.outcome == "ok":
            assert result.content == own[-1]["receipt"], f"{name} ran again after its result was stored."
    approved = {event.id for event in events if event.type == "decision" and event.verdict == "approve"}
    used = [intent.approval for intent in intents if intent.tool == "send"]
    assert len(set(used)) == len(used) and set(used) <= approved, "A send had no approval of its own."
    return events


def is_done(events):
    return bool(events) and Run(State(events)).status == "done"


def check_done(world, events):
    assert is_done(events), "The run did not end."
    assert {effect["name"] for effect in world.read("effect")} == set(CALLS), "A call never ran."
    outcomes = [event.outcome for event in events if event.type == "result"]
    assert len(outcomes) == len(CALLS) + len(PARENTS) and set(outcomes) <= {"ok", "confirmed"}, outcomes
