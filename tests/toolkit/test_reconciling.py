"""Built-in tools find out what became of a write whose process was killed, or whose connection was cut."""

import os
import signal
import socket
import stat
import threading
from contextlib import suppress
from types import SimpleNamespace

import psycopg
import pytest
from killed_write import agent, kill
from support import eventually, outcomes

from tukang import Agent, Context, tool
from tukang.testing import ScriptedModel, call
from tukang.testing.script import ScriptError
from tukang.toolkit import Database

POINTS = [("early", "ok"), ("before", "ok"), ("after", "confirmed")]
INSERT = "INSERT INTO t VALUES (1)"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "runs.db"


@pytest.fixture
def folder(tmp_path):
    (made := tmp_path / "files").mkdir()
    (made / "a").write_text("x")
    return made


def is_left_to_a_person(log, target):
    return [each.reason for each in agent(log, target).resume_sync("run").pending] == ["unknown_outcome"]


@pytest.mark.parametrize(("point", "outcome"), POINTS)
def test_a_killed_edit_happens_once_and_can_be_undone(log, folder, point, outcome):
    kill(log, folder, point, "edit_file", path="a", old="x", new="xy")
    assert outcomes(agent(log, folder).resume_sync("run")) == [outcome]
    assert (folder / "a").read_text() == "xy"
    assert point == "early" or os.listdir(folder) == ["a"]
    assert agent(log, folder).undo_sync("run").status == "undone" and (folder / "a").read_text() == "x"


@pytest.mark.parametrize(
    ("path", "since"),
    [("a", lambda file: file.write_text("x")), ("a", lambda file: file.write_text("z")), ("new", os.unlink)],
)
def test_a_file_that_was_put_back_changed_or_taken_away_proves_nothing(log, folder, path, since):
    kill(log, folder, "after", "write_file", path=path, content="y")
    since(folder / path)
    assert is_left_to_a_person(log, folder)


def test_a_write_that_the_disk_may_not_keep_is_not_confirmed(folder, monkeypatch):
    faults = [OSError(5, "Input/output error")]

    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode) and faults:
            raise faults.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    run = agent(None, folder, call("write_file", path="a", content="y")).run_sync("go")
    assert outcomes(run) == ["unknown"]


def test_an_attempt_by_a_tool_that_kept_nothing_is_not_taken_for_one_that_never_wrote(log, folder):
    def edit_file(path: str, old: str, new: str):
        (folder / path).write_text(new)
        raise OSError

    edit = call("edit_file", path="a", old="x", new="xy")
    with pytest.raises(ScriptError):  # The model has no second reply, so the run stops there.
        Agent(ScriptedModel(edit), [tool(edit_file)], journal=log).run_sync("go", run_id="run")
    assert agent(log, folder, edit).resume_sync("run").status == "paused"
    assert (folder / "a").read_text() == "xy"


@pytest.fixture
def shop(postgres):
    name = postgres.create_database()
    postgres.execute(f"CREATE TABLE t(n int); CREATE ROLE {name} LOGIN; GRANT ALL ON t TO {name}", name)

    def execute(sql):
        return postgres.execute(sql, name)

    return SimpleNamespace(url=postgres.url(name, name), execute=execute, rows=lambda: execute("TABLE t"))


@pytest.mark.parametrize(("point", "outcome"), POINTS)
def test_a_killed_insert_happens_once(log, shop, point, outcome):
    kill(log, shop.url, point, "database_write", sql=INSERT)
    assert (outcomes(agent(log, shop.url).resume_sync("run")), shop.rows()) == ([outcome], [(1,)])


def test_after_the_server_crashes_a_transaction_id_proves_nothing(log, shop, postgres):
    kill(log, shop.url, "before", "database_write", sql=INSERT)
    started = shop.execute("SELECT pg_postmaster_start_time()")
    with psycopg.connect(shop.url) as victim:
        os.kill(victim.info.backend_pid, signal.SIGKILL)
        victim.close()
    eventually(lambda: "reinitializing" in (postgres.folder / "log").read_text())
    eventually(postgres._answers)
    for _ in range(5):  # One of these may be given the same id.
        shop.execute("INSERT INTO t VALUES (2)")
    assert shop.execute("SELECT pg_postmaster_start_time()") == started
    assert is_left_to_a_person(log, shop.url)


def test_another_server_is_not_believed(shop):
    [(number,)] = shop.execute("SELECT txid_current()")
    assert Database(shop.url, True).database_write.reconcile({}, Context(kept=f"{number} 1.0/1.0")) is None


def test_a_login_that_may_not_ask_about_transactions_can_still_write(shop):
    shop.execute("REVOKE ALL ON pg_stat_archiver FROM PUBLIC")
    run = agent(None, shop.url, call("database_write", sql=INSERT)).run_sync("go")
    assert (outcomes(run), shop.rows()) == (["ok"], [(1,)])


def relay(listener, port, at_commit):
    """Cuts the client off at the first COMMIT, and leaves the server's end to `at_commit`."""
    faults = [at_commit]

    def pump(source, sink):
        with suppress(OSError), source:
            while data := source.recv(65536):
                if b"COMMIT AND CHAIN" in data and faults:
                    source.shutdown(socket.SHUT_RDWR)
                    faults.pop()(lambda data=data: sink.sendall(data))
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    with suppress(OSError):
        while client := listener.accept()[0]:
            server = socket.create_connection(("127.0.0.1", port))
            for ends in [(client, server), (server, client)]:
                threading.Thread(target=pump, args=ends, daemon=True).start()


@pytest.mark.parametrize(
    ("delay", "arrives", "outcome"),
    [(0, True, "confirmed"), (0.3, True, "confirmed"), (0, False, "ok"), (30, True, "unknown")],
)
def test_a_connection_cut_at_commit(shop, postgres, delay, arrives, outcome):
    ended = threading.Event()

    def at_commit(send):
        ended.wait(delay)
        if arrives:
            send()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener, postgres.port, at_commit), daemon=True).start()
        url = shop.url.replace(f":{postgres.port}/", f":{listener.getsockname()[1]}/")
        timeout = 2 if outcome == "unknown" else 20
        run = agent(None, url, call("database_write", sql=INSERT), timeout=timeout).run_sync("go")
        ended.set()
        listener.shutdown(socket.SHUT_RDWR)
    assert outcomes(run) == [outcome]
    eventually(lambda: shop.rows() == [(1,)])
