"""MySQL and MariaDB. A statement can leave a read-only transaction, so the guard is the login's grants."""

import math
import random
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from typing import Any, cast
from urllib.parse import parse_qsl, unquote, urlsplit

import pymysql
from pymysql.constants import FIELD_TYPE
from pymysql.converters import conversions
from pymysql.cursors import SSCursor

from tukang import confidential
from tukang.errors import ToolError, UnknownOutcomeError, UsageError
from tukang.toolkit.database import engine, mysql_logins
from tukang.toolkit.database.engine import Limits, Result, Value
from tukang.toolkit.database.mysql_logins import READER, WRITER
from tukang.toolkit.database.schema import Tables, gathered

_COLUMNS = f"""
SELECT c.table_name, IF(table_type = 'VIEW', '', table_comment), column_name, column_type, column_comment
FROM information_schema.columns c JOIN information_schema.tables t ON BINARY t.table_name = c.table_name
WHERE c.table_schema = DATABASE() AND t.table_schema = DATABASE()
ORDER BY c.table_name, ordinal_position LIMIT {engine.MAX_COLUMNS}"""
_KEYS = """
SELECT table_name, CONCAT(
  IF(constraint_name = 'PRIMARY', 'PRIMARY', 'FOREIGN'), ' KEY (',
  GROUP_CONCAT(column_name ORDER BY ordinal_position SEPARATOR ', '), ')',
  COALESCE(CONCAT(
    ' REFERENCES ', MIN(CONCAT_WS('.', NULLIF(referenced_table_schema, DATABASE()), referenced_table_name)),
    '(', GROUP_CONCAT(referenced_column_name ORDER BY ordinal_position SEPARATOR ', '), ')'), ''))
FROM information_schema.key_column_usage
WHERE table_schema = DATABASE() AND (constraint_name = 'PRIMARY' OR referenced_table_name IS NOT NULL)
GROUP BY table_name, constraint_name ORDER BY 2 DESC"""
_NO_ROLLBACK = """
SELECT table_name FROM information_schema.tables WHERE engine != 'InnoDB'
AND table_schema NOT IN ('information_schema', 'performance_schema') LIMIT 1"""
_TOUCHED = "SHOW SESSION STATUS WHERE variable_name IN ('Handler_write', 'Handler_update', 'Handler_delete')"
_CHANGED = """
SELECT trx_rows_modified FROM information_schema.innodb_trx
WHERE trx_mysql_thread_id = CONNECTION_ID() AND LOCATE(%s, trx_query)"""
# Without these, a misspelt "column" is text, and a value that does not fit is cut.
_STRICT = "SET sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES,STRICT_ALL_TABLES')"
_VALUE_ALTERED = {1260, 1264, 1265, 1292, 1366, 1406, 1916, 1917, 1918, 1977}  # codes of warnings
_ACCESS_DENIED, _NOT_ROLLED_BACK = 1045, 1196
_MAX_DIGITS, _MAX_DECIMALS = 65, 30  # of a DECIMAL
# Decimals and times stay as the server wrote them.
_AS_TEXT = {getattr(FIELD_TYPE, name) for name in ("NEWDECIMAL", "DATE", "TIME", "DATETIME", "TIMESTAMP")}
_CONVERSIONS = {kind: convert for kind, convert in conversions.items() if kind not in _AS_TEXT}


class _Connection(pymysql.Connection):
    _sock: Any
    _result: Any

    def _read_bytes(self, num_bytes: int) -> Any:
        # The driver has no limit of its own, and a row's size is known here before it is loaded.
        if num_bytes > engine.MAX_LOADED:
            raise engine.too_large()
        return super()._read_bytes(num_bytes)  # type: ignore[misc]

    def is_idle(self) -> bool:
        return self.open and not (self._result and (self._result.unbuffered_active or self._result.has_next))

    def close(self) -> None:
        if self._result:  # or the driver would read all the remaining rows
            self._result.unbuffered_active = self._result.has_next = False
        if self.open:
            super().close()


class MySQL:
    dialect = "MySQL"
    placeholders = "?"

    def __init__(self, url: str, limits: Limits) -> None:
        try:
            parts = urlsplit(url)
            port = parts.port or 3306
        except ValueError:
            raise UsageError("The MySQL URL is not valid. Percent-encode its password.") from None
        extra = dict(parse_qsl(parts.query, keep_blank_values=True))
        place = parts.hostname or extra.get("unix_socket")
        if not (parts.username and place and parts.path[1:]) or set(extra) - {"ssl_ca", "unix_socket"}:
            raise UsageError(
                "A MySQL URL is mysql://USER:PASSWORD@HOST/DATABASE. Its options are ssl_ca and unix_socket."
            )
        password = unquote(parts.password or "")
        confidential.keep_secret(password)
        self._limits = limits
        self._options: dict[str, Any] = {
            "host": parts.hostname,
            "port": port,
            "user": unquote(parts.username),
            "password": password.encode(),
            "database": unquote(parts.path[1:]),
            "conv": _CONVERSIONS,
            **extra,
            **({"ssl_verify_cert": True, "ssl_verify_identity": True} if "ssl_ca" in extra else {}),
        }

    def tables(self) -> Tables:
        with self._connect(READER) as cursor:
            return gathered(_rows(cursor, _COLUMNS), _rows(cursor, _KEYS))

    def query(self, sql: str, parameters: Sequence[Value]) -> Result:
        with self._connect(READER, sql) as cursor:
            cursor.execute("SET SESSION TRANSACTION READ ONLY")
            cursor.execute("START TRANSACTION READ ONLY")
            _execute(cursor, sql, parameters)
            if not cursor.description:
                raise ToolError("The statement is not a query.", "This tool is read-only. Give one SELECT.")
            warnings = [
                f"The server rounds the FLOAT column {name} to 6 digits. CAST it AS DOUBLE to get them all."
                for name, kind, *_ in cursor.description
                if kind == FIELD_TYPE.FLOAT
            ]
            result = engine.collect([each[0] for each in cursor.description], cursor, self._limits.rows)
            if cast(_Connection, cursor.connection).is_idle():
                warnings += _altered_values(cursor)
            return {"warnings": warnings} | result if warnings else result

    def write(self, sql: str, parameters: Sequence[Value]) -> int:
        with self._connect(WRITER, sql) as cursor:
            if found := _rows(cursor, _NO_ROLLBACK):
                raise ToolError(
                    f"The login can reach {found[0][0]}, which is not an InnoDB table and cannot roll back.",
                    "An administrator can convert it, or take it out of the login's grants.",
                )
            # An XA transaction refuses COMMIT and DDL. Only one who knows its name can end it.
            name = secrets.token_hex(16)
            cursor.execute("XA START %s", [name])
            try:
                _execute(cursor, sql, parameters)
                while cursor.nextset() or cursor.fetchone():
                    pass
                if altered := _altered_values(cursor):
                    raise ToolError(
                        f"The server altered a value ({altered[0]}), so the statement was rolled back.",
                        "Give values that fit the columns' types.",
                    )
            finally:
                _require_rollback(cursor)
            changed = _count_changes(cursor)
            self._limits.check_changed(changed)
            cursor.execute("XA END %s", [name])
            try:
                cursor.execute("XA COMMIT %s ONE PHASE", [name])
            except pymysql.Error as error:
                raise engine.lost_at_commit() from error
            return changed

    @contextmanager
    def _connect(self, privileges: frozenset[str], sql: str = "") -> Iterator[SSCursor]:
        seconds = self._limits.seconds
        deadline = math.inf
        try:
            with (
                closing(self._open(seconds + 1)) as connection,
                engine.hang_up_after(seconds + 0.01, connection._sock.fileno()),
            ):
                deadline = time.monotonic() + seconds
                cursor = connection.cursor(SSCursor)
                grants = [row[0] for row in _rows(cursor, "SHOW GRANTS")]
                mysql_logins.check(grants, privileges, self._options["database"], sql)
                try:
                    yield cursor
                finally:
                    if not connection.is_idle():
                        self._kill(connection.server_thread_id[0])  # type: ignore[attr-defined]
        except pymysql.Error as error:
            if time.monotonic() >= deadline:
                raise self._limits.too_slow() from None
            hint = mysql_logins.ANONYMOUS_FIRST if error.args[0] == _ACCESS_DENIED else ""
            raise ToolError(str(error.args[-1])[:1000], hint) from None

    def _open(self, seconds: float) -> _Connection:
        return _Connection(connect_timeout=seconds, read_timeout=seconds, **self._options)

    def _kill(self, session: int) -> None:
        """The server would go on with a statement whose client has left."""
        with suppress(pymysql.Error), closing(self._open(1)) as connection:
            connection.query(f"KILL {session:d}")


def _rows(cursor: SSCursor, sql: str, *values: str) -> list[tuple[Any, ...]]:
    cursor.execute(sql, values or None)
    return list(cursor.fetchall())


def _execute(cursor: SSCursor, sql: str, parameters: Sequence[Value]) -> None:
    """The server binds the parameters, so a % or ? inside a string stays as it is."""
    names = [f"@p{index}" for index in range(len(parameters))]
    cursor.execute(_STRICT)
    cursor.execute("PREPARE statement FROM %s", [sql])
    if names:
        cursor.execute(
            "SET " + ", ".join(f"{name} = %s" for name in names), [*map(_like_a_literal, parameters)]
        )
    cursor.execute("EXECUTE statement" + (f" USING {', '.join(names)}" if names else ""))


def _like_a_literal(value: Value) -> object:
    """The driver would send 0.1 as a DOUBLE, which makes all arithmetic with it inexact."""
    if isinstance(value, int) and abs(value) >= 10**_MAX_DIGITS:
        raise ToolError(
            f"MySQL has no whole numbers of over {_MAX_DIGITS} digits.", "Only a text column can hold it."
        )
    if isinstance(value, float) and abs(value) < 10**_MAX_DIGITS:
        exact = Decimal(str(value))
        if len(f"{exact:f}".partition(".")[2]) <= _MAX_DECIMALS:
            return exact
    return value


def _altered_values(cursor: SSCursor) -> list[str]:
    """Strict mode only warns in a query or with IGNORE, as when it takes the text 'abc' for the number 0."""
    warnings = _rows(cursor, "SHOW WARNINGS LIMIT 65535") if cursor.warning_count else []
    return [text for level, code, text in warnings if level == "Warning" and code in _VALUE_ALTERED][:3]


def _require_rollback(cursor: SSCursor) -> None:
    """A trigger can write to a table that the login cannot see. Only a rollback tells if it is InnoDB."""
    if not cast(_Connection, cursor.connection).is_idle():
        return
    with suppress(pymysql.Error):  # which would hide the statement's own error
        cursor.execute("SAVEPOINT probe")
        cursor.execute("ROLLBACK TO probe")
        if any(code == _NOT_ROLLED_BACK for _, code, _ in _rows(cursor, "SHOW WARNINGS LIMIT 1")):
            raise UnknownOutcomeError(
                "A trigger or function changed a table that is not InnoDB. That cannot be counted or undone."
                " The rest of the statement was rolled back.",
                "Do not repeat it. An administrator can convert the table.",
            )


def _count_changes(cursor: SSCursor) -> int:
    """Only InnoDB's own count includes cascades."""
    cursor.execute("SET sql_select_limit = DEFAULT")  # the statement may have lowered it
    if {value for _, value in _rows(cursor, _TOUCHED)} == {"0"}:
        return 0
    # The table is a cache, renewed after 0.1 s without readers. A row is fresh if it shows this very query.
    while not (rows := _rows(cursor, _CHANGED, secrets.token_hex(8))):  # the deadline ends the wait
        time.sleep(random.uniform(0.11, 0.3))
    return int(rows[0][0])
