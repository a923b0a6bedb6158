import asyncio
import json
import time

import pytest
from pydantic import SecretStr
from support import tukang

from tukang import Agent, UsageError, tool
from tukang.journal import SQLiteJournal
from tukang.journal.erasure import Selection
from tukang.journal.queries import Search
from tukang.journal.sql.removing import prune
from tukang.testing import ScriptedModel, call

on_both = pytest.mark.parametrize("journal", ["sqlite", "postgres"], indirect=True)


@tool(risk="high")
def send(to: str):
    return "sent"


@tool(risk="low")
def log_in(user: str, password: SecretStr):
    return "Welcome."


def agent(journal, *steps, tools=()):
    return Agent(ScriptedModel(*steps), [send, log_in, *tools], journal=journal, max_steps=100)


def found(journal, *search, principal=None, **more):
    return [run.id for run in journal.runs(principal=principal, search=Search(*search, **more))]


@on_both
def test_any_part_of_a_prompt_or_of_the_arguments_is_found(journal):
    prompt = "x" * 300 + " 请给客户退款。 Große\n Straße, 50%_off! \0"
    agent(journal, "Done.").run_sync(prompt, run_id="Alpha/1", principal="ana")
    between = time.time()
    steps = call("send", to="Zoë@example.com"), call("nope", rows=[{"order": 10**20 + 1}]), "An answer."
    clerk = agent(journal, *steps)
    [asked] = clerk.run_sync("Mail it.", run_id="beta", principal="budi").pending
    assert found(journal, "zoë@") == ["beta"]
    clerk.resume_sync("beta", edit={asked.id: {"to": "edited@example.org"}})

    for text in ("退款", "客", "GROSSE strasse", "\uff15\uff10%_off!", "Alp", " Alpha/1 "):
        assert found(journal, text) == ["Alpha/1"], text
    for text in ("OË@EXAMPLE.c", "00000000001", "edited@", "be"):
        assert found(journal, text) == ["beta"], text
    for text in ("m%t", "m_il", "lpha", "answer", "it. to", "\\", "'", "?", "\ud800", "a\0b"):
        assert found(journal, text) == [], text
    assert found(journal, " ") == found(journal, "a") == ["beta", "Alpha/1"]
    assert found(journal, "a", principal="ana") == found(journal, until=between) == ["Alpha/1"]
    assert found(journal, "mail", "send") == found(journal, since=between) == ["beta"]
    assert found(journal, tool="sen") == found(journal, "退款", "send") == []
    first = journal.runs(1, search=Search("a"))
    assert [run.id for run in journal.runs(1, before=first.next, search=Search("a"))] == ["Alpha/1"]
    with pytest.raises(UsageError, match="at most 500"):
        found(journal, "x" * 501)


@on_both
def test_pages_go_on_past_the_newest_runs(journal, monkeypatch):
    monkeypatch.setattr("tukang.journal.sql.search._NEWEST", 4)
    for number in range(9):
        agent(journal, "Done.").run_sync("odd" if number % 2 else "even", run_id=f"r{number}")
    ids, before = [], None
    for _ in range(5):
        page = journal.runs(1, before=before, search=Search("even"))
        ids, before = ids + [run.id for run in page], page.next
    assert ids == found(journal, "even") == ["r8", "r6", "r4", "r2", "r0"] and before is None


@on_both
def test_a_run_is_found_while_it_runs(journal):
    @tool(risk="medium")
    async def look(mark: str):
        return await asyncio.to_thread(lambda: [found(journal, text, "look") for text in (mark, "<0>", "Go")])

    run = agent(journal, *(call("look", mark=f"<{step}>") for step in range(30)), "Done.", tools=[look])
    events = run.run_sync("Go.", run_id="live").events
    assert [json.loads(each.content) for each in events if each.type == "result"] == [[["live"]] * 3] * 30


@on_both
def test_a_secret_is_not_found_even_if_the_prompt_had_it_first(journal):
    steps = call("send", to="ana"), call("log_in", user="budi", password='Open "Sesame"'), "Done."
    clerk, key = agent(journal, *steps), "sk-ant-api03-" + "aB3x" * 20
    paused = clerk.run_sync(f'Use Open "Sesame" or {key} today.', run_id="r")
    clerk.resume_sync("r", approve=[paused.pending[0].id])
    agent(journal, call("log_in", user="citra", password="q7z"), "Done.").run_sync("Go.", run_id="s")
    assert found(journal, "budi") == found(journal, "today") == ["r"] and found(journal, "citra") == ["s"]
    assert found(journal, "sesame") == found(journal, "q7z") == found(journal, key[-20:]) == []


@pytest.mark.parametrize(
    "remove", [lambda each: each.erase(Selection(run="r"), "ops"), lambda each: prune(each, 2e9)]
)
@on_both
def test_what_is_erased_or_pruned_leaves_the_index_and_the_file(journal, remove, tmp_path):
    agent(journal, call("nope", to="WULANDARI"), "Done.").run_sync("Call WULANDARI. " * 900, run_id="r")
    assert found(journal, "wulandari") == ["r"]
    remove(journal)
    assert found(journal, "wulandari") == []
    assert found(journal, "r") == found(journal, tool="nope") == [run.id for run in journal.runs()]
    assert not any(b"wulandari" in file.read_bytes().lower() for file in tmp_path.glob("runs.db*"))


def test_the_command_searches(tmp_path):
    journal = SQLiteJournal(tmp_path / "runs.db")
    for name in ("ana", "budi"):
        agent(journal, call("send", to=f"{name}@example.com")).run_sync("Mail it.", run_id=name)

    def listed(*options):
        return [
            run["id"]
            for run in json.loads(tukang("runs", "--journal", journal.path, "--json", *options).stdout)
        ]

    assert listed("--search", "NA@EX", "--tool", "send", "--since", "1h") == ["ana"]
    assert listed("--until", "1h") == []
