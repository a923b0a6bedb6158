import csv
import sqlite3

import pytest
from pydantic import SecretStr
from support import tukang

from tukang import Agent, Decision, JournalError, UnknownOutcomeError, UsageError, tool
from tukang.journal import SQLiteJournal
from tukang.journal.call_rows import CallRow, as_csv, rows_of
from tukang.journal.queries import Filter
from tukang.testing import ScriptedModel, call

stored = pytest.mark.parametrize("journal", ["sqlite", "postgres"], indirect=True)


@tool(risk="high")
def send(to: str, password: SecretStr | None = None):
    return "sent"


@tool(risk="low")
def look(at: int):
    return "seen"


def agent(journal, *steps):
    return Agent(ScriptedModel(*steps, "Done."), [send, look], journal=journal)


@stored
def test_calls_of_overlapping_runs_come_in_time_order_with_who_decided(journal):
    slow = agent(journal, call("send", {"to": "a", "password": "open-sesame"}), call("look", {"at": 3}))
    paused = slow.run_sync("Go", principal="ana")
    agent(journal, [call("look", {"at": 2}), call("look", {"at": "x"})]).run_sync("Go")
    assert [row.outcome for row in journal.calls(Filter())] == ["waiting", "ok", "invalid"]
    edit = {"to": "b", "password": "open-sesame"}
    slow.resume_sync(paused.id, edit={paused.pending[0].id: edit}, by="bo")

    first, second, third, last = rows = list(journal.calls(Filter()))
    assert (first.principal, first.approver, first.outcome, first.attempts) == ("ana", "bo", "ok", 1)
    assert first.arguments["to"] == "b"
    assert "sesame" not in repr(rows)
    assert (second.arguments, third.attempts, last.arguments) == ({"at": 2}, 0, {"at": 3})
    assert list(journal.calls(Filter(tool="look", outcome="ok", since=last.at))) == [last]
    paged, after = [], None
    for _ in rows:
        paged += (page := journal.call_page(Filter(), 1, after))
        after = page.next
    assert (paged, after) == (rows, None)
    with pytest.raises(UsageError, match="not a cursor"):
        journal.calls(Filter(), "1-2")


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "\uff1d1", "007", "12e4", "1/2", "1-2"]
)
def test_a_cell_stays_text(text):
    [_, cells] = csv.reader(as_csv([CallRow(0, text, text, text, text, text, approver=text)], []))
    assert [cell for cell in cells if text in cell] == [f"'{text}"] * 6


def test_an_altered_run_is_flagged_from_any_page_and_in_the_export(tmp_path):
    journal = SQLiteJournal(path := tmp_path / "runs.db")
    *_, last = (agent(journal, call("look", {"at": at})).run_sync("Go") for at in range(5))
    assert journal.altered(Filter()) == ""
    with sqlite3.connect(path) as database:
        database.execute("UPDATE events SET body = replace(body, 'seen', 'lost') WHERE run = 5")
    database.close()
    assert journal.call_page(Filter(), 1).problem == ""
    assert last.id in journal.altered(Filter())
    with pytest.raises(JournalError, match=last.id):
        list(journal.calls(Filter()))
    ended = tukang("audit", "--csv", "--journal", path)
    *rows, flag = csv.DictReader(ended.stdout.splitlines())
    assert (ended.returncode, len(rows)) == (1, 4)
    assert last.id in str(flag)


def test_what_reconcile_finds_is_not_shown_as_a_verdict(tmp_path):
    faults = [UnknownOutcomeError("No answer.")]

    @tool(risk="high", reconcile=lambda _: Decision("approve"), reconcile_after=0)
    def pay():
        if faults:
            raise faults.pop()

    paying = Agent(ScriptedModel(call("pay"), "Done."), [pay], journal=SQLiteJournal(tmp_path / "runs.db"))
    paused = paying.run_sync("Go")
    run = paying.resume_sync(paused.id, approve=[paused.pending[0].id], by="bo")
    assert [event.by for event in run.events if event.type == "decision"] == ["bo", "reconcile"]
    [row] = rows_of(run.events)
    assert (row.approver, row.verdict, row.attempts, row.outcome) == ("bo", "approve", 2, "ok")


def test_a_cancelled_call_no_longer_waits(tmp_path):
    sending = agent(journal := SQLiteJournal(tmp_path / "runs.db"), call("send", {"to": "a"}))
    sending.cancel_sync(sending.run_sync("Go").id)
    assert [row.outcome for row in journal.calls(Filter())] == ["interrupted"]
