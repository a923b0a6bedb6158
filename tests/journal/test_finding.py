import time

import pytest
from pydantic import SecretStr

from tukang import Agent, RunError, UsageError, tool
from tukang.journal.erasure import Selection
from tukang.journal.queries import Filter, Totals
from tukang.journal.sql.removing import prune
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


stored = pytest.mark.parametrize("journal", ["sqlite", "postgres"], indirect=True)


@stored
def test_labels_narrow_lists_usage_and_the_audit_until_a_run_is_erased_or_pruned(journal):
    one = say(journal, "Hi.", labels={"tenant": "acme", "desk": "1"}, conversation="c")
    two = say(journal, "Hello there.", labels={"tenant": "acme"})
    say(journal, "Hi.", labels={"desk": "acme"})
    acme = {"tenant": "acme"}
    assert [run.id for run in journal.runs(labels=acme)] == [two.id, one.id]
    assert journal.runs(labels=acme | {"desk": "1"}) == journal.runs(conversation="c") == journal.runs()[2:]
    assert journal.usage(Filter(labels=acme)) == Totals(2, one.usage + two.usage)
    assert journal.usage(Filter(labels=acme, until=two.events[0].at)) == Totals(1, one.usage)
    assert list(journal.records(Filter(conversation="c"))) == one.events
    journal.erase(Selection(run=one.id), "ana")
    assert [run.id for run in journal.runs(labels=acme)] == [two.id]
    assert prune(journal, time.time()) == 3 and journal.conversations() == []
    with journal.database.reading() as connection:
        assert list(connection.execute("SELECT * FROM labels")) == []


@stored
async def test_only_the_first_turn_in_line_could_go_on(journal):
    agent = Agent(ScriptedModel(), journal=journal)
    turns = [(await agent.submit("Hello", conversation=name)).id for name in ("c", "c", "d", None)]
    assert journal.unfinished() == [turns[0], *turns[2:]]
    assert [journal.line_of(turn) for turn in turns] == [turns[:2], turns[:2], turns[2:3], None]
    assert (await agent.load_conversation("c")).runs == turns[:2]


def test_a_secret_argument_is_masked_in_a_conversation(journal):
    @tool(risk="low")
    def log_in(password: SecretStr):
        return "in"

    agent = Agent(
        ScriptedModel(call("log_in", password="hunter-two"), "In.", "Yes."), [log_in], journal=journal
    )
    for prompt in ("Log in", "Done?"):
        agent.run_sync(prompt, conversation="c")
    shown = repr(agent.load_conversation_sync("c"))
    assert "log_in" in shown and "hunter-two" not in shown
