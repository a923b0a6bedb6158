import time
import uuid
from decimal import Decimal
from typing import Any

import pytest
from pydantic import BaseModel, Field
from support import error_of, outcomes, results

from tukang import Agent, Context, Decision, Policy, RunError, UnknownOutcomeError, UsageError, deny, tool
from tukang.cli.terminal import question_text
from tukang.testing import ScriptedModel, call
from tukang.toolkit import Files

TO = "ana@acme.test"
ONLY_ACME = Policy(deny("send", to="*@other.test"))


class Office:
    """Each agent is new and opens the journal afresh, as another process would."""

    def __init__(self, journal):
        self.journal, self.sent, self.keys, self.lose_answers = journal, [], [], 0

    def agent(self, *steps, traits=None, tools=(), **options):
        @tool(**{"risk": "high"} | (traits or {}))
        def send(to: str, context: Context, text: str = "hello") -> str:
            self.sent.append((to, text))
            self.keys.append(context.idempotency_key)
            if len(self.sent) <= self.lose_answers:
                raise UnknownOutcomeError("The line dropped.")
            return "sent"

        return Agent(ScriptedModel(*steps), [send, *tools], journal=self.journal, **options)

    def paused(self, **options):
        run = self.agent(call("send", to=TO, text="draft"), **options).run_sync("go")
        assert run.status == "paused" and not self.sent
        return run.id, run.pending[0].id

    def in_doubt(self, again=None, **options):
        """The first call goes out unanswered, and the model asks for it again."""
        self.lose_answers = 1
        steps = call("send", to=TO), call("send", again or {"to": TO}), "end"
        return self.agent(*steps, **{"approver": lambda _: True} | options).run_sync("go")


@pytest.fixture
def office(tmp_path):
    return Office(tmp_path / "runs.db")


def of_type(run, kind):
    return [event for event in run.events if event.type == kind]


async def agrees(pending):
    return True


@pytest.mark.parametrize(
    ("approver", "sent", "outcome"),
    [
        (lambda _: True, [(TO, "draft")], ["ok"]),
        (agrees, [(TO, "draft")], ["ok"]),
        (lambda _: False, [], ["denied"]),
        (lambda _: {"to": "budi@acme.test"}, [("budi@acme.test", "hello")], ["ok"]),
        (lambda _: {"to": "budi@other.test"}, [], []),
        (lambda _: {"too": TO}, [], []),
        (lambda _: None, [], []),
        (lambda _: "no", [], []),
        (lambda _: 1 / 0, [], []),
        (lambda _: Decision("confirm"), [], []),
    ],
)
def test_an_approvers_answers(office, approver, sent, outcome):
    agent = office.agent(call("send", to=TO, text="draft"), "end", approver=approver, policy=ONLY_ACME)
    run = agent.run_sync("go")
    assert (office.sent, outcomes(run), run.status) == (sent, outcome, "done" if outcome else "paused")


@pytest.mark.parametrize("returns_them", [True, False])
def test_arguments_changed_in_place_count_only_if_returned(office, returns_them):
    asked = []

    def approver(pending):
        asked.append(pending)
        pending.arguments["text"] = "final"
        return None if asked[1:] else pending.arguments if returns_them else True

    run = office.agent(call("send", to=TO, text="draft"), "end", approver=approver).run_sync("go")
    assert [each.arguments["text"] for each in of_type(run, "pending")] == ["draft"]
    assert office.sent == [(TO, "final")] * returns_them


@pytest.mark.parametrize("arguments", [{"to": "a@other.test"}, {}, '{"to": "ana@acme.test'])
def test_nobody_is_asked_about_a_call_that_would_be_refused(office, arguments):
    run = office.agent(call("send", arguments), "end", policy=ONLY_ACME).run_sync("go")
    assert run.output == "end" and not of_type(run, "pending") and not office.sent


def test_resume_runs_the_stored_call_once_and_no_finished_sibling(office):
    counted = []

    def count() -> None:
        counted.append(1)

    run = office.agent([call("count"), call("send", to=TO)], tools=[count]).run_sync("go", deps=object())
    [question] = run.pending
    agent = office.agent(call("send", to="budi@acme.test"), tools=[count])
    for _ in range(2):
        run = agent.resume_sync(run.id, approve=[question.id], by="citra", deps=object())
    assert (counted, office.sent) == ([1], [(TO, "hello")])
    assert run.pending[0].arguments["to"] == "budi@acme.test"
    assert [each.by for each in of_type(run, "decision")] == ["citra"]
    assert of_type(run, "call")[-1].approval == question.id


def test_an_approval_does_not_cover_the_same_call_made_again(office):
    run_id, question = office.paused()
    run = office.agent(call("send", to=TO, text="draft")).resume_sync(run_id, approve=[question])
    assert len(office.sent) == 1 and run.pending[0].id != question


def test_a_denials_reason_reaches_the_model_and_it_cannot_be_reversed(office):
    run_id, question = office.paused()
    run = office.agent("end").resume_sync(run_id, deny={question: "Too early."})
    assert "Too early." in error_of(results(run)[0])
    with pytest.raises(RunError, match="already decided"):
        office.agent().resume_sync(run_id, approve=[question])
    assert not office.sent


def test_an_edit_replaces_all_arguments_and_is_what_is_logged(office):
    (run_id, question), to = office.paused(), "budi@acme.test"
    run = office.agent("end", policy=ONLY_ACME).resume_sync(run_id, edit={question: {"to": to}})
    assert outcomes(run) == ["ok"] and office.sent == [(to, "hello")]
    assert of_type(run, "call")[0].arguments["to"] == to
    assert "reviewer changed" in results(run)[0].content


def test_one_wrong_decision_records_none(office):
    run_id, question = office.paused()
    with pytest.raises(RunError, match="not pending"):
        office.agent().resume_sync(run_id, approve=[question, "other"])
    with pytest.raises(UsageError, match="cannot be confirmed"):
        office.agent().resume_sync(run_id, confirm=[question])
    assert [each.id for each in office.agent().resume_sync(run_id).pending] == [question]


@pytest.mark.parametrize("traits", [{"description": "Now to everyone."}, {"risk": "medium"}])
def test_a_changed_definition_is_asked_about_again(office, traits):
    run_id, question = office.paused()
    run = office.agent(traits=traits).resume_sync(run_id, approve=[question])
    assert not office.sent and run.pending[0].id != question


def test_a_path_that_now_leads_elsewhere_is_asked_about_again(office, tmp_path):
    steps = call("list_files"), call("write_file", path="a", content="x")
    agent = office.agent(*steps, tools=[Files(tmp_path, write=True)])
    run = agent.run_sync("go")
    (tmp_path / "a").symlink_to("b")
    assert agent.resume_sync(run.id, approve=[run.pending[0].id]).pending[0].resolved == {"path": "b"}


def test_a_policy_that_now_denies_beats_the_approval(office):
    run_id, question = office.paused()
    run = office.agent("end", policy=Policy(deny("send"))).resume_sync(run_id, approve=[question])
    assert outcomes(run) == ["denied"] and not office.sent


def test_expiry_counts_from_the_question(office, monkeypatch):
    policy = Policy(approval_expires=600)
    run_id, question = office.paused(policy=policy)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 601)
    [again] = office.agent(policy=policy).resume_sync(run_id, approve=[question]).pending
    assert again.id != question and not office.sent
    assert office.agent("end", policy=policy).resume_sync(run_id, approve=[again.id]).output == "end"
    assert len(office.sent) == 1


def test_a_default_that_differs_each_time_can_be_approved():
    class Order(BaseModel):
        sku: str
        reference: uuid.UUID = Field(default_factory=uuid.uuid4)

    @tool(risk="high")
    def place(order: Order) -> str:
        return order.sku

    agent = Agent(ScriptedModel(call("place", order={"sku": "a"}), "end"), [place])
    run = agent.run_sync("go")
    assert outcomes(agent.resume_sync(run.id, approve=[run.pending[0].id])) == ["ok"]


def test_the_reviewer_sees_every_character(office):
    text = "a" * 5000 + "\x1b[2K\u202e\u200b"
    shown = question_text(office.agent(call("send", to=TO, text=text)).run_sync("go").pending[0])
    assert "a" * 5000 + r"\u001b[2K\u202e\u200b" in shown


@pytest.mark.parametrize("again", [{"to": TO}, {"text": "hello", "to": TO}])
@pytest.mark.parametrize("risk", ["medium", "high"])
def test_a_plain_yes_does_not_repeat_an_unknown_outcome_under_a_new_id(office, risk, again):
    run = office.in_doubt(again, traits={"risk": risk})
    assert len(office.sent) == 1 and [each.reason for each in run.pending] == ["unknown_outcome"]


@pytest.mark.parametrize(
    ("verdict", "times", "outcome"),
    [("approve", 2, "ok"), ("confirm", 1, "confirmed"), ("deny", 1, "unknown")],
)
def test_a_person_settles_an_unknown_outcome(office, verdict, times, outcome):
    run = office.in_doubt()
    run = office.agent("end").resume_sync(run.id, **{verdict: [run.pending[0].id]})
    assert (len(office.sent), outcomes(run)) == (times, ["unknown", outcome])


@pytest.mark.parametrize(
    "options", [{"traits": {"idempotent": True}}, {"approver": lambda _: Decision("approve")}]
)
def test_a_repeat_has_the_same_idempotency_key(office, options):
    assert outcomes(office.in_doubt(**options)) == ["unknown", "ok"]
    assert office.keys[0] == office.keys[1]


def test_the_numbers_of_an_edit_stay_numbers():
    def note(value: Any):
        return repr(value)

    agent = Agent(ScriptedModel(call("note", value=1), "end"), [tool(note, risk="high")])
    run = agent.run_sync("go")
    run = agent.resume_sync(run.id, edit={run.pending[0].id: {"value": Decimal("1.10")}})
    assert [event.arguments for event in run.events if event.type == "call"] == [{"value": 1.1}]
