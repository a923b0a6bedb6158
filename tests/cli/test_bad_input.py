import logging
import os
import subprocess
import sys

import click
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import command, tukang

from tukang import Agent, TukangError, UsageError, tool
from tukang.cli import app
from tukang.journal.sql import audit
from tukang.testing import ScriptedModel, ScriptedServer, call

# None of these names a model or a host, nor a place outside the test's folder.
ODD = [
    *("", " ", "x", "é\u202e", "a\nb", "%s{0}", "*[", "a:b", "a.py:b", ".:x", "x" * 5000),
    *("folder", "folder.toml", "text", "text/below", "loop", "~nobody-here/x", "sqlite:///folder"),
    *("0", "-1", "9" * 30, "9" * 5000, "1e999", "nan", "999999999w", "0001-01-01", "9999-12-31T23:59"),
    *("[" * 5000, '{"a":' * 60 + "1" + "}" * 60, '{"to": "\\ud800"}', '{"to": 1e999}', '{"to": "\\u0000"}'),
]
SERVERS = ("serve", "mcp", "worker")


@tool(risk="high")
def pay(to: str): ...


def valued(name):
    return [each for each in app.commands[name].params if not getattr(each, "is_flag", False)]


def invoke(name, values, usual):
    options, arguments = [], []
    for each in valued(name):
        if isinstance(each, click.Argument):
            arguments.append(values.get(each.name, usual.get(each.name, "x")))
        elif each.name in values or each.required:
            options.append(f"{each.opts[0]}={values.get(each.name, usual.get(each.name))}")
    app.main([name, *options, "--", *arguments], standalone_mode=False)


@pytest.fixture
def world(tmp_path, monkeypatch):
    """A journal with a call that waits, and things that are not what an option wants."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(logging.getLogger("tukang"), "handlers", [])
    for name in ("folder", "folder.toml"):
        os.mkdir(name)
    os.symlink("loop", "loop")
    (tmp_path / "text").write_bytes(b"\xff\0text")
    (tmp_path / "empty.toml").touch()
    agent = Agent(ScriptedModel(call("pay", to="ann")), [pay], journal="runs.db")
    run = agent.run_sync("go")
    with ScriptedServer("end", repeat=True) as server:
        monkeypatch.setenv("TUKANG_JOURNAL", str(tmp_path / "runs.db"))
        monkeypatch.setenv("TUKANG_MODEL", "openai-chat:m")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        usual = {"run_id": run.id, "ids": run.pending[0].id, "policy": "empty.toml", "older_than": "9w"}
        yield agent.setup.journal, usual


@pytest.mark.parametrize("name", [name for name in app.commands if name not in (*SERVERS, "chat")])
def test_any_value_is_taken_or_refused_and_the_journal_stays_readable(world, name):
    journal, usual = world
    names = [each.name for each in valued(name)]

    @settings(max_examples=40 * len(names) if name == "run" else 100)
    @given(st.dictionaries(st.sampled_from(names), st.sampled_from(ODD), min_size=1, max_size=2))
    def check(values):
        try:
            invoke(name, values, usual)
        except (TukangError, click.ClickException, OSError) as error:
            assert str(error)
        except SystemExit as end:
            assert end.code in (0, 1, 3)

    check()
    assert audit.verify(journal)[2] == []


@pytest.mark.parametrize("name", app.commands)
def test_no_option_takes_what_cannot_be_stored(world, name):
    for each in valued(name):
        for bad in ("a\udcff", "a\0"):
            with pytest.raises((UsageError, click.BadParameter), match=r"not UTF-8|NUL|is not"):
                invoke(name, {each.name: bad}, world[1])


@pytest.mark.parametrize("variable", ["TUKANG_JOURNAL", "TUKANG_AUDIT_KEY", "OPENAI_API_KEY", "LOGNAME"])
def test_a_variable_that_is_not_utf8_is_named(monkeypatch, variable):
    monkeypatch.setenv(variable, "a\udcff")
    done = tukang("runs")
    assert done.returncode == 2 and variable in done.stderr


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ('"$@" audit >&-', 0, ""),
        ('"$@" audit >/dev/full', 1, "No space left"),
        ('"$@" run - <&-', 2, "empty"),
        ('printf "a\\0b" | "$@" run -', 2, "NUL"),
        ('"$@" runs --journal folder', 2, "no journal at folder"),
        ('"$@" run go --config ""', 2, "--config is empty"),
    ],
)
def test_odd_streams_and_files(world, line, status, said):
    done = subprocess.run(["sh", "-c", line, "sh", *command()], capture_output=True, text=True)
    assert done.returncode == status and said in done.stderr and done.stderr.count("\n") <= 1, done.stderr


@pytest.mark.parametrize("name", ["audit", "runs"])
def test_a_reader_that_has_left_ends_it_quietly(world, name):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command(name), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
