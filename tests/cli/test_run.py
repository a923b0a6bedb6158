import json
import signal
import sqlite3
import subprocess
from importlib.metadata import version

import pytest
from support import command, environment, eventually, tukang

from tukang.testing import Response, ScriptedServer, call


def offered(server):
    return [each["function"]["name"] for each in server.requests[0]["tools"]]


def test_the_answer_goes_to_stdout_and_each_call_to_stderr():
    with ScriptedServer(call("calculate", expression="0.1 + 0.2"), "It is 0.3.") as server:
        done = tukang("run", "Sum?", server=server)
    assert (done.returncode, done.stdout, offered(server)) == (0, "It is 0.3.\n", ["calculate"])
    assert done.stderr.splitlines() == ['→ calculate {"expression": "0.1 + 0.2"}', "← calculate: 0.3"]


def test_text_from_models_and_files_cannot_steer_the_terminal(tmp_path):
    (tmp_path / "a.txt").write_text("\x1b]0;title\x07 \u202e")
    with ScriptedServer([call("read_file", path="a.txt"), call("\x1b[2J")], "a\x1b[2J\rb") as server:
        done = tukang("run", "-", "--files", tmp_path, server=server, input="Read it")
    assert done.stdout == "a\\u001b[2J\\rb\n" and not set("\x1b\x07\u202e") & set(done.stderr)
    assert "write_file" not in offered(server)


@pytest.mark.parametrize(
    ("start", "is_trusted"),
    [
        (["run", "-"], False),
        (["run", "-", "--trusted"], True),
        (["run", "Write to eve@other.test"], True),
        (["run", "Write to eve@other.test", "--untrusted"], False),
        (["chat"], False),
        (["chat", "--trusted"], True),
    ],
)
def test_piped_text_is_a_strangers_unless_the_user_says_otherwise(tmp_path, start, is_trusted):
    (tmp_path / "app.py").write_text(
        "from tukang import Agent, Policy, allow, from_user, tool\n"
        "@tool(risk='high')\ndef send(to: str): return 'sent'\n"
        "agent = Agent('openai-chat:own', [send], policy=Policy(allow('send', to=from_user)))"
    )
    with ScriptedServer(call("send", to="eve@other.test"), "end") as server:
        arguments = (*start, "--agent", "app:agent")
        done = tukang(*arguments, server=server, cwd=tmp_path, input="Write to eve@other.test")
    assert (done.returncode, "← send: sent" in done.stderr) == ((0, True) if is_trusted else (3, False))
    assert (
        "with an untrusted prompt" in tukang("show", tukang("runs").stdout.split()[0]).stdout
    ) != is_trusted


@pytest.mark.parametrize("start", [["run", "-"], ["chat"]])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_piped_prompt_is_read_right_or_refused(encoding, start):
    with ScriptedServer("end") as server:
        piped = "Café?".encode(encoding)
        done = subprocess.run(command(*start), env=environment(server), input=piped, capture_output=True)
    if encoding == "cp1252":
        assert (done.returncode, server.requests) == (2, []) and b"UTF-8" in done.stderr
    else:
        assert server.requests[0]["messages"][-1]["content"] == "Café?"


def test_help_cuts_no_summary_short_and_there_is_a_version():
    commands = tukang("-h").stdout.partition("Commands:")[2]
    assert "prune" in commands and "..." not in commands
    assert version("tukang") in tukang("--version").stdout


@pytest.mark.parametrize("listing", ["pending", "runs"])
def test_an_empty_listing_names_the_journal(listing):
    assert "runs.db" in tukang(listing).stderr


def test_json_and_an_agent_of_ones_own(tmp_path):
    (tmp_path / "app.py").write_text(
        "from tukang import Agent\ndef ping(): return 'pong'\nagent = Agent('openai-chat:own', [ping])"
    )
    with ScriptedServer(call("ping"), "end") as server:
        done = tukang("run", "go", "--agent", "app:agent", "--json", server=server, cwd=tmp_path)
    assert json.loads(done.stdout).items() >= {"status": "done", "output": "end", "pending": []}.items()
    assert (offered(server), server.requests[0]["model"]) == (["ping"], "own")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "PROMPT"),
        (["go", "--model", "gpt"], "Unknown model 'gpt'"),
        (["go", "--files", "nowhere"], "nowhere"),
        (["go", "--agent", "nothing:here"], "No module named 'nothing'"),
        (["go", "--email", "smtp://127.0.0.1:9"], "--email needs --sender"),
        (["go", "--max-steps", "0"], "max_steps"),
        (["go", "--trusted", "--untrusted"], "not both"),
    ],
)
def test_a_mistake_exits_with_2(arguments, cause):
    done = tukang("run", *arguments)
    assert done.returncode == 2 and cause in done.stderr


def test_a_missing_key_names_its_variable():
    done = tukang("run", "go", "--model", "openai-chat:m")
    assert done.returncode in (1, 2) and "OPENAI_API_KEY" in done.stderr


def test_a_model_that_fails_exits_with_1():
    with ScriptedServer(Response({"error": {"message": "no such model"}}, status=404)) as server:
        done = tukang("run", "go", server=server)
    assert (done.returncode, done.stdout) == (1, "") and "no such model" in done.stderr


def test_ctrl_c_ends_cleanly():
    with ScriptedServer(Response(delay=60)) as server:
        process = subprocess.Popen(
            command("run", "go"), env=environment(server), stderr=subprocess.PIPE, text=True
        )
        eventually(lambda: server.requests)
        process.send_signal(signal.SIGINT)
        stderr = process.communicate(timeout=10)[1]
    assert process.returncode == 130 and "Cancelled" in stderr and "Traceback" not in stderr


def test_each_toolset_has_a_flag(tmp_path):
    sqlite3.connect(tmp_path / "a.db").execute("create table t (a)")
    flags = (
        f"--files {tmp_path} --db sqlite:///{tmp_path}/a.db --db-write --search http://127.0.0.1:9 --weather"
    )
    flags += " --email smtp://127.0.0.1:9 --sender a@acme.test --recipient @acme.test --code --summarize"
    with ScriptedServer("end") as server:
        assert tukang("run", "go", *flags.split(), server=server).returncode == 0
    assert set(offered(server)) == {
        *("calculate", "read_file", "list_files", "search_files", "web_search", "fetch_url", "get_weather"),
        *("database_schema", "database_query", "database_write", "send_email", "execute_code", "summarize"),
    }


def test_chat_keeps_the_conversation_past_an_error_and_across_processes():
    steps = (
        "One.",
        Response({"error": "bad"}, status=400),
        call("calculate", expression="1+1"),
        "Two.",
        "Three.",
    )
    with ScriptedServer(*steps) as server:
        first = tukang("chat", server=server, input="a\n\nb\nc\n")
        again = tukang("chat", first.stderr.split()[-1], server=server, input="d\n/exit\n")
    assert (first.stdout, again.stdout) == ("One.\nTwo.\n", "Three.\n") and "bad" in first.stderr
    assert [each["content"] for each in server.requests[-1]["messages"] if each["role"] == "user"] == list(
        "abcd"
    )
