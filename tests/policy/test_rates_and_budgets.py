import re
import time

import pytest
from support import error_of, outcomes, results

from tukang import Agent, Limits, Policy, deny, limit, tool
from tukang.testing import ScriptedModel, call


@pytest.fixture(params=["memory", "sqlite"])
def base(request, tmp_path):
    return Agent(ScriptedModel(), journal=tmp_path / "runs.db" if request.param == "sqlite" else None)


def pinging(**options):
    @tool(**options)
    def ping(n: int, seconds: float = 0) -> int:
        time.sleep(seconds)
        return n

    return ping


def ping_with(agent, *numbers, **options):
    model = ScriptedModel([call("ping", n=n) for n in numbers], "end")
    return agent.replace(model=model).run_sync("go", **options)


def test_a_tools_limit_holds_across_runs_and_says_when_to_try_again(base):
    agent = base.replace(tools=[pinging(rate_limit="3/hour")])
    assert outcomes(ping_with(agent, 1, principal="ana")) == ["ok"]
    assert sorted(outcomes(ping_with(agent, 1, 2, 3, 4))) == ["denied", "denied", "ok", "ok"]
    [refused] = results(ping_with(agent, 1))
    assert refused.rule == "rate_limit='3/hour'"
    assert 3400 < int(re.search(r"Try again in (\d+) seconds", error_of(refused))[1]) <= 3600


def test_a_limit_per_principal_and_a_shared_one(base):
    policy = Policy(limit("p*", "1/day", per_principal=True), limit("*", "2/day"))
    agent = base.replace(tools=[pinging()], policy=policy)
    got = [outcomes(ping_with(agent, 1, principal=who))[0] for who in ("ana", "ana", "budi", "citra")]
    assert got == ["ok", "denied", "ok", "denied"]


def test_only_calls_that_start_use_one_up(base):
    agent = base.replace(
        tools=[pinging(risk="high", rate_limit="1/hour")],
        policy=Policy(deny("ping", n=1)),
        approver=lambda pending: pending.arguments["n"] != 2,
    )
    assert outcomes(ping_with(agent.replace(policy=Policy(dry_run=True)), 3)) == ["dry_run"]
    got = [outcomes(ping_with(agent, n))[0] for n in ("x", 1, 2, 3, 4)]
    assert got == ["invalid", "denied", "denied", "ok", "denied"]


@pytest.mark.parametrize("budget", ["calls", "tokens", "seconds"])
def test_a_spent_budget_ends_in_an_answer(budget):
    model = ScriptedModel(call("ping", n=1, seconds=0.02), "what I have")
    limits = Limits(**{budget: 0.01 if budget == "seconds" else 1})
    run = Agent(model, [pinging()], limits=limits).run_sync("go")
    assert run.output == "what I have" and budget in run.limit
    assert model.requests[-1].tool_choice == "none"


def test_the_budget_of_calls_holds_within_one_reply(base):
    agent = base.replace(tools=[pinging(rate_limit="9/hour")], limits=Limits(calls=2))
    assert outcomes(ping_with(agent, 1, 2, 3, 4)).count("ok") == 2


@pytest.mark.parametrize("answer", [True, None])
def test_waiting_for_a_person_costs_no_time(monkeypatch, answer):
    def slow(pending):
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3600)
        return answer

    model = ScriptedModel(call("ping", n=1), "end")
    agent = Agent(model, [pinging(risk="high")], limits=Limits(seconds=600), approver=slow)
    run = agent.run_sync("go")
    run = agent.resume_sync(run.id, approve=[each.id for each in run.pending])
    assert (run.output, run.limit) == ("end", None)
