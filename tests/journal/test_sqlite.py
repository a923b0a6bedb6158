import asyncio
import contextlib
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import Deaf, eventually, outcomes, results, tukang

from tukang import Agent, JournalError, RunBusyError, RunError, tool
from tukang.events import Notice, Started
from tukang.journal import SQLiteJournal
from tukang.journal.base import Entry
from tukang.journal.sql import audit
from tukang.journal.sql.removing import prune
from tukang.testing import ScriptedModel, ScriptedServer, call
from tukang.toolkit import Files

FIXTURES = Path(__file__).parent / "formats"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs.db"


def sender(journal, sent, *steps, risk="medium"):
    send = tool(lambda: sent.append(1) or "sent", name="send", risk=risk)
    return Agent(ScriptedModel(*steps or (call("send"), "end")), [send], journal=journal)


def alter(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_it_is_in_wal_mode_and_for_its_owner_alone(path):
    path.touch(0o644)
    agent = sender(path, [])
    agent.run_sync("go")
    assert {each.name: each.stat().st_mode & 0o777 for each in path.parent.iterdir()} == {
        f"runs.db{suffix}": 0o600 for suffix in ("", "-wal", "-shm", "-owners")
    }


def test_the_intent_is_stored_before_the_effect_and_the_outcome_before_the_model_hears(path):
    def last_stored(*_):
        return SQLiteJournal(path).load("r")[-1].type

    agent = Agent(
        ScriptedModel(call("peek"), last_stored), [tool(lambda: last_stored(), name="peek")], journal=path
    )
    run = agent.run_sync("go", run_id="r")
    assert (results(run)[0].content, run.output) == ("call", "result")


def test_a_locked_journal_starts_no_side_effect_and_the_run_resumes_later(path):
    sent, journal = [], SQLiteJournal(path, timeout=0.05)
    blocker = sqlite3.connect(path, isolation_level=None, check_same_thread=False)

    def lock_then_call(_):
        blocker.execute("BEGIN IMMEDIATE")
        return call("send")

    with pytest.raises(JournalError, match="locked by another program") as raised:
        sender(journal, sent, lock_then_call).run_sync("go")
    blocker.close()
    assert sent == []
    assert sender(journal, sent).resume_sync(raised.value.run.id).output == "end" and sent == [1]


async def test_a_slow_commit_does_not_stall_the_event_loop(path):
    agent = sender(path, [])
    blocker = sqlite3.connect(path, isolation_level=None)
    blocker.execute("BEGIN IMMEDIATE")
    waiting = asyncio.create_task(agent.run("go"))
    await asyncio.sleep(0.05)
    assert (await sender(None, []).run("go")).output == "end" and not waiting.done()
    blocker.close()
    assert (await waiting).output == "end"


def test_a_full_disk_starts_no_side_effect(path):
    program = f"""
import resource, tukang, tukang.testing as t
def fill(_):
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
    return t.call("send")
send = tukang.tool(lambda: print("sent"), name="send")
agent = tukang.Agent(t.ScriptedModel(fill), [send], journal={str(path)!r})
try:
    agent.run_sync("go")
except tukang.JournalError as error:
    print(error)
"""
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=30).stdout
    assert "disk is" in said and "full" in said and "sent" not in said
    assert audit.verify(SQLiteJournal(path))[2] == []


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b"not a database" * 100), "corrupt, or is not a journal"),
        (lambda path: path.write_bytes(path.read_bytes()[:4096] + b"\xff" * 40_000), "is corrupt"),
        (lambda path: alter(path, "UPDATE journal SET format = 3"), "format 3.*Upgrade tukang"),
        (lambda path: alter(path, "PRAGMA application_id = 0"), "another program's database"),
        (lambda path: path.unlink() or path.mkdir(), "cannot be"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_left_alone(path, spoil, message):
    alter(path, (FIXTURES / "1/plain.sql").read_text())
    spoil(path)
    before = path.is_file() and path.read_bytes()
    with pytest.raises(JournalError, match=message):
        sender(path, []).run_sync("go")
    assert before == (path.is_file() and path.read_bytes())


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("UPDATE events SET body = replace(body, 'sent', 'lost') WHERE position = 3", "record 3 was changed"),
        ("DELETE FROM events WHERE position = 2", "record 2 is missing"),
        ("DELETE FROM events WHERE position >= 2", "should have 6 records, and has 2"),
        ("DELETE FROM events WHERE position >= 2; UPDATE runs SET length = 2", "last records were removed"),
        ("DELETE FROM events; UPDATE runs SET length = 0, status = 'pruned'", "entry was changed"),
        ("DELETE FROM events; DELETE FROM runs", "1 of 1 runs are missing"),
    ],
)
def test_a_changed_or_removed_record_shows(path, script, message):
    sent = []
    agent = sender(path, sent)
    agent.run_sync("go", run_id="r")
    alter(path, script)
    assert message in audit.verify(agent.setup.journal)[2][0]
    with pytest.raises((JournalError, RunError)):
        agent.resume_sync("r")
    assert sent == [1]


def test_a_keyed_chain_trusts_only_its_key(path):
    sender(SQLiteJournal(path, key="right"), []).run_sync("go", run_id="keyed")
    sender(SQLiteJournal(path), []).run_sync("go", run_id="forged")
    assert "without a key" in "".join(audit.verify(SQLiteJournal(path, key="right"))[2])
    assert len(SQLiteJournal(path, key="right").load("keyed")) == 6
    for key, message in [("wrong", "is not its key"), (None, "Set TUKANG_AUDIT_KEY")]:
        with pytest.raises(JournalError, match=message):
            SQLiteJournal(path, key=key).load("keyed")


async def test_an_owner_that_was_replaced_cannot_write(path):
    journal = SQLiteJournal(path)
    old = await journal.open("r", Deaf())
    old.append(Entry(Started("go")))
    await old.commit()
    journal.release("r")
    new = await journal.open("r", Deaf())
    new.append(Entry(Notice("new")))
    await new.commit()
    old.append(Entry(Notice("old")))
    with pytest.raises(RunBusyError, match="taken over"):
        await old.commit(durable=True)
    await new.close()
    assert (await journal.read("r"))[1:] == [Notice("new")]


def test_pruning_keeps_waiting_runs_and_used_ids(path):
    sent, journal = [], SQLiteJournal(path)
    sender(journal, sent).run_sync("go", run_id="ended")
    sender(journal, sent, risk="high").run_sync("go", run_id="waiting")
    assert prune(journal, time.time() - 60) == 0
    assert prune(journal, time.time(), dry_run=True) == prune(journal, time.time()) == 1
    assert [run.id for run in audit.runs(journal)] == ["waiting"] and audit.verify(journal) == (1, 4, [])
    with pytest.raises(RunError, match="pruned"):
        sender(journal, sent).run_sync("go", run_id="ended")
    assert sent == [1]


def test_credentials_never_enter_it_and_file_tools_cannot_touch_it(path):
    key = "key-0123456789"
    calls = [
        call(name, path=f"runs.db{suffix}", **more)
        for suffix in ("", "-wal", "-owners")
        for name, more in [("read_file", {}), ("write_file", {"content": ""})]
    ]
    with ScriptedServer([*calls, call("leak")], "end") as server:
        tools = [Files(path.parent, write=True), tool(lambda: f"{key} mysql://u:hunter2@db", name="leak")]
        run = Agent(server.model(api_key=key), tools, journal=path).run_sync(
            "go", deps={"password": "hunter2"}
        )
    assert outcomes(run) == ["denied"] * 6 + ["ok"]
    stored = subprocess.run(["cat", path, f"{path}-wal"], capture_output=True).stdout
    assert b"leak" in stored and key.encode() not in stored and b"hunter2" not in stored


def test_a_log_that_was_deleted_under_it_starts_no_side_effect(path):
    sent = []
    agent = sender(path, sent, call("send"), "end", call("send"), "end")
    agent.run_sync("go")
    for file in path.parent.glob(f"{path.name}*"):
        file.read_bytes()
    assert tukang("runs", "--journal", path).returncode == 0
    with pytest.raises(JournalError, match="copied from within this process"):
        agent.run_sync("go")
    assert sent == [1]


def test_pruning_leaves_no_text_behind_and_goes_past_an_altered_run(path):
    journal = SQLiteJournal(path)
    sender(journal, []).run_sync("go", run_id="altered")
    sender(journal, []).run_sync("private " * 5000)
    alter(path, "DELETE FROM events WHERE run = 1 AND position = 2")
    with pytest.raises(JournalError, match="1 runs were left out"):
        prune(journal, time.time())
    assert b"private" not in subprocess.run(["cat", path, f"{path}-wal"], capture_output=True).stdout


def test_a_run_is_let_go_even_if_its_loop_ends_during_the_last_commit(path):
    journal = SQLiteJournal(path)
    blocker = sqlite3.connect(path, isolation_level=None)

    def lock_then_answer(_):
        blocker.execute("BEGIN IMMEDIATE")
        return "end"

    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(sender(journal, [], lock_then_answer).run("go", run_id="r"), 0.5))
    blocker.close()
    eventually(lambda: not journal.owned(["r"]))
