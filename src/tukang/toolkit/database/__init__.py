"""The `Database` toolset: query and, if allowed, change a SQLite, PostgreSQL or MySQL/MariaDB database."""

import json
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, cast

from tukang.confidential import holds_secrets
from tukang.core.context import Context
from tukang.errors import MissingExtraError, ToolError, UsageError
from tukang.support.argument_text import well_formed
from tukang.support.options import check_switches, checked_count
from tukang.toolkit.database.engine import Engine, Limits, Result, Value
from tukang.toolkit.database.schema import Tables
from tukang.toolkit.database.sqlite import SQLite
from tukang.tools import Preview, Tool, tool
lazy from tukang.support.urls import without_driver
lazy from tukang.toolkit.database.mysql import MySQL
lazy from tukang.toolkit.database.postgres import Postgres

# A description is trusted and a schema is not, so it gets only names too short and plain to give orders.
_PLAIN_NAME = re.compile(r"(?=.{1,32}$)[A-Za-z0-9]+(?:_[A-Za-z0-9]+){0,3}")
_MAX_OUTLINE = 600
_NO_RUN = Context()
_NO_SUCH_NAME = re.compile(
    r"no such (column|table)|has no column|does not exist|doesn't exist|Unknown column"
)


class Database:
    """Tools for one SQL database. The engine itself keeps `database_query` from changing it.

    Args:
        url: `sqlite:///FILE`, `postgresql://…`, `mysql://…` or `mariadb://…`, also as SQLAlchemy writes them.
        write: Also offer `database_write`.
        read_url: Another login for the tools that read. MySQL and MariaDB need one with `write=True`.
        max_rows: The most rows that a query returns.
        max_changed_rows: A write that changes more rows is rolled back.
        timeout: Seconds for one statement.
    """

    @holds_secrets
    def __init__(
        self,
        url: str,
        write: bool = False,
        *,
        read_url: str | None = None,
        max_rows: int = 100,
        max_changed_rows: int = 100,
        timeout: float = 10.0,
    ) -> None:
        if not isinstance(timeout, int | float) or not 0 < timeout <= 86_400:
            raise UsageError("timeout must be a number of seconds above 0, and at most a day.")
        check_switches(write=write)
        limits = Limits(
            checked_count("max_rows", max_rows), checked_count("max_changed_rows", max_changed_rows), timeout
        )
        self._writer = _engine(url, limits)
        self._reader = _engine(read_url, limits) if read_url else self._writer
        if self._reader.dialect != self._writer.dialect:
            raise UsageError("url and read_url must name the same database.")
        if write and not read_url and self._writer.dialect == "MySQL":
            raise UsageError(
                "On MySQL and MariaDB a statement can leave a read-only transaction. With write=True,"
                " also give read_url, with a login that has only the SELECT privilege."
            )
        self._write = write
        # Only PostgreSQL can say later what became of a transaction.
        self._postgres = cast("Postgres", self._writer) if self._writer.dialect == "PostgreSQL" else None
        self._timeout = 3 * timeout + 10  # room to connect, and to stop the statement afterwards
        # The methods become tools, so that one given alone keeps its guards.
        for name in ("database_schema", "database_query", "database_write"):
            setattr(self, name, self._tool(name))

    def tools(self) -> Sequence[Tool[..., Any]]:
        """Offers the tools that read, and one that writes if that is allowed."""
        # A server is not asked for its tables here, since building an agent does no network I/O.
        outline = self._outline() if isinstance(self._reader, SQLite) else ""
        about = (
            f"Run one {self._reader.dialect} SELECT and get its rows. Use it for questions about the data."
            f" It cannot change anything. {outline or 'Get the table names from database_schema first.'}"
        )
        reading = [self._tool("database_query", description=about), self._tool("database_schema")]
        return [*reading, self._tool("database_write")] if self._write else reading

    def database_schema(self, table: str = "") -> str:
        """List the tables, with their columns and types. It shows no rows: for those use database_query.

        Args:
            table: Only tables with this in their name. Leave it out to list all.
        """
        tables = self._reader.tables()
        named = [name for name in tables if table.casefold() in name.casefold()]
        if not tables:
            return "[No tables found.]"
        lines = [f"{name}{tables[name]}" for name in named or tables]
        start = [] if named else ["[No table has that in its name. These are all the tables.]"]
        return "\n".join([*start, *lines, "[To get rows or totals, call database_query with a SELECT.]"])

    def database_query(self, sql: str, parameters: list[Value] | None = None) -> Result:
        """Run one SELECT and get its rows.

        Args:
            sql: One SELECT statement.
            parameters: Values for the placeholders in sql. Leave it out if there are none.
        """
        result = self._hinted(self._reader.query, sql, parameters)
        if not result["rows"] and re.search(r"\bwhere\b", sql, re.IGNORECASE):
            result["hint"] = (
                "No row matches. Before you rely on that, query a few rows without WHERE, to see the values."
            )
        return result

    def database_write(
        self, sql: str, parameters: list[Value] | None = None, context: Context = _NO_RUN
    ) -> Result:
        """Run one INSERT, UPDATE or DELETE. Not for reading, or for creating or dropping tables.

        Args:
            sql: One INSERT, UPDATE or DELETE statement.
            parameters: Values for the placeholders in sql. Leave it out if there are none.
        """
        if not self._write:
            raise ToolError("This database is read-only.")
        write = (
            partial(self._postgres.write, keep=context.keep_sync) if self._postgres else self._writer.write
        )
        return self._hinted(lambda *call: {"rows_changed": write(*call)}, sql, parameters)

    @holds_secrets
    def _tool(self, name: str, **options: Any) -> Tool[..., Any]:
        method: Callable[..., Any] = getattr(type(self), name).__get__(self)
        # A write is untrusted too: its errors can quote rows.
        options |= {"risk": "critical" if name == "database_write" else "low", "untrusted": True}
        if name != "database_schema":
            options |= {"resolve": _resolve, "preview": self._preview, "computed": True}
        if name == "database_write" and self._postgres:
            options |= {"reconcile": self._postgres.reconcile, "reconcile_after": 0}
        return tool(method, resource=self, timeout=self._timeout, **options)

    def _preview(self, arguments: dict[str, Any]) -> Preview:
        """The statement is not tried: a rollback does not undo all that one can do."""
        fields = {"Database": self._writer.dialect}
        if parameters := arguments.get("parameters"):
            fields["Parameters"] = json.dumps(parameters, ensure_ascii=False)
        return Preview(arguments["sql"], "code", fields)

    def _hinted(
        self, run: Callable[[str, list[Value]], Result], sql: str, parameters: list[Value] | None
    ) -> Result:
        _check(sql, parameters or [])
        try:
            return run(sql, parameters or [])
        except ToolError as error:
            if _NO_SUCH_NAME.search(str(error)):
                error.hint = f"{self._outline(sql)} database_schema lists every table and column.".strip()
                error.hint += " Double quotes are for names, and single quotes for text." * ('"' in sql)
            elif parameters and not error.hint:
                error.hint = f"Each parameter needs one placeholder in sql: {self._reader.placeholders}"
            raise

    def _outline(self, sql: str = "") -> str:
        """A short list of tables and columns, starting with the tables that `sql` names."""
        tables: Tables = {}
        with suppress(ToolError):
            tables = self._reader.tables()
        words = set(re.findall(r"\w+", sql.casefold()))
        shown: list[str] = []
        for name in sorted(
            filter(_PLAIN_NAME.fullmatch, tables), key=lambda name: name.casefold() not in words
        ):
            columns = [*filter(_PLAIN_NAME.fullmatch, tables[name].columns)][:20]
            entry = f"{name}({', '.join(columns + ['…'] * (len(columns) < len(tables[name].columns)))})"
            if len("; ".join([*shown, entry])) <= _MAX_OUTLINE:
                shown.append(entry)
        more = "; and more in database_schema" if len(shown) < len(tables) else ""
        return f"Tables: {'; '.join(shown)}{more}." if shown else ""


def _resolve(arguments: dict[str, Any]) -> dict[str, Any]:
    _check(arguments["sql"], arguments.get("parameters") or [])
    return {}


def _check(sql: str, parameters: list[Value]) -> None:
    # A driver would stop at a NUL, and so run less than a reviewer approved.
    if not sql.strip() or "\0" in sql:
        raise ToolError("The statement is empty or holds a NUL character.")
    for value in (sql, *parameters):
        if isinstance(value, str) and well_formed(value) != value:
            raise ToolError("The statement or a parameter holds half of a surrogate pair.")
        if isinstance(value, float) and not math.isfinite(value):  # SQLite would store NaN as NULL
            raise ToolError(f"A parameter is {value}, which is not a finite number.")


def _engine(url: str, limits: Limits) -> Engine:
    url = without_driver(str(url))
    scheme, _, rest = url.partition("://")
    if scheme == "sqlite" and rest.startswith("/"):
        return SQLite(rest[1:], limits)
    if scheme in ("postgresql", "postgres"):
        try:
            return Postgres(url, limits)
        except ImportError as error:
            raise MissingExtraError("PostgreSQL", "postgres") from error
    if scheme in ("mysql", "mariadb"):
        try:
            return MySQL(url, limits)
        except ImportError as error:
            raise MissingExtraError("MySQL", "mysql") from error
    raise UsageError("A database URL starts with sqlite:///, postgresql://, mysql:// or mariadb://.")
