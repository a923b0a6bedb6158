"""Real processes that share one SQLite journal."""

import signal

import pytest
from crashing import RUN_ID, World, exit_code, processes, start
from racing import approve, begin, hold, open_and_close, spend, survive_the_parent, worker
from support import eventually, outcomes

from tukang import RunBusyError
from tukang.journal.sql import audit
from tukang.runtime import session


def together(count, function, *arguments):
    barrier = processes.Barrier(count)
    started = [start(function, barrier, *arguments) for _ in range(count)]
    return [exit_code(each) for each in started]


def test_eight_processes_that_approve_one_call_run_it_once(tmp_path):
    world = World(tmp_path)
    (question,) = worker(world, [["send 1"]]).run_sync("Go.", run_id=RUN_ID, deps=world).pending
    assert together(8, approve, world, question.id) == [0] * 8
    assert len(world.read("effect")) == 1
    assert world.read("end") == [{"status": "done", "waiting": []}] * 8
    kinds = [event.type for event in world.stored()]
    assert (kinds.count("decision"), kinds.count("call"), kinds.count("result")) == (1, 1, 1)


def test_when_the_winner_is_killed_in_the_call_the_others_do_not_repeat_it(tmp_path):
    world = World(tmp_path, die_at=("after", "send 1"))
    (question,) = worker(world, [["send 1"]]).run_sync("Go.", run_id=RUN_ID, deps=world).pending
    codes = together(8, approve, world, question.id)
    assert sorted(codes) == [-signal.SIGKILL] + [0] * 7
    assert len(world.read("effect")) == 1
    assert world.read("end") == [{"status": "paused", "waiting": ["unknown_outcome"]}] * 7
    assert [event.reason for event in world.stored() if event.type == "pending"] == [
        "approval",
        "unknown_outcome",
    ]


def test_a_limit_of_ten_holds_exactly_across_four_processes(tmp_path):
    world = World(tmp_path)
    assert together(4, spend, world, "10/hour") == [0] * 4
    assert len(world.read("effect")) == 10
    runs = audit.histories(worker(world, []).setup.journal)
    ended = [event.outcome for events in runs for event in events if event.type == "result"]
    assert sorted(ended) == ["denied"] * 38 + ["ok"] * 10


@pytest.mark.parametrize("count", [2, 8])
def test_processes_that_start_one_id_in_a_new_journal_give_one_run(tmp_path, count):
    world = World(tmp_path)
    assert together(count, begin, world) == [0] * count
    assert len(world.read("effect")) == 1
    assert world.read("end") == [{"status": "done", "waiting": []}] * count
    assert audit.verify(worker(world, []).setup.journal) == (1, 6, [])


def test_a_live_owners_run_is_refused_and_a_dead_owners_resumes_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(session, "_BUSY_SECONDS", 0)  # So only the first try can succeed.
    world = World(tmp_path)
    owner = start(hold, world)
    try:
        eventually(lambda: world.read("holding"))
        agent = worker(world, [["note 1"]])
        with pytest.raises(RunBusyError, match="another task or process"):
            agent.resume_sync(RUN_ID, deps=world)
        assert [run.status for run in audit.runs(agent.setup.journal)] == ["running"]
    finally:
        owner.kill()
    assert exit_code(owner) == -signal.SIGKILL
    assert [run.status for run in audit.runs(agent.setup.journal)] == ["interrupted"]
    run = agent.resume_sync(RUN_ID, deps=world)
    assert (run.status, outcomes(run), len(world.read("effect"))) == ("done", ["ok"], 1)


def test_a_fork_that_outlives_its_parent_loses_nothing(tmp_path):
    """As a server does that builds its agent and then becomes a daemon."""
    world = World(tmp_path)
    parent = start(survive_the_parent, world)
    eventually(lambda: world.read("orphaned"))
    assert exit_code(start(open_and_close, world)) == 0
    world.write("visited")
    assert exit_code(parent) == 0
    eventually(lambda: world.read("end"))
    assert [event.outcome for event in world.stored() if event.type == "result"] == ["ok"]
