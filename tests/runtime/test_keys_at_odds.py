"""Business keys and caps where calls cross: other tools, principals, machines, confirmations and cancels."""

import asyncio
import threading
from contextvars import ContextVar
from dataclasses import dataclass
from unittest import mock

import pytest
from pydantic import SecretStr
from support import outcomes, results

from tukang import Agent, Context, Decision, Policy, ToolError, limit, tool
from tukang.core.masking import masked
from tukang.runtime import workers
from tukang.runtime.session import Session
from tukang.testing import ScriptedModel, call
from tukang.tools.deferred import Deferred


def agent(journal, tools, *steps, **options):
    return Agent(ScriptedModel(*steps, "end"), tools, journal=journal, **options)


def payer(*faults, **traits):
    """A keyed tool, and the list of what it has paid and reversed."""
    faults, books = list(faults), []

    async def pay():
        fault = faults.pop(0) if faults else None
        books.extend(["paid"] * (fault != "lost request"))
        if isinstance(fault, asyncio.Event):
            await fault.wait()
        elif fault:
            raise ConnectionError
        return "receipt 7"

    return tool(pay, once="it", undo=lambda *_: books.append("reversed"), reconcile_after=0, **traits), books


async def test_a_key_shared_with_another_tool_refuses_unless_that_is_a_former_name(journal):
    def act(order: str):
        return "refunded"

    for name, former, outcome in [
        ("refund", [], "ok"),
        ("ship", [], "denied"),
        ("repay", ["refund"], "duplicate"),
    ]:
        tools = [tool(act, name=name, once="{order}", former_names=former)]
        assert outcomes(await agent(journal, tools, call(name, order="A")).run("go")) == [outcome]


@dataclass
class Card:
    number: SecretStr


@pytest.mark.parametrize(
    ("once", "expected"),
    [
        ("{card.number}", ["ok", "ok", "duplicate"]),
        ("{card}", ["denied"] * 3),
        (lambda arguments: f"{arguments['card'].number}", ["denied"] * 3),
    ],
)
async def test_secrets_do_not_all_share_the_key_of_their_mask(once, expected):
    def charge(card: Card): ...

    steps = [call("charge", card={"number": number}) for number in ("41110001", "41110002", "41110001")]
    assert outcomes(await agent(None, [tool(charge, once=once)], *steps).run("go")) == expected


async def test_a_repeated_result_stays_masked(journal):
    seen = []

    def log_in(password: SecretStr):
        seen.append(password.get_secret_value())

    tools = [log_in, tool(lambda: f"as {seen[0]}", name="pay", once="it")]
    await agent(journal, tools, call("log_in", password="hunter2-hunter2"), call("pay")).run("go")
    [result] = results(await agent(journal, tools, call("pay")).run("go"))
    assert result.outcome == "duplicate" and "hunter2" not in masked(result).content


@pytest.mark.parametrize("traits", [{}, {"idempotent": True}])
async def test_settling_another_principals_attempt_shows_nothing_of_it(journal, traits):
    pay, _ = payer("lost reply", **traits)
    await agent(journal, [pay], call("pay")).run("go", principal="ana")
    pay = pay.with_options(reconcile=lambda _: Decision("confirm", reason="receipt 7"))
    run = await agent(journal, [pay], call("pay")).run("go", principal="budi")
    assert outcomes(run) == ["confirmed"] and "receipt" not in repr(run.events)


async def test_cancelling_a_call_that_waits_on_a_child_keeps_its_amount(journal):
    paid = []

    async def refund(context: Context, order: str, amount: int):
        await context.host.call("pay", {})
        await context.host.call("mail", {})

    tools = [
        tool(refund, once="{order}", idempotent=True),
        tool(lambda: paid.append(1), name="pay"),
        tool(lambda: "sent", name="mail", risk="high"),
    ]

    def desk(order):
        policy = Policy(limit("refund", "5/day", sum="amount"))
        return agent(journal, tools, call("refund", order=order, amount=3), policy=policy)

    await desk("A").cancel((await desk("A").run("go")).id)
    assert (outcomes(await desk("B").run("go")), paid) == (["denied"], [1])


async def test_another_machine_does_not_reconcile_while_a_late_thread_runs(journal, monkeypatch):
    started, release, looks = threading.Event(), threading.Event(), []
    monkeypatch.setattr(workers, "GRACE_SECONDS", 0.05)

    def slow():
        started.set()
        release.wait(30)

    pay = tool(slow, once="it", timeout=0.3, reconcile=looks.append, reconcile_after=0)
    first = asyncio.create_task(agent(journal, [pay], call("slow")).run("go"))
    await asyncio.to_thread(started.wait)
    elsewhere = ContextVar("elsewhere", default=False)
    elsewhere.set(True)
    machine, is_running_here, is_second = workers._machine, workers.is_running_here, elsewhere.get
    monkeypatch.setattr(workers, "_machine", lambda process: "other" if is_second() else machine(process))
    monkeypatch.setattr(workers, "is_running_here", lambda key: not is_second() and is_running_here(key))
    second = await agent(journal, [pay], call("slow")).run("go")
    await first
    release.set()
    assert (second.pending[0].reason, looks) == ("unknown_outcome", [])


async def test_a_slow_finding_leaves_the_key_with_the_call_that_paid(journal):
    held, looking = asyncio.Event(), asyncio.Event()
    pay, books = payer("lost request", held)

    async def slow_look(_):
        looking.set()
        while not books:
            await asyncio.sleep(0.005)
        return Decision("confirm")

    def desk(**traits):
        return agent(journal, [pay.with_options(**traits)], call("pay"))

    await desk().run("go")
    slow = asyncio.create_task(desk(reconcile=slow_look).run("go"))
    await looking.wait()
    paying = asyncio.create_task(desk(reconcile=lambda _: Decision("approve")).run("go"))
    assert outcomes(await slow) == ["duplicate"]
    held.set()
    await desk().undo((await paying).id)
    assert (outcomes(await desk().run("go")), books) == (["ok"], ["paid", "reversed", "paid"])


async def cut_off(desk, books):
    """A run whose call was started, and that now asks about its outcome."""
    task = asyncio.create_task(desk().run("go", run_id="first"))
    while not books:
        await asyncio.sleep(0.005)
    with mock.patch.object(Session, "cancel"):  # As after a kill, nothing more is recorded.
        task.cancel()
        await asyncio.wait([task])
    return await desk().resume("first")


@pytest.mark.parametrize("verdict", ["approve", "confirm"])
async def test_an_effect_that_two_runs_settled_is_undone_once_and_frees_its_key(journal, verdict):
    pay, books = payer(asyncio.Event())

    def desk():
        return agent(journal, [pay], lambda request: call("pay") if len(request.messages) == 1 else "end")

    first = await cut_off(desk, books)
    books[:] = ["paid"] * (verdict == "confirm")
    second = await desk().run("go")
    await desk().resume(second.id, **{verdict: [second.pending[0].id]})
    await desk().resume(first.id, confirm=[first.pending[0].id])
    for run in (first, second):
        await desk().undo(run.id)
    assert (outcomes(await desk().run("go")), books) == (["ok"], ["paid", "reversed", "paid"])


async def test_a_cap_per_value_counts_each_item_of_a_list(journal):
    def pay(to: list[str], amount: int): ...

    steps = [call("pay", to=to, amount=5) for to in (["ana"], ["ana", "ana"], ["budi", "ana"], ["budi"])]
    policy = Policy(limit("pay", "5/day", sum="amount", per="to"))
    run = await agent(journal, [pay], *steps, policy=policy).run("go")
    assert outcomes(run) == ["ok", "denied", "denied", "ok"]


async def test_after_an_undo_the_same_business_has_a_new_idempotency_key(journal):
    keys = []

    def book(context: Context):
        keys.append(context.idempotency_key)
        if len(keys) == 2:
            raise ToolError("Full.")

    tools = [tool(book, once="it", undo=lambda *_: None)]
    for outcome in ("ok", "error", "ok", "ok"):
        desk = agent(journal, tools, call("book"))
        run = await desk.run("go")
        assert outcomes(run) == [outcome]
        await desk.undo(run.id)
    assert keys[1] == keys[2] and len(set(keys)) == 3


async def test_a_thread_that_outlives_a_cancel_has_no_deadline_for_other_machines(journal, monkeypatch):
    started, release, looks = threading.Event(), threading.Event(), []
    options = {"once": "it", "timeout": 0.3, "reconcile": looks.append, "reconcile_after": 0}
    tools = [tool(lambda: started.set() or release.wait(30), name="slow", **options)]
    first = asyncio.create_task(agent(journal, tools, call("slow")).run("go"))
    await asyncio.to_thread(started.wait)
    first.cancel()
    await asyncio.wait([first])
    monkeypatch.setattr(workers, "_machine", lambda process: "other")
    monkeypatch.setattr(workers, "is_running_here", lambda key: False)
    second = await agent(journal, tools, call("slow")).run("go")
    release.set()
    assert (second.pending[0].reason, looks) == ("unknown_outcome", [])


async def test_a_long_repeated_result_can_be_read_to_its_end(journal):
    tools = [tool(lambda: "z" * 20_000 + "the end", name="pay", once="it")]
    await agent(journal, tools, call("pay")).run("go")
    steps = call("pay", id="again"), call("read_result", {"id": "again", "offset": 19_000})
    repeat, rest = results(await agent(journal, tools, *steps).run("go"))
    assert "'again'" in repeat.content and "the end" in rest.content


async def test_a_call_that_waits_for_a_value_keeps_its_key_even_if_cancelled(journal):
    tools = [tool(lambda: Deferred(int, "The price"), name="quote", once="it")]
    first, second = [await agent(journal, tools, call("quote")).run("go") for _ in range(2)]
    await agent(journal, tools).cancel(first.id)
    third = await agent(journal, tools, call("quote")).run("go")
    assert (outcomes(second), outcomes(third)) == (["denied"], ["duplicate"])
