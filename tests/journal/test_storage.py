"""What is stored once, what is stored apart, and what can be erased."""

import sqlite3
import subprocess
import time

import pytest
from support import outcomes, results

from tukang import Agent, JournalError, Limits, RunError, tool
from tukang.journal import SQLiteJournal
from tukang.journal.erasure import Selection
from tukang.journal.sql import audit
from tukang.journal.sql.removing import prune
from tukang.testing import ScriptedModel, call


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs.db"


def alter(path, script):
    connection = sqlite3.connect(path)
    connection.executescript(script)
    connection.close()


def stored_bytes(path):
    connection = sqlite3.connect(path)
    [(size,)] = connection.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    connection.close()
    return size


def talk(path, turns, **options):
    agent = Agent(ScriptedModel("a" * 600, repeat=True, record=False), journal=path, **options)
    run = None
    for turn in range(turns):
        run = agent.run_sync(f"{turn} " + "q" * 600, after=run if turn % 2 else run and run.id)
    return run


def test_history_is_stored_once_and_another_process_reads_it_whole(path):
    run = talk(path, 200)
    assert stored_bytes(path) < 2_000_000 and len(run.messages) == 400
    assert Agent(ScriptedModel(), journal=path).load_sync(run.id).messages == run.messages


def test_a_compacted_conversation_is_read_from_its_last_fresh_start(path):
    run = talk(path, 120, limits=Limits(context_tokens=4000))
    alter(path, "DELETE FROM events WHERE run < 60")
    assert Agent(ScriptedModel(), journal=path).load_sync(run.id).messages == run.messages


def test_a_run_from_another_journal_brings_its_history_along(path):
    first = Agent(ScriptedModel("one")).run_sync("first")
    second = Agent(ScriptedModel("two"), journal=path).run_sync("second", after=first)
    assert len(Agent(ScriptedModel(), journal=path).load_sync(second.id).messages) == 4


def test_pruning_spares_what_a_later_turn_rests_on(path):
    earlier, cut = talk(path, 3), time.time()
    agent = Agent(ScriptedModel("end"), journal=path)
    later = agent.run_sync("and now?", after=earlier.id)
    assert prune(agent.setup.journal, cut) == 0
    assert len(Agent(ScriptedModel(), journal=path).load_sync(later.id).messages) == 8
    assert (
        prune(agent.setup.journal, time.time(), dry_run=True) == prune(agent.setup.journal, time.time()) == 4
    )


LONG = "".join(f"{n:07}é\0😀" for n in range(10_000))


def reader(path, offset):
    steps = (call("big", id="b"), call("read_result", {"id": "b", "offset": offset}), "end")
    return Agent(ScriptedModel(*steps), [tool(lambda: LONG, name="big", risk="low")], journal=path)


@pytest.mark.parametrize("offset", [0, 16_383, 16_384, 50_001, 99_999])
def test_a_long_result_is_read_by_range_and_exported_whole(path, offset):
    agent = reader(path, offset)
    assert results(agent.run_sync("go"))[1].content.startswith(LONG[offset : offset + 15_000])
    assert next(audit.records(agent.setup.journal, audit.Filter(types=["result"]))).full == LONG


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE wholes SET body = x'41' WHERE part = 2",
        "DELETE FROM wholes WHERE part = 3",
        "DELETE FROM wholes",
    ],
)
def test_a_changed_long_result_shows(path, script):
    reader(path, 0).run_sync("go")
    alter(path, script)
    assert "the result of b" in audit.verify(SQLiteJournal(path))[2][0]


def test_an_oversize_call_is_refused_and_not_stored(path):
    def save(text: str): ...

    agent = Agent(
        ScriptedModel(call("save", text="a" * 5_000_000), "end"),
        [save],
        journal=path,
    )
    assert outcomes(agent.run_sync("go")) == ["invalid"] and stored_bytes(path) < 200_000


@pytest.mark.parametrize("key", [None, "a key of some length"])
def test_erased_content_is_gone_and_the_chain_still_verifies(path, key):
    journal = SQLiteJournal(path, key=key)

    @tool(risk="high")
    def send(to: str):
        return f"{to} " * 5000

    agent = Agent(ScriptedModel(call("send", to="private"), "private"), [send], journal=journal)
    run = agent.run_sync("private", principal="private")
    with pytest.raises(RunError, match="still open"):
        journal.erase(Selection(run=run.id), "ana")
    before = agent.resume_sync(run.id, approve=[run.pending[0].id], by="budi")
    journal.erase(Selection(run=run.id), "ana")
    assert b"private" not in subprocess.run(["cat", path, f"{path}-wal"], capture_output=True).stdout
    after = agent.load_sync(run.id)
    assert [(each.type, each.at) for each in after.events[:-1]] == [
        (each.type, each.at) for each in before.events
    ]
    assert [each.by for each in after.events if each.type in ("decision", "erased")] == ["budi", "ana"]
    assert audit.verify(journal)[2] == []
    alter(path, "UPDATE events SET body = replace(body, 'budi', 'citra')")
    with pytest.raises(JournalError, match="changed after they were erased"):
        agent.load_sync(run.id)


def test_a_record_cannot_be_passed_off_as_erased(path):
    Agent(ScriptedModel("end"), journal=path).run_sync("go")
    alter(path, "UPDATE events SET body = replace(body, 'end', 'lie'), salt = x'' WHERE position = 1")
    assert "emptied" in audit.verify(SQLiteJournal(path))[2][0]


def test_erasing_a_turn_erases_the_later_ones_and_no_process_goes_on_from_its_memory(path):
    agent = Agent(ScriptedModel("noted", repeat=True), journal=path)
    first = agent.run_sync("private")
    second = agent.run_sync("more", after=first.id)
    agent.setup.journal.erase(Selection(run=first.id), "ana")
    assert "private" not in str(agent.load_sync(second.id).messages)
    with pytest.raises(RunError, match="erased"):
        agent.run_sync("and now?", after=second.id)
