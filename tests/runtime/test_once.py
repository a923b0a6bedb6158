"""Business keys, reconciling, and limits on sums, on every kind of journal."""

import asyncio
import threading
from decimal import Decimal

import pytest
from support import error_of, outcomes, results

from tukang import Agent, Context, Decision, Policy, Toolbox, ToolError, UsageError, limit, tool
from tukang.testing import ScriptedModel, call


class Bank:
    def __init__(self, journal):
        self.journal, self.paid, self.keys, self.faults, self.looks = journal, [], [], [], 0

    async def refund(self, context: Context, order: str, amount: Decimal = Decimal(5)):
        self.keys.append(context.idempotency_key)
        fault = self.faults.pop(0) if self.faults else None
        await asyncio.sleep(0.01)
        if fault == "refused":
            raise ToolError("No funds.")
        self.paid += [(order, amount)] * (fault != "lost request")
        if fault:
            raise ConnectionError(fault)
        return f"receipt {len(self.paid)}"

    def look_up(self, arguments):
        self.looks += 1
        return Decision("confirm" if arguments["order"] in dict(self.paid) else "approve")

    def agent(self, *steps, rules=(), dry_run=False, approver=None, **traits):
        traits = {"once": "refund:{order}", "reconcile_after": 0} | traits
        tools = [tool(self.refund, **{name: value for name, value in traits.items() if value is not None})]
        policy = Policy(*rules, dry_run=dry_run)
        return Agent(
            ScriptedModel(*steps, "end"), tools, journal=self.journal, policy=policy, approver=approver
        )

    async def run(self, order="A", amount=5, principal=None, **options):
        return await self.agent(call("refund", order=order, amount=amount), **options).run(
            "go", principal=principal
        )


@pytest.fixture
def bank(journal):
    return Bank(journal)


async def test_of_many_runs_at_once_one_pays_and_the_others_get_its_result(bank):
    runs = await asyncio.gather(*(bank.run() for _ in range(10)))
    assert sorted(outcomes(run)[0] for run in runs) == ["duplicate"] * 9 + ["ok"] and len(bank.paid) == 1
    assert all("receipt 1" in results(run)[0].content for run in runs)
    later = await bank.run(amount="5.00", risk="high")
    assert (later.status, later.effects[0].status) == ("done", "duplicate")


async def test_the_key_holds_for_a_toolbox_too(bank):
    await bank.run()
    function = {"name": "refund", "arguments": '{"order": "A", "amount": 5}'}
    message = {"role": "assistant", "tool_calls": [{"id": "a", "function": function}]}
    box = Toolbox([bank.refund], journal=bank.journal, tool_options={"refund": {"once": "refund:{order}"}})
    assert "already_done" in (await box.execute(message, "openai-chat"))[0]["content"]


async def test_other_arguments_are_refused_and_another_principal_sees_nothing(bank):
    first = await bank.run(principal="ana")
    assert first.id in error_of(results(await bank.run(amount=6, principal="ana"))[0])
    for amount, outcome in [(5, "duplicate"), (6, "denied")]:
        [result] = results(await bank.run(amount=amount, principal="budi"))
        assert (
            result.outcome == outcome and "receipt" not in result.content and first.id not in result.content
        )
    assert len(bank.paid) == 1


async def test_a_certain_failure_frees_the_key_and_the_idempotency_key_follows_it(bank):
    bank.faults = ["refused"]
    assert [outcomes(await bank.run()) for _ in range(2)] == [["error"], ["ok"]]
    await bank.run("B")
    assert bank.keys[0] == bank.keys[1] != bank.keys[2]


async def test_after_its_window_a_key_is_a_new_effect(bank, skip_time):
    await bank.run(once_for=60)
    assert outcomes(await bank.run(once_for=60)) == ["duplicate"]
    skip_time(60)
    assert outcomes(await bank.run(once_for=60)) == ["ok"] and bank.keys[0] != bank.keys[1]


async def test_while_the_first_is_unknown_so_is_the_next_and_one_answer_settles_all(bank):
    bank.faults = ["lost reply"]
    await bank.run()
    second, third = await bank.run(), await bank.run()
    assert [run.pending[0].reason for run in (second, third)] == ["unknown_outcome"] * 2
    await bank.agent().resume(second.id, confirm=[second.pending[0].id])
    assert outcomes(await bank.agent().resume(third.id, approve=[third.pending[0].id])) == ["duplicate"]
    assert len(bank.paid) == 1


async def test_a_yes_to_one_unknown_attempt_does_not_cover_a_later_one(bank):
    bank.faults = ["lost request", "lost reply"]
    await bank.run()
    second, third = await bank.run(), await bank.run()
    await bank.agent().resume(second.id, approve=[second.pending[0].id])
    assert (await bank.agent().resume(third.id, approve=[third.pending[0].id])).status == "paused"
    assert len(bank.paid) == 1


@pytest.mark.parametrize("once", ["refund:{order}", None])
@pytest.mark.parametrize(("fault", "outcome"), [("lost reply", "confirmed"), ("lost request", "ok")])
async def test_reconcile_settles_an_unknown_outcome_with_nobody_asked_again(bank, once, fault, outcome):
    bank.faults, asked = [fault], []
    run = await bank.run(
        once=once, reconcile=bank.look_up, risk="high", approver=lambda each: not asked.append(each)
    )
    assert (outcomes(run), len(bank.paid), len(asked), len(set(bank.keys))) == ([outcome], 1, 1, 1)
    assert [event.by for event in run.events if event.type == "decision"] == ["approver", "reconcile"]


async def test_a_finding_is_no_approval(bank):
    bank.faults = ["lost request"]
    await bank.run()
    run = await bank.run(reconcile=bank.look_up, risk="high")
    assert ([each.reason for each in run.pending], bank.looks, bank.paid) == (["approval"], 1, [])


async def test_a_call_that_never_takes_effect_ends_as_an_error(bank):
    bank.faults = ["lost request"] * 9
    assert "did not take effect" in error_of(results(await bank.run(reconcile=bank.look_up))[0])
    assert len(bank.keys) == 3


@pytest.mark.parametrize(
    "look_up", [lambda _: None, lambda _: 1 / 0, lambda _: True, lambda _: asyncio.sleep(30)]
)
async def test_if_reconcile_cannot_tell_a_person_is_asked(bank, look_up):
    bank.faults = ["lost reply"]
    first, second = [await bank.run(reconcile=look_up, timeout=0.3) for _ in range(2)]
    assert (outcomes(first), second.pending[0].reason, len(bank.paid)) == (["unknown"], "unknown_outcome", 1)


def test_reconcile_is_not_asked_while_a_thread_that_timed_out_still_runs(journal):
    release, looks = threading.Event(), []
    options = {
        "once": "it",
        "reconcile": lambda _: looks.append(1) or Decision("confirm"),
        "reconcile_after": 0,
    }
    slow = tool(lambda: release.wait(30), name="slow", timeout=0.05, **options)
    agent = Agent(ScriptedModel(call("slow"), call("slow"), call("slow"), "end"), [slow], journal=journal)
    assert (agent.run_sync("go").pending[0].reason, looks) == ("unknown_outcome", [])
    release.set()
    assert outcomes(agent.replace(tools=[slow.with_options(timeout=20)]).run_sync("go")) == ["confirmed"]


CAP = limit("refund", "0.3/day", sum="amount")


async def test_a_cap_holds_exactly_over_runs_at_once(bank):
    runs = await asyncio.gather(*(bank.run(str(n), 0.1, rules=[CAP]) for n in range(20)))
    assert sum(amount for _, amount in bank.paid) == Decimal("0.3")
    assert sum(outcomes(run) == ["denied"] for run in runs) == 17


async def test_an_amount_is_held_while_unknown_and_freed_by_a_certain_failure(bank):
    bank.faults = ["refused", "lost request"]
    assert [outcomes(await bank.run(order, 0.3, rules=[CAP])) for order in "ABC"] == [
        ["error"],
        ["unknown"],
        ["denied"],
    ]
    assert outcomes(await bank.run("B", 0.3, rules=[CAP], reconcile=bank.look_up)) == ["ok"]
    assert outcomes(await bank.run("C", 0.1, rules=[CAP])) == ["denied"]


async def test_a_cap_per_value_slides(bank, skip_time):
    rules = [limit("refund", "5/minute", sum="amount", per="order")]
    assert [outcomes(await bank.run(order, rules=rules, once=None)) for order in "ABA"] == [
        ["ok"],
        ["ok"],
        ["denied"],
    ]
    skip_time(60)
    assert outcomes(await bank.run("A", rules=rules, once=None)) == ["ok"]


@pytest.mark.parametrize("amount", [-1, "-0.01", None, "lots", True, [1], "NaN", "1e999", "1_0", "٣"])
def test_an_amount_that_cannot_be_summed_is_refused(amount):
    def pay(amount: object = None): ...

    agent = Agent(
        ScriptedModel(call("pay", amount=amount), "end"),
        [pay],
        policy=Policy(limit("pay", "500/day", sum="amount")),
    )
    assert "not negative" in error_of(results(agent.run_sync("go"))[0])


async def test_a_call_over_the_cap_can_go_to_a_person_and_then_counts(bank):
    rules = [limit("refund", "10/day", sum="amount", over="ask")]
    run = await bank.run("A", 11, rules=rules)
    assert "10/day" in run.pending[0].rule
    assert outcomes(await bank.agent(rules=rules).resume(run.id, approve=[run.pending[0].id])) == ["ok"]
    assert (await bank.run("B", 1, rules=rules)).status == "paused"


async def test_a_dry_run_foresees_keys_and_caps_and_holds_none(bank):
    await bank.run("A", 0.1, rules=[CAP])
    steps = [call("refund", order=order, amount=0.1) for order in "ABBCD"]
    run = await bank.agent(*steps, rules=[CAP], dry_run=True).run("go")
    assert outcomes(run) == ["duplicate", "dry_run", "duplicate", "dry_run", "denied"]
    assert outcomes(await bank.run("B", 0.2, rules=[CAP])) == ["ok"]


@pytest.mark.parametrize(
    "traits",
    [{"once": "{ordr}"}, {"once": "{order:>5}"}, {"once": ""}, {"once_for": 5}, {"retries": -1},
     {"concurrency": 0},
     {"risk": "low", "once": "{order}"}, {"undo": lambda arguments: 1}, {"reconcile": "look_up"}],
)  # fmt: skip
def test_options_that_could_not_work_are_refused(traits):
    with pytest.raises(UsageError):
        tool(Bank(None).refund, **traits)
