"""Erasing: markers are planted, and then looked for in everything that the journal stores."""

import sqlite3
import subprocess
import threading
import time
from contextlib import closing

import pytest
from support import outcomes, tukang

from tukang import Agent, Decision, Limits, Policy, Toolbox, allow, from_tool, limit, tool
from tukang.core.claims import digest_of
from tukang.errors import JournalError, RunError, UsageError
from tukang.journal import MemoryJournal, PostgresJournal, SQLiteJournal
from tukang.journal.erasure import Selection
from tukang.journal.sql import audit
from tukang.messages import Results
from tukang.testing import ScriptedModel, call

SARI = "zq-sari"


def everything_in(journal):
    if isinstance(journal, MemoryJournal):
        runs = [(run.conversation, run.events, run.wholes, run.notes) for run in journal._runs.values()]
        return repr([runs, journal._notes, list(journal._ledger.iterdump())])
    if isinstance(journal, PostgresJournal):
        with journal.database.reading() as connection:
            query = "SELECT tablename FROM pg_tables WHERE schemaname = 'tukang'"
            tables = [name for (name,) in connection.execute(query)]
            return repr([list(connection.execute(f"SELECT * FROM {name}")) for name in tables])
    # Closing the file in this process would drop its locks.
    read = subprocess.run(["cat", journal.path, f"{journal.path}-wal"], capture_output=True)
    return read.stdout.decode("latin-1")


def shop(journal, refunds):
    """Its model calls the tool that the prompt's first word names, with the second."""

    @tool(risk="high", once="refund:{what}")
    def refund(what: str):
        refunds.append(what)
        return f"{what} " * 9000

    @tool(risk="low")
    async def outsource(what: str):
        return (await Agent(ScriptedModel(what), journal=journal).run(what)).output

    def reply(request):
        if isinstance(last := request.messages[-1], Results):
            return last.results[0].content[:50]
        name, _, what = last.text.partition(" ")
        return call(name, task=what) if name == "ask" else call(name, what=what) if what else "Noted."

    clerk = Agent(ScriptedModel("zq-clerk", repeat=True)).as_tool("ask", "Ask.")
    policy = Policy(limit("refund", "2/day", per_principal=True))
    return Agent(
        ScriptedModel(reply, repeat=True), [refund, outsource, clerk], policy=policy, journal=journal
    )


def approved(agent, prompt, by="budi", **options):
    run = agent.run_sync(prompt, **options)
    return agent.resume_sync(run.id, approve=[run.pending[0].id], by=by) if run.pending else run


def is_sound(journal):
    return isinstance(journal, MemoryJournal) or audit.verify(journal)[2] == []


def test_nothing_of_a_person_is_left_and_others_keep_their_runs(journal):
    agent = shop(journal, [])
    hers = {"principal": SARI, "roles": ["zq-role"], "labels": {"zq-name": "zq-label"}}
    first = approved(agent, "refund zq-order", conversation="zq-chat", **hers)
    agent.run_sync("outsource zq-child", conversation="zq-chat", **hers)
    agent.run_sync("ask zq-task", history=[{"role": "user", "content": "zq-history"}], **hers)
    approved(agent, "refund zq-own", by=f"{SARI} in the MCP client", principal="zq-sari", untrusted=True)
    agent.replace(policy=Policy(), approver=lambda _: Decision("deny", "zq-reason", by=SARI)).run_sync(
        "refund zq-denied", **hers
    )
    agent.cancel_sync(agent.replace(policy=Policy()).run_sync("refund zq-late", **hers).id, by=SARI)
    other = approved(agent, "refund kept-order", principal="tono", conversation="kept-chat")
    assert SARI in everything_in(journal)

    plan = agent.erase_plan_sync(principal=SARI)
    assert len(plan.runs) == 7 and agent.erase_sync(principal=SARI, by="ana") == plan
    left = everything_in(journal)
    assert "zq-" not in left and digest_of(SARI) not in left and "kept-order" in left
    assert agent.load_sync(other.id).events == other.events and is_sound(journal)
    assert [each.id for each in agent.conversations_sync()] == ["kept-chat"]
    events = agent.load_sync(first.id).events
    assert [each.by for each in events if each.type in ("decision", "erased")] == ["budi", "ana"]
    assert agent.erase_sync(principal=SARI).runs == agent.erase_sync(run=first.id).runs == []
    assert len(agent.run_sync("Hello.", conversation="zq-chat").messages) == 2


def test_keys_and_limits_still_hold(journal):
    agent = shop(journal, refunds := [])
    approved(agent, "refund A", principal=SARI)
    agent.erase_sync(principal=SARI)
    later = [outcomes(approved(agent, f"refund {order}", principal=SARI)) for order in "ABC"]
    assert later == [["duplicate"], ["ok"], ["denied"]] and refunds == ["A", "B"]


def test_an_open_run_refuses_the_whole_request(journal):
    agent = shop(journal, [])
    done, waiting = (agent.run_sync(prompt, principal=SARI) for prompt in ("Hello.", "refund A"))
    assert agent.erase_plan_sync(principal=SARI).open == [waiting.id]
    with pytest.raises(RunError, match="still open"):
        agent.erase_sync(principal=SARI)
    assert agent.load_sync(done.id).events == done.events


def test_turns_that_hold_a_copy_of_the_history_go_too(journal, monkeypatch):
    monkeypatch.setattr(type(journal), "forgets", True)  # So each turn copies, as one after a summary does.
    agent = shop(journal, [])
    turns = [agent.run_sync(prompt, conversation="c").id for prompt in ("Hello.", "zq-secret", "More.")]
    branch = agent.run_sync("Aside.", after=turns[2])
    assert agent.erase_sync(run=turns[1]).runs == [*turns[1:], branch.id]
    assert "zq-" not in everything_in(journal) and agent.load_sync(turns[0]).output == "Noted."


async def test_age_spares_what_is_young_or_open_or_still_talked_about(journal, monkeypatch):
    agent = shop(journal, [])
    with monkeypatch.context() as past:
        past.setattr(time, "time", lambda now=time.time: now() - 3 * 86_400)
        old = await agent.run("zq-old", conversation="zq-over")
        await agent.run("refund A")
        await agent.run("Hello.", conversation="goes-on")
    await agent.run("More.", conversation="goes-on")
    assert (await agent.erase_plan(older_than="4d")).runs == []
    assert (await agent.erase(older_than="2d")).runs == [old.id]
    assert "zq-" not in everything_in(journal) and is_sound(journal)
    assert (await agent.erase(older_than="2d")).runs == []


@pytest.mark.parametrize("named", [{}, {"run_id": "desk"}])
def test_a_toolboxs_runs_are_erased(journal, named):
    def echo(text: str):
        return text

    box = Toolbox([tool(echo, risk="low")], journal=journal)
    asked = {"id": "1", "type": "function", "function": {"name": "echo", "arguments": '{"text": "zq-text"}'}}
    box.execute_sync({"role": "assistant", "tool_calls": [asked]}, "openai-chat", principal=SARI, **named)
    assert len(shop(journal, []).erase_sync(principal=SARI).runs) == 1
    assert "zq-" not in everything_in(journal)


@pytest.mark.parametrize(
    "what",
    [{}, {"principal": ""}, {"run": 1}, {"run": "a", "principal": "b"}, {"older_than": "0d"}, {"who": "a"}],
)
def test_a_request_names_exactly_one_thing(what):
    with pytest.raises(UsageError):
        shop(None, []).erase_sync(**what)


def test_an_altered_run_is_not_made_sound_by_erasing_it(tmp_path):
    agent = shop(journal := SQLiteJournal(tmp_path / "runs.db"), [])
    approved(agent, "refund A", principal=SARI)
    sound = agent.run_sync("Hello.", principal=SARI)
    with journal.database.writing(True) as connection:
        connection.execute("UPDATE events SET body = replace(body, 'budi', 'tono')")
    with pytest.raises(JournalError, match="Nothing was erased"):
        agent.erase_sync(principal=SARI)
    by_age = journal.erase(Selection(before=time.time()), "ana")
    assert by_age.runs == [sound.id] and by_age.altered == audit.verify(journal)[2] != []


def test_a_log_that_cannot_be_emptied_is_an_error_until_it_is(tmp_path):
    agent = shop(journal := SQLiteJournal(tmp_path / "runs.db", timeout=0.1), [])
    agent.run_sync("zq-text", principal=SARI)
    with closing(sqlite3.connect(journal.path)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM runs").fetchall()
        with pytest.raises(JournalError, match="still holds"):
            agent.erase_sync(principal=SARI)
    agent.erase_sync(principal=SARI)
    assert "zq-" not in everything_in(journal)


def test_the_command_shows_first_and_verify_names_who_erased(tmp_path):
    agent = shop(journal := SQLiteJournal(tmp_path / "runs.db"), [])
    run = approved(agent, "refund zq-order", conversation="zq-chat")
    request = ("erase", "--conversation", "zq-chat", "--by", "ana", "--journal", journal.path)
    unasked = tukang(*request)
    assert unasked.returncode == 2 and run.id in unasked.stderr and "zq-order" in everything_in(journal)
    assert "1 runs" in tukang(*request, "--yes").stdout and "zq-" not in everything_in(journal)
    verified = tukang("verify", "--journal", journal.path)
    assert verified.returncode == 0 and "1 runs were erased by ana." in verified.stdout


def test_a_summary_and_what_from_tool_remembered_go(journal):
    @tool(risk="low")
    def find(to: str = ""):
        return "zq-address"

    def reply(request):
        if request.instructions.startswith("Summarise"):
            return "zq-summary"
        return "Noted. " * 150 if isinstance(request.messages[-1], Results) else call("find")

    options = {"policy": Policy(allow("*", to=from_tool("find"))), "journal": journal}
    agent = Agent(ScriptedModel(reply, repeat=True), [find], limits=Limits(context_tokens=1000), **options)
    first, *_ = [agent.run_sync("Go on. " * 100, conversation="c") for _ in range(6)]
    mark = from_tool("find").mark("zq-address")
    assert "zq-summary" in everything_in(journal) and mark in everything_in(journal)
    agent.erase_sync(run=first.id)
    assert "zq-" not in everything_in(journal) and mark not in everything_in(journal)


def test_by_age_a_fragment_goes_even_if_the_first_try_was_cut_short(tmp_path, monkeypatch):
    agent = shop(journal := SQLiteJournal(tmp_path / "runs.db"), [])
    agent.run_sync("zq-text")
    with closing(sqlite3.connect(journal.path)) as other:  # A stale copy in a page's unused space.
        other.executescript(
            "PRAGMA secure_delete = OFF; CREATE TABLE moved AS SELECT prompt FROM runs; DROP TABLE moved"
        )
    with monkeypatch.context() as broken, pytest.raises(ZeroDivisionError):
        broken.setattr(journal, "scrub", lambda: 1 / 0)
        journal.erase(Selection(before=time.time()), "ana")
    assert journal.erase(Selection(before=time.time()), "ana").runs == []
    assert "zq-" not in everything_in(journal)
    monkeypatch.setattr(journal, "scrub", lambda: pytest.fail("Nothing was erased, so nothing is owed."))
    journal.erase(Selection(before=time.time()), "ana")


def test_a_run_waits_out_a_rebuild_that_is_longer_than_the_timeout(tmp_path, monkeypatch):
    agent = shop(journal := SQLiteJournal(tmp_path / "runs.db", timeout=0.05), [])
    begun = threading.Event()

    def slowly():
        with journal.database.writing(True):
            begun.set()
            time.sleep(0.5)
        return True

    monkeypatch.setattr(journal.database, "empty_log", slowly)
    (rebuilding := threading.Thread(target=journal.scrub)).start()
    assert begun.wait(10) and agent.run_sync("Hello.").status == "done"
    rebuilding.join()
