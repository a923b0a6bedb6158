"""Elicitation, against a server on the SDK."""

import sys
from pathlib import Path

import pytest
from support import outcomes, results

from tukang import Agent, Limits, Policy, limit
from tukang.errors import UsageError
from tukang.interop import MCP
from tukang.testing import ScriptedModel, call

SERVER = Path(__file__).parents[1] / "asking_mcp.py"


def seats(folder, greeting):
    server = MCP("seats", command=sys.executable, args=[SERVER, folder / "effects"])
    server._connection._greeting = greeting
    return server


def agent_on(server, folder, *replies):
    """Each limit has room for one call, so a second request that counted as another would be refused."""
    return Agent(
        ScriptedModel(*replies),
        [server],
        journal=folder / "runs.db",
        policy=Policy(limit("book", "1/day")),
        limits=Limits(calls=1),
        tool_options={"book": {"once": "trip"}},
    )


def asked(agent):
    paused = agent.run_sync("go")
    paused = agent.resume_sync(paused.id, approve=[paused.pending[0].id])
    [question] = paused.pending
    assert (question.reason, question.text) == ("input", "Which seat?")
    return paused.id, question.id


def effects(folder):
    return (folder / "effects").read_text().split()


@pytest.mark.parametrize("greeting", ["probe", "legacy"])
@pytest.mark.parametrize("seat", ["4A", "decline"])
def test_the_call_goes_on_with_the_answer(tmp_path, greeting, seat):
    with seats(tmp_path, greeting) as server:
        run, question = asked(agent := agent_on(server, tmp_path, call("book"), "end"))
        with pytest.raises(UsageError, match="seat"):
            agent.resume_sync(run, answer={question: {"seat": 4}})
        decision = {"deny": [question]} if seat == "decline" else {"answer": {question: {"seat": seat}}}
        done = agent.resume_sync(run, **decision)
    assert done.status == "done" and [result.content for result in results(done)] == [seat]
    assert effects(tmp_path) == ["began", seat]


@pytest.mark.parametrize(
    ("greeting", "seat", "outcome", "noted"),
    [("probe", "4A", "ok", ["4A"]), ("probe", "crash", "unknown", ["crash"]), ("legacy", "4A", "ok", [])],
)
def test_an_answer_after_both_sides_have_restarted(tmp_path, greeting, seat, outcome, noted):
    with seats(tmp_path, greeting) as server:
        run, question = asked(agent_on(server, tmp_path, call("book")))
    with seats(tmp_path, greeting) as server:
        done = agent_on(server, tmp_path, "end", "end").resume_sync(run, answer={question: {"seat": seat}})
    assert outcomes(done) == [outcome] and effects(tmp_path) == ["began", *noted]
    assert results(done)[0].incomplete == (not noted)
