import pytest
from support import tukang

from tukang import Agent, Policy, ToolError, deny, tool
from tukang.core.state import State
from tukang.runtime.run import Run
from tukang.testing import ScriptedModel, call


@tool(risk="low")
def look(n: int) -> int:
    return n


@tool
def change(n: int) -> str:
    if n < 0:
        raise ToolError("No.") if n == -1 else OSError()
    return "ok"


@tool(risk="high")
def send(to: str) -> str:
    return "sent"


def receipt(run):
    return [(each.tool, each.arguments, each.status, each.attempts) for each in run.effects]


def test_the_receipt_lists_what_was_changed_refused_or_left_unknown():
    calls = [call("look", n=1), *(call("change", n=n) for n in (1, -1, -2, 7, "x")), call("send", to="a")]
    agent = Agent(ScriptedModel(calls, "All done!"), [look, change, send], policy=Policy(deny("change", n=7)))
    run = agent.run_sync("go")
    assert receipt(run) == [
        ("change", {"n": 1}, "done", 1),
        ("change", {"n": -1}, "failed", 1),
        ("change", {"n": -2}, "unknown", 1),
        ("change", {"n": 7}, "refused", 0),
        ("change", {"n": "x"}, "refused", 0),
        ("send", {"to": "a"}, "waiting", 0),
    ]
    run = agent.resume_sync(run.id, edit={run.pending[0].id: {"to": "b"}})
    assert receipt(run)[-1] == ("send", {"to": "b"}, "done", 1) == receipt(agent.load_sync(run.id))[-1]


def test_a_call_that_a_crash_cut_off_is_unknown_and_a_rehearsed_one_is_not_done():
    agent = Agent(ScriptedModel(call("change", n=1), "end", call("change", n=1), "end"), [change])
    assert [each.status for each in Run(State(agent.run_sync("go").events[:3])).effects] == ["unknown"]
    assert receipt(agent.replace(policy=Policy(dry_run=True)).run_sync("go"))[0][2:] == ("dry_run", 0)


AGENT = """
from tukang import Agent, tool
from tukang.testing import ScriptedModel, call
def mail(to: str) -> str: return "sent"
agent = Agent(ScriptedModel({calls} "I sent it."), [tool(mail, risk="{risk}")])
"""


@pytest.mark.parametrize("command", [("run", "go"), ("chat", "--trusted")])
@pytest.mark.parametrize(
    ("calls", "risk", "line"),
    [
        ("", "medium", "Nothing was changed."),
        ("call('mail', to='a\\x1b'),", "medium", 'Done: mail {"to": "a\\u001b"}'),
        ("call('mail', to='a'),", "low", None),
    ],
)
def test_the_command_prints_it_under_the_answer(tmp_path, command, calls, risk, line):
    (tmp_path / "app.py").write_text(AGENT.format(calls=calls, risk=risk))
    done = tukang(*command, "--agent", "app.py:agent", cwd=tmp_path, input="go\n")
    assert done.stdout == "I sent it.\n"
    shown = [each for each in done.stderr.splitlines() if each.startswith(("Done", "Nothing"))]
    assert shown == ([line] if line else [])
