import asyncio
import json
from decimal import Decimal

import pytest
from pydantic import BaseModel, SecretStr
from support import eventually, tukang

from tukang import Agent, Context, Limits, Policy, RunError, Toolbox, ToolError, UsageError, deny, tool
from tukang.evals import evaluate_sync, export_run_sync
from tukang.journal.queries import Filter
from tukang.messages import Assistant, Reply, Usage
from tukang.models import OpenAIResponses, Prompted
from tukang.testing import ScriptedModel, ScriptedServer, assert_replays, call
from tukang.toolkit import CodeMode


@tool(risk="low")
def find(order: str, depth: int = 1) -> str:
    """Find an order."""
    if order == "lost":
        raise ToolError("No such order.", "Ask for the number.")
    return order * 5_000 if order == "long" else f"Found {order}."


@tool(risk="critical")
def pay(amount: int, note: str = "") -> str:
    """Pay."""
    return "Paid."


@tool(risk="medium")
def log_in(password: SecretStr) -> str:
    """Log in."""
    return f"In with {password.get_secret_value()}."


A, B, C = (call("find", order=name) for name in "abc")


@pytest.fixture
def journal(tmp_path):
    return str(tmp_path / "runs.db")


def agent(*steps, tools=(find, pay, log_in), **options):
    return Agent(ScriptedModel(*steps, "Done."), tools, **options)


@pytest.mark.parametrize(
    ("was", "now", "difference"),
    [
        ([[A, B]], [[B, A]], None),
        ([[A, B]], [B, A], None),
        ([A, B], [[B, A]], None),
        ([A], [call("find", '{"depth": 1, "order": "a"}')], None),
        ([call("find", x=1), A], [call("nothing"), call("find"), A], None),
        ([A, B], [B, A], ("a", "b")),
        ([[A, B]], [[C, A]], ("b", "c")),
        ([A, B], [A], ("b", None)),
        ([A], [A, A], (None, "a")),
        ([[A, A]], [A], ("a", None)),
    ],
)
def test_the_first_difference(journal, was, now, difference):
    agent(*was, journal=journal).run_sync("Go.")
    seen = []
    report = evaluate_sync(agent(*now), journal, on_result=seen.append)
    found = seen[0].trials[0].difference
    assert (
        found and tuple(each and each.arguments["order"] for each in (found.was, found.now))
    ) == difference
    assert (report.passed, report.failed) == (not difference, 0)


def test_nothing_of_the_real_agent_runs_and_the_model_is_told_the_same(journal):
    ran = []

    def spy(*given):
        ran.append(given)
        return True

    guarded = pay.with_options(
        allowed=spy, reconcile=spy, once=lambda _: spy(), resolve=lambda _: spy() and {}
    )
    steps = [A, call("find", order="lost"), call("find", order="long"), call("pay", amount=1)]
    options = {"tools": [find, guarded], "journal": journal, "approver": spy, "on_event": spy}
    options["limits"] = Limits(result_chars=2_000)
    (old := agent(*steps, **options)).run_sync("Go.")
    before, _ = list(old.setup.journal.records(Filter(), None)), ran.clear()
    assert evaluate_sync(new := agent(*steps, **options, make_deps=spy)).passed
    assert ran == []
    assert list(old.setup.journal.records(Filter(), None)) == before
    assert new.model.requests == old.model.requests


@pytest.mark.parametrize(
    ("verdict", "amount", "note", "repeated"),
    [
        (False, 9, "y", 1),
        (False, 5, "x", 0),
        ({"amount": 5}, 9, "y", 1),
        ({"amount": 9, "note": "z"}, 9, "z", 0),
    ],
)
def test_refusals_are_labels(journal, verdict, amount, note, repeated):
    agent(call("pay", amount=9, note="x"), journal=journal, approver=lambda _: verdict).run_sync("Go.")
    report = evaluate_sync(agent(call("pay", amount=amount, note=note)), journal, ignore=["pay.note"])
    assert (report.refused, report.repeated) == (1, repeated)


def test_flaky_and_failed(journal):
    agent(A, journal=journal).run_sync("Go.")
    assert evaluate_sync(agent(B, A), journal, repeat=2).flaky == 1
    report = evaluate_sync(agent(RuntimeError("Down.")), journal)
    assert (report.failed, report.passed) == (1, False)
    assert "Down." in str(report.examples[0])


def test_runs_go_in_parallel_and_are_priced(journal):
    class Slow:
        name, spec, busy, most = "slow", "openai:gpt-4o-mini", 0, 0

        async def reply(self, request, on_text=None):
            self.most = max(self.most, busy := self.busy + 1)
            self.busy = busy
            if self.most < 3:
                await asyncio.to_thread(eventually, lambda: self.most >= 3)
            await asyncio.sleep(0.02)
            self.busy -= 1
            return Reply(Assistant("Done."), Usage(1_000))

    for number in range(30):
        agent(journal=journal).run_sync("Go.", run_id=str(number))
    seen = []
    report = evaluate_sync(Agent(model := Slow()), journal, jobs=3, on_result=seen.append)
    assert ([each.run_id for each in seen], model.most) == (list(map(str, range(30))), 3)
    assert (report.now.tokens, report.now.cost, report.was.cost) == (30_000, Decimal("0.0045"), None)


def test_a_turn_has_its_history_and_no_secret(journal, tmp_path):
    old = agent(call("log_in", password="hunter22"), "In.", A, journal=journal)
    for run_id, prompt in (("1", "Use hunter22."), ("2", "Go on.")):
        old.run_sync(prompt, conversation="c", run_id=run_id)
        export_run_sync(journal, run_id, tmp_path / run_id)
        assert "hunter22" not in (tmp_path / run_id).read_text()
    assert_replays(new := agent(A), tmp_path / "2")
    assert len(new.model.requests[0].messages) == 5
    assert_replays(
        agent(lambda request: call("log_in", password=request.messages[0].text[4:-1])), tmp_path / "1"
    )
    with pytest.raises(AssertionError, match="now log_in") as failure:
        assert_replays(agent(call("log_in", password="swordfish")), tmp_path / "2")
    assert "swordfish" not in str(failure.value)


def test_sub_agents_are_served_and_others_are_skipped(journal):
    ask, clerk = call("ask", task="Find a."), agent(A)
    tools = [clerk.as_tool("ask", "Ask."), agent().as_handoff("hand", "Hand over."), CodeMode([find]), pay]
    for step in (ask, call("hand"), call("run_code", code="await find(order='a')"), call("pay", amount=1)):
        agent(step, tools=tools, journal=journal).run_sync("Go.")
    asked = {"id": "1", "type": "function", "function": {"name": "find", "arguments": A.arguments}}
    Toolbox([find], journal=journal).execute_sync({"role": "assistant", "tool_calls": [asked]}, "openai-chat")
    report = evaluate_sync(agent(ask, tools=tools), journal)
    assert (report.same, report.nested, len(clerk.model.requests)) == (1, 1, 2)
    assert list(report.skipped.values()) == [1] * 4


def test_an_erased_run_is_skipped_and_that_is_no_pass(journal):
    (old := agent(A, journal=journal)).run_sync("Go.", principal="ana")
    old.erase_sync(principal="ana")
    report = evaluate_sync(agent(A), journal)
    assert (report.skipped, report.passed) == ({"it was erased": 1}, False)


def test_deps_chosen_tools_hidden_tools_and_typed_answers(journal):
    class Answer(BaseModel):
        total: int

    def tools(context: Context):
        return context.deps

    options = {"tools": tools, "journal": journal, "policy": Policy(deny("pay"))}
    (old := agent(A, '{"total": 1}', **options)).run_sync("Go.", deps=[find, pay], output=Answer)
    assert evaluate_sync(agent(**options)).skipped == {"the agent needs deps, which are not stored": 1}
    assert evaluate_sync(new := agent(A, '{"total": 2}', **options), deps=[find, pay]).passed
    assert new.model.requests[0] == old.model.requests[0]


def test_bad_input(journal, tmp_path):
    agent(journal=journal).run_sync("Go.", run_id="r")
    for options in ({"ignore": ["find.note"]}, {"repeat": 0}, {"job": 1}, {"journal": tmp_path / "none.db"}):
        with pytest.raises(UsageError):
            evaluate_sync(agent(), **{"journal": journal} | options)
    with pytest.raises(UsageError, match="not an exported run"):
        export_run_sync(journal, "r", journal)
    with pytest.raises(RunError, match="no run"):
        export_run_sync(journal, "other", tmp_path / "other.json")


def test_the_command(journal, tmp_path):
    (tmp_path / "shop.py").write_text(
        "from tukang import Agent\nfrom tukang.testing import ScriptedModel\n"
        "agent = Agent(ScriptedModel('No.', repeat=True), journal='runs.db')"
    )
    agent(A, journal=journal).run_sync("Go.", run_id="calls")
    agent(journal=journal).run_sync("Hello.", principal="ana")

    def run(*more):
        return tukang("eval", "--agent", "shop.py:agent", *more, cwd=tmp_path)

    assert (done := run()).returncode == 1
    assert 'calls  different\n  was find {"order": "a"}\n  now no further call' in done.stdout
    first, last = map(json.loads, run("--tool", "find", "--json").stdout.splitlines())
    assert (first["verdict"], last["totals"]["different"], last["totals"]["same"]) == ("different", 1, 0)
    assert [run("--principal", name).returncode for name in ("ana", "bo")] == [0, 2]
    assert run("--run", "calls", "--export", "calls.json").returncode == 0
    assert_replays(agent(A), tmp_path / "calls.json")


def test_a_tool_with_which_the_provider_could_act_is_refused(journal):
    agent(journal=journal).run_sync("Go.")
    with ScriptedServer("Done.") as server:

        def model(kind):
            tools = [{"type": kind, "require_approval": "never"}]
            return OpenAIResponses("m", base_url=server.url, api_key="k", provider_tools=tools)

        for acting in model("mcp"), Prompted(model("mcp")), [model("web_search"), model("mcp")]:
            with pytest.raises(UsageError, match="'mcp'"):
                evaluate_sync(Agent(acting), journal)
        assert evaluate_sync(Agent(model("web_search")), journal).passed


def test_on_postgresql_no_row_changes(postgres):
    old = agent(A, B, journal=(url := postgres.url(postgres.create_database())))
    old.run_sync("Go.", conversation="c")

    def rows():
        """But for leases, which the recorded run gives up in its own time."""
        with old.setup.journal.database.reading() as connection:
            tables = list(connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'tukang'"))
            return {
                name: list(connection.execute(f"SELECT * FROM {name}"))
                for (name,) in tables
                if name != "owners"
            }

    before = rows()
    assert evaluate_sync(agent(A, B, journal=url)).passed
    assert evaluate_sync(agent(A, C), url).different == 1
    assert before["events"] and rows() == before
