"""What limits and keys would have changed, held against what they really do."""

import json
import random
from decimal import Decimal

import pytest
from support import outcomes, tukang

from tukang import Agent, Policy, ToolError, limit, tool
from tukang.core.state import State
from tukang.runtime.replay import replay
from tukang.testing import ScriptedModel, call


def refund(order: int, amount: Decimal, shop: str = "a"):
    if order == 0:
        raise ToolError("No such order.")


def history(calls, policy=None, journal=None, **traits):
    base = Agent(ScriptedModel(), [tool(refund, **traits)], policy=policy, journal=journal)
    runs = [base.replace(model=ScriptedModel(each, "end")).run_sync("go") for each in calls]
    return base.setup.tools, runs


@pytest.mark.parametrize("seed", range(5))
def test_a_replay_foretells_what_the_policy_does_whatever_the_order_of_runs(seed):
    pick = random.Random(seed).choice
    calls = [
        call("refund", order=pick(range(20)), amount=pick(["0.1", "0.2", "0.2", "-1"]), shop=pick("ab"))
        for _ in range(50)
    ]
    policy = Policy(limit("refund", "0.9/day", sum="amount", per="shop"), limit("refund", "12/day"))
    tools, real = history(calls, policy, once="{order}")
    states = [State(run.events) for run in history(calls)[1]]
    foretold = [each.now.effect for each in replay(reversed(states), policy, tools)]
    effects = {"ok": "allow", "error": "allow", "denied": "deny", "duplicate": "duplicate"}
    assert foretold == [effects[outcomes(run)[0]] for run in real]
    for known in (tools, {}):
        assert not any(each.differs for each in replay([State(run.events) for run in real], policy, known))
    freed = replay([State(run.events) for run in real], Policy(), history([])[0])
    assert sum(each.differs for each in freed) == sum(effect != "allow" for effect in foretold)


def test_the_command_takes_keys_and_limits_from_a_file_and_writes_nothing(tmp_path):
    calls = [call("refund", order=order, amount="0.1") for order in (1, 1, 2, 3, 4)]
    history(calls, journal=tmp_path / "runs.db")
    (tmp_path / "new.toml").write_text(
        'tool_options.refund = { once = "refund:{order}" }\n'
        'policy.limits = [{ tool = "refund", rate = "0.3/day", sum = "amount", over = "ask" }]'
    )
    before = tukang("audit", "--journal", "runs.db", cwd=tmp_path).stdout
    done = tukang("replay", "--policy", "new.toml", "--journal", "runs.db", "--json", cwd=tmp_path)
    changed = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(each["call"]["arguments"]["order"], each["now"]["effect"]) for each in changed] == [
        (1, "duplicate"),
        (4, "ask"),
    ]
    assert tukang("audit", "--journal", "runs.db", cwd=tmp_path).stdout == before
