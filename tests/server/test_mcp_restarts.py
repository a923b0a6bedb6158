"""What the gateway knows of a conversation outlives its process, and the records of its runs."""

import os
import signal

import pytest
from mcp import Client, StdioServerParameters
from support import command, tukang

from tukang.journal import open_journal
from tukang.journal.sql import audit

APP = """
import os
from tukang import Agent, Policy, ask, tool
from tukang.errors import UnknownOutcomeError

@tool(risk="low", untrusted=True)
def page():
    "A stranger's text."
    return {"pid": os.getpid()}

@tool(risk="medium")
def save(text: str):
    "Saves."
    with open("effects", "a") as file:
        file.write(text + " ")
    if text == "lost":
        raise UnknownOutcomeError("No answer.")

@tool(risk="low")
def peek(text: str):
    "Needs nobody's leave once the rule is gone."
    return "seen"

rules = [] if os.path.exists("effects") else [ask("peek")]
agent = Agent("openai-chat:m", [page, save, peek], policy=Policy(*rules))
"""


@pytest.mark.parametrize("prunes", [False, True])
async def test_taint_denials_and_unknown_outcomes_last_until_a_new_conversation(prunes, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    where = ("--journal", "runs.db")

    def gateway(*more):
        program, *rest = command("mcp", "--agent", "app:agent", "--wait", 0, *where, *more)
        return Client(StdioServerParameters(command=program, args=rest, cwd=tmp_path))

    async def send(client, text):
        return (
            (await client.call_tool("peek" if text == "refused" else "save", {"text": text})).content[0].text
        )

    def questions():
        return {each.arguments["text"]: each for each in audit.pending(open_journal(tmp_path / "runs.db"))}

    async with gateway() as client:
        await send(client, "lost")
        pid = (await client.call_tool("page")).structured_content["pid"]
        await send(client, "refused")
        assert tukang("deny", questions()["refused"].id, *where, cwd=tmp_path).returncode == 0
        await send(client, "refused")
        os.kill(pid, signal.SIGKILL)
    if prunes:
        assert tukang("prune", "--older-than", "0s", *where, cwd=tmp_path).stdout.startswith("3 runs")
    async with gateway() as client:
        answers = [await send(client, text) for text in ("lost", "refused", "new")]
    asked = questions()
    assert (tmp_path / "effects").read_text() == "lost "
    assert "Not run again" in answers[0] and asked["new"].tainted_by == "page"
    assert "denied" in asked["refused"].rule
    async with gateway("--conversation", "next") as client:
        answers = [await send(client, text) for text in ("lost", "refused", "new")]
    assert answers[1] == "seen" and (tmp_path / "effects").read_text() == "lost lost new "
