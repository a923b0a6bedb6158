"""A view of a run with one row for each call, and those rows as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct

from tukang.core.calls import calls_in
from tukang.core.masking import masked
from tukang.display import visible
from tukang.errors import JournalError
from tukang.events import CallEnded, CallStarted, Decided, Pending, Started, Stored

# A spreadsheet would run these as a formula, or turn them into a number or a date.
_READ_AS_MORE_THAN_TEXT = re.compile(r"\s*[-=+@\uff1d\uff0b\uff0d\uff20]|[-\d.,/: ]+(e\d+)?$", re.IGNORECASE)


class CallRow(Struct):
    at: float
    run_id: str
    call_id: str
    principal: str | None
    tool: str
    arguments: Any
    """As judged or edited. The model's own text, if the call got no further than validation."""
    rule: str = ""
    approver: str = ""
    """Each person who decided on it, in order."""
    verdict: str = ""
    """The last of their verdicts."""
    attempts: int = 0
    outcome: str = ""
    """"waiting" while a question is open, and empty until there is a result."""


def rows_of(events: Sequence[Stored]) -> list[CallRow]:
    rows: list[CallRow] = []
    latest: dict[str, CallRow] = {}
    principal = events[0].principal if events and isinstance(events[0], Started) else None
    for event in map(masked, events):
        for call in calls_in(event):
            latest[call.id] = CallRow(event.at, event.run_id, call.id, principal, call.name, call.arguments)
            rows.append(latest[call.id])
        if row := latest.get(getattr(event, "call_id", "")):
            _note(row, event)
    return rows


def _note(row: CallRow, event: Stored) -> None:
    if isinstance(event, Decided) and not event.finding:  # What `reconcile=` finds is nobody's verdict.
        row.approver = f"{row.approver}, {event.by}" if row.approver else event.by
        row.verdict, row.outcome = event.verdict, "" if row.outcome == "waiting" else row.outcome
    elif isinstance(event, (Pending, CallStarted, CallEnded)):
        if event.arguments or isinstance(event, CallStarted):
            row.arguments = event.arguments
        row.rule = row.rule or event.rule
        row.attempts += isinstance(event, CallStarted)
        row.outcome = (
            event.outcome if isinstance(event, CallEnded) else "waiting" * isinstance(event, Pending)
        )


def as_csv(rows: Iterable[CallRow], problems: list[str]) -> Iterator[str]:
    """With a byte order mark, by which Excel knows UTF-8. If a run was altered, the last row says so."""
    yield "\ufeff" + _csv_line(["time", *CallRow.__struct_fields__[1:]])
    try:
        for row in rows:
            at, *cells = msgspec.structs.astuple(row)
            yield _csv_line([datetime.fromtimestamp(at, UTC).isoformat(), *map(_cell, cells)])
    except JournalError as error:
        yield _csv_line([_cell(f"INCOMPLETE: {error}")])
        problems.append(str(error))


def _cell(value: Any) -> str | int:
    if value is None or isinstance(value, int):
        return "" if value is None else value
    text = visible(value if isinstance(value, str) else msgspec.json.encode(value).decode())
    return f"'{text}" if _READ_AS_MORE_THAN_TEXT.match(text) else text


def _csv_line(cells: Sequence[str | int]) -> str:
    """All text is quoted, so that a spreadsheet that splits on semicolons finds no cell within a cell."""
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerow(cells)
    return line.getvalue()
