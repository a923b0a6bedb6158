"""The model chooses what a query or a program gives, so that is no source for `from_tool`."""

import sqlite3
from contextlib import closing

import pytest
from support import outcomes, require, results

from tukang import Agent, Policy, ToolError, allow, from_tool, tool
from tukang.testing import ScriptedModel, call
from tukang.toolkit import Code, Command, Database
from tukang.toolkit.sandbox.jail import Sandbox

ARGUMENTS = {
    "database_query": {"sql": "SELECT 37 * 18 AS due"},
    "database_write": {"sql": "INSERT INTO t SELECT 1 FROM many LIMIT 37 * 18"},
    "execute_code": {"code": "print(37 * 18)"},
    "run_command": {"argv": ["expr", "37", "*", "18"]},
}


@pytest.fixture(params=ARGUMENTS)
def source(request, tmp_path):
    if request.param == "execute_code":
        return Code().execute_code
    if request.param == "run_command":
        try:
            Sandbox(None, False, 1, 1, 1).confined()
        except ToolError as error:
            require(False, error.message)
        return Command(["expr"]).run_command
    with closing(sqlite3.connect(path := tmp_path / "shop.db")) as connection, connection:
        connection.executescript("CREATE TABLE t(n); CREATE TABLE many(n)")
        connection.executemany("INSERT INTO many VALUES (?)", [(0,)] * 700)
    database = Database(f"sqlite:///{path}", write=True, max_changed_rows=700)
    return next(each for each in database.tools() if each.name == request.param)


@pytest.mark.parametrize("is_overridden", [False, True])
def test_what_the_model_had_worked_out_vouches_for_nothing(source, is_overridden):
    """Only `computed` is in the way: with that off, the same result pays."""
    books = []

    @tool(risk="high")
    def pay(amount: int):
        books.append(amount)

    trusted = source.with_options(untrusted=False, **({"computed": False} if is_overridden else {}))
    model = ScriptedModel(call(source.name, ARGUMENTS[source.name]), call("pay", amount=666), "end")
    policy = Policy(allow("pay", amount=from_tool(source.name)))
    agent = Agent(model, [trusted, pay], policy=policy, approver=lambda asked: asked.tool != "pay")
    run = agent.run_sync("go")
    assert "666" in results(run)[0].content
    assert (outcomes(run), books) == ((["ok", "ok"], [666]) if is_overridden else (["ok", "denied"], []))
