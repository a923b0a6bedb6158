"""The audit log with one row for each call, in the order in which the calls were asked for."""

import heapq
from collections.abc import Iterator
from functools import partial
from typing import Any

from tukang.errors import JournalError
from tukang.journal.call_rows import CallRow, rows_of
from tukang.journal.pages import Page, cursor_parts
from tukang.journal.queries import Filter
from tukang.journal.sql import audit
from tukang.journal.sql.chain import HEAD_COLUMNS, Head

type _Place = tuple[float, int, int]


def calls(journal: audit.Tables, wanted: Filter, after: str | None = None) -> Iterator[CallRow]:
    """All that match. Raises at the end if any run was altered."""
    return audit.all_of(_walk(journal, wanted, after))


def call_page(journal: audit.Tables, wanted: Filter, limit: int, after: str | None = None) -> Page[CallRow]:
    """A page of the calls that match. `after` takes a page's `next`."""
    return audit.page_of(_walk(journal, wanted, after), limit, "{!r}_{}-{}".format)


def altered(journal: audit.Tables, wanted: Filter) -> str:
    """What is wrong with the runs that the filter could take in, on whichever page they would stand."""
    try:
        for _ in audit.sound_runs(journal, (head for _, head in _heads(journal, _conditions(wanted, 0)))):
            pass
    except JournalError as error:
        return str(error)
    return ""


def _walk(journal: audit.Tables, wanted: Filter, after: str | None) -> audit.Walk[CallRow]:
    place = _place(after)
    return partial(_matching, journal, wanted, _conditions(wanted, place[0]), place)


def _matching(
    journal: audit.Tables, wanted: Filter, conditions: dict[str, Any], after: _Place, problems: list[str]
) -> Iterator[tuple[_Place, CallRow]]:
    """No call comes before its run's start, so only the rows of overlapping runs are held at once."""
    held: list[tuple[_Place, CallRow]] = []
    since, until = wanted.since or 0, float("inf") if wanted.until is None else wanted.until
    for started, head in _heads(journal, conditions):
        while held and held[0][0][0] < started:
            yield heapq.heappop(held)
        try:
            rows = rows_of(audit.sound_events(journal, head))
        except JournalError as error:
            problems.append(str(error))
            continue
        for position, row in enumerate(rows):
            fits = wanted.tool in (None, row.tool) and wanted.outcome in (None, row.outcome)
            if fits and since <= row.at < until and (place := (row.at, head.number, position)) > after:
                heapq.heappush(held, (place, row))
    while held:
        yield heapq.heappop(held)


def _conditions(wanted: Filter, since: float) -> dict[str, Any]:
    """A run's times are not sealed, so only `verify` is sure to see a run that was moved out of the range."""
    bounds = {"updated >= ?": max(since, wanted.since or 0), "started < ?": wanted.until}
    return audit.about_runs(wanted) | bounds


def _heads(journal: audit.Tables, conditions: dict[str, Any]) -> Iterator[tuple[float, Head]]:
    where, values = audit.where_all(conditions)
    query = (
        f"SELECT started, {HEAD_COLUMNS} FROM runs WHERE status != 'pruned'{where} ORDER BY started, number"
    )
    return ((started, Head(*head)) for started, *head in audit.fetch(journal, query, *values))


def _place(cursor: str | None) -> _Place:
    at, rest = cursor_parts(r"([0-9]{1,12}\.[0-9]{1,20})_([0-9]{1,18}-[0-9]{1,9})", cursor or "0.0_0-0")
    run, position = rest.split("-")
    return float(at), int(run), int(position)
