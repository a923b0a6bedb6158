"""Real processes, killed with SIGKILL at every point of a run."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
from crashing import CALLS, World, check, check_done, exit_code, start, work


def finish(folder, earlier):
    world = World(folder)
    assert exit_code(start(work, world)) == 0
    events = check(world, earlier)
    check_done(world, events)
    return events


@pytest.mark.parametrize("moment", ["announced", "stored"])
def test_a_run_killed_at_any_event_resumes(tmp_path, moment):
    whole = finish(tmp_path, [])
    assert {"pending", "decision", "resumed"} < {event.type for event in whole}
    for position in range(1, len(whole) + 1):
        (folder := tmp_path / str(position)).mkdir()
        world = World(folder, die_at=(moment, position))
        assert exit_code(start(work, world)) == -signal.SIGKILL
        left = check(world, [])
        assert len(left) == position if moment == "stored" else len(left) >= position
        finish(folder, left)


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("name", CALLS)
def test_a_run_killed_beside_any_side_effect_resumes(tmp_path, moment, name):
    world = World(tmp_path, die_at=(moment, name))
    assert exit_code(start(work, world)) == -signal.SIGKILL
    events = finish(tmp_path, check(world, []))
    doubted = [e.arguments["name"] for e in events if e.type == "pending" and e.reason == "unknown_outcome"]
    assert doubted.count(name) == name.startswith(("note", "send"))


def test_a_short_soak():
    soak = Path(__file__).parents[2] / "benchmarks/soak.py"
    done = subprocess.run(
        [sys.executable, soak, "--kills=20", "--seed=1"], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    assert "20 kills" in done.stdout
