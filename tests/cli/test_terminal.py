"""Questions and prompts, on a real pseudo-terminal."""

import contextlib
import json
import os
import pty
import select
import subprocess
import time

import pytest
from support import command, environment, tukang

from tukang import Agent
from tukang.testing import ScriptedModel, ScriptedServer, call

APP = """
from decimal import Decimal
from tukang import Agent, Policy, deny, tool

@tool(risk="high")
def pay(to: str, amount: Decimal = Decimal(1)):
    with open("paid", "a") as ledger:
        ledger.write(f"{to} {amount}\\n")

agent = Agent("openai-chat:m", [pay], policy=Policy(deny("pay", to="eve")))
"""
MENU = "[l]ater? "
PAY = call("pay", to="ann")


class Terminal:
    def __init__(self, process, fd):
        self.process, self.fd, self.unread = process, fd, b""

    def type(self, text):
        os.write(self.fd, os.fsencode(text))

    def read_until(self, condition):
        deadline = time.monotonic() + 30  # For the whole wait: a program that is stuck may keep drawing.
        while not condition():
            left = deadline - time.monotonic()
            assert left > 0 and select.select([self.fd], [], [], left)[0], self.unread[-2000:]
            if not (shown := os.read(self.fd, 65_536)):
                raise EOFError
            self.unread += shown

    def expect(self, text):
        self.read_until(lambda: text.encode() in self.unread)
        self.unread = self.unread.partition(text.encode())[2]

    def answer(self, text, at=MENU):
        self.expect(at)
        self.type(text)

    def status(self):
        with contextlib.suppress(OSError, EOFError):  # The other side has closed.
            self.read_until(lambda: False)
        assert b"Traceback" not in self.unread
        return self.process.wait(30)


@pytest.fixture
def start(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    with contextlib.ExitStack() as stack:

        def started(arguments, *steps, term="xterm", agent=("--agent", "app:agent"), pauses=1):
            if pauses != 1:  # Longer where the test must type within one, and shorter where none matters.
                with open(tmp_path / "app.py", "a") as app:
                    app.write(f"from tukang.cli import keyboard\nkeyboard._PAUSE *= {pauses}\n")
            server = stack.enter_context(ScriptedServer(*steps))
            ours, theirs = pty.openpty()
            process = subprocess.Popen(
                command(*arguments, *agent),
                env=environment(server) | {"TERM": term},
                cwd=tmp_path,
                **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
            )
            os.close(theirs)
            for each in (lambda: os.close(ours), process.wait, process.kill):
                stack.callback(each)
            terminal = Terminal(process, ours)
            terminal.server = server
            return terminal

        yield started


@pytest.fixture
def paid(tmp_path):
    (tmp_path / "paid").touch()
    return lambda: (tmp_path / "paid").read_text().splitlines()


@pytest.mark.parametrize(("term", "enter"), [("xterm", "\r"), ("dumb", "\n"), ("xterm", "\r\n")])
def test_a_typed_yes_approves(start, paid, term, enter):
    terminal = start(["run", "go"], PAY, "end", term=term)
    terminal.answer("abort" + enter)
    terminal.expect("Type one of the letters")
    terminal.answer("a" + enter)
    assert (terminal.status(), paid()) == (0, ["ann 1"])


@pytest.mark.parametrize(("before", "after"), [("yes\n", "\n"), ("yes", "\n"), ("toda", "y\n")])
def test_nothing_typed_ahead_answers(start, paid, before, after):
    terminal = start(["run", "go"], PAY, "end", pauses=3 if after == "y\n" else 1)
    terminal.type(before)
    terminal.answer(after)
    terminal.expect("Type one of the letters")
    terminal.answer("d\n")
    terminal.answer("Not now\n", at="if any: ")
    assert (terminal.status(), paid()) == (0, []) and "Not now" in str(terminal.server.requests[-1])


def test_nor_on_resuming(start, paid, tmp_path):
    with ScriptedServer(PAY) as server:
        tukang("run", "go", "--agent", "app:agent", "--run-id", "job", server=server, cwd=tmp_path)
    terminal = start(["resume", "job"], "end")
    terminal.type("y\n")
    terminal.answer("l\n")
    assert (terminal.status(), paid()) == (3, [])


@pytest.mark.parametrize("block", ["yes\nno\n", "\nyes\n", "y\ny\n", "\x1b[200~yes\x1b[201~\r"])
def test_a_paste_is_no_answer(start, paid, block):
    terminal = start(["run", "go"], PAY, "end")
    terminal.answer(block)
    terminal.expect("Type one of the letters")
    terminal.answer("l\n")
    assert (terminal.status(), paid()) == (3, [])


def test_a_repeated_yes_does_not_answer_the_next_question(start, paid):
    terminal = start(["run", "go"], [PAY, call("pay", to="bob")], "end", pauses=3)
    terminal.answer("y\n")
    terminal.expect("approve by")
    time.sleep(0.1)
    terminal.type("y\n")
    terminal.expect('"bob"')
    terminal.answer("l\n")
    assert (terminal.status(), paid()) == (3, ["ann 1"])


def test_the_count_of_seconds_does_not_wipe_out_an_open_question(start, paid):
    terminal = start(["run", "go"], [PAY, call("pay", to="bob")], "end", pauses=0.1)
    terminal.answer("y\n")
    terminal.read_until(lambda: all(text.encode() in terminal.unread for text in ("← pay", '"bob"')))
    terminal.unread = terminal.unread.partition(b'"bob"')[2]
    terminal.expect(MENU)
    time.sleep(1.6)
    terminal.type("l\n")
    assert (terminal.status(), paid()) == (3, ["ann 1"]) and b"Waiting for the model" not in terminal.unread


@pytest.mark.parametrize(("key", "status"), [("\x03", 130), ("\x04", 3)])
def test_ctrl_c_cancels_and_ctrl_d_leaves_it_for_later(start, paid, key, status):
    terminal = start(["run", "go"], PAY, "end", pauses=0.1)
    terminal.answer(key)
    assert (terminal.status(), paid()) == (status, [])


def test_a_refused_edit_shows_its_errors_and_the_call_still_waits(start, paid):
    terminal = start(["run", "go"], PAY, "end", pauses=0.1)
    for edit, error in [
        ('{"to": "Jos\udce9"}', "not UTF-8"),
        ('{"amount": "lots"}', "The edit was refused"),
        ('{"to": "eve"}', "The edit was refused"),
        ('{\n\t"amount": 0.12345678901234567890123\n}', "← pay"),
    ]:
        terminal.answer("e\n")
        terminal.answer(edit + "\n", at='"value"}: ')
        terminal.expect(error)
    assert (terminal.status(), paid()) == (0, ["ann 0.12345678901234567890123"])


@pytest.mark.parametrize("form", ["{}\r", "\x1b[200~{}\x1b[201~\r"])
def test_a_pasted_block_is_one_prompt_and_the_users_own(start, paid, form):
    block = "Still a customer:\nyes\n\n\tcafé " + "x" * 5000 + "\nyes"
    terminal = start(["chat"], PAY, "end")
    terminal.answer(form.format(block.replace("\n", "\r")), at="> ")
    terminal.answer("l\n")
    terminal.expect("It waits.")
    terminal.answer("\x04", at="> ")
    assert (terminal.status(), paid()) == (3, [])
    assert [request["messages"][-1]["content"] for request in terminal.server.requests] == [block]
    assert not json.loads(tukang("audit", "--type", "started").stdout).get("tainted_by")


def test_chat_recalls_prompts_and_outlives_ctrl_c(start):
    terminal = start(["chat"], "One.", "Two.")
    terminal.answer("first\r", at="> ")
    terminal.expect("One.")
    terminal.answer("half\x03", at="> ")
    terminal.expect("\x1b[?2004h")
    terminal.answer("\x1b[A\r", at="> ")
    terminal.expect("Two.")
    terminal.answer("\x04", at="> ")
    assert terminal.status() == 0 and terminal.server.requests[1]["messages"][-1]["content"] == "first"


@pytest.mark.parametrize(("answer", "status"), [("y\n", 0), ("n\n", 1)])
def test_an_undo_asks_first(start, tmp_path, answer, status):
    undoable = APP.replace('risk="high"', 'undo=lambda *_: open("undone", "w").close()')
    (tmp_path / "app.py").write_text(undoable)
    assert start(["run", "go", "--run-id", "r"], PAY, "end").status() == 0
    terminal = start(["undo", "r"])
    terminal.expect("Will be undone: pay")
    terminal.answer(answer, at="[n]o? ")
    assert (terminal.status(), (tmp_path / "undone").exists()) == (status, not status)


@pytest.mark.parametrize("arguments", [["run", "go"], ["chat"]])
def test_input_is_asked_for_there_and_then(start, tmp_path, arguments):
    (tmp_path / "app.py").write_text(
        "from tukang.toolkit import ask_user" + APP.replace("[pay]", "[ask_user]")
    )
    terminal = start(arguments, call("ask_user", question="Which?", choices=["red", "blue"]), "Thanks.")
    terminal.answer("go\r", at="> ") if "chat" in arguments else terminal.type("red\n")
    terminal.answer("green\n", at="for later: ")
    terminal.expect("is refused")
    terminal.answer("blue\n", at="for later: ")
    terminal.expect("Thanks.")
    if "chat" in arguments:
        terminal.answer("\x04", at="> ")
    assert terminal.status() == 0 and "blue" in terminal.server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("typed", "is_erased"), [("y\r", True), ("n\r", False), ("\x03", False), ("\x04", False)]
)
def test_erase_lists_the_runs_and_waits_for_a_yes(start, tmp_path, typed, is_erased):
    agent = Agent(ScriptedModel("Hello."), journal=tmp_path / "runs.db")
    run = agent.run_sync("Hi.", principal="sari")
    terminal = start(["erase", "--principal", "sari", "--journal", "runs.db"], agent=())
    terminal.expect(run.id)
    terminal.answer(typed, at="[n]o? ")
    assert (terminal.status() == 0) == is_erased == (agent.load_sync(run.id).events[-1].type == "erased")
