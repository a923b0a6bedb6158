import time

import pytest

from tukang import Agent, RunError, UsageError, tool
from tukang.journal import SQLiteJournal
from tukang.journal.queries import Filter
from tukang.journal.sql.removing import erase, prune
from tukang.testing import ScriptedModel, call


@tool(risk="high")
def send(to: str):
    return "sent"


def say(journal, step, **options):
    return Agent(ScriptedModel(step), [send], journal=journal).run_sync("Hello", **options)


def test_conversations_are_listed_by_their_latest_turn_and_read_across_turns(journal):
    first = say(journal, call("send", to="ana"), conversation="c", principal="ana")
    say(journal, "Hi.", conversation="d", principal="budi")
    say(journal, "No conversation.")
    second = say(journal, call("send", to="budi"), conversation="c", principal="ana")
    agent = Agent(ScriptedModel(), journal=journal)
    [top] = page = agent.conversations_sync(1)
    assert (top.id, top.principal, top.latest, top.waiting) == ("c", "ana", second.id, 2)
    rest = agent.conversations_sync(1, before=page.next)
    assert ([(each.id, each.waiting) for each in rest], rest.next) == ([("d", 0)], None)
    assert agent.conversations_sync(principal="budi") == rest
    whole = agent.load_conversation_sync("c")
    assert (whole.principal, whole.runs) == ("ana", [first.id, second.id])
    assert (whole.messages, whole.pending) == (second.messages, first.pending + second.pending)
    with pytest.raises(RunError, match="no conversation"):
        agent.load_conversation_sync("e")
    with pytest.raises(UsageError, match="not a cursor"):
        agent.conversations_sync(before="c")
