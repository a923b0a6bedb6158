"""`tukang undo`, and what else must outlast a deploy, as real processes."""

import dataclasses
import json
import subprocess

import pytest
from support import command, eventually, tukang

from tukang.cli.options import AgentOptions
from tukang.testing import ScriptedServer, call

APP = """
import os, time
from tukang import Agent, Context, tool

def note(text):
    print(text, file=open("ledger", "a"), flush=True)

def release(arguments, result, context):
    note(f"release {arguments['room']}")
    while os.path.exists(f"hold-{arguments['room']}"):
        time.sleep(0.01)

@tool(undo=release, once="room:{room}")
def book(room: str, context: Context):
    context.keep_sync("private " * 100)
    note(f"book {room}")

@tool
def mail(): ...

@tool(risk="high")
def pay(): ...

agent = Agent("openai-chat:m", [book, mail] + [pay] * (not os.path.exists("removed")))
"""
BOOKINGS = (*(call("book", room=room) for room in "abca"), call("mail"), "end")


def started(folder, *steps):
    (folder / "app.py").write_text(APP)
    with ScriptedServer(*steps) as server:
        return tukang("run", "go", "--agent", "app:agent", "--run-id", "r", server=server, cwd=folder)


def released(folder):
    return [line[-1] for line in (folder / "ledger").read_text().splitlines() if "release" in line]


@pytest.fixture
def steps(tmp_path):
    assert "Done before, so not again: book" in started(tmp_path, *BOOKINGS).stderr
    return json.loads(tukang("undo", "r", "--dry-run", "--json").stdout)["steps"]


def test_it_shows_the_plan_needs_a_yes_and_gives_a_receipt(steps, tmp_path):
    assert [step["status"] for step in steps] == ["cannot", "can", "can", "can"]
    unasked = tukang("undo", "r")
    assert unasked.returncode == 2 and "Cannot be undone: mail" in unasked.stderr
    assert tukang("undo", "r", "--yes", "--skip", "typo").returncode == 2 and not released(tmp_path)
    done = tukang("undo", "r", "--yes", "--by", "ana", "--skip", steps[2]["call_id"])
    assert (done.returncode, released(tmp_path)) == (0, ["c", "a"])
    assert done.stderr.count("Undone: book") == 2 and "Done: mail" in done.stderr
    assert " undone " in tukang("runs", "--status", "undone").stdout
    timeline = tukang("show", "r").stdout
    assert "ana asks to undo" in timeline and "kept 800 characters" in timeline and "private" not in timeline
    assert "0 of 7" in tukang("replay", "--policy", "app:agent", cwd=tmp_path).stderr


@pytest.mark.parametrize("going_on", [("resume", "r"), ("undo", "r", "--yes")])
def test_an_undo_that_is_killed_goes_on_and_repeats_nothing(steps, tmp_path, going_on):
    (tmp_path / "hold-c").touch()
    line = command("undo", "r", "--yes", "--skip", steps[2]["call_id"])
    with subprocess.Popen(line, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: released(tmp_path))
        finally:
            process.kill()
    with ScriptedServer() as server:
        paused = tukang(*going_on, "--json", server=server)
        assert paused.returncode == 3
        tukang("confirm", json.loads(paused.stdout)["pending"][0]["id"])
        assert json.loads(tukang(*going_on, "--json", server=server).stdout)["status"] == "undone"
    assert released(tmp_path) == ["c", "a"]


def test_a_call_to_a_removed_tool_is_denied_and_the_run_goes_on(tmp_path):
    assert started(tmp_path, call("pay")).returncode == 3
    (tmp_path / "removed").touch()
    assert tukang("deny", json.loads(tukang("pending", "--json").stdout)[0]["id"]).returncode == 0
    with ScriptedServer("end", "end") as server:
        assert tukang("resume", "r", server=server).stdout == "end\n"


def test_an_added_option_changes_the_identity_only_when_it_is_given():
    later = dataclasses.make_dataclass("Later", [("new", bool, False)], bases=(AgentOptions,))
    as_journals_have_it = (
        "AgentOptions(model=None, agent=None, config='a.toml', instructions=None, max_steps=None, files=None,"
        " write=False, db=None, db_write=False, db_read_url=None, email=None, sender=None, recipient=(),"
        " web=False, search=None, allow_host=(), weather=False, code=False, command=(), mcp=None,"
        " summarize=False, dry_run=False)"
    )
    assert (
        later(config="a.toml").identity() == AgentOptions(config="a.toml").identity() == as_journals_have_it
    )
    assert later(config="a.toml", new=True).identity() != as_journals_have_it
