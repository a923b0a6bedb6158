"""`tukang approve --edit`, and what the commands show of a call."""

import sqlite3
import subprocess
import sys

import pytest
from support import tukang

APP = """
import sys
from decimal import Decimal
from pydantic import SecretStr
from tukang import Agent, Policy, deny, tool
from tukang.testing import ScriptedModel, call

@tool(risk="high")
def pay(to: str, amount: Decimal, pin: SecretStr):
    with open("paid", "w") as ledger:
        ledger.write(f"{to} {amount} {pin.get_secret_value()}")

model = ScriptedModel("end" if "resume" in sys.argv else call("pay", to="ann", amount=1, pin="hush-hush"))
agent = Agent(model, [pay], policy=Policy(deny("pay", to="eve")), journal="runs.db")
strict = Policy(deny("pay"))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "app.py").write_text(APP)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TUKANG_JOURNAL", str(tmp_path / "runs.db"))
    return tmp_path


def paused(run_id="job"):
    assert tukang("run", "go", "--agent", "app:agent", "--run-id", run_id).returncode == 3
    return tukang("pending").stdout.split()[0]


def test_a_bad_edit_is_refused_and_a_good_one_keeps_every_digit(folder):
    waiting = paused()
    for edit, error in [
        (['{"amount": "lots"}'], "amount"),
        (['{"to": "eve"}'], "eve"),
        (['{"to": "Jos\udce9"}'], "not UTF-8"),
        (['{"amount": -%s}' % ("9" * 4300)], "digits"),
        ([""], "empty"),
        (["null"], "no argument"),
        (['{"to": "bob"}', "--edit", '{"amount": 2}'], "once"),
    ]:
        refused = tukang("approve", waiting, "--edit", *edit, cwd=folder.parent)
        assert refused.returncode == 2 and error in refused.stderr, refused.stderr
    assert tukang("approve", waiting, "--edit", '{"amount": 0.12345678901234567890123}').returncode == 0
    assert tukang("resume", "job").returncode == 0
    assert (folder / "paid").read_text() == "ann 0.12345678901234567890123 hush-hush"


def test_for_a_programs_run_the_policy_checks_an_edit_if_its_agent_is_named():
    subprocess.run([sys.executable, "-c", "import app; app.agent.run_sync('go')"], check=True)
    approve = ("approve", tukang("pending").stdout.split()[0], "--edit")
    assert tukang(*approve, '{"to": "eve"}', "--agent", "app:agent").returncode == 2
    assert tukang(*approve, '{"to": []}').returncode == 2
    recorded = tukang(*approve, '{"to": "eve"}')
    assert recorded.returncode == 0 and "policy is checked when the run goes on" in recorded.stderr


def test_no_command_shows_a_secret_argument():
    waiting = paused()
    shown = [tukang("pending"), tukang("approve", waiting, "--edit", '{"to": "bob"}')]
    shown += [tukang("resume", "job", "--json"), tukang("audit")]
    for arguments in (["show", "job"], ["replay", "--policy", "app:strict"]):
        shown += [tukang(*arguments), tukang(*arguments, "--json")]
    for each in shown:
        assert each.returncode == 0 and "pay" in each.stdout + each.stderr, each
        assert "hush-hush" not in each.stdout + each.stderr, each


def test_one_unreadable_run_is_named_and_the_others_are_listed(folder):
    paused("broken"), paused("sound")
    with sqlite3.connect(folder / "runs.db") as connection:
        connection.execute("UPDATE events SET body = '{' WHERE run = 1")
    connection.close()
    for listing in map(tukang, ("pending", "audit")):
        assert "sound" in listing.stdout and "broken" in listing.stderr
    assert "sound" in tukang("runs").stdout
