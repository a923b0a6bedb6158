"""Every list can be read to its end: in the library, the API and the command line."""

# ruff: noqa: F401, F811 (fixtures are imported)
import json
import shlex
from pathlib import Path

import pytest
from service import serve
from support import tukang

from tukang import Agent, tool
from tukang.errors import UsageError
from tukang.journal.queries import Filter
from tukang.journal.sql import audit
from tukang.testing import ScriptedModel, call

AGENT = ("--agent", f"{Path(__file__).with_name('service_agent.py')}:agent")


@tool(risk="high")
def pay(amount: int) -> None:
    """Pays."""


def filled(place):
    """Five paused runs with two questions each, so that pages end inside runs too."""
    model = ScriptedModel([call("pay", amount=1), call("pay", amount=2)], repeat=True)
    agent = Agent(model, [pay], journal=place)
    return agent, [agent.run_sync("go", principal="ana") for _ in range(5)]


def to_the_end(read):
    found, cursor = [], None
    while True:
        items, cursor = read(cursor)
        assert 0 < len(items) <= 3
        found += items
        if cursor is None:
            return found


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_queries(kind, tmp_path, request):
    server = kind == "postgres" and request.getfixturevalue("postgres")
    agent, runs = filled(server.url(server.create_database()) if server else tmp_path / "runs.db")
    journal = agent.setup.journal

    def pages(query, *arguments):
        return to_the_end(lambda cursor: (page := query(*arguments, cursor), page.next))

    assert [run.id for run in pages(journal.runs, 3, "paused", "ana")] == [run.id for run in runs[::-1]]
    assert pages(journal.record_page, Filter(), 3) == [event for run in runs for event in run.events]
    questions = [question for run in runs for question in run.pending]
    assert pages(audit.pending, journal, 2) == pages(audit.pending, journal, 3) == questions
    cursor = audit.pending(journal, 2).next
    agent.cancel_sync(runs[0].id)
    assert audit.pending(journal, 100, cursor) == questions[2:]
    for wrong in (
        lambda: journal.inbox(3, "x"),
        lambda: journal.runs(3, before="x"),
        lambda: journal.runs(0),
    ):
        with pytest.raises(UsageError):
            wrong()


def test_the_api(serve, tmp_path):
    _, runs = filled(tmp_path / "runs.db")
    http = serve(*AGENT).http

    def get(name, parameter, cursor):
        return http.get(f"/api/{name}", params={"limit": 3} | ({parameter: cursor} if cursor else {}))

    def ids(name, parameter):
        found = to_the_end(lambda cursor: ((body := get(name, parameter, cursor).json())[name], body["next"]))
        return [each["id"] for each in found]

    def lines(cursor):
        answer = get("audit", "after", cursor)
        return answer.text.splitlines(), answer.headers.get("X-Tukang-Next")

    assert ids("runs", "before") == [run.id for run in runs[::-1]]
    assert ids("pending", "after") == [question.id for run in runs for question in run.pending]
    assert to_the_end(lines) == http.get("/api/audit").text.splitlines()
    for path in ("runs?before=x", "pending?after=x", "audit?after=x", "audit?after=x&limit=1"):
        assert http.get(f"/api/{path}").status_code == 422


@pytest.mark.parametrize(
    ("words", "count"),
    [("runs --json --status paused", 5), ("pending --json", 10), ("audit --type finished --since 1h", 5)],
)
def test_the_command_line_prints_the_command_for_the_next_page(words, count, tmp_path):
    filled(tmp_path / "my runs.db")
    line, found = [*words.split(), "--limit", "4", "--journal", "my runs.db"], []
    while line:
        done = tukang(*line, cwd=tmp_path)
        found += json.loads(done.stdout) if "--json" in line else done.stdout.splitlines()
        line = shlex.split(done.stderr.partition("There are more: tukang ")[2])
    assert len(found) == len(set(map(str, found))) == count
