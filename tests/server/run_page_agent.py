"""The agent of the tests of a run's page. A prompt lists the model's replies, each as a list of calls."""

import json
import time
from pathlib import Path

from tukang import Agent, tool
from tukang.messages import User
from tukang.testing import ScriptedModel, call
from tukang.toolkit import CodeMode, ask_user


def unbook(arguments, _result, _context):
    Path(f"{arguments['room']}.booked").unlink()


@tool(risk="high", undo=unbook)
def book(room: str) -> str:
    """Book a room."""
    Path(f"{room}.booked").touch()
    return "Booked."


@tool(risk="high")
def pay(account: str) -> str:
    """Pay, and end once the bank has answered."""
    while not Path(f"{account}.answered").exists():
        time.sleep(0.01)
    return "Paid."


@tool(risk="low", untrusted=True)
def fetch(page: str) -> str:
    """Fetch a page."""
    return f"The text of {page}."


def reply(request):
    prompts = [at for at, each in enumerate(request.messages) if isinstance(each, User)]
    text, step = request.messages[prompts[-1]].text, (len(request.messages) - prompts[-1]) // 2
    if not text.startswith("["):
        return f"You have written {len(prompts)} times."
    if step < len(replies := json.loads(text)):
        return [call(*each) for each in replies[step]]
    return request.messages[-1].results[0].content


clerk = Agent(ScriptedModel(reply, repeat=True), [CodeMode([fetch, book])])
tools = [book, pay, fetch, ask_user, clerk.as_tool("clerk", "Hand over a task.")]
agent = Agent(ScriptedModel(reply, repeat=True), tools)
