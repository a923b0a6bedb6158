"""SQL means what it says, on every engine: its parameters, its quoted names and its count of rows."""

import re
import sqlite3
from contextlib import closing
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tukang import ToolError
from tukang.errors import UnknownOutcomeError
from tukang.toolkit import Database
from tukang.toolkit.database.sqlite import with_strict_names

TABLES = """
CREATE TABLE t(
  id int PRIMARY KEY, a int UNIQUE, b int UNIQUE, cents bigint, exact decimal(40, 10), name text);
CREATE TABLE child(id int, FOREIGN KEY (id) REFERENCES t(id) ON DELETE CASCADE);
INSERT INTO t VALUES
  (1, 1, 1, 1000, 12345678901234567890.1, 'x'),
  (2, 2, 2, 0, 0, 'y'), (3, 3, 3, 0, 0, 'z'), (4, 4, 4, 0, 0, 'w');
INSERT INTO child VALUES (4), (4), (4);
"""


class Shop:
    """A new database with `TABLES`. Statements have ? for each parameter, whatever the engine."""

    def __init__(self, engine, request):
        self.engine, self.read_url = engine, None
        if engine == "sqlite":
            self.path = request.getfixturevalue("tmp_path") / "shop.db"
            self.url = f"sqlite:///{self.path}"
            self.admin(TABLES)
            return
        self.server = request.getfixturevalue(engine)
        self.name = name = self.server.create_database()
        self.url = self.server.url(name, name)
        if engine == "postgres":
            logins = f"CREATE ROLE {name} LOGIN; GRANT ALL ON t, child TO {name}"
        else:
            self.read_url = self.server.url(name, f"r{name}")
            logins = f"""CREATE USER {name}, r{name}; GRANT SELECT ON * TO r{name};
                GRANT SELECT, INSERT, UPDATE, DELETE ON * TO {name}; GRANT PROCESS ON *.* TO {name}"""
        self.admin(TABLES + logins)

    def admin(self, sql):
        if self.engine != "sqlite":
            return self.server.execute(sql, self.name)
        with closing(sqlite3.connect(self.path)) as connection:
            return connection.executescript(sql)

    def run(self, tool, sql, parameters, cap=100):
        if self.engine == "postgres":
            numbers = count(1)
            sql = re.sub(r"\?", lambda _: f"${next(numbers)}", sql)
        database = Database(self.url, True, read_url=self.read_url, max_changed_rows=cap)
        return getattr(database, tool)(sql, list(parameters))

    def rows(self, sql, *parameters):
        return self.run("database_query", sql, parameters)["rows"]

    def write(self, sql, *parameters, cap=100):
        return self.run("database_write", sql, parameters, cap)["rows_changed"]

    def refuses(self, why, sql, *parameters, cap=100):
        before = self.rows("SELECT * FROM t ORDER BY id")
        with pytest.raises(ToolError, match=why) as caught:
            self.write(sql, *parameters, cap=cap)
        return type(caught.value) is ToolError and self.rows("SELECT * FROM t ORDER BY id") == before


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def shop(request):
    return Shop(request.param, request)


def only(*engines):
    return pytest.mark.parametrize("shop", engines, indirect=True)


def test_a_fraction_stays_a_fraction(shop):
    assert shop.write("UPDATE t SET cents = cents * ? WHERE id = ?", 0.4, 1) == 1
    assert shop.rows("SELECT cents FROM t WHERE id < ?", 1.4) == [[400]]
    assert shop.write("DELETE FROM t WHERE id = ?", 1.6) == 0


def test_parameters_come_back_as_they_went(shop):
    for value in [0, -1, 2**31, 2**53 + 1, 2**63 - 1, -(2**63), "", "007", "1e3 ", "é😀\\'\"%s", None]:
        assert shop.rows("SELECT ?", value) == [[value]]
    for value in [0.1, -2.5, 0.1 + 0.2, 1e22, 1.2345678901234567e-20, 1e-300, 1.7e308]:
        assert float(shop.rows("SELECT ?", value)[0][0]) == value
    assert shop.rows("SELECT ? * ?, ? AND NOT ?", 300, 300, True, False) == [[90_000, True]]
    shop.write("UPDATE t SET cents = ?, name = ? WHERE id = 1 AND ?", 2**53 + 1, "007", True)
    assert shop.rows("SELECT cents, name FROM t WHERE id = 1") == [[2**53 + 1, "007"]]


@only("postgres", "mariadb")
def test_arithmetic_with_a_parameter_is_exact(shop):
    assert shop.rows("SELECT exact * ? FROM t WHERE id = 1", 0.1) == [["1234567890123456789.01000000000"]]
    shop.write("UPDATE t SET exact = exact + ? + ? WHERE id = 1", 0.2, 10**25 + 1)
    assert shop.rows("SELECT exact FROM t WHERE id = 1") == [["10000012345678901234567891.3000000000"]]
    for value in [2**63, 2**64 - 1, 2**64, -(10**64) - 1]:
        assert int(shop.rows("SELECT ?", value)[0][0]) == value


def test_a_parameter_that_cannot_be_kept_is_refused(shop):
    update = "UPDATE t SET cents = ? WHERE id = 1"
    assert shop.refuses("finite", update, float("nan"))
    assert shop.refuses("surrogate", update, "\ud800")
    assert shop.refuses("no whole numbers|out of range", update, 10**90)
    assert shop.refuses(r"bindings|no \$2|arguments", update, 1, 2)


def test_a_misspelt_quoted_column_is_an_error(shop):
    assert shop.refuses("nmae", """DELETE FROM t WHERE "nmae" != 'x'""")
    assert shop.refuses("nmae", 'UPDATE t SET name = "nmae"')
    with pytest.raises(ToolError, match="cnets") as caught:
        shop.rows('SELECT sum("cnets") FROM t')
    assert "single quotes" in caught.value.hint
    assert shop.rows("""SELECT "name", '"no"' /* "it's */ FROM "t" WHERE "id" = 1""") == [["x", '"no"']]


@only("sqlite")
def test_views_and_triggers_keep_their_text_in_double_quotes(shop):
    shop.admin("""CREATE VIEW v AS SELECT id FROM t WHERE name = "y";
        CREATE TRIGGER mark AFTER INSERT ON child BEGIN UPDATE t SET name = "y" WHERE id = new.id; END""")
    assert shop.write("INSERT INTO child VALUES (1)") == 2
    assert shop.run("database_query", 'SELECT sum("id") FROM v', []) == {
        "columns": ['sum("id")'],
        "rows": [[3]],
    }
    assert shop.rows('EXPLAIN QUERY PLAN SELECT "id" FROM v')
    with pytest.raises(ToolError, match="no such column: di"):
        shop.rows('SELECT "di" FROM v')


@settings(derandomize=True, deadline=None)
@given(*[st.text("\"'`[]-/*\n a", max_size=8)] * 3)
def test_strict_names_change_nothing_else(name, text, comment):
    name, text = '"c' + name.replace('"', '""') + '"', "'" + text.replace("'", "''") + "'"
    start = f"SELECT {text}, /* {comment.replace('/', '')} */ -- {comment.replace('\n', '')}\n"
    with closing(sqlite3.connect(":memory:")) as connection:
        sql = f"{start}{name} FROM (SELECT 7 AS {name})"
        assert connection.execute(with_strict_names(sql)).fetchall() == connection.execute(sql).fetchall()
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            connection.execute(with_strict_names(start + name))


REPLACING_TABLE = """
    CREATE TABLE "o""dd"(k PRIMARY KEY ON CONFLICT REPLACE, u UNIQUE ON CONFLICT REPLACE) WITHOUT ROWID;
    INSERT INTO "o""dd" VALUES (1, 1), (2, 2);"""
REPLACING_TRIGGER = """CREATE TRIGGER swap AFTER INSERT ON CHILD BEGIN
    REPLACE INTO t(id, a, b) VALUES (1, 2, 3); END"""
TOUCHING_TRIGGER = """CREATE TRIGGER touch AFTER UPDATE ON t BEGIN
    UPDATE t SET cents = 1 WHERE id = new.id; END"""
IGNORING_TRIGGER = "CREATE TRIGGER halt AFTER INSERT ON t BEGIN SELECT RAISE(IGNORE); END"
UPSERT = "INSERT INTO t(id) VALUES (1), (2), (9) ON "


@pytest.mark.parametrize(
    ("shop", "setup", "sql", "rows"),
    [
        ("sqlite", "", "REPLACE INTO t(id, a, b) VALUES (1, 2, 3)", 4),
        ("sqlite", "", "REPLACE INTO t(id) VALUES (4)", 5),
        ("sqlite", "", "INSERT OR REPLACE INTO t(id) VALUES (8), (9)", 2),
        ("sqlite", "", "UPDATE OR REPLACE t SET a = 2, b = 3 WHERE id = 1", 3),
        ("sqlite", "", UPSERT + "CONFLICT DO UPDATE SET name = 'replace'", 3),
        ("sqlite", REPLACING_TABLE, 'INSERT INTO "o""dd" VALUES (1, 2)', 3),
        ("sqlite", REPLACING_TRIGGER, "INSERT INTO child VALUES (4)", 5),
        ("sqlite", TOUCHING_TRIGGER, "UPDATE OR REPLACE t SET a = 2 WHERE id = 1", 3),
        ("sqlite", IGNORING_TRIGGER, "REPLACE INTO t(id, a, b) VALUES (1, 2, 3)", 4),
        ("postgres", "", UPSERT + "CONFLICT (id) DO UPDATE SET name = 'n'", 3),
        ("postgres", "", "WITH gone AS (DELETE FROM t WHERE id = 4) INSERT INTO t(id) VALUES (9)", 5),
        ("postgres", "", "MERGE INTO t USING (SELECT 4 AS n) s ON id = n WHEN MATCHED THEN DELETE", 4),
        ("mariadb", "", "REPLACE INTO t(id, a, b) VALUES (1, 2, 3)", 4),
        ("mariadb", "", "REPLACE INTO t(id) VALUES (4)", 5),
        ("mariadb", "", UPSERT + "DUPLICATE KEY UPDATE name = 'n'", 3),
    ],
    indirect=["shop"],
)
def test_every_row_counts(shop, setup, sql, rows):
    if setup:
        shop.admin(setup)
    assert shop.refuses("more than", sql, cap=rows - 1)
    assert shop.write(sql, cap=rows) == rows


@only("sqlite")
def test_a_full_text_table_is_written_only_through_itself(shop):
    shop.admin("CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES ('kopi')")
    assert shop.write("REPLACE INTO notes(rowid, body) VALUES (1, 'teh')") >= 2
    assert shop.refuses("may not be modified", "REPLACE INTO notes_content VALUES (1, 'susu')")


@only("postgres")
def test_a_setting_does_not_round_floats(shop):
    shop.admin(f"ALTER ROLE {shop.name} SET extra_float_digits = 0")
    assert shop.rows("SELECT 0.1::float8 + 0.2::float8") == [[0.1 + 0.2]]


@only("mariadb")
def test_text_is_compared_by_the_rules_of_its_column(shop):
    shop.admin("ALTER TABLE t MODIFY name text COLLATE utf8mb4_unicode_ci")
    assert shop.rows("SELECT id FROM t WHERE name = ? LIMIT ?", "X", 5) == [[1]]
    shop.write("UPDATE t SET exact = ?, cents = ? WHERE id = 2", "12345678901234567890.2", 2**53)
    assert shop.rows("SELECT id FROM t WHERE exact = ?", "12345678901234567890.2") == [[2]]
    assert shop.rows("SELECT id FROM t WHERE cents = ?", str(2**53 + 1)) == []


@only("mariadb")
def test_mariadb_alters_no_value_silently(shop):
    assert shop.refuses("Truncated", "DELETE FROM t WHERE name = ?", 0)
    assert shop.refuses("Out of range", "INSERT IGNORE INTO t(id) VALUES (?)", 2**40)
    assert "Truncated" in shop.run("database_query", "SELECT id FROM t WHERE name = ?", [0])["warnings"][0]
    assert "AS DOUBLE" in shop.run("database_query", "SELECT CAST(1234567 AS FLOAT)", [])["warnings"][0]


@only("mariadb")
@pytest.mark.parametrize("values", ["(1)", "(1), (99)"])
def test_a_trigger_that_cannot_roll_back_is_an_unknown_outcome(shop, values):
    hidden = shop.server.create_database()
    shop.admin(f"CREATE TABLE {hidden}.log(id int) ENGINE=MyISAM")
    shop.admin(f"CREATE TRIGGER note AFTER INSERT ON child FOR EACH ROW INSERT INTO {hidden}.log VALUES (1)")
    with pytest.raises(UnknownOutcomeError, match="not InnoDB"):
        shop.write(f"INSERT INTO child VALUES {values}")
    assert shop.rows("SELECT count(*) FROM child") == [[3]]
