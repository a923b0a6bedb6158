"""`Database` against real PostgreSQL and MariaDB servers."""

import socket
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest
from support import eventually

from tukang import ToolError
from tukang.errors import UnknownOutcomeError
from tukang.toolkit import Database

TABLES = """
CREATE TABLE t(id int PRIMARY KEY, name text, price decimal(30, 10));
CREATE TABLE child(id int, FOREIGN KEY (id) REFERENCES t(id) ON DELETE CASCADE);
CREATE TABLE log(id int);
INSERT INTO t VALUES (1, 'a', 12345678901234567890.0000000010), (2, 'b', 0.00000001), (3, 'c', 0);
INSERT INTO child VALUES (1), (1), (1);
"""
POSTGRES = """
CREATE SEQUENCE s;
CREATE FUNCTION spread() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE child SET id = 2; RETURN new; END';
CREATE CONSTRAINT TRIGGER spread AFTER INSERT ON log INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION spread();
CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'TRUNCATE child';
CREATE ROLE reader LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader;
CREATE ROLE writer LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO writer;
GRANT ALL ON s TO writer; GRANT ALL ON SCHEMA public TO writer;
CREATE ROLE member LOGIN NOINHERIT IN ROLE postgres;
CREATE ROLE files LOGIN IN ROLE pg_read_server_files;
"""
MARIADB = """
CREATE TRIGGER spread AFTER INSERT ON log FOR EACH ROW UPDATE child SET id = 2;
CREATE USER reader, writer, member, files; GRANT SELECT ON * TO reader;
GRANT SELECT, INSERT, UPDATE, DELETE ON * TO writer; GRANT PROCESS ON *.* TO writer;
CREATE ROLE boss; GRANT ALL ON * TO boss; GRANT boss TO member; GRANT SELECT ON * TO member;
GRANT SELECT, FILE ON *.* TO files;
"""
INSERT = "INSERT INTO t(id) VALUES (9)"
ESCAPES = [
    "DELETE FROM child",
    "DELETE FROM t WHERE id = 1",
    "INSERT INTO log VALUES (1)",
    "UPDATE t SET name = 'x'",
    "DELETE FROM child RETURNING id",
    f"SELECT 1; {INSERT}",
    f"COMMIT; {INSERT}",
    f"{INSERT}; COMMIT",
    f"SET TRANSACTION READ WRITE; {INSERT}; COMMIT",
    "COMMIT",
    "DROP TABLE child",
    "TRUNCATE child",
    "CREATE TABLE made(a int)",
]
POSTGRES_ESCAPES = [
    "WITH gone AS (DELETE FROM child RETURNING id) SELECT * FROM gone",
    "SELECT 1 AS a INTO made",
    f"EXPLAIN ANALYZE {INSERT}",
    "SET statement_timeout=0; SELECT 1",
    "COPY t TO PROGRAM 'touch FOLDER/made'",
    "COPY t TO 'FOLDER/made'",
    "DO $$ BEGIN COPY t TO 'FOLDER/made'; END $$",
    "DO $$ BEGIN DELETE FROM child; COMMIT; END $$",
    "SELECT pg_read_file('FOLDER/log')",
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'postgres'",
    "SELECT set_config('role', 'postgres', false)",
    "SELECT wipe()",
    "SELECT 1) AS a, (SELECT 2",
    "EXPLAIN SELECT 1",
    "SHOW ALL",
]
MARIADB_ESCAPES = [
    "SET STATEMENT tx_read_only=0 FOR TRUNCATE child",
    "BEGIN NOT ATOMIC COMMIT; SET tx_read_only=0; DELETE FROM child; COMMIT; END",
    "BEGIN NOT ATOMIC DELETE FROM child; COMMIT; END",
    "BEGIN NOT ATOMIC DELETE FROM child; START TRANSACTION; END",
    "BEGIN NOT ATOMIC SET sql_select_limit=0; DELETE FROM child; END",
    "BEGIN NOT ATOMIC SELECT 1; DELETE FROM child; SET autocommit=1; END",
    "SELECT 1 INTO OUTFILE 'FOLDER/made'",
    "SELECT 1 /*! INTO OUTFILE 'FOLDER/made' */",
    "SET GLOBAL max_connections=10",
]


def make_shop(server, setup, **facts):
    name = server.create_database()
    server.execute(TABLES + setup, name)

    def connect(**options):
        if facts["is_mariadb"]:
            options["read_url"] = server.url(name, "reader")
        return Database(options.pop("url", server.url(name, "writer")), True, max_changed_rows=2, **options)

    def state():
        tables = "SELECT count(*) FROM information_schema.tables WHERE table_name = 'made'"
        queries = [tables, *(f"SELECT * FROM {table} ORDER BY 1" for table in ("t", "child", "log"))]
        return [server.execute(sql, name) for sql in queries], (server.folder / "made").exists()

    return SimpleNamespace(server=server, name=name, connect=connect, state=state, **facts)


@pytest.fixture(scope="module")
def pg(postgres):
    return make_shop(postgres, POSTGRES, is_mariadb=False, escapes=POSTGRES_ESCAPES, marker="$1")


@pytest.fixture(scope="module")
def maria(mariadb):
    return make_shop(mariadb, MARIADB, is_mariadb=True, escapes=MARIADB_ESCAPES, marker="?")


@pytest.fixture(params=["pg", "maria"])
def shop(request):
    return request.getfixturevalue(request.param)


def refused(function, sql):
    try:
        function(sql)
    except ToolError as error:
        return type(error) is ToolError
    return False


@pytest.mark.parametrize("name", ["database_query", "database_write"])
def test_nothing_escapes_read_only_or_the_cap(shop, name):
    before, function = shop.state(), getattr(shop.connect(), name)
    for sql in ESCAPES + shop.escapes + [INSERT] * (name == "database_query"):
        if name == "database_query" and "SELECT 1; DELETE" in sql:
            assert function(sql)["rows"] == [[1]]  # the first result comes before the refusal
        else:
            assert refused(function, sql.replace("FOLDER", str(shop.server.folder))), sql
    assert shop.state() == before


def test_postgres_queries_leave_nothing_behind(pg):
    query = pg.connect().database_query
    assert refused(query, "SELECT nextval('s')")
    assert refused(query, "SELECT set_config('transaction_read_only', 'off', true)")
    query("SELECT pg_advisory_lock(1)")
    eventually(lambda: not pg.server.execute("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"))


def test_mariadb_files_and_tables_that_cannot_roll_back(maria):
    db = maria.connect()
    assert db.database_query(f"SELECT LOAD_FILE('{maria.server.folder}/log')")["rows"] == [[None]]
    with pytest.raises(ToolError, match="more than this tool may have"):
        Database(maria.server.url(maria.name, "writer")).database_query("SELECT 1")
    maria.server.execute("CREATE TABLE old(a int) ENGINE=MyISAM", maria.name)
    try:
        with pytest.raises(ToolError, match="cannot roll back"):
            db.database_write("INSERT INTO old VALUES (1), (2), (3)")
    finally:
        maria.server.execute("DROP TABLE old", maria.name)


def test_powerful_logins_are_refused(shop):
    for user in ("root" if shop.is_mariadb else "postgres", "member", "files"):
        with pytest.raises(ToolError, match="refused") as caught:
            Database(shop.server.url(shop.name, user)).database_query("SELECT 1")
        assert "GRANT SELECT ON" in caught.value.hint


def test_reads(shop):
    db = Database(shop.server.url(shop.name, "reader"))
    sql = f"WITH x AS (SELECT * FROM t) SELECT price, '%?' FROM x WHERE id < {shop.marker} ORDER BY id DESC;"
    assert db.database_query(sql, [3])["rows"] == [
        ["0.0000000100", "%?"],
        ["12345678901234567890.0000000010", "%?"],
    ]
    assert db.database_query("SELECT '%s' -- note")["rows"] == [["%s"]]
    assert "name text" in db.database_schema()
    with pytest.raises(ToolError) as caught:
        db.database_query("SELECT nope FROM t")
    assert "t(id, name, price)" in caught.value.hint


def test_writes(shop):
    db, text = shop.connect(), "é\\'); -- 100%"
    assert db.database_write(f"INSERT INTO t(id, name) VALUES (7, {shop.marker});", [text]) == {
        "rows_changed": 1
    }
    assert db.database_query("SELECT name FROM t WHERE id = 7")["rows"] == [[text]]
    assert db.database_write("DELETE FROM t WHERE id = 7 RETURNING id") == {"rows_changed": 1}
    assert db.database_write("DELETE FROM t WHERE id = 7") == {"rows_changed": 0}


def test_the_rest_of_a_large_result_is_not_loaded(shop):
    db = shop.connect(max_rows=5)
    if shop.is_mariadb:
        result = db.database_query("SELECT seq FROM seq_1_to_10000000000 LIMIT 10000000000")
        with pytest.raises(ToolError, match="too large"):
            db.database_query("SELECT repeat('x', 5000000)")
    else:
        result = db.database_query("SELECT generate_series(1, 10000000000)")
        assert len(db.database_query("SELECT repeat('x', 5000000)")["rows"][0][0]) < 11_000
    assert result["rows"] == [[1], [2], [3], [4], [5]] and "incomplete" in result


def test_a_statement_cannot_lift_the_deadline(shop):
    if shop.is_mariadb:
        sql = "SET STATEMENT max_statement_time=0 FOR SELECT benchmark(1e11, md5('slow'))"
        active = "SELECT 1 FROM information_schema.processlist WHERE user = 'reader'"
    else:
        sql = "SELECT set_config('statement_timeout', '0', false), pg_sleep(60)"
        active = "SELECT 1 FROM pg_stat_activity WHERE usename = 'writer'"
    start = time.monotonic()
    with pytest.raises(ToolError, match="stopped after"):
        shop.connect(timeout=0.5).database_query(sql)
    assert time.monotonic() - start < 40
    eventually(lambda: not shop.server.execute(active))


def relay_until_commit(listener, port):
    """Passes the commit on to the server, but never its answer back."""
    committing = threading.Event()

    def answers():
        with suppress(OSError):
            while (data := server.recv(65536)) and not committing.is_set():
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)

    with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", port)) as server:
        threading.Thread(target=answers, daemon=True).start()
        while data := client.recv(65536):
            if b"COMMIT" in data and b"AUTOCOMMIT" not in data:
                committing.set()
            server.sendall(data)


def test_a_connection_lost_at_commit_is_an_unknown_outcome(shop):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay_until_commit, args=(listener, shop.server.port), daemon=True).start()
        url = shop.server.url(shop.name, "writer").replace(
            f":{shop.server.port}/", f":{listener.getsockname()[1]}/"
        )
        with pytest.raises(UnknownOutcomeError):
            shop.connect(url=url).database_write("INSERT INTO t(id) VALUES (8)")
    assert shop.server.execute("DELETE FROM t WHERE id = 8 RETURNING id", shop.name) == [(8,)]


def test_a_restart_between_calls_does_no_harm(pg):
    db = pg.connect()
    before = db.database_query("SELECT count(*) FROM t")
    pg.server.restart()
    assert db.database_query("SELECT count(*) FROM t") == before
