import asyncio
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import psutil
import pytest
from support import eventually, outcomes, require

from tukang import Agent, ToolError, UsageError, confidential
from tukang.errors import UnknownOutcomeError
from tukang.testing import ScriptedModel, call
from tukang.toolkit import Code, Command
from tukang.toolkit.sandbox import jail as sandbox


@pytest.fixture
def bubblewrap():
    try:
        sandbox.Sandbox(None, False, 1, 1, 1).confined()
    except ToolError as error:
        require(False, error.message)


@pytest.fixture(params=["monty", "cpython"])
def python(request):
    if request.param == "cpython":
        request.getfixturevalue("bubblewrap")
    return lambda code, **options: Code(cpython=request.param == "cpython", **options).execute_code(code)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "canary").write_text("outside")
    (folder := tmp_path / "folder").mkdir()
    (folder / "a.txt").write_text("inside")
    (folder / "link").symlink_to(tmp_path / "canary")
    return folder


def workers():
    found = []
    for child in psutil.Process().children(recursive=True):
        try:
            found += [child] if child.name() in ("monty", "bwrap") else []
        except psutil.NoSuchProcess:
            continue
    return found


async def test_output_last_value_and_errors(python):
    assert await python("print('é'); x = 6\n'é'; (x *\n 7)  # done") == "é\n42\n"
    assert "printed nothing" in await python("x = 1")
    with pytest.raises(ToolError, match=r"(?s)before.*line 2.*ZeroDivisionError"):
        await python("print('before')\n1 / 0")
    with pytest.raises(ToolError, match="SyntaxError"):
        await python("def")


async def test_output_and_memory_limits(python):
    assert await python("print('x' * 999)", max_output=5) == (
        "[Only the first 5 of 1,000 bytes of output are kept.]\nxxxxx"
    )
    with pytest.raises(ToolError, match="MemoryError"):
        await python("len('x' * 300_000_000)", memory_mb=100)


@pytest.mark.parametrize("slow", ["for i in range(10**12): pass", "import time\ntime.sleep(99)"])
async def test_a_timeout_or_cancel_leaves_no_worker(python, slow):
    with pytest.raises(ToolError, match="time limit"):
        await python(slow, timeout=0.2)
    eventually(lambda: not workers())
    task = asyncio.create_task(python(slow))
    await asyncio.sleep(0.1)
    await asyncio.to_thread(eventually, workers)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    eventually(lambda: not workers())


async def test_only_the_folder_is_reached(python, folder):
    assert await python("open('a.txt').read()", folder=folder) == "inside\n"
    for path in ["link", "../canary", str(folder.parent / "canary")]:
        with pytest.raises(ToolError, match=r"PermissionError|FileNotFoundError"):
            await python(f"open({path!r}).read()", folder=folder)
    write = "with open('b.txt', 'w') as file: file.write('new')"
    with pytest.raises(ToolError, match="Read-only"):
        await python(write, folder=folder)
    await python(write, folder=folder, write=True)
    assert (folder / "b.txt").read_text() == "new"


async def test_a_failure_is_an_unknown_outcome_only_if_it_may_have_written(python, folder):
    half = "with open('b.txt', 'w') as file: file.write('new')\n1 / 0"
    for code, write, kind in [
        (half, False, ToolError),
        (half + " +", True, ToolError),
        (half, True, UnknownOutcomeError),
    ]:
        with pytest.raises(ToolError) as caught:
            await python(code, folder=folder, write=write)
        assert type(caught.value) is kind
        assert (folder / "b.txt").exists() == (kind is UnknownOutcomeError)


async def test_a_program_that_cannot_start_changed_nothing(bubblewrap, folder, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(folder / "missing"))
    with pytest.raises(ToolError, match="Not run") as caught:
        await Command(["echo"], folder, write=True).run_command(["echo"])
    assert type(caught.value) is ToolError


def test_an_editable_install_is_neither_seen_nor_warned_of(bubblewrap, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "env"}))
    (packages / "inner").mkdir()
    (packages / "inner" / "kept.py").write_text("answer = 42")
    (packages / "editable.pth").write_text("\n".join(["inner", *filter(os.path.exists, sys.path)]))
    inside = f"import kept, os; kept.answer, os.path.exists({sandbox.__file__!r})"
    outside = f"""import asyncio, tukang.toolkit
print(asyncio.run(tukang.toolkit.Code(cpython=True).execute_code({inside!r})), end="")"""
    done = subprocess.run([tmp_path / "env/bin/python", "-c", outside], capture_output=True, text=True)
    assert done.stdout == "(42, False)\n", done.stderr


async def test_a_folder_with_a_journal_is_refused(python, folder):
    confidential.protect(folder / "later" / "runs.db")
    with pytest.raises(ToolError, match="holds a journal"):
        await python("1", folder=folder)


async def test_monty_refuses_a_folder_with_a_secret(folder):
    code = Code(folder)
    (folder / ".env").write_text("canary")
    with pytest.raises(ToolError, match=r"'\.env' is a secret"):
        await code.execute_code("1")


async def test_no_network_or_environment(bubblewrap, monkeypatch):
    monkeypatch.setenv("CANARY", "1")
    assert "CANARY" not in await Command(["env"]).run_command(["env"])
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(ToolError, match="refused"):
        await Code(cpython=True).execute_code(
            f"import socket; socket.create_connection({listener.getsockname()})"
        )


async def test_secrets_are_hidden_and_stay_put(bubblewrap, folder):
    secrets = [folder / "sub" / ".env", folder / ".git" / "config"]
    for secret in secrets:
        secret.parent.mkdir()
        secret.write_text("hush")
    os.link(folder.parent / "canary", folder / "hard")
    run = Command(["cat", "cp", "mv", "rm", "chmod"], folder, write=True).run_command
    attempts = "cat sub/.env,cat .git/config,cat hard,cp a.txt sub/.env,cp a.txt .git/config,rm sub/.env"
    for attempt in [*attempts.split(","), "mv sub other", "mv .git other", "chmod 700 .git"]:
        assert (await run(attempt.split())).value.startswith("[Exit status 1]"), attempt
    assert [secret.read_text() for secret in secrets] == ["hush", "hush"]
    assert await run(["cat", "a.txt"]) == "inside"


async def test_no_shell_and_no_planted_program(bubblewrap, folder, monkeypatch):
    (folder / "echo").write_text("#!/bin/sh\necho planted")
    (folder / "echo").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    assert await Command(["echo"], folder).run_command(["echo", "$HOME;", "*"]) == "$HOME; *\n"
    with pytest.raises(UsageError, match="inside the folder"):
        Command([str(folder / "echo")], folder)


async def test_a_timeout_that_may_have_written_is_an_unknown_outcome(bubblewrap, folder):
    with pytest.raises(UnknownOutcomeError):
        await Command(["sleep"], folder, write=True, timeout=0.1).run_command(["sleep", "9"])


@pytest.mark.parametrize("argv", [[], ["cat"], ["./echo"], ["/bin/echo"], ["echo hi"], ["echo", "\0"]])
def test_other_programs_are_denied_before_anyone_is_asked(argv):
    model = ScriptedModel(call("run_command", {"argv": argv}), "end")
    assert outcomes(Agent(model, [Command(["echo"])]).run_sync("go")) == ["denied"]


async def test_without_bubblewrap_it_refuses_unless_unconfined(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho no namespaces >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setattr(sandbox, "_find", lambda name: shutil.which(name, path=f"{tmp_path}:{sandbox.PATH}"))
    with pytest.raises(ToolError, match="cannot start: no namespaces"):
        await Command(["echo"]).run_command(["echo", "hi"])
    assert await Command(["echo"], unconfined=True).run_command(["echo", "hi"]) == "hi\n"


def test_results_are_untrusted_with_a_folder(folder):
    assert Code(folder).execute_code.untrusted and Command(["echo"], folder).run_command.untrusted
    assert not Code().execute_code.untrusted


def test_a_command_that_fails_stops_the_ones_after_it(folder):
    steps = [
        call("run_command", argv=["cp", "missing", "backup"]),
        call("run_command", argv=["touch", "wiped"]),
    ]
    commands = Command(["cp", "touch"], folder, write=True)
    run = Agent(ScriptedModel(steps, "end"), [commands], approver=lambda _: True).run_sync("go")
    assert [each.status for each in run.effects] == ["incomplete", "refused"] and not (
        folder / "wiped"
    ).exists()
