"""PostgreSQL. A query is a cursor in a read-only transaction, and a write is a prepared statement."""

import math
import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from typing import Any

import psycopg
from psycopg.sql import Literal
from psycopg.types.numeric import Int4, Int8

from tukang import confidential
from tukang.core.context import Context
from tukang.core.decision import Decision
from tukang.errors import ToolError
from tukang.support.urls import postgres_options
from tukang.toolkit.database import engine
from tukang.toolkit.database.engine import Limits, Result, Value
from tukang.toolkit.database.schema import Tables, gathered

_PLAIN_TYPES = {16, 20, 21, 23, 700, 701}  # booleans, integers and floats; the rest come as text
_FETCHED = 4_000_000  # characters in one fetch
# Membership counts, since one SELECT can take on any role that the login belongs to.
_PRIVILEGED = """
SELECT rolname FROM pg_catalog.pg_roles WHERE pg_catalog.pg_has_role(session_user, oid, 'MEMBER') AND (
  rolsuper OR rolcreaterole OR rolreplication OR rolname IN
  ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program', 'pg_signal_backend'))
ORDER BY rolname = session_user DESC"""
_LIMITED_LOGIN = (
    "An administrator can create a limited one: CREATE ROLE agent LOGIN PASSWORD '…';"
    " GRANT SELECT ON ALL TABLES IN SCHEMA public TO agent; (for writes, also grant INSERT, UPDATE, DELETE)"
)
# An enum can stand behind an array or a domain.
_COLUMNS = f"""
SELECT c.oid::regclass::text, obj_description(c.oid, 'pg_class'), quote_ident(attname),
  format_type(atttypid, atttypmod) || coalesce(' ENUM(' || (
    SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum
    WHERE enumtypid IN (t.oid, t.typelem, t.typbasetype)) || ')', ''),
  col_description(c.oid, attnum)
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_namespace n ON n.oid = relnamespace
  JOIN pg_type t ON t.oid = atttypid
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND attnum > 0 AND NOT attisdropped
  AND nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(n.oid, 'USAGE')
  AND has_column_privilege(c.oid, attnum, 'SELECT')
ORDER BY 1, attnum LIMIT {engine.MAX_COLUMNS}"""
_CONSTRAINTS = f"""
SELECT conrelid::regclass::text, pg_get_constraintdef(oid, true) FROM pg_constraint
WHERE contype IN ('p', 'f', 'c') AND conparentid = 0 AND conrelid != 0 AND NOT EXISTS (
  SELECT FROM unnest(conkey) AS number WHERE NOT has_column_privilege(conrelid, number, 'SELECT'))
ORDER BY 1, contype DESC, conkey LIMIT {engine.MAX_COLUMNS}"""
# These statistics include triggers and cascades, and behind a pooler also other clients' recent work.
_WRITTEN = """
SELECT relid, schemaname, n_tup_ins + n_tup_upd + n_tup_del FROM pg_catalog.pg_stat_xact_all_tables
WHERE n_tup_ins + n_tup_upd + n_tup_del > 0 AND schemaname != 'pg_toast'"""
_UNCOUNTED = """
SELECT NOT current_setting('track_counts')::bool OR EXISTS (
  SELECT FROM pg_locks JOIN pg_foreign_table ON ftrelid = relation
  WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock')"""
_TOKEN = re.compile(
    r"""--[^\r\n]* | /\* | [eE]'(?:[^'\\]|\\.|'')*+' | '[^']*' | "[^"]*" | (\$\w*\$).*?\1 | \w[\w$]* | \S""",
    re.DOTALL | re.VERBOSE,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")
# An id names one transaction only within one life of one server: after a crash or failover, an id that never
# reached the disk is given out again. When a backend crashes the start time stays, but statistics are reset.
_LIFE = """(SELECT extract(epoch FROM pg_catalog.pg_postmaster_start_time())::text || '/'
  || extract(epoch FROM stats_reset)::text FROM pg_catalog.pg_stat_archiver)"""
_TRANSACTION = f"SELECT txid_current() || ' ' || {_LIFE}"
_STATUS = f"SELECT CASE WHEN {_LIFE} = %s THEN pg_catalog.txid_status(%s::bigint) END"
_UNTRACEABLE = "untraceable"


class Postgres:
    dialect = "PostgreSQL"
    placeholders = "$1, $2, …"

    def __init__(self, url: str, limits: Limits) -> None:
        self._options = postgres_options(url)
        self._options |= {"connect_timeout": math.ceil(limits.seconds), "client_encoding": "utf8"}
        self._limits = limits

    def tables(self) -> Tables:
        with self._connect(read_only=True) as connection:
            return gathered(connection.execute(_COLUMNS), connection.execute(_CONSTRAINTS))

    def query(self, sql: str, parameters: Sequence[Value]) -> Result:
        sql, limit = _without_ending(sql), self._limits.rows
        _, values = _typed(sql, parameters)
        with self._connect(read_only=True) as connection:
            # Declaring a cursor runs nothing, but proves that the text is one query, and gives its columns.
            with psycopg.RawServerCursor(connection, "probe") as cursor:
                columns = cursor.execute(sql, values).description or []
            if not columns:
                raise ToolError("The query has no columns.")
            # The server shortens the values, so that a huge one never gets here.
            width = max(100, min(engine.MAX_VALUE, _FETCHED // (len(columns) * (limit + 1))))
            names = [f"c{index}" for index in range(len(columns))]
            shown = [
                name if column.type_code in _PLAIN_TYPES else f"left({name}::text, {width + 1})"
                for name, column in zip(names, columns, strict=True)
            ]
            shortened = f"SELECT {', '.join(shown)} FROM ({sql}\n) AS q({', '.join(names)})"
            with psycopg.RawServerCursor(connection, "result") as cursor:
                rows = cursor.execute(shortened, values).fetchmany(limit + 1)
            return engine.collect([column.name for column in columns], rows, limit, width)

    def write(self, sql: str, parameters: Sequence[Value], keep: Callable[[str], None] | None = None) -> int:
        types, values = _typed(sql, parameters)
        with self._connect(read_only=False) as connection:
            before = {table: count for table, _, count in connection.execute(_WRITTEN)}
            name = f"change_{secrets.token_hex(8)}"
            # PREPARE takes no DDL, DO, CALL or COMMIT, and the binary protocol takes no second statement.
            try:
                connection.execute(f"PREPARE {name}{_listed(types)} AS {sql}", binary=True)
            except psycopg.errors.SyntaxError as error:
                raise ToolError(_message(error), engine.ONLY_ROWS) from None
            literals = [Literal(value).as_string(connection) for value in values]
            # EXPLAIN ANALYZE runs it without sending us the rows of a RETURNING clause.
            connection.execute(f"EXPLAIN (ANALYZE, TIMING OFF) EXECUTE {name}{_listed(literals)}")
            connection.execute("SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL search_path = pg_catalog, pg_temp")
            connection.execute(f"DEALLOCATE {name}")
            changed = _count_changes(connection, before)
            self._limits.check_changed(changed)
            if keep:
                keep(_transaction(connection))
            try:
                # We then hang up inside a transaction, so a pooler drops the session with whatever locks
                # and settings the statement left in it, and does not hand it to another client.
                connection.execute("COMMIT AND CHAIN")
            except psycopg.Error as error:
                if connection.closed or error.sqlstate is None:
                    raise engine.lost_at_commit() from error
                raise
            return changed

    def reconcile(self, _: dict[str, Any], context: Context) -> Decision | None:
        if context.kept in (None, _UNTRACEABLE):
            return None
        if not context.kept:
            return Decision("approve", reason="It stopped before its commit.")
        number, life = context.kept.split(" ")
        deadline = time.monotonic() + self._limits.seconds / 2
        with self._connect(read_only=True) as connection:
            while True:
                [(status,)] = connection.execute(_STATUS, (life, number))
                if status != "in progress" or time.monotonic() > deadline:
                    break
                time.sleep(0.02)  # The commit may be on its way, or the server yet to see that we hung up.
        if status not in ("committed", "aborted"):
            return None
        return Decision(
            "confirm" if status == "committed" else "approve", reason=f"Transaction {number} {status}."
        )

    @contextmanager
    def _connect(self, *, read_only: bool) -> Iterator[psycopg.Connection[Any]]:
        seconds = self._limits.seconds
        deadline = math.inf
        try:
            with (
                closing(psycopg.connect(**self._options, prepare_threshold=None)) as connection,
                engine.hang_up_after(seconds + 0.2, connection.fileno()),
            ):
                deadline = time.monotonic() + seconds
                connection.read_only = read_only
                if role := connection.execute(_PRIVILEGED).fetchone():
                    raise ToolError(
                        f"The login has the powers of the role {role[0]}, so it is refused.", _LIMITED_LOGIN
                    )
                connection.execute(f"SET LOCAL statement_timeout = {math.ceil(seconds * 1000)}")
                connection.execute("SET LOCAL extra_float_digits = 3")  # a lower setting rounds floats
                # The server stops work once we hang up. Servers before 14, or on Windows, cannot.
                with suppress(psycopg.DataError, psycopg.ProgrammingError), connection.transaction():
                    connection.execute("SET LOCAL client_connection_check_interval = 500")
                yield connection
        except psycopg.Error as error:
            if time.monotonic() >= deadline:
                raise self._limits.too_slow() from None
            raise ToolError(_message(error)) from None


def _without_ending(sql: str) -> str:
    """Without the semicolons and comments at its end, so that it can stand inside another query."""
    position = end = 0
    while token := _TOKEN.search(sql, position):
        position, depth = token.end(), int(token[0] == "/*")
        if not (depth or token[0].startswith((";", "--"))):
            end = position
        while depth:  # Comments nest.
            if not (mark := _COMMENT_MARK.search(sql, position)):
                return sql
            position, depth = mark.end(), depth + (1 if mark[0] == "/*" else -1)
    return sql[:end]


def _count_changes(connection: psycopg.Connection[Any], before: dict[int, int]) -> int:
    """A change to the catalog is DDL or a TRUNCATE inside a function, whose rows cannot be counted."""
    added = [(schema, count - before.get(table, 0)) for table, schema, count in connection.execute(_WRITTEN)]
    [(uncounted,)] = connection.execute(_UNCOUNTED)
    if uncounted or any(count and schema == "pg_catalog" for schema, count in added):
        raise ToolError(
            "The changes cannot be counted (DDL, a foreign table, or track_counts is off)."
            " They were rolled back.",
            engine.ONLY_ROWS,
        )
    return sum(count for _, count in added)


def _transaction(connection: psycopg.Connection[Any]) -> str:
    """A login that may not ask can still write."""
    name = None
    with suppress(psycopg.ProgrammingError, psycopg.NotSupportedError), connection.transaction():
        [(name,)] = connection.execute(_TRANSACTION)
    return name or _UNTRACEABLE


def _typed(sql: str, parameters: Sequence[Value]) -> tuple[list[str], list[object]]:
    """The types and values to bind. Left to guess, the server would round 0.4 in `cents * $1` to 0."""
    # The server overlooks a spare parameter once it is told its type.
    used = set(re.findall(r"\$0*(\d+)", sql))
    if spare := [number for number in range(1, len(parameters) + 1) if str(number) not in used]:
        raise ToolError(f"The statement has no ${spare[0]}.")
    typed = [_like_a_literal(value) for value in parameters]
    return [kind for kind, _ in typed], [value for _, value in typed]


def _like_a_literal(value: Value) -> tuple[str, object]:
    match value:
        case bool():
            return "boolean", value
        case int() if -(2**31) <= value < 2**31:
            return "integer", Int4(value)
        case int() if -(2**63) <= value < 2**63:
            return "bigint", Int8(value)
        case int():
            return "numeric", Decimal(value)
        case float():
            return "numeric", Decimal(str(value))
    return "unknown", value  # text takes the type that its place calls for, such as a date


def _listed(items: list[str]) -> str:
    return f"({', '.join(items)})" if items else ""


def _message(error: psycopg.Error) -> str:
    return confidential.scrub_error((error.diag.message_primary or str(error))[:1000])
