import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import tukang
from tukang import Agent, Context, tool
from tukang.testing import ScriptedModel, call

USE = """
from collections.abc import Sequence
from functools import partial
from typing import Any, assert_type
from tukang import Agent, Context, Tool, Toolbox, tool

class Shop:
    name = "shop"
class Branch(Shop): ...
class Bank: ...
class Kit:
    def tools(self) -> Sequence[Tool[..., Any]]: return []
class Counter:
    def __call__(self, n: int) -> int: return n

@tool
def stock(context: Context[Shop], item: str) -> int: return 1
@tool(risk="high")
async def refund(context: Context[Shop], order: str) -> str: return order
@tool
def balance(context: Context[Bank]) -> int: return 1
@tool(risk="low")
def add(a: int, b: int) -> int: return a + b
def plain(a: int) -> int: return a
def greet(context: Context[Shop]) -> str: return context.deps.name
def choose(context: Context[Shop]) -> list[Tool[..., Any, Shop]]: return [stock]
async def open_shop(context: Context[None]) -> Shop: return Shop()
def open_bank(context: Context[None]) -> Bank: return Bank()

assert_type(stock(Context(deps=Shop()), item="a"), int)
assert_type(add(a=1, b=2), int)
add("one", 2)  # wrong
stock(Context(deps=Shop()), item=1)  # wrong

agent = Agent("local", [add, stock, refund, plain, Kit(), Counter(), partial(plain, 1)])
assert_type(agent, Agent[Shop])
assert_type(agent.run_sync("a", deps=Branch(), output=int).output, int)
agent.run_sync("a")
agent.run_sync("a", deps=Bank())  # wrong
agent.stream("a", deps=Bank())  # wrong
agent.resume_sync("a", deps=Bank())  # wrong
agent.undo_sync("a", deps=Bank())  # wrong
agent.replace(max_steps=1).run_sync("a", deps=Bank())  # wrong
Toolbox([refund]).execute_sync({}, "gemini", deps=Bank())  # wrong

Agent().run_sync("a", deps=Bank())
Agent("local", [add, plain, Kit()]).run_sync("a", deps=Bank())
Agent[Branch]("local", [stock, add], instructions=lambda context: context.deps.name)
Agent[Bank]("local", [stock])  # wrong
Agent("local", [stock, balance]).run_sync("a", deps=Shop())  # wrong

Agent(instructions=greet).run_sync("a", deps=Bank())  # wrong
Agent("local", choose).run_sync("a", deps=Shop())
Agent("local", choose).run_sync("a", deps=Bank())  # wrong
Agent[Shop]("local", lambda context: [stock, add] if context.deps.name else [])
Agent[Shop](instructions=lambda context: context.deps.title)  # wrong
Agent("local", [stock], make_deps=open_shop)
Agent("local", [stock], make_deps=open_bank)  # wrong

Agent("local", [agent.as_tool("ask", "Ask.")]).run_sync("a", deps=Shop())
Agent("local", [agent.as_tool("ask", "Ask.")]).run_sync("a", deps=Bank())  # wrong
Agent[Bank]("local", [agent.as_handoff("pass", "Pass.")])  # wrong
"""
CARRIERS = "__init__ agent toolbox core/context tools/__init__ tools/tool tools/registry"
CARRIERS += " runtime/run runtime/running runtime/decisions runtime/starting"


def test_the_checker_follows_deps_from_a_tool_to_a_run(tmp_path):
    (tmp_path / "use.py").write_text(USE)
    needed = [Path(tukang.__file__).parent / f"{name}.py" for name in CARRIERS.split()]
    check = [sys.executable, "-m", "mypy", "--follow-imports=skip", "use.py", *needed]
    said = subprocess.run(check, capture_output=True, text=True, cwd=tmp_path).stdout
    wrong = {number for number, line in enumerate(USE.split("\n"), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"use.py:(\d+): error", said))) == wrong, said


def test_the_types_work_at_run_time():
    @dataclass
    class Shop:
        name: str

    @tool(risk="low")
    def name(context: Context[Shop]) -> str:
        return context.deps.name

    model = ScriptedModel(call("name"), lambda request: request.messages[-1].results[0].content)
    assert Agent[Shop](model, [name]).run_sync("go", deps=Shop("Toko")).output == "Toko"
    assert not name.parameters["properties"]
