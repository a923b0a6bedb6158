"""What the processes in run/test_processes.py do. It stands here so that they can import it."""

import asyncio
import contextlib
import os
import sqlite3
import time

from crashing import RUN_ID, die, note, planned_model, send
from support import eventually

from tukang import Agent, Policy, limit
from tukang.testing import ScriptedModel


def worker(world, plan, **options):
    return Agent(planned_model(world, plan), [note, send], journal=world.journal, **options)


def report(world, run):
    world.write("end", status=run.status, waiting=[each.reason for each in run.pending])


def approve(barrier, world, question_id):
    agent = worker(world, [["send 1"]])
    barrier.wait(30)
    report(world, agent.resume_sync(RUN_ID, approve=[question_id], deps=world))


def begin(barrier, world):
    barrier.wait(30)
    report(world, worker(world, [["note 1"]]).run_sync("Go.", run_id=RUN_ID, deps=world))


def spend(barrier, world, rate):
    """Asks for twelve calls: three runs at once, of two steps with two calls."""
    agent = worker(world, [["note 1", "note 2"], ["note 3", "note 4"]], policy=Policy(limit("note", rate)))

    async def runs():
        await asyncio.gather(*(agent.run("Go.", deps=world) for _ in range(3)))

    barrier.wait(30)
    asyncio.run(runs())


def hold(world):
    def stall(request):
        world.write("holding")
        time.sleep(60)

    worker(world, []).replace(model=ScriptedModel(stall)).run_sync("Go.", run_id=RUN_ID, deps=world)


def survive_the_parent(world):
    agent, parent = worker(world, [["note 1"]]), os.getpid()
    agent.run_sync("Warm up.", deps=world)
    if os.fork():
        return
    try:
        eventually(lambda: os.getppid() != parent)
        agent.run_sync("Once more.", deps=world)
        world.write("orphaned")
        eventually(lambda: world.read("visited"))
        report(world, agent.run_sync("Go.", run_id=RUN_ID, deps=world))
    finally:
        die()


def open_and_close(world):
    """SQLite deletes the write-ahead log here, if it finds that nobody else has the file locked."""
    with contextlib.closing(sqlite3.connect(world.journal)) as connection:
        connection.execute("SELECT count(*) FROM runs").fetchone()
