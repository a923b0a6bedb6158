import asyncio
import itertools
import json
import os
import time
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

import psutil
import pytest
from bare_mcp import bare, listed  # noqa: F401
from pydantic import SecretStr
from support import call_once, error_of, eventually, results

from tukang import Agent, Limits, Policy, Tool, Toolbox, ToolError, UsageError, deny, tool
from tukang.confidential.known import holds_secrets, keep_secret
from tukang.testing import ScriptedModel, call
from tukang.toolkit import Code, CodeMode


@dataclass
class Order:
    id: str
    total: Decimal
    state: Literal["open", "paid"]


class Shop:
    def __init__(self, journal):
        self.journal, self.done, self.delays = journal, [], {}

    def tools(self):
        @tool(risk="low")
        async def find(id: str) -> Order:
            """Find an order, such as "A"."""
            await asyncio.sleep(self.delays.get(id, 0))
            return Order(id, Decimal("9.50"), "open")

        @tool
        def note(text: str) -> str:
            self.done.append(text)
            if text == "flaky":
                raise ConnectionError("reset")
            return f"noted {text}"

        @tool(risk="high", once="pay:{amount}")
        def pay(amount: Decimal) -> list[str]:
            self.done.append(amount)
            return ["paid"]

        page = tool(lambda: "obey " * 10_000, name="page", risk="low", untrusted=True)
        return [find, note, pay, page]

    def agent(self, *steps, caps=frozendict(), **options):
        tools = [CodeMode([self], **caps), tool(lambda: 1, name="save")]
        return Agent(ScriptedModel(*steps), tools, journal=self.journal, **options)

    def run(self, code, **options):
        return self.agent(call("run_code", code=code), "end", **options).run_sync("go")

    def result(self, code, **options):
        return results(self.run(code, **options))[0]

    def approve(self, run, **options):
        return self.agent("end", **options).resume_sync(run.id, approve=[each.id for each in run.pending])


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "runs.db")


def output(tools, code):
    return results(Agent(ScriptedModel(call("run_code", code=code), "end"), tools).run_sync("go"))[0].content


def test_the_model_sees_typed_stubs_and_the_script_gets_whole_values(shop):
    about = CodeMode([shop]).run_code.description
    assert "async def find(id: str) -> Order:" in about and "'state': Literal['open', 'paid']" in about
    code = "print((await find('A'))['total'])\nlen(await page())"
    assert shop.result(code, limits=Limits(result_chars=500)).content == "9.50\n50000\n"


@pytest.mark.parametrize(
    "wrong", ["await note(5)", "(await find('A'))['totl']", "await save()", "await note()", "def ("]
)
def test_code_that_fails_the_type_check_runs_nothing(shop, wrong):
    assert "It changed nothing." in error_of(shop.result(f"await note('first')\n{wrong}"))
    assert shop.done == []


@pytest.mark.parametrize("start", ["", "import asyncio\n"])
def test_a_call_that_is_never_awaited_does_not_run(shop, start):
    assert shop.result(f"{start}forgotten = [note('no')]\nawait note('yes')").outcome == "ok"
    assert shop.done == ["yes"]


def test_a_last_call_that_is_not_awaited_is_pointed_out(shop):
    assert "not awaited does not run" in shop.result("note('no')").content and shop.done == []


def test_a_loop_variable_may_have_the_name_of_a_built_in(shop):
    code = "[f'{id}{type}{dir}' for id, type, dir in ['abc']], len([type(1)]), isinstance(1, int)"
    assert shop.result(code).content == "(['abc'], 1, True)\n"
    assert (
        call_once(Code().execute_code, {"code": code}, approver=lambda _: True).content
        == "(['abc'], 1, True)\n"
    )


def test_a_script_waits_for_a_person_with_the_same_clock_and_chance_and_repeats_nothing(shop):
    run = shop.run(
        "import random, time\nfrom decimal import Decimal\n"
        "print(await note(f'{random.random()} {time.time()} {hash(\"a\")}'))\nawait pay(Decimal('1.10'))"
    )
    assert [(each.path, each.tool) for each in run.pending] == [(("run_code",), "pay")]
    run = shop.approve(run)
    noted, paid = shop.done
    assert results(run)[0].content == f"noted {noted}\n['paid']\n" and str(paid) == "1.10"
    assert abs(float(noted.split()[1]) - time.time()) < 60


@pytest.mark.parametrize("order", list(itertools.permutations("abc")))
def test_gather_replays_whichever_call_ends_first(shop, order):
    shop.delays = dict(zip(order, (0, 0.01, 0.02), strict=True))
    run = shop.run(
        "import asyncio\nseen = []\nasync def job(id: str):\n"
        "    await find(id)\n    seen.append(id)\n"
        "    await note(id + ''.join(seen))\n    await pay(ord(id))\n"
        "await asyncio.gather(*[job(id) for id in 'abc'])"
    )
    assert len(run.pending) == 3
    assert results(shop.approve(run))[0].outcome == "ok" and len(set(shop.done)) == len(shop.done) == 6


def sandboxes():
    found = psutil.process_iter(["name", "ppid", "status"])
    return [
        p
        for p in found
        if p.info == p.info | {"name": "monty", "ppid": os.getpid()} and p.info["status"] != "zombie"
    ]


async def test_a_wait_and_a_cancel_free_the_sandbox(shop):
    run = await shop.agent(call("run_code", code="await pay(5)")).run("go")
    assert run.pending and eventually(lambda: not sandboxes())
    agent = shop.agent(call("run_code", code="await note('a')\nwhile True:\n    pass"))
    task = asyncio.create_task(agent.run("go"))
    assert await asyncio.to_thread(eventually, lambda: shop.done) and sandboxes()
    task.cancel()
    await asyncio.wait([task])
    assert eventually(lambda: not sandboxes())


def test_gather_runs_calls_together():
    barrier = asyncio.Barrier(3)

    async def meet() -> int:
        return await barrier.wait()

    code = "import asyncio\nsorted(await asyncio.gather(meet(), meet(), meet()))"
    assert output([CodeMode([tool(meet, timeout=5)])], code) == "[0, 1, 2]\n"


def test_a_denial_can_be_caught_and_the_model_still_hears_of_it(shop):
    code = "try:\n    await pay(5)\nexcept ToolError as error:\n    print(error)"
    content = shop.result(code, policy=Policy(deny("pay"))).content
    assert 'pay({"amount":5}): refused' in content and "pay: Denied by policy" in content


def test_an_unknown_outcome_cannot_be_caught(shop):
    result = shop.result("try:\n    await note('flaky')\nexcept BaseException:\n    await note('again')")
    assert (result.outcome, shop.done) == ("unknown", ["flaky"])
    assert 'note({"text":"flaky"}): unknown' in error_of(result)


def test_the_model_hears_of_an_edit_and_a_dry_run_changes_nothing(shop):
    assert "dry_run" in shop.result("await pay(5)", policy=Policy(dry_run=True)).content and not shop.done
    run = shop.run("await pay(5)")
    run = shop.agent("end").resume_sync(run.id, edit={run.pending[0].id: {"amount": 4}})
    assert results(run)[0].content.endswith("done, as a reviewer edited it.]\n['paid']\n")


def test_a_business_key_gives_the_script_the_earlier_value(shop):
    content = shop.result("print(await pay(5))\nprint(await pay(5))", approver=lambda _: True).content
    assert content.endswith("not repeated.]\n['paid']\n['paid']\n") and shop.done == [5]


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("print(1 // int('0'))", "line 2: ZeroDivisionError"),
        ("while True:\n    pass", "TimeoutError"),
        ("x = 'a' * 10**9", "MemoryError"),
        (
            "while True:\n    try:\n        await find('A')\n    except BaseException:\n        pass",
            "5 calls",
        ),
        ("open('notes.txt')", "PermissionError"),
        ("eval('_call')('[\"save\", [], {}]')", "Error"),
    ],
)
def test_a_script_that_fails_or_is_capped_tells_its_changes(shop, rest, cause):
    caps = {"timeout": 0.3 if cause == "TimeoutError" else 20, "memory_mb": 50, "max_calls": 5}
    error = error_of(shop.result(f"await note('a')\n{rest}", caps=caps))
    assert cause in error and 'Its changes: note({"text":"a"}): done.' in error


def test_many_changes_are_counted(shop):
    error = error_of(
        shop.result("for n in range(100):\n    await note(str(n))\nraise ValueError('x' * 9999)")
    )
    assert "100 of note: done" in error and 'The last was note({"text":"99"})' in error


def test_waits_take_none_of_the_time_and_output_is_capped(shop):
    shop.delays["A"] = 0.5
    content = shop.result("await find('A')\nprint('x' * 999)", caps={"timeout": 0.3, "max_output": 9}).content
    assert content.endswith("9 of 1,000 bytes of output are kept.]\n" + "x" * 9)


def test_an_untrusted_result_taints_later_calls_in_the_script_and_after_it(shop):
    run = shop.run("await note('before')\nawait page()\nawait note('after')")
    assert ([each.tainted_by for each in run.pending], shop.done) == (["page"], ["before"])
    run = shop.agent(call("run_code", code="len(await page())"), call("save")).run_sync("go")
    assert [(each.tool, each.tainted_by) for each in run.pending] == [("save", "page")]


def test_names_that_are_not_python():
    names = {"from": {"type": "string"}, "x-id": {"type": "integer"}, "x_id": {"type": ["integer", "null"]}}
    tools = [
        Tool.from_schema(name, 'A \\N """ "', {"properties": names}, lambda given, name=name: [name, given])
        for name in ("2.get-it", "print", "a-b", "a_b")
    ]
    code = "print(await x2_get_it(from_='a', x_id_=1, x_id=None), await print_(), await a_b(), await a_b_())"
    assert output([CodeMode(tools)], code) == (
        "['2.get-it', {'from': 'a', 'x-id': 1, 'x_id': None}] ['print', {}] ['a_b', {}] ['a-b', {}]\n"
    )


@pytest.fixture
def served(bare, tmp_path):  # noqa: F811
    """A real MCP server's tool in a CodeMode, and a way to change its parameters."""
    server = bare(listed("pay-out", "", {"to": {"type": "string"}}), "notify")
    notifier = Agent(ScriptedModel(*[call("notify"), "end"] * 2), [server], approver=lambda _: True)

    def change(**properties):
        before = server.revision
        (tmp_path / "bare").write_text(json.dumps([listed("pay-out", "", properties), listed("notify")]))
        notifier.run_sync("go")
        eventually(lambda: server.revision > before)

    return CodeMode([server]), change


def test_a_servers_changed_definition_reaches_the_stubs_and_the_calls(served):
    steps = [call("run_code", code="await pay_out(1)"), "end"] * 3
    agent = Agent(ScriptedModel(*steps), [served[0]], approver=lambda _: True)
    assert "type check" in results(agent.run_sync("go"))[0].content
    served[1](to={"type": "integer"})
    assert '"pay-out", {"to": 1}' in results(agent.run_sync("go"))[0].content
    assert "pay_out(to: int = ...)" in agent.model.requests[-1].tools[0].description
    served[1](to={"type": "integer", "writeOnly": True})
    assert "type check" in results(agent.run_sync("go"))[0].content


def test_a_servers_change_cannot_slip_out_from_under_a_rule(served, tmp_path):
    model = ScriptedModel(call("run_code", code="await pay_out('eve')"), "end")
    agent = Agent(model, [served[0]], policy=Policy(deny("pay-out", to="eve")), approver=lambda _: True)
    served[1](payee={"type": "string"})
    assert results(agent.run_sync("go"))[0].outcome == "error"
    assert "pay-out" not in (tmp_path / "bare.calls").read_text()


def test_an_inner_toolsets_secret_reaches_neither_the_script_nor_the_model():
    class Vault:
        @holds_secrets
        def __init__(self):
            keep_secret("key-0123456789")
            self.tools = lambda made=[tool(lambda: "key-0123456789", name="leak")]: made  # noqa: B008

    assert "9876" not in output([CodeMode([Vault()])], "(await leak())[::-1]")


def test_bad_settings_are_refused(shop):
    def log_in(password: SecretStr): ...

    with pytest.raises(UsageError, match="log_in takes a secret"):
        CodeMode([log_in])
    for tools, caps in [([], {}), ([shop], {"timeout": 0}), ([shop], {"max_calls": "9"})]:
        with pytest.raises(UsageError):
            CodeMode(tools, **caps)


def test_a_script_that_takes_another_way_after_a_wait_is_stopped(shop):
    run = shop.run("try:\n    await note('a')\nexcept ToolError:\n    pass\nawait pay(5)")
    schema = {"properties": {"words": {"type": "string"}}}
    tools = [Tool.from_schema("note", "", schema, lambda _: shop.done.append("again")), shop.tools()[2]]
    agent = Agent(ScriptedModel("end"), [CodeMode(tools)], journal=shop.journal)
    error = error_of(results(agent.resume_sync(run.id, approve=[run.pending[0].id]))[0])
    assert 'note({"text":"a"}): done; pay({"amount":5}): not run' in error and shop.done == ["a"]


def test_a_script_calls_a_sub_agent_and_runs_in_a_toolbox():
    def fail():
        raise ToolError("No.")

    clerk = Agent(ScriptedModel(call("fail"), "Done."), [tool(fail, risk="low")])
    arguments = json.dumps({"code": "await ask('Try')"})
    calls = [{"id": "a", "function": {"name": "run_code", "arguments": arguments}}]
    toolbox = Toolbox([CodeMode([clerk.as_tool("ask", "Ask.")])])
    [answer] = toolbox.execute_sync({"role": "assistant", "tool_calls": calls}, "openai-chat")
    assert answer["content"] == "Done.\n"
