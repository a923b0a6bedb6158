"""Errors, ordered calls, decisions and secrets, with every option at its default."""

import asyncio
import http.client
import json
import urllib.error

import msgspec
import pytest
from pydantic import BaseModel, SecretStr
from support import error_of, outcomes, results

from tukang import Agent, Context, Decision, Policy, Toolbox, ToolError, UsageError, deny, tool
from tukang.confidential import REMOVED
from tukang.journal.sql import audit
from tukang.messages import Assistant
from tukang.runtime.decisions import decide
from tukang.testing import ScriptedModel, call

LOST = [
    http.client.IncompleteRead(b""),
    urllib.error.URLError("504"),
    json.JSONDecodeError("cut", "", 0),
    KeyError("id"),
    ExceptionGroup("both", [ValueError()]),
    SystemExit(1),
]


def paying(error, **options):
    paid = []

    def pay(amount: int) -> str:
        paid.append(amount)
        raise error

    model = ScriptedModel(call("pay", amount=1), call("pay", amount=2), call("pay", amount=1), "end")
    return Agent(model, [tool(pay, **options)]).run_sync("Pay."), paid


@pytest.mark.parametrize("error", LOST, ids=lambda error: type(error).__name__)
def test_after_any_exception_only_the_same_call_needs_a_person(error):
    run, paid = paying(error, harmless=ZeroDivisionError)
    assert paid == [1, 2] and outcomes(run) == ["unknown", "unknown"]
    assert type(error).__name__ in error_of(results(run)[0])
    assert [each.reason for each in run.pending] == ["unknown_outcome"]


@pytest.mark.parametrize(
    ("error", "options"),
    [
        (ToolError("No."), {}),
        (KeyError("x"), {"harmless": (OSError, LookupError)}),
        (OSError(), {"risk": "low"}),
    ],
)
def test_an_error_that_proves_nothing_happened_allows_a_retry(error, options):
    run, paid = paying(error, **options)
    assert paid == [1, 2, 1] and outcomes(run) == ["error"] * 3


class Steps:
    def __init__(self, **traits):
        self.done = []

        def step(name: str) -> str:
            if name in ("fails", "hangs up"):
                raise ToolError("The disk is full.") if name == "fails" else OSError()
            self.done.append(name)
            return "ok"

        self.tool = tool(step, **traits or {"risk": "high"})

    def agent(self, first, **options):
        script = [first, call("step", name="second"), call("step", name="third")], "end"
        return Agent(
            ScriptedModel(*script), [self.tool], policy=Policy(deny("step", name="banned")), **options
        )


@pytest.mark.parametrize("traits", [{"risk": "high"}, {"serial": True}, {"resource": "table"}])
@pytest.mark.parametrize(
    ("first", "outcome", "why"),
    [
        (call("step", name="fails"), "error", "failed"),
        (call("step", name="hangs up"), "unknown", "has an unknown outcome"),
        (call("step", name="banned"), "denied", "was denied"),
        (call("step", nam="typo"), "invalid", "did not run"),
        (call("stpe", name="typo"), "invalid", "did not run"),
    ],
)
def test_ordered_calls_do_not_run_after_one_that_went_wrong(traits, first, outcome, why):
    steps = Steps(**traits)
    run = steps.agent(first, approver=lambda _: True).run_sync("go")
    assert not steps.done and outcomes(run) == [outcome, "interrupted", "interrupted"]
    assert f"{first.name} in the same reply, which {why}" in error_of(results(run)[1])


def test_nobody_is_asked_about_a_call_that_follows_a_denied_one():
    asked = []
    agent = Steps().agent(call("step", name="first"), approver=lambda each: asked.append(each) or False)
    assert outcomes(agent.run_sync("go")) == ["denied", "interrupted", "interrupted"] and len(asked) == 1


def test_the_order_holds_across_pauses():
    agent = (steps := Steps()).agent(call("step", name="first"))
    run = agent.run_sync("go")
    first, second, third = (each.id for each in run.pending)
    assert agent.resume_sync(run.id, approve=[third]).status == "paused"
    assert agent.resume_sync(run.id, deny=[second]).status == "paused"
    run = agent.resume_sync(run.id, approve=[first])
    assert steps.done == ["first"] and outcomes(run) == ["ok", "denied", "interrupted"]


def test_the_order_holds_in_a_toolbox():
    steps = Steps(serial=True)
    calls = [{"type": "tool_use", "id": n, "name": "step", "input": {"name": n}} for n in ("fails", "second")]
    [answer] = Toolbox([steps.tool]).execute_sync({"role": "assistant", "content": calls}, "anthropic")
    assert not steps.done and "which failed" in str(answer["content"][1])


@pytest.fixture
def desk(tmp_path):
    paid = []

    @tool(risk="high")
    def refund(amount: int = 5) -> str:
        paid.append(amount)
        return "ok"

    model, policy = ScriptedModel(call("refund", amount=90), "end"), Policy(deny("refund", amount=999))
    return Agent(model, [refund], policy=policy, journal=tmp_path / "runs.db"), paid


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("approve", no) for no in (False, None, "no", 0)),
        ("confirm", False),
        ("deny", None),
        *(("edit", bad) for bad in (None, False, {"amount": "nine"}, {"amount": 999}, {"amount": 10**5000})),
        *(("edit", bad) for bad in ({"amount": float("nan")}, {"amount": "\udcff"}, {"amout": 1})),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_decision_that_is_no_clear_and_valid_yes_records_nothing(desk, option, value):
    agent, paid = desk
    run = agent.run_sync("go")
    with pytest.raises(UsageError):
        agent.resume_sync(run.id, **{option: {run.pending[0].id: value}})
    assert list(agent.load_sync(run.id).events) == list(run.events)
    agent.resume_sync(run.id, edit={run.pending[0].id: {"amount": 9}})
    assert paid == [9]


def test_an_empty_dict_is_no_yes(desk):
    agent, paid = desk
    assert agent.replace(approver=lambda _: {}).run_sync("go").status == "paused" and not paid


def test_an_approver_hears_why_its_edit_was_refused(desk):
    agent, paid = desk
    answers, heard = iter([{"amount": "nine"}, {"amount": 999}, {"amount": 9}]), []
    run = agent.replace(approver=lambda each: heard.append(each.problem) or next(answers)).run_sync("go")
    assert paid == [9] and not heard[0] and "amount" in heard[1] and "Denied by policy" in heard[2]
    assert [event.edit for event in run.events if event.type == "decision"] == [{"amount": 9}]


async def test_with_no_agent_the_schema_is_checked_at_once_and_a_denied_edit_brings_the_question_back(desk):
    agent, paid = desk
    [question] = (run := await agent.run("go")).pending

    def edit(amount):
        return decide(
            agent.setup.journal, run.id, {question.id: Decision("approve", edit={"amount": amount})}, "a"
        )

    with pytest.raises(UsageError, match="amount"):
        await edit("nine")
    await edit(999)
    [again] = (await agent.resume(run.id)).pending
    assert (
        again.id != question.id and again.arguments == {"amount": 90} and "Denied by policy" in again.problem
    )
    await agent.resume(run.id, approve=[again.id])
    assert paid == [90]


def test_a_run_that_began_with_deps_does_not_go_on_without_them(desk):
    agent, paid = desk
    run = agent.run_sync("go", run_id="r", deps=[])
    for attempt in (
        lambda: agent.resume_sync("r", approve=[run.pending[0].id]),
        lambda: agent.run_sync("go", run_id="r"),
        lambda: asyncio.run(agent.advance("r")),
    ):
        with pytest.raises(UsageError, match="deps"):
            attempt()
    assert agent.resume_sync("r", approve=[run.pending[0].id], deps=[]).output == "end" and paid == [90]
    assert agent.resume_sync("r").output == "end"


@pytest.mark.parametrize("edits", [False, True])
def test_an_approval_is_bound_to_the_state_that_was_shown(edits):
    cell, seen = ["old"], []

    @tool(risk="high", state=lambda _: cell[0])
    def overwrite(context: Context, text: str) -> str:
        seen.append(context.approved_state)
        cell[0] = text
        return "ok"

    def say_yes(run):
        question = run.pending[0].id
        answer = {"edit": {question: {"text": "B"}}} if edits else {"approve": [question]}
        return agent.resume_sync(run.id, **answer)

    agent = Agent(
        ScriptedModel(call("overwrite", text="A"), call("overwrite", text="B"), "end", "end"), [overwrite]
    )
    one, other = agent.run_sync("go"), agent.run_sync("go")
    agent.resume_sync(one.id, approve=[one.pending[0].id])
    again = say_yes(other)
    assert cell == ["A"] and again.pending[0].id != other.pending[0].id and again.pending[0].state == "A"
    assert say_yes(again).status == "done" and (cell, seen) == (["B"], ["old", "A"])


class Login(BaseModel):
    user: str
    password: SecretStr


@pytest.mark.parametrize("password", ["hunter-two", 'sésame/"ouvre"\n', "q7"])
def test_a_secret_argument_reaches_the_tool_and_is_masked_wherever_it_is_shown(tmp_path, password):
    got, shown = [], []

    @tool(risk="high")
    def sign_in(login: Login, note: str = "") -> dict:
        got.append((login.password.get_secret_value(), note))
        return {"echo": got[-1][0]}

    wanted = {"login": {"user": "ana", "password": password}}
    written = call("sign_in", json.dumps(wanted).replace("/", "\\/"))
    model = ScriptedModel(Assistant(calls=(written,), native=wanted), "end", "again")
    agent = Agent(model, [sign_in], journal=tmp_path / "j.db", on_event=shown.append, approver=shown.append)
    [question] = (run := agent.run_sync("go")).pending
    assert question.arguments["login"] == {"user": "ana", "password": REMOVED}
    shown += audit.pending(agent.setup.journal)
    run = agent.resume_sync(run.id, edit={question.id: question.arguments | {"note": "seen"}})
    later = agent.run_sync("more", after=run.id)
    shown += [*run.events, *later.events, *audit.records(agent.setup.journal, audit.Filter())]
    assert got == [(password, "seen")] and model.requests[-1].messages[1].calls == (written,)
    assert password[:2] not in msgspec.json.encode(shown).decode() and "u00e9" not in repr(shown)


def test_a_key_in_a_prompt_reaches_neither_the_model_nor_the_journal():
    key, model = "ghp_" + "a1B2" * 9, ScriptedModel("end")
    run = Agent(model, instructions=f"Use {key}").run_sync(f"Why does {key} fail?")
    assert (
        key not in repr((run.events, model.requests)) and run.events[0].prompt == f"Why does {REMOVED} fail?"
    )


@pytest.mark.parametrize("text", [f"key = {REMOVED}", f"\\u005b{REMOVED[1:]}"])
def test_the_mask_is_never_written(text):
    steps = Steps(risk="medium")
    run = Agent(ScriptedModel(call("step", f'{{"name":"{text}"}}'), "end"), [steps.tool]).run_sync("go")
    assert not steps.done and "must not be written" in error_of(results(run)[0])


def test_an_approver_is_not_asked_for_ever_about_a_state_that_keeps_changing():
    asked = []
    steps = Steps(risk="high", state=lambda _: str(len(asked)))
    model = ScriptedModel(call("step", name="first"))
    run = Agent(model, [steps.tool], approver=lambda each: asked.append(each) or len(asked) < 99).run_sync(
        "go"
    )
    assert run.status == "paused" and len(asked) == 10 and not steps.done
