"""Journals as each release wrote them. `formats/make.py` says what is in them, and adds a format."""

import json
import os
import re
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec
import psycopg
import pytest
from formats.make import KEYS, LONG, agent, execute, gateway, python
from support import outcomes, results

from tukang import JournalError, RunError
from tukang.journal import PostgresJournal, SQLiteJournal
from tukang.journal.erasure import Selection
from tukang.journal.queries import Search
from tukang.journal.sql import audit
from tukang.journal.sql.removing import prune
from tukang.testing import call

DUMPS = sorted(Path(__file__).parent.glob("formats/*/*.sql"))
_POSTGRES_TYPES = {"INTEGER": "BIGINT", "REAL": "DOUBLE PRECISION", "BLOB": "BYTEA", "WITHOUT ROWID": ""}
_OWNERS = """CREATE TABLE owners (id TEXT PRIMARY KEY, token TEXT NOT NULL, expires TIMESTAMPTZ NOT NULL);
CREATE UNIQUE INDEX owners_by_token ON owners (token)"""


def copy_to_postgres(source, url):
    with psycopg.connect(url, prepare_threshold=None) as target:
        target.execute(f"CREATE SCHEMA tukang; SET LOCAL search_path = tukang; {_OWNERS}")
        for kind, name, sql in source.execute("SELECT type, name, sql FROM sqlite_master WHERE sql NOTNULL"):
            target.execute(re.sub("|".join(_POSTGRES_TYPES), lambda found: _POSTGRES_TYPES[found[0]], sql))
            if kind == "table":
                with target.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                    for row in source.execute(f"SELECT * FROM {name}"):
                        copy.write_row(row)


class Old:
    """A fixture in a database, not yet opened by today's code."""

    def __init__(self, dump, server, folder):
        self.place, self._effects = str(folder / "runs.db"), folder / "effects"
        self._effects.touch()
        with closing(sqlite3.connect(self.place)) as source:
            source.executescript(f"PRAGMA synchronous = OFF; {dump.read_text()}")
            self.rows = stored(source)
            if server:
                self.place = server.url(server.create_database())
                copy_to_postgres(source, self.place)
        self.open = lambda **options: (PostgresJournal if server else SQLiteJournal)(self.place, **options)
        self.environment = {
            "TUKANG_JOURNAL": self.place,
            "TUKANG_AUDIT_KEY": KEYS[dump.stem],
            "EFFECTS": str(self._effects),
        }

    def effects(self):
        return self._effects.read_text().splitlines()


def stored(connection):
    query = "SELECT id, position, body, hash FROM events JOIN runs ON number = run ORDER BY run, position"
    return list(connection.execute(query))


@pytest.fixture(params=DUMPS, ids=lambda dump: f"{dump.parent.name}-{dump.stem}")
def dump(request):
    return request.param


@pytest.fixture(params=["sqlite", "postgres"])
def old(request, dump, tmp_path, monkeypatch):
    old = Old(dump, None if request.param == "sqlite" else request.getfixturevalue(request.param), tmp_path)
    for name, value in old.environment.items():
        monkeypatch.setenv(name, value)
    return old


def assert_intact(old):
    journal = old.open()
    assert audit.verify(journal)[2] == []
    with journal.database.reading() as connection:
        assert set(old.rows) <= set(stored(connection))


def test_it_opens_whole(old):
    journal = old.open()
    statuses = {run.id: run.status for run in audit.runs(journal, 100)}
    assert statuses.items() >= {
        "done": "done", "long": "done", "after": "done", "failed": "failed", "cancelled": "cancelled",
        "paused": "paused", "compacted": "paused", "approved": "ready", "denied": "ready",
        "killed": "interrupted", "named": "interrupted",
    }.items()  # fmt: skip
    read = {events[0].run_id: events for events in audit.histories(journal)}
    assert audit.verify(journal) == (len(read), len(old.rows), [])
    for run_id, position, body, _ in old.rows:
        written, event = json.loads(body), json.loads(msgspec.json.encode(read[run_id][position]))
        if (written["type"], event["type"]) == ("reply", "requested"):
            message = written.pop("message")
            del written["type"], message["role"]
            written |= {"model" if name == "origin" else name: value for name, value in message.items()}
        assert {name: event.get(name) for name in written} == written
    assert [run.id for run in journal.runs(labels={"team": "sales"})] == ["done"]
    assert [run.id for run in journal.runs(search=Search("LAPORAN", "send"))] == ["done"]
    done = agent().load_sync("done")
    assert (done.output, outcomes(done)) == ("Selesai ✓", ["ok", "invalid", "ok"])
    assert_intact(old)


def test_it_trusts_only_the_key_that_it_was_written_with(old):
    other = "" if os.environ["TUKANG_AUDIT_KEY"] else "a key that it never had"
    with pytest.raises(JournalError, match="TUKANG_AUDIT_KEY"):
        old.open(key=other).load("approved")
    assert_intact(old)


def test_its_runs_go_on_and_no_change_runs_twice_or_unasked(old):
    ending = agent(*["end"] * 9)
    questions = {each.run_id: each for each in audit.pending(old.open())}
    for run_id in ("paused", "compacted"):
        assert ending.resume_sync(run_id).pending == [questions[run_id]] and old.effects() == []
    [doubt] = ending.resume_sync("killed").pending
    assert doubt.reason == "unknown_outcome"
    assert ending.resume_sync("killed", confirm=[doubt.id]).output == "end"
    for run_id, outcome in [("denied", "denied"), ("failed", "ok"), ("cancelled", "interrupted")]:
        assert outcomes(run := ending.resume_sync(run_id)) == [outcome] and run.output == "end"
    assert ending.resume_sync("done").output == "Selesai ✓" and old.effects() == []
    for _ in range(2):
        assert ending.resume_sync("approved").output == "end"
        for run_id in ("paused", "compacted"):
            assert ending.resume_sync(run_id, approve=[questions[run_id].id]).output == "end"
    assert old.effects() == ["approved", "paused", "compacted"]
    assert "Letters were posted." in ending.model.requests[-1].messages[0].text
    assert_intact(old)


def test_a_conversation_keeps_its_pictures_its_long_result_and_its_taint(old):
    later = agent(call("read_result", {"id": "page", "offset": len(LONG) - 50}), call("send", to="x"))
    run = later.run_sync("More.", after="after")
    asked, _, answered, *_ = later.model.requests[0].messages
    [picture] = asked.images
    assert answered.results[0].images == (picture,) and picture.data.startswith(b"\x89PNG")
    assert LONG[-50:] in results(run)[0].content and run.pending[0].tainted_by == "read"


def test_a_rate_limit_still_counts_the_earlier_call(old):
    run = agent(call("consult"), "Aside.", call("consult"), "end").run_sync("Go.")
    assert outcomes(run) == ["ok", "denied"]


@pytest.mark.parametrize(
    ("name", "options"), [("named", {"run_id": "named"}), ("unnamed", {"principal": "bo"})]
)
def test_a_toolbox_knows_a_message_that_is_sent_again_and_a_change_that_is_in_doubt(old, name, options):
    assert "unknown" in execute("killed", "post", {"to": f"{name} killed"}, **options)
    assert f"did {name}" in execute("done", "post", {"to": name}, **options)
    assert "The line went dead." in execute("lost", "post", {"to": f"{name} lost"}, **options)
    for fate in ("killed", "lost"):
        assert "unknown outcome" in execute(f"new_{fate}", "post", {"to": f"{name} {fate}"}, **options)
    assert old.effects() == []
    assert "did new" in execute("new", "post", {"to": "new"}, **options)
    assert_intact(old)


def test_a_toolbox_stays_tainted_by_a_result_that_it_gives_again(old):
    assert LONG[:50] in execute("page", "read", {}, principal="reader")
    execute("next", "send", {"to": "x"}, principal="reader")
    journal = old.open()
    asked = [each for each in journal.load(audit.runs(journal)[0].id) if each.type == "pending"]
    assert [each.tainted_by for each in asked] == ["read"]


def test_a_gateway_takes_up_its_waiting_calls_and_unknown_outcomes(old):
    def waiting():
        return {each.arguments["to"]: each for each in audit.pending(old.open())}

    question = waiting()["mcp waiting"]
    with gateway() as use:
        assert question.id in use("send", amount=2.5, to="mcp waiting")
        for to in ("mcp lost", "mcp killed"):
            assert "may have taken effect" in use("post", to=to)
        assert old.effects() == []
        assert use("send", to="mcp approved") == "did mcp approved"
        assert "waits for a person" in use("send", to="mcp approved")
        decisions = [waiting()[to].id for to in ("mcp waiting", "mcp lost")]
        assert python("-m", "tukang", "approve", *decisions).wait() == 0
        assert use("send", to="mcp waiting", amount=2.5) == "did mcp waiting"
        assert [use("post", to="mcp lost") for _ in range(2)] == ["did mcp lost"] * 2  # The doubt is over.
    assert old.effects() == ["mcp approved", "mcp waiting", "mcp lost", "mcp lost"]
    with (journal := old.open()).database.reading() as connection:
        assert list(connection.execute("SELECT * FROM notes WHERE conversation = ''")) == []
    assert waiting()["mcp approved"].run_id not in {run_id for run_id, *_ in old.rows}
    assert audit.verify(journal)[2] == []


def test_its_ended_runs_can_be_erased_and_pruned(old):
    journal = old.open()
    ended = {run.id for run in audit.runs(journal, 100) if run.status in ("done", "failed", "cancelled")}
    for run_id in ended:
        journal.erase(Selection(run=run_id), "ana")
    with journal.database.reading() as connection:
        rows = stored(connection)
    assert {row[3] for row in old.rows} <= {row[3] for row in rows} and audit.verify(journal)[2] == []
    left = "".join(body for run_id, _, body, _ in rows if run_id in ended)
    assert re.findall('Kirim|Selesai|Hmm|At once|sales|clerk|100 101|iVBOR|example|lost"', left) == []
    assert prune(journal, time.time()) == len(ended) and audit.verify(journal)[2] == []
    assert not ended & {run.id for run in audit.runs(journal, 100)}
    with pytest.raises(RunError, match="pruned"):
        agent("end").run_sync("Go.", run_id="pruned")
    assert agent("end").resume_sync("approved").output == "end"


def test_a_damaged_run_does_not_stop_the_upgrade(dump, tmp_path):
    old = Old(dump, None, tmp_path)
    with closing(sqlite3.connect(old.place, autocommit=True)) as connection:
        connection.execute(
            "UPDATE events SET body = iif(run % 2, 'nonsense', (SELECT body FROM events AS next"
            " WHERE next.run = events.run AND next.position = 2)) WHERE position = 3"
            " AND run IN (SELECT number FROM runs WHERE id LIKE 'mcp-%')"
        )
    journal = old.open(key=KEYS[dump.stem])
    problems = audit.verify(journal)[2]
    assert problems and all("mcp-" in each for each in problems) and journal.load("done")


@pytest.mark.parametrize("old", ["sqlite", "postgres", "pgbouncer"], indirect=True)
def test_processes_that_upgrade_it_at_once_run_an_approved_call_once(old):
    program = """
import contextlib, make, tukang, tukang.journal.postgres
print(flush=True), input()
with contextlib.suppress(tukang.RunBusyError):
    make.agent("end").resume_sync("approved")
"""
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        both = [stack.enter_context(python("-c", program, **pipes)) for _ in range(2)]
        for each in both:
            each.stdout.readline()
        for each in both:
            print(file=each.stdin, flush=True)
    assert [each.returncode for each in both] == [0, 0] and old.effects() == ["approved"]
    assert_intact(old)


def test_erasing_one_of_its_runs_takes_in_the_run_that_continued_it(old):
    journal = old.open()
    starts = [journal.load(run.id)[0] for run in audit.runs(journal, 100)]
    later = next(each for each in starts if each.after)
    assert later.run_id in journal.erase_plan(Selection(run=later.after)).runs
