"""The agent that the chat tests serve. Its model calls the tool that the prompt names."""

import asyncio
from pathlib import Path

from tukang import Agent, Context, tool
from tukang.errors import ModelError
from tukang.messages import Results
from tukang.testing import ScriptedModel, call
from tukang.toolkit import ask_user


async def until_there_is(path):
    while not Path(path).exists():
        await asyncio.sleep(0.01)


@tool(risk="high")
def pay(path: str) -> str:
    """Leaves a mark."""
    with open(path, "a") as marks:
        marks.write("x")
    return "paid"


@tool(risk="medium")
async def work(context: Context, path: str) -> str:
    """Waits for a file."""
    context.progress("halfway", done=1, total=2)
    await until_there_is(path)
    return "worked"


def reply(request):
    if isinstance(last := request.messages[-1], Results):
        return f"It gave {last.results[0].content}"
    name, _, rest = last.text.partition(" ")
    if name == "fail":
        raise ModelError("The model is down.")
    parameter = {"pay": "path", "work": "path", "clerk": "task", "ask_user": "question"}.get(name)
    return call(name, {parameter: rest}) if parameter else f"I see {len(request.messages)} messages"


class Thinker(ScriptedModel):
    async def reply(self, request, on_text=None):
        name, _, rest = getattr(request.messages[-1], "text", "").partition(" ")
        if name == "think":
            request.on_thinking("Let me ")
            request.on_thinking("see.")
        if name == "stumble":
            on_text("A false start")
        if name == "slow":
            on_text("I")
            await until_there_is(rest)
            return await super().reply(request, lambda text: text == "I" or on_text(text))
        return await super().reply(request, on_text)


model = Thinker(reply, repeat=True, record=False)
agent = Agent(model, [pay, work, ask_user, Agent(model, [pay]).as_tool("clerk", "Hands on a task.")])
