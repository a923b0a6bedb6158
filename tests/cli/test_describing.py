import contextlib
import json
import sqlite3

from support import tukang

from tukang import Toolbox
from tukang.toolkit import calculate

APP = '''
from tukang import Agent

def tag(labels: dict[str, str]):
    """Tag \\x1b[2J it."""

def untag(): ...

agent = Agent("openai-chat:m", [tag, untag])
'''


def test_tools_prints_what_is_sent_and_needs_no_model_or_journal(tmp_path, monkeypatch):
    monkeypatch.setenv("TUKANG_JOURNAL", str(tmp_path / "runs.db"))
    listed = json.loads(tukang("tools", "--json", "--model", "local:nowhere", cwd=tmp_path).stdout)
    assert list(listed) == ["openai-chat", "openai-responses", "anthropic", "gemini"]
    for format, (row,) in listed.items():
        assert json.dumps(row["definition"]) in json.dumps(Toolbox([calculate]).definitions(format))
        assert (row["name"], row["risk"]) == ("calculate", "low") and 40 < row["tokens"] < 200
    assert not list(tmp_path.iterdir())


def test_descriptions_cannot_steer_the_terminal(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    done = tukang("tools", "--agent", "app:agent", "--format", "anthropic", cwd=tmp_path)
    assert done.stdout.startswith("anthropic: 2 tools, about ") and "tag: medium risk" in done.stdout
    assert "\\u001b[2J" in done.stdout


def test_a_cost_budget_does_not_keep_the_tools_from_being_shown(tmp_path):
    (tmp_path / "a.toml").write_text("limits.cost = 1\ntools.calculate = true")
    assert "calculate: low risk" in tukang("tools", "--config", tmp_path / "a.toml").stdout


def test_an_unknown_format_is_wrong_usage():
    done = tukang("lint", "--format", "xml")
    assert done.returncode == 2 and "openai-chat" in done.stderr


def test_lint_fails_on_findings(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    done = tukang("lint", "--agent", "app:agent", "--json", cwd=tmp_path)
    found = {(each["tool"], each["check"]) for each in json.loads(done.stdout)}
    assert done.returncode == 1
    assert found >= {("tag", "parameter"), ("tag", "strict"), ("tag", "risk"), ("untag", "description")}


def test_lint_names_the_tool_that_no_longer_fits_anthropics_strict_mode(tmp_path):
    (tmp_path / "app.py").write_text(
        "from tukang import Agent, tool\n"
        "agent = Agent('openai-chat:m', [tool(lambda: 1, name=f't{n}') for n in range(21)])"
    )
    done = tukang("lint", "--agent", "app:agent", cwd=tmp_path)
    (line,) = [line for line in done.stdout.splitlines() if "[strict]" in line]
    assert line.startswith("t20 [strict] Not strict for anthropic: the tools before it")


def test_the_built_in_tools_are_clean(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.execute("CREATE TABLE t (a)")
    options = (
        "--files . --write --db sqlite:///a.db --db-write --web --weather --code --summarize"
        " --email smtp://127.0.0.1:9 --sender bot@acme.test --recipient @acme.test --command ls"
    )
    done = tukang("lint", *options.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
