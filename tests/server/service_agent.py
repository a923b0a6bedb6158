"""The agent that the service's tests serve. Its model calls the tool that the prompt names."""

import asyncio
from decimal import Decimal
from pathlib import Path
from typing import Any

from tukang import Agent, Context, Policy, tool
from tukang.errors import ModelError
from tukang.messages import Results
from tukang.testing import ScriptedModel, call


async def _until_there_is(name):
    while not Path(name).exists():
        await asyncio.sleep(0.01)


@tool(risk="high")
def pay(amount: Decimal = Decimal(1), note: Any = None) -> str:
    """Pays."""
    return f"{amount} {note!r}"


@tool(risk="low")
async def wait(name: str) -> str:
    """Waits for a file."""
    await _until_there_is(name)
    return "waited"


@tool(risk="medium")
async def change(name: str) -> str:
    """Leaves a mark, and then waits for a file."""
    with open(f"{name}.marks", "a") as marks:
        marks.write("x")
    await _until_there_is(name)
    return "changed"


@tool(risk="low")
def whoami(context: Context) -> str:
    """The principal and its roles."""
    return f"{context.principal} {sorted(context.roles)}"


def _reply(request):
    if isinstance(last := request.messages[-1], Results):
        return f"It gave {last.results[0].content}"
    name, _, argument = last.text.partition(" ")
    if name == "fail" and not Path(argument).exists():
        raise ModelError("The model is down.")
    if name == "both":
        return [call("wait", name=argument), call("pay")]
    if name not in ("pay", "wait", "change", "whoami"):
        return f"{len(request.messages)} messages"
    return call(name, name=argument) if argument else call(name)


agent = Agent(
    ScriptedModel(_reply, repeat=True, record=False),
    [pay, wait, change, whoami],
    policy=Policy(self_approval=False),
)
