"""What the database engines share: their interface, their limits, and the shape of a result."""

import math
import os
import socket
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Protocol

from tukang.errors import ToolError, UnknownOutcomeError
from tukang.toolkit.database.schema import Tables

Value = str | int | float | bool | None
Result = dict[str, Any]

MAX_VALUE = 10_000  # characters shown of one value
MAX_RESULT = 1_000_000  # characters in all rows
MAX_LOADED = 1_000_000  # bytes of a value or row, where the engine cannot shorten it for us
MAX_COLUMNS = 20_000  # in a schema
ONLY_ROWS = "Only one INSERT, UPDATE or DELETE can be run."


@dataclass(frozen=True)
class Limits:
    rows: int
    changed_rows: int
    seconds: float

    def too_slow(self) -> ToolError:
        return ToolError(
            f"The statement was stopped after {self.seconds:g} seconds. Nothing was changed.",
            "Narrow it with WHERE, or join fewer tables.",
        )

    def check_changed(self, count: int) -> None:
        if count > self.changed_rows:
            raise ToolError(
                f"The statement would change more than {self.changed_rows} rows, counting triggers,"
                " cascades and replaced rows. It was rolled back, and nothing was changed.",
                "Check its WHERE clause.",
            )


class Engine(Protocol):
    """Each call has a connection of its own, so no setting or lock outlives it."""

    dialect: str
    placeholders: str

    def tables(self) -> Tables: ...
    def query(self, sql: str, parameters: Sequence[Value]) -> Result: ...
    def write(self, sql: str, parameters: Sequence[Value]) -> int: ...


def collect(columns: list[str], rows: Iterable[Sequence[Any]], limit: int, width: int = MAX_VALUE) -> Result:
    """The first rows. It takes at most one more, to learn whether there are others."""
    kept: list[list[Value]] = []
    size = 0
    for row in rows:
        if len(kept) == limit or size > MAX_RESULT:
            note = f"Only the first {len(kept)} rows are shown. For totals use SUM, COUNT or GROUP BY."
            return {"incomplete": note, "columns": columns, "rows": kept}
        kept.append([_shown(value, width) for value in row])
        size += sum(len(str(value)) for value in kept[-1])
    return {"columns": columns, "rows": kept}


def _shown(value: object, width: int) -> Value:
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    text = f"\\x{value[:width].hex()}" if isinstance(value, bytes) else str(value)
    return text if len(text) <= width else f"{text[:width]}[cut after {width} characters]"


def too_large() -> ToolError:
    return ToolError("A value or row is too large to load.", "Leave out the large column.")


def lost_at_commit() -> UnknownOutcomeError:
    return UnknownOutcomeError(
        "The database did not confirm the commit, so the change may or may not have been made.",
        "Do not repeat it. Look with database_query.",
    )


@contextmanager
def hang_up_after(seconds: float, descriptor: int) -> Iterator[None]:
    """Cuts a connection at the deadline. A statement can lift the server's timeout, but not this."""

    def hang_up() -> None:
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    with socket.socket(fileno=os.dup(descriptor)) as line:
        timer = threading.Timer(seconds, hang_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
