"""Databases as people have them: commented schemas, borrowed URLs, a pooler, a stock install."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
from servers import MariaDB, running
from support import eventually

from tukang import ToolError
from tukang.config.tables import Table
from tukang.support.urls import without_driver
from tukang.toolkit import Database

PEOPLE = "CREATE TABLE people(a int, b int, PRIMARY KEY (a, b)); CREATE TABLE notes(n int);"
KEY = "FOREIGN KEY (y, x) REFERENCES people(a, b)"
LEFT_BEHIND = """SELECT (SELECT count(*) FROM pg_prepared_statements), current_setting('work_mem'),
  (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')"""


class Stock(MariaDB):
    def install_command(self):
        return [word for word in super().install_command() if word != "--skip-test-db"]


@pytest.fixture(scope="module")
def stock():
    manual = (Path(__file__).parents[2] / "docs/database.md").read_text()
    with running(Stock()) as server:
        server.execute("CREATE DATABASE shop")
        orders = f"""CREATE TABLE orders(state enum('open', 'paid') COMMENT 'Set by the till', x int, y int,
            {KEY}) COMMENT 'One per sale';"""
        logins = re.search(r"CREATE USER[^`]+", manual)[0].replace("…", "pw")
        server.execute(PEOPLE + orders + logins, "shop")
        yield server


@pytest.fixture(scope="module")
def pg(postgres, pgbouncer):
    name = postgres.create_database()
    postgres.execute(
        f"""{PEOPLE} CREATE TYPE state AS ENUM ('open', 'paid');
        CREATE TABLE orders(state state, x int, y int, {KEY});
        COMMENT ON TABLE orders IS 'One per sale'; COMMENT ON COLUMN orders.state IS 'Set by\nthe till';
        CREATE ROLE pooled LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO pooled""",
        name,
    )
    with open(pgbouncer.folder / "users", "a") as users:
        users.write('"pooled" ""\n')
    pgbouncer.restart()
    return SimpleNamespace(direct=postgres.url(name, "pooled"), pooled=pgbouncer.url(name, "pooled"))


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def db(request, tmp_path):
    if request.param == "postgres":
        url = request.getfixturevalue("pg").direct.replace("://", "+psycopg2://")
        return Database(f"{url}?charset=utf8", write=True)
    if request.param == "mariadb":
        url = f"mysql+pymysql://%s:pw@127.0.0.1:{request.getfixturevalue('stock').port}/shop?charset=utf8"
        return Database(url % "writer", write=True, read_url=url % "reader")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript(f"""{PEOPLE} CREATE TABLE orders( -- One per sale
            state text CHECK (state IN ('open', 'paid')), /* Set by the till */
            x int, y int, {KEY})""")
    return Database(f"sqlite+aiosqlite:///{tmp_path}/shop.db?check_same_thread=false", write=True)


def test_the_schema_shows_comments_keys_and_enum_values(db):
    orders, _ = db.database_schema("orders").splitlines()
    assert KEY in orders and re.search("'open', ?'paid'", orders)
    assert "/* One per sale */" in orders and "/* Set by the till */" in orders
    assert "PRIMARY KEY" in db.database_schema("people")
    assert "till" not in db.tools()[0].description


@pytest.mark.parametrize("ending", ["; -- it's one", " -- a; b\n;", "; /* a; b */\n", " /* a */ ;"])
def test_a_statement_may_end_in_a_comment(db, ending):
    assert db.database_query(f"/* why */ SELECT '; -- 😀'{ending}")["rows"] == [["; -- 😀"]]
    assert db.database_write(f"INSERT INTO notes VALUES (1){ending}") == {"rows_changed": 1}


def test_postgres_quoting_is_not_taken_for_an_ending(pg):
    sql = r"""SELECT $a$; --$a$, E'\'; --', 1 AS "; --"; /* a /* b */ c */"""
    assert Database(pg.direct).database_query(sql)["rows"] == [["; --", "'; --", 1]]


@pytest.mark.parametrize(
    "given, plain",
    [
        ("postgresql+asyncpg://u:a+b@h/d?ssl=require", "postgresql://u:a+b@h/d?sslmode=require"),
        ("mysql+mysqldb://u@h/d?charset=latin1&ssl_ca=x", "mysql://u@h/d?ssl_ca=x"),
        ("mysql://u@h/d?ssl_ca=x&charset=utf8mb4", "mysql://u@h/d?ssl_ca=x"),
        ("sqlite:///why?", "sqlite:///why?"),
    ],
)
def test_urls_of_sqlalchemy(given, plain):
    assert without_driver(given) == plain


def test_the_grants_of_public_give_a_query_no_way_to_write(stock):
    stock.execute("CREATE TABLE test.scratch(n int)")
    query = Database(stock.url("shop", "reader:pw")).database_query
    for sql in (
        "INSERT INTO test.scratch VALUES (1)",
        "CREATE TABLE test.made(n int)",
        "SET STATEMENT tx_read_only=0 FOR DROP TABLE test.scratch",
        "/*! SET STATEMENT tx_read_only=0 FOR CREATE TABLE test.made */ SELECT 1 AS n",
        "/* */ BEGIN NOT ATOMIC COMMIT; SET tx_read_only=0; DROP TABLE test.scratch; /* */ SELECT 1; END",
    ):
        with pytest.raises(ToolError):
            query(sql)
    assert stock.execute("SHOW TABLES", "test") == [("scratch",)]
    assert not stock.execute("SELECT * FROM test.scratch")
    with pytest.raises(ToolError, match="refused") as caught:
        Database(stock.url("test", "reader:pw")).database_query("SELECT 1")
    assert "PUBLIC" in caught.value.hint


def test_a_pooled_write_counts_its_own_rows_and_leaves_nothing(pg):
    db = Database(pg.pooled, write=True, max_changed_rows=2)
    messy = "SELECT 1 FROM set_config('work_mem', '77kB', false), pg_advisory_lock(1)"
    with psycopg.connect(pg.pooled, autocommit=True, prepare_threshold=None) as other:
        clean = other.execute(LEFT_BEHIND).fetchall()
        for _ in range(4):
            for _ in range(4):
                other.execute("INSERT INTO notes SELECT generate_series(1, 5)")
            assert db.database_write(f"INSERT INTO notes {messy}") == {"rows_changed": 1}
            with pytest.raises(ToolError, match="division by zero"):
                db.database_write(f"INSERT INTO notes {messy} UNION ALL SELECT 1 / (random() * 0)")
            assert db.database_query(messy)["rows"] == [[1]]
            eventually(lambda: all(other.execute(LEFT_BEHIND).fetchall() == clean for _ in range(6)))


def test_a_pooled_write_is_reconciled(pg):
    engine, kept = Database(pg.pooled, write=True)._postgres, []

    def stop(name):
        kept.append(name)
        raise InterruptedError

    engine.write("INSERT INTO notes VALUES (1)", [], kept.append)
    with pytest.raises(InterruptedError):
        engine.write("INSERT INTO notes VALUES (2)", [], stop)
    verdicts = [engine.reconcile({}, SimpleNamespace(kept=name)).verdict for name in kept]
    assert verdicts == ["confirm", "approve"]


def test_a_path_in_a_config_file_starts_from_that_file(tmp_path):
    table = Table({"url": "sqlite+aiosqlite:///shop.db"}, tmp_path / "tukang.toml")
    assert table.get("url") == f"sqlite+aiosqlite:///{tmp_path}/shop.db"
