import asyncio
import sqlite3

from pydantic import SecretStr

from tukang import Agent, Policy, Preview, ask, deny, tool
from tukang.core.state import State
from tukang.server.previews import Request, preview
from tukang.testing import ScriptedModel, call
from tukang.toolkit import Code, Database, Email, Files


def waiting(tools, name, arguments, *rules):
    """A function that gives the preview of the call as things then stand."""
    agent = Agent(ScriptedModel(call(name, arguments)), [tools], policy=Policy(ask(name), *rules))
    [pending] = agent.run_sync("go").pending
    state = State(asyncio.run(agent.setup.journal.read(pending.run_id)))
    return lambda **more: preview(agent, state, Request(pending.id, **more))


def test_an_email_shows_its_real_recipients_until_an_attachment_changes(tmp_path):
    (tmp_path / "a.csv").write_text("1,2\n")
    email = Email("smtp://127.0.0.1:1", "bot@acme.test", ["@acme.test"], tmp_path)
    mail = {"to": "Billing <x@acme.test>", "subject": "Hi", "body": "Text", "attachments": ["a.csv"]}
    shown = waiting(email, "send_email", mail)
    fields = {"From": "bot@acme.test", "To": "x@acme.test", "Subject": "Hi", "Attached": "a.csv (4 bytes)"}
    assert shown() == {"kind": "text", "fields": fields, "text": "Text", "cut": False}
    assert shown(key="in-doubt")["fields"]["Message-ID"] == "<in-doubt@acme.test>"
    (tmp_path / "a.csv").write_text("other")
    assert "has changed" in shown()["problem"]


def test_a_file_shows_its_diff_without_secrets_and_stays_as_it_is(tmp_path):
    before = "url = postgresql://app:hunter2pass@db/x\r\nsize = 1\r\n".encode("utf-16")
    (tmp_path / "a.ini").write_bytes(before)
    shown = waiting(Files(tmp_path, write=True), "edit_file", {"path": "a.ini", "old": "1", "new": "2"})
    assert shown()["text"] == (
        "@@ -1,2 +1,2 @@\n url = postgresql://app:[secret removed]@db/x\n-size = 1\n+size = 2"
    )
    assert (tmp_path / "a.ini").read_bytes() == before
    (tmp_path / "a.ini").write_text("gone")
    assert shown()["stale"] and "text" not in shown()


def test_a_new_file_makes_no_folder(tmp_path):
    shown = waiting(Files(tmp_path, write=True), "write_file", {"path": "x/a.txt", "content": "one\n"})()
    assert (shown["fields"], shown["text"]) == ({"New file": "x/a.txt"}, "@@ -0,0 +1,1 @@\n+one")
    assert not list(tmp_path.iterdir())


def test_a_diff_reads_no_file_that_the_run_could_not(tmp_path):
    (root := tmp_path / "root").mkdir()
    (root / "a.txt").write_text("private")
    (tmp_path / "outside.txt").write_text("private")
    files, write = Files(root, write=True), {"path": "a.txt", "content": "new"}
    assert "restricts" in waiting(files, "write_file", write, deny("read_file", path="a.txt"))()["problem"]
    shown = waiting(files, "write_file", write)
    (root / "a.txt").unlink()
    (root / "a.txt").symlink_to(tmp_path / "outside.txt")
    assert list(shown()) == ["problem"]


def test_sql_and_code_are_shown_and_not_run(tmp_path):
    sqlite3.connect(tmp_path / "d.db").execute("CREATE TABLE t (n)").connection.close()
    statement = {"sql": "INSERT INTO t VALUES (?)", "parameters": [2**62 + 1]}
    database = Database(f"sqlite:///{tmp_path}/d.db", write=True)
    shown = waiting(database, "database_write", statement)()
    assert (shown["text"], shown["fields"]["Parameters"]) == (statement["sql"], f"[{2**62 + 1}]")
    assert database.database_query("SELECT * FROM t")["rows"] == []
    assert waiting(Code(), "execute_code", {"code": "print(1)"})()["text"] == "print(1)"


def test_a_preview_is_optional_bounded_and_may_fail():
    def note(text: str = "line\n") -> None: ...

    assert waiting(tool(note), "note", {})() is None
    shown = waiting(tool(note, preview=lambda given: Preview(given["text"] * 10**6)), "note", {})()
    assert shown["cut"] and shown["text"].count("line") == 1000
    assert "ZeroDivisionError" in waiting(tool(note, preview=lambda _: 1 / 0), "note", {})()["problem"]


def test_a_change_during_the_preview_makes_it_stale():
    stock = [1]

    def sell() -> None: ...

    def describe(_):
        stock[0] += 1
        return Preview(f"{stock[0]} left")

    shown = waiting(tool(sell, preview=describe, state=lambda _: str(stock)), "sell", {})()
    assert shown["stale"] and "left" not in str(shown)


def test_secret_arguments_are_masked_however_the_preview_lays_them_out():
    def enrol(key: SecretStr, pin: SecretStr) -> None: ...

    def describe(given):
        key, pin = (given[name].get_secret_value() for name in ("key", "pin"))
        return Preview("+" + key.replace("\n", "\n+"), fields={"PIN": f"is {pin}", "Size": str(len(key))})

    shown = waiting(
        tool(enrol, preview=describe), "enrol", {"key": "first-half\nsecond-half", "pin": "731"}
    )()
    assert shown["text"] == "+[secret removed]\n+[secret removed]"
    assert shown["fields"] == {"PIN": "is [secret removed]", "Size": "22"}
