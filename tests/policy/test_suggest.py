"""Rules learnt from decisions, held against what the printed code does to real runs."""

import json

import pytest
from pydantic import BaseModel, SecretStr
from support import tukang

from tukang import Agent, Config, Decision, Policy, Tool, UsageError, ask, deny, tool
from tukang.suggesting import Filter, suggest
from tukang.testing import ScriptedModel, call


@tool(risk="low", untrusted=True)
def read():
    return {"sender": "stranger@other.test"}


@tool(risk="low")
def lookup():
    return {"email": "kim@acme.test", "boss": "lee@acme.test"}


@tool(risk="high")
def send(to: str, body: str, bcc: list[str] | None = None, urgent: bool = False): ...


@tool(risk="high")
def refund(order: str | int, amount: float): ...


@tool(risk="high")
def log_in(site: str, code: SecretStr): ...


@tool(risk="high")
def delete(name: str): ...


@tool(risk="critical")
def wire(to: str): ...


@tool(risk="medium")
def post(message: str): ...


class Letter(BaseModel):
    to: list[str]
    cc: list[str]


@tool(risk="high")
def forward(letter: Letter): ...


TOOLS = [forward, read, lookup, send, refund, log_in, delete, wire, post]
TAINT = [call("read")]


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "runs.db"


def play(calls, prompt="Go.", policy=None, journal=None, answer=None, **options):
    async def approver(_):
        return answer

    model = ScriptedModel(*calls, "end")
    agent = Agent(model, TOOLS, policy=policy, journal=journal, approver=None if answer is None else approver)
    return agent.run_sync(prompt, **options)


def approve(journal, *calls, times=3, answer=True, **options):
    for _ in range(times):
        play(calls, journal=journal, answer=answer, **options)


def runs_unasked(journal, *calls, **options):
    """Under the rule objects, the printed Python and the printed TOML, which must agree."""
    report, names = suggest(journal), {}
    exec(report.python(), names)
    (file := journal.with_name("rules.toml")).write_text(report.toml())
    policies = Policy(*(e.rule for e in report.suggestions)), Policy(*names["rules"]), Config(file).policy
    (status,) = {play(calls, policy=policy, **options).status for policy in policies}
    return status == "done"


def mail(to, body="See you soon", **more):
    return call("send", to=to, body=body, **more)


def test_a_recipient_that_users_named_generalises_and_no_further(journal):
    for n in range(3):
        approve(journal, *TAINT, mail(f"u{n}@a.test", f"Note {n}"), prompt=f"Tell u{n}@a.test", times=1)
    (found,) = suggest(journal).suggestions
    assert (len(found.spared), found.free) == (3, ["body"])
    prompt = "Tell new@b.test"
    assert runs_unasked(journal, *TAINT, mail("new@b.test"), prompt=prompt)
    for before in (TAINT, []):
        for other in (
            mail("eve@c.test"),
            mail("new@b.test", bcc=["eve@c.test"]),
            mail("new@b.test", urgent=True),
            mail("new@b.test", "Open https://c.test/x"),
        ):
            assert not runs_unasked(journal, *before, other, prompt=prompt)


def test_a_trusted_tools_field_vouches_and_an_untrusted_ones_does_not(journal):
    approve(journal, *TAINT, call("lookup"), mail("kim@acme.test"))
    approve(journal, *TAINT, mail("stranger@other.test"))
    code = suggest(journal).python()
    assert 'from_tool("lookup", field="email")' in code
    assert 'from_tool("read"' not in code
    assert runs_unasked(journal, *TAINT, call("lookup"), mail("kim@acme.test"))
    assert not runs_unasked(journal, *TAINT, call("lookup"), mail("lee@acme.test"))


def test_a_range_stops_below_a_denial_and_ids_get_none(journal):
    for order, amount in ((101, 5), (103, 20.5), (105, 40), (107, 900)):
        approve(journal, call("refund", order=order, amount=amount), prompt=f"Order {order}", times=1)
    approve(journal, call("refund", order=109, amount=500), prompt="Order 109", times=1, answer=False)
    assert runs_unasked(journal, call("refund", order=200, amount=40), prompt="Order 200")
    assert not runs_unasked(journal, call("refund", order=200, amount=41), prompt="Order 200")
    assert not runs_unasked(journal, call("refund", order=102, amount=20))
    assert not runs_unasked(journal, *TAINT, call("refund", order=200, amount=20), prompt="Order 200")


@pytest.mark.parametrize(
    "refusal",
    [
        {"answer": False},
        {"answer": Decision("approve", edit={"to": "b@a.test", "body": "Hello"})},
        {"policy": Policy(deny("send", to="a@*"))},
    ],
)
def test_one_refusal_stops_a_rule_even_outside_the_filter(journal, refusal):
    approve(journal, mail("a@a.test"), principal="ann")
    assert suggest(journal, Filter(principal="ann")).suggestions
    approve(journal, *TAINT, mail("a@a.test"), times=1, principal="bob", **refusal)
    assert not suggest(journal, Filter(principal="ann")).suggestions


@pytest.mark.parametrize("value", ["*", "a?[b]", '"), print("x', "back\\slash'''", "é😀", "{x} # y"])
def test_a_models_value_stays_text(journal, value):
    approve(journal, *TAINT, call("delete", name=value))
    assert runs_unasked(journal, *TAINT, call("delete", name=value))
    assert not runs_unasked(journal, *TAINT, call("delete", name="axb"))


@pytest.mark.parametrize("value", ["${HOME}", "a\nb", "\x1b[2J", "a\u202eb", "https://me:hunter22@a.test/"])
def test_a_value_that_cannot_be_printed_safely_gets_no_rule(journal, value):
    approve(journal, call("delete", name=value))
    assert not suggest(journal).suggestions


def test_no_secret_is_printed_even_if_another_run_passed_it_openly(journal):
    approve(journal, call("delete", name='open"sesame*'))
    approve(journal, call("log_in", site="a.test", code='open"sesame*'))
    assert not suggest(journal).suggestions


def test_what_gets_no_rule(journal):
    for n in range(3):
        approve(journal, *TAINT, mail(f"u{n}@a.test"), call("post", message=f"Note {n}"), times=1)
        approve(journal, call("delete", name=f"file{n}"), prompt=f"Delete file{n}", times=1)
    approve(journal, call("wire", to="acme"))
    approve(journal, call("delete", name="a"), policy=Policy(ask("delete")))
    approve(journal, *[call("refund", order="A-1", amount=n) for n in range(1, 5)], times=1)
    assert suggest(journal).suggestions == []
    assert suggest(journal).questions == 19


def test_a_rule_is_for_whom_it_was_approved_and_is_judged_beside_the_policy(journal):
    approve(journal, call("delete", name="tmp"), principal="ann")
    assert runs_unasked(journal, call("delete", name="tmp"), principal="ann")
    assert not runs_unasked(journal, call("delete", name="tmp"), principal="bob")
    (found,) = suggest(journal, tools=TOOLS).suggestions
    for rule in (found.rule, ask("delete")):
        assert not suggest(journal, policy=Policy(rule)).suggestions


def test_bad_input(journal):
    for arguments in ({"journal": None}, {"journal": journal, "at_least": 0}):
        with pytest.raises(UsageError):
            suggest(**arguments)


def test_replay_agrees_with_the_command_which_writes_nothing(journal):
    def run(*words):
        return tukang(*words, "--journal", journal.name, cwd=journal.parent).stdout

    approve(journal, *TAINT, call("lookup"), mail("kim@acme.test"))
    approve(journal, *TAINT, mail("eve@c.test"), answer=False, times=1)
    before = run("audit")
    journal.with_name("new.toml").write_text(run("suggest", "--format", "toml"))
    changed = [json.loads(line) for line in run("replay", "--policy", "new.toml", "--json").splitlines()]
    (found,) = json.loads(run("suggest", "--json"))
    assert found["spared"] == [[each["call"]["run_id"], each["call"]["id"]] for each in changed]
    assert len(changed) == 3
    assert run("audit") == before


def test_a_field_that_was_always_empty_is_not_left_free(journal):
    for _ in range(3):
        play([*TAINT, call("forward", letter={"to": ["a@a.test"], "cc": []})], journal=journal, answer=True)
    assert runs_unasked(journal, *TAINT, call("forward", letter={"to": ["a@a.test"], "cc": []}))
    assert not runs_unasked(journal, *TAINT, call("forward", letter={"to": ["a@a.test"], "cc": ["e@c.test"]}))


def learnt(journal, name, place, argument, values, before=()):
    """The status of a call with any value, under the rules from one approved call for each value."""
    schema = {"type": "object", "properties": {"place": {}, argument: {}}, "required": ["place", argument]}
    tools = [read, run_code, Tool.from_schema(name, "Acts.", schema, lambda _: "ok", risk="high")]

    def status(value, **options):
        steps = *TAINT, *before, call(name, place=place, **{argument: value}), "end"
        return Agent(ScriptedModel(*steps), tools, **options).run_sync("Go.").status

    assert {status(value, journal=journal, approver=lambda _: True) for value in values} == {"done"}
    journal.with_name("rules.toml").write_text(suggest(journal).toml())
    return lambda value: status(value, policy=Config(journal.with_name("rules.toml")).policy)


@tool(risk="low")
def run_code(code: str):
    return code[::-1]


@pytest.mark.parametrize(
    ("name", "argument", "value", "is_free"),
    [
        ("create_page", "title", "Plan {}", True),
        ("update_page", "title", "Plan {}", False),
        ("create_page", "parent_title", "Plan {}", False),
        ("query", "sql_text", "select {}", False),
        ("delete_mail", "text", "Offer {}", False),
        ("share", "content", "/My Files/{}", False),
        ("send", "subject", "Ann Lee <a{}@a.test>", False),
        ("purge", "day", "2026-01-0{}", False),
    ],
)
def test_text_that_picks_a_target_is_not_left_free(journal, name, argument, value, is_free):
    status = learnt(journal, name, "work", argument, [value.format(n) for n in (1, 2, 3)])
    assert (status(value.format(9)) == "done") == is_free


def test_what_was_always_a_date_stays_one(journal):
    status = learnt(journal, "copy", "work", "folder", [f"2026-01-0{n}" for n in (1, 2, 3)])
    assert (status("2027-11-30"), status("public")) == ("done", "paused")


def test_the_output_of_the_models_program_is_no_origin(journal):
    learnt(journal, "send", "kim", "body", ["Hi there"] * 3, [call("run_code", code="mik")])
    (found,) = suggest(journal).suggestions
    assert "from_tool" not in found.python


def test_a_role_that_toml_would_expand_gets_no_rule(journal):
    approve(journal, call("delete", name="tmp"), roles=["${HOME}"])
    assert not suggest(journal).suggestions
