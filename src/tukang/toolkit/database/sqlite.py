"""SQLite. The guard is its authorizer, which the engine asks about each action as it compiles a statement."""

import os
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from tukang import confidential
from tukang.errors import ToolError, UsageError
from tukang.toolkit.database import engine
from tukang.toolkit.database.engine import Limits, Result, Value
from tukang.toolkit.database.schema import Table, Tables, commented
from tukang.toolkit.database.sqlite_replace import counting_replaced

_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_WRITES = {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}
_PRAGMAS = {"table_info", "table_xinfo", "foreign_key_list", "index_list", "index_info", "data_version"}
_ROW_BYTES = 16_000_000
# A name in double quotes, and all else in which a double quote can stand.
_QUOTED = re.compile(
    r""" "(?P<name>(?:[^"]|"")*+)" | '[^']*'? | `[^`]*`? | \[[^]]*]? | --[^\n]* | /\*.*?(?:\*/|\z) """,
    re.DOTALL | re.VERBOSE,
)
_COLUMNS = "SELECT name, type || iif(pk, ' PRIMARY KEY', '') FROM pragma_table_xinfo(?) WHERE hidden != 1"
_FOREIGN_KEYS = """
SELECT 'FOREIGN KEY (' || group_concat("from", ', ') || ') REFERENCES ' || "table"
  || coalesce('(' || group_concat("to", ', ') || ')', '')
FROM (SELECT * FROM pragma_foreign_key_list(?) ORDER BY id, seq) GROUP BY id"""


class SQLite:
    dialect = "SQLite"
    placeholders = "?"

    def __init__(self, path: str, limits: Limits) -> None:
        self._path = Path(os.path.expanduser(path)).resolve()
        self._limits = limits
        if not self._path.is_file():
            raise UsageError(f"There is no SQLite file at {self._path}. tukang does not create one.")
        try:
            with self._connect("ro"):
                pass
        except ToolError as error:
            raise UsageError(f"{self._path} cannot be used: {error}") from None

    def tables(self) -> Tables:
        tables: Tables = {}
        listing = (
            "SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        )
        with self._connect("ro") as connection:
            for name, sql in connection.execute(listing).fetchall():
                try:
                    columns = dict(connection.execute(_COLUMNS, [name]))
                    keys = [key for (key,) in connection.execute(_FOREIGN_KEYS, [name])]
                    tables[name] = Table(columns, keys, source=_source(sql))
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                        raise
                    tables[name] = Table()  # a broken view must not hide the other tables
        return tables

    def query(self, sql: str, parameters: Sequence[Value]) -> Result:
        with self._connect("ro") as connection:
            _compile(connection, sql, parameters, _READS)
            with _authorizing(connection, _READS):
                cursor = connection.execute(sql, parameters)
                columns = [each[0] for each in cursor.description or ()]
                return engine.collect(columns, cursor, self._limits.rows)

    def write(self, sql: str, parameters: Sequence[Value]) -> int:
        with self._connect("rw") as connection:
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("BEGIN IMMEDIATE")
            written = _compile(connection, sql, parameters, _READS | _WRITES)
            replaced = counting_replaced(connection, sql, written)
            with _authorizing(connection, _READS | _WRITES):
                for _ in connection.execute(sql, parameters):
                    pass  # a statement with RETURNING ends only after its last row
            changed = connection.total_changes + replaced()
            self._limits.check_changed(changed)
            connection.set_progress_handler(None, 0)
            try:
                connection.execute("COMMIT")
            except sqlite3.Error as error:
                if connection.in_transaction:  # refused, by a lock or a deferred constraint
                    raise
                raise engine.lost_at_commit() from error
            return changed

    @contextmanager
    def _connect(self, mode: str) -> Iterator[sqlite3.Connection]:
        refusal = ToolError("This is a tukang journal, which tools cannot open.")
        if confidential.is_protected(self._path):
            raise refusal
        deadline = time.monotonic() + self._limits.seconds
        address = f"{self._path.as_uri()}?mode={mode}"
        try:
            with closing(
                sqlite3.connect(address, uri=True, isolation_level=None, timeout=self._limits.seconds / 2)
            ) as connection:
                if connection.execute("PRAGMA application_id").fetchone()[0] == confidential.JOURNAL_ID:
                    raise refusal
                connection.text_factory = lambda data: data.decode(errors="backslashreplace")
                # Or a statement could write to the tables behind a virtual one, where rows are not counted.
                connection.setconfig(sqlite3.SQLITE_DBCONFIG_DEFENSIVE, True)
                connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
                connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
                yield connection
        except OverflowError:
            raise ToolError(
                "SQLite has no whole numbers beyond 64 bits.", "Only a text column can hold it."
            ) from None
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", None)
            if code == sqlite3.SQLITE_INTERRUPT:
                raise self._limits.too_slow() from None
            if code == sqlite3.SQLITE_TOOBIG:
                raise engine.too_large() from None
            if code == sqlite3.SQLITE_AUTH:
                hint = engine.ONLY_ROWS if mode == "rw" else "This tool is read-only. Give one SELECT."
                raise ToolError("The statement is not authorized.", hint) from None
            raise ToolError(str(error)[:1000]) from None


def _source(sql: str) -> str:
    """A table's definition on one line, if it has comments or checks: SQLite keeps those nowhere else."""

    def flattened(token: re.Match[str]) -> str:
        if token[0].startswith(("--", "/*")):
            return commented(token[0][2:].removesuffix("*/")).lstrip()
        return " " if token[0].isspace() else token[0]

    bare = _QUOTED.sub(lambda token: ("-" if token[0][0] in "-/" else "_") * len(token[0]), sql)
    if not (sql.startswith("CREATE TABLE") and re.search(r"(?i)--|\bCHECK\s*\(", bare)):
        return ""
    return re.sub(rf"{_QUOTED.pattern} | \s+", flattened, sql[bare.index("(") :], flags=_QUOTED.flags)


@contextmanager
def _authorizing(connection: sqlite3.Connection, actions: set[int]) -> Iterator[set[str]]:
    """Allows only these actions. The set gathers the tables written to, also by triggers and cascades."""
    written: set[str] = set()

    def authorize(action: int, subject: str | None, *_: str | None) -> int:
        if action in _WRITES:
            written.add(str(subject))
        allowed = (
            action in actions
            or (action == sqlite3.SQLITE_PRAGMA and str(subject).lower() in _PRAGMAS)
            # json_each and FTS5 ask for this as they load. The engine still refuses a real update.
            or (action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master")
        )
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    connection.set_authorizer(authorize)
    yield written
    connection.set_authorizer(None)


def _compile(
    connection: sqlite3.Connection, sql: str, parameters: Sequence[Value], actions: set[int]
) -> set[str]:
    """Checks the statement without running it, and returns the tables that it can write to."""
    explain = "" if re.match(r"\s*EXPLAIN\b", sql, re.IGNORECASE) else "EXPLAIN "
    with _authorizing(connection, actions) as written:
        program = connection.execute(explain + with_strict_names(sql), parameters)
        columns = max((step[3] for step in program if step[1] == "ResultRow"), default=1)
    # A row is loaded whole, so the more columns the statement returns, the less each may hold.
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(engine.MAX_LOADED, _ROW_BYTES // columns))
    return written


def with_strict_names(sql: str) -> str:
    """The statement with `name` for "name", which SQLite takes for text if there is no such column.

    SQLite's own switch for this would also break the views and triggers that rely on it.
    """

    def strict(token: re.Match[str]) -> str:
        if token["name"] is None:
            return token[0]
        return f" `{token['name'].replace('""', '"').replace('`', '``')}` "

    return _QUOTED.sub(strict, sql)
