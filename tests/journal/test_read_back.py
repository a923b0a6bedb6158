"""Whatever is accepted can be read back, and one run that cannot be spoils no other."""

import enum
import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tukang import Agent, Decision, JournalError, Limits, Policy, ToolResult, TukangError, ask, limit, tool
from tukang.journal import SQLiteJournal
from tukang.journal.sql import audit
from tukang.messages import Assistant, Usage
from tukang.testing import ScriptedModel, call

PLACES = {
    "policy": ["dry_run", "default_deny", "approval_expires", "self_approval"],
    "rule": ["label", "tainted", "principal", "roles", "risk", "when", "arguments"],
    "limit": ["per_principal"],
    "limits": list(Limits.__struct_fields__),
    "agent": ["instructions", "labels", "max_steps", "limits", "approver", "on_event", "policy"],
    "tool": [
        "description",
        "untrusted",
        "outward",
        "destination",
        "idempotent",
        "timeout",
        "harmless",
        "serial",
    ],
    "run": ["prompt", "run_id", "principal", "roles", "tool_choice", "images", "untrusted", "after"],
    "resume": ["by", "deny", "confirm", "edit"],
    "decision": ["reason", "by", "edit"],
    "result": ["value", "links", "images", "tools"],
    "hooks": ["resolve", "state", "native", "argument"],
}


class Text(str):
    pass


Colour = enum.StrEnum("Colour", ["red"])
_ODD = [
    None,
    True,
    0,
    1,
    -1,
    0.5,
    2**64,
    -(10**4300) + 1,
    10**400,
    float("inf"),
    float("nan"),
    Decimal("1.5"),
]
_ODD += ["", "x", "\0", "\udcff", Text("x"), Colour.red, b"x", b"\x89PNG....", object, Usage()]
leaves = st.integers(0, len(_ODD) - 1)  # By position, since some cannot be printed.
shapes = st.sampled_from([lambda x: x, lambda x: x, lambda x: [x], lambda x: {"n": x}, lambda x: {x: "n"}])


@pytest.fixture(scope="module")
def journal():
    with tempfile.TemporaryDirectory() as folder:
        yield SQLiteJournal(f"{folder}/runs.db")


def use(journal, given):
    def of(group):
        return given.get(group, {})

    hooks = of("hooks")
    traits = {"resolve": lambda _: {"r": hooks.get("resolve")}, "state": lambda _: hooks.get("state")}

    def pay(n: object = 1):
        return ToolResult(**{"value": "ok"} | of("result"))

    text = '{"n": -%s}' % ("9" * 4300) if "argument" in hooks else "{}"
    model = ScriptedModel(Assistant(calls=(call("pay", text),), native=hooks.get("native")), "end")
    options = {
        "policy": Policy(ask("pay", **of("rule")), limit("pay", "9999/day", **of("limit")), **of("policy")),
        "limits": Limits(**of("limits")),
        "approver": lambda _: Decision("approve", **of("decision")) if of("decision") else None,
    }
    agent = Agent(model, [tool(pay, **traits | of("tool"))], journal=journal, **options | of("agent"))
    run = agent.run_sync(**{"prompt": "go"} | of("run"))
    if run.pending:
        agent.resume_sync(run.id, approve=[run.pending[0].id], **of("resume"))


@pytest.mark.parametrize(("group", "name"), [(group, name) for group in PLACES for name in PLACES[group]])
@settings(max_examples=25)
@given(leaves, shapes)
def test_any_value_is_refused_clearly_or_can_be_read_back(journal, group, name, leaf, shape):
    with suppress(TukangError):
        use(journal, {group: {name: shape(_ODD[leaf])}})
    for run in audit.runs(journal, 1):
        assert journal.load(run.id)


def test_an_unreadable_run_hides_no_other(tmp_path, caplog):
    pay = tool(lambda: "ok", name="pay", risk="high")
    agent = Agent(ScriptedModel(call("pay"), repeat=True), [pay], journal=tmp_path / "runs.db")
    spoilt, sound = agent.run_sync("go"), agent.run_sync("go")
    with closing(sqlite3.connect(tmp_path / "runs.db")) as connection, connection:
        connection.execute("UPDATE events SET body = '{' WHERE run = 1")
    journal, listed = agent.setup.journal, []
    assert audit.pending(journal) == sound.pending and spoilt.id in caplog.text
    with pytest.raises(JournalError, match=spoilt.id):
        listed.extend(audit.records(journal, audit.Filter()))
    assert listed == list(sound.events) and len(audit.runs(journal)) == 2


def test_a_restored_journal_becomes_private_and_another_programs_file_is_left_alone(tmp_path):
    Agent(ScriptedModel("hi"), journal=tmp_path / "runs.db").run_sync("go")
    copy, other = tmp_path / "copy.db", tmp_path / "other.db"
    with closing(sqlite3.connect(tmp_path / "runs.db")) as old, closing(sqlite3.connect(copy)) as new:
        old.backup(new)
    with closing(sqlite3.connect(other)) as connection:
        connection.execute("CREATE TABLE t (a)")
    for path in (copy, other):
        path.chmod(0o664)
    (agent := Agent(ScriptedModel("hi"), journal=copy)).run_sync("go")
    modes = [os.stat(each).st_mode & 0o777 for each in tmp_path.glob("copy.db*")]
    assert modes == [0o600] * 4 and len(audit.runs(agent.setup.journal)) == 2
    with pytest.raises(JournalError, match="another program"):
        SQLiteJournal(other)
    assert other.stat().st_mode & 0o777 == 0o664
