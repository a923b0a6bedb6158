"""Writes a format's fixture, by way of public names and commands only, so that any release can run it.

Run `python make.py FOLDER` with the release that writes the format. Never remake a released format's files.
The tests go on from these runs with the same tools.
"""

import base64
import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tukang import Agent, Context, Image, Limits, ModelError, Toolbox, ToolResult, UnknownOutcomeError, tool
from tukang.messages import Assistant
from tukang.testing import ScriptedModel, call

KEYS = {"plain": "", "keyed": "a key for the fixture"}
_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABAQAAAAA3bvkkAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
PICTURE = Image("image/png", base64.b64decode(_PIXEL))
LONG = " ".join(map(str, range(200)))


def effect(what):
    """With no file to note it in, the fixture is being made, and some changes go wrong."""
    if effects := os.environ.get("EFFECTS"):
        with open(effects, "a") as file:
            print(what, file=file)
    elif what.endswith("killed"):
        os.kill(os.getpid(), signal.SIGKILL)
    elif what.endswith("lost"):
        raise UnknownOutcomeError("The line went dead.")
    return f"did {what}"


@tool(risk="high")
def send(to: str, amount: float = 1):
    """Sends money."""
    return effect(to)


@tool(risk="medium")
def post(to: str):
    """Posts a letter."""
    return effect(to)


@tool(risk="low", rate_limit="2/9999 weeks")
async def consult(context: Context):
    """Asks the model aside."""
    return await context.host.ask_model("Well?")


@tool(risk="low", untrusted=True)
def read():
    """Reads a long page."""
    return ToolResult(LONG, links=["https://example.com/"], images=[PICTURE])


TOOLS = [send, post, consult, read]
served = Agent(ScriptedModel(), TOOLS)


def agent(*steps, context_tokens=None, **options):
    limits = Limits(result_chars=500, context_tokens=context_tokens)
    journal = os.environ["TUKANG_JOURNAL"]
    return Agent(ScriptedModel(*steps), TOOLS, journal=journal, limits=limits, **options)


def execute(call_id, name, arguments, **options):
    """The result of one call through a Toolbox, from a model that thinks."""
    content = [
        {"type": "thinking", "thinking": "Hmm.", "signature": "signed"},
        {"type": "text", "text": "At once."},
        {"type": "tool_use", "id": f"toolu_{call_id:_<20}", "name": name, "input": arguments},
    ]
    toolbox = Toolbox(TOOLS, journal=os.environ["TUKANG_JOURNAL"])
    [answer] = toolbox.execute_sync({"role": "assistant", "content": content}, "anthropic", **options)
    return json.dumps(answer["content"][0]["content"])


def python(*arguments, **options):
    """Always from the root folder, since the folder is part of what tells gateways apart."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).resolve().parent)}
    return subprocess.Popen([sys.executable, *arguments], cwd="/", env=environment, text=True, **options)


def command(*arguments):
    assert python("-m", "tukang", *arguments).wait() == 0


def killed(code):
    assert python("-c", f"from make import *; {code}").wait() == -signal.SIGKILL


@contextmanager
def gateway():
    """Gives a function that calls a tool of `tukang mcp`, and returns the text of its answer."""
    arguments = ["-m", "tukang", "mcp", "--agent", "make:served", "--wait", "0"]
    with python(*arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:

        def say(method, **more):
            print(json.dumps({"jsonrpc": "2.0", "method": method, **more}), file=server.stdin, flush=True)
            return "id" in more and server.stdout.readline()

        def use(name, **arguments):
            answer = say("tools/call", id=2, params={"name": name, "arguments": arguments})
            return answer and json.loads(answer)["result"]["content"][0]["text"]

        client = {"name": "client", "version": "1"}
        say(
            "initialize",
            id=1,
            params={"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client},
        )
        say("notifications/initialized")
        yield use


def ended_runs():
    agent("end").run_sync("Forget this.", run_id="pruned")
    command("prune", "--older-than", "0s")
    thought = Assistant("So.", (call("consult"), call("nope")), origin="scripted", native={"thought": "Hmm."})
    steps = thought, "Aside.", call("send", to="done"), "", "Selesai ✓"
    clerk = agent(*steps, instructions="Be brief.", labels={"team": "sales"})
    [question] = clerk.run_sync("Kirim laporan", run_id="done", principal="clerk", roles=["sales"]).pending
    clerk.resume_sync("done", edit={question.id: {"to": "done", "amount": 2.5}}, by="ana")
    with suppress(ModelError):
        agent(call("post", to="failed"), ModelError("It broke.", "bad_request")).run_sync(
            "Go.", run_id="failed"
        )
    agent(call("send", to="cancelled")).run_sync("Go.", run_id="cancelled")
    agent().cancel_sync("cancelled")
    agent(call("read", id="page"), "Read.").run_sync("Look.", run_id="long", images=[PICTURE])
    agent("Still here.").run_sync("And?", run_id="after", after="long")


def open_runs():
    def step(request):
        if not request.tools:
            return "Letters were posted."
        return next(steps)

    steps = iter(
        [*(Assistant("So. " * 150, (call("post", to=to),)) for to in "abc"), call("send", to="compacted")]
    )
    agent(*[step] * 12, context_tokens=600).run_sync("Go.", run_id="compacted")
    agent([call("post", to="sibling"), call("send", to="paused")]).run_sync("Go.", run_id="paused")
    for verdict, run_id in [("approve", "approved"), ("deny", "denied")]:
        command(verdict, agent(call("send", to=run_id)).run_sync("Go.", run_id=run_id).pending[0].id)
    [question] = agent(call("send", to="killed")).run_sync("Go.", run_id="killed").pending
    killed(f"agent().resume_sync('killed', approve=[{question.id!r}], by='ana')")


def client_runs():
    for name, options in [("named", {"run_id": "named"}), ("unnamed", {"principal": "bo"})]:
        execute("done", "post", {"to": name}, **options)
        execute("lost", "post", {"to": f"{name} lost"}, **options)
        killed(f"execute('killed', 'post', {{'to': '{name} killed'}}, **{options})")
    execute("page", "read", {}, principal="reader")
    with gateway() as use:
        use("send", to="mcp waiting", amount=2.5)
        command("approve", use("send", to="mcp approved").partition("(id ")[2].partition(")")[0])
        use("post", to="mcp lost")
        use("post", to="mcp killed")


def fill(journal, key):
    os.environ.update(TUKANG_JOURNAL=journal, TUKANG_AUDIT_KEY=key, USER="ana", LOGNAME="ana")
    ended_runs()
    open_runs()
    client_runs()


def dump(path):
    with closing(sqlite3.connect(path)) as connection:
        [(number,)] = connection.execute("PRAGMA application_id")
        return "\n".join([f"PRAGMA application_id = {number};", *connection.iterdump(), ""])


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()
    for name, key in KEYS.items():
        with tempfile.TemporaryDirectory() as temporary:
            fill(path := f"{temporary}/runs.db", key)
            (folder / f"{name}.sql").write_text(dump(path))
