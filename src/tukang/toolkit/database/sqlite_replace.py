"""Counts the rows that REPLACE removes. SQLite does not count them, and fires no trigger for them."""

import re
import secrets
import sqlite3
from collections.abc import Callable

_REPLACE = re.compile(r"\bREPLACE\b(?!\s*\()", re.IGNORECASE)  # not the function of that name


def counting_replaced(connection: sqlite3.Connection, sql: str, written: set[str]) -> Callable[[], int]:
    """Call the result after the statement. A row was replaced if it is missing, and no DELETE took it."""
    schema = connection.execute("SELECT tbl_name, sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
    folded = {name.lower() for name in written}
    if not any(map(_REPLACE.search, [sql, *(text for name, text in schema if name.lower() in folded)])):
        return lambda: 0  # which spares reading whole tables
    ordinary = connection.execute("SELECT name FROM pragma_table_list WHERE type = 'table'").fetchall()
    tables = [
        f'main."{name.replace('"', '""')}"' for (name,) in ordinary if name in written - {"sqlite_master"}
    ]

    def rows() -> int:
        return sum(connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables)

    expected = rows()

    def expect(more: int) -> None:
        nonlocal expected
        expected += more

    secret = f"count_{secrets.token_hex(8)}"  # so that the statement cannot call it
    connection.create_function(secret, 1, expect)
    for index, table in enumerate(tables):
        for event, more in (("INSERT", 1), ("DELETE", -1)):
            connection.execute(
                f"CREATE TEMP TRIGGER {secret}_{event}_{index} AFTER {event} ON {table}"
                f" BEGIN SELECT {secret}({more}); END"
            )
    return lambda: expected - rows()
