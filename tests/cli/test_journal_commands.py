import json
import re
import shlex
import sqlite3

import pytest
from support import tukang

from tukang.testing import ScriptedServer, call

STEPS = (call("read_file", path="in.txt"), call("write_file", path="out.txt", content="hi\u202e"), "Written.")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/in.txt").write_text("text")
    return tmp_path


def test_a_run_pauses_and_goes_on_by_the_commands_that_it_prints(folder):
    with ScriptedServer(*STEPS) as server:
        start = ("run", "Copy it", "--files", "docs", "--write", "--run-id", "job", "--principal", "clerk")
        paused = tukang(*start, "--journal", "my runs.db", server=server, cwd=folder)
        assert (paused.returncode, paused.stdout) == (3, "") and '"hi\\u202e"' in paused.stderr
        approve, _, resume = (shlex.split(line) for line in re.findall(r": tukang (.*)", paused.stderr))
        where = approve[2:]
        assert approve[1] in tukang("pending", *where).stdout
        assert tukang("confirm", *approve[1:]).returncode == 2
        assert tukang(*approve, "--by", "reviewer", "--edit", '{"content": "edited"}').returncode == 0
        assert "already decided" in tukang("deny", *approve[1:]).stderr
        done = tukang(*resume, server=server)
    assert (done.returncode, done.stdout, (folder / "docs/out.txt").read_text()) == (
        0,
        "Written.\n",
        "edited",
    )
    assert tukang("pending", "--json", *where).stdout == "[]\n"
    assert re.fullmatch(r"job +[\d :-]+ done +\[clerk\] Copy it\n", tukang("runs", *where).stdout)
    timeline = tukang("show", "job", *where).stdout
    assert "approve by reviewer" in timeline and "[taint: " in timeline and "\u202e" not in timeline
    lines = tukang(
        "audit", "--type", "call", "--tool", "write_file", "--since", "1h", *where
    ).stdout.splitlines()
    assert [json.loads(line)["arguments"]["content"] for line in lines] == ["edited"]

    (folder / "rules.py").write_text("from tukang import *\nstrict = Policy(deny('read_file', path='in.*'))")
    replayed = tukang("replay", "--policy", "rules:strict", *where, cwd=folder)
    assert "was allow" in replayed.stdout and "now deny" in replayed.stdout and "1 of 3" in replayed.stderr

    assert tukang("verify", *where).returncode == 0
    assert tukang("prune", "--older-than", "0s", "--dry-run", *where).stdout == "1 runs would be pruned.\n"
    with sqlite3.connect(where[1]) as connection:
        connection.execute("UPDATE events SET body = replace(body, 'reviewer', 'another')")
    broken = tukang("verify", *where)
    assert broken.returncode == 1 and "was changed" in broken.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["runs", "--journal", "typo.db"], "no journal at typo.db"),
        (["resume", "nope"], "no run 'nope'"),
        (["approve", "nope"], "'nope'"),
        (["audit", "--type", "calls"], "There are: started"),
    ],
)
def test_mistakes_are_named(arguments, message, tmp_path):
    done = tukang(*arguments, cwd=tmp_path)
    assert done.returncode in (1, 2) and message in done.stderr and not list(tmp_path.iterdir())


def test_after_a_command_the_journal_is_whole_in_its_one_file(tmp_path):
    with ScriptedServer("end") as server:
        tukang("run", "go", "--journal", "runs.db", server=server, cwd=tmp_path)
    assert not (tmp_path / "runs.db-wal").exists()
