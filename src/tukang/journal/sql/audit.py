"""Reading and checking a whole journal."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from tukang.core.masking import masked
from tukang.core.status import status_of
from tukang.errors import JournalError, RunError, UsageError
from tukang.events import Consulted, Pending, Replied, Stored
from tukang.journal.base import Turn
from tukang.journal.pages import (
    ConversationSummary,
    Page,
    conversation_page,
    conversation_place,
    cursor_parts,
)
from tukang.journal.queries import Asked, Filter, Search, Summary, Totals
from tukang.journal.sql import labels as label_index
from tukang.journal.sql import wholes
from tukang.journal.sql.chain import HEAD_COLUMNS, Chain, Head, head_of
from tukang.journal.sql.database import Database
from tukang.journal.sql.records import decode_event
from tukang.journal.sql.search import conditions as search_conditions
from tukang.messages import Usage
from tukang.support.options import checked_count

type Walk[T] = Callable[[list[str]], Iterator[tuple[tuple[float, ...], T]]]
"""Gives items with their places, and lists the runs that it leaves out. Its filter was checked beforehand."""

_PAGE = 200
_SUMMARIES = "SELECT number, id, status, started, updated, length, principal, prompt, conversation FROM runs"
# These two are spelled as in the schema, or their indexes would not be used.
_GOING_ON = "status IN ('submitted', 'running', 'ready')"
_HALTED = "status IN ('paused', 'failed', 'cancelled')"
_BEHIND_ANOTHER = (
    "status = 'submitted' AND EXISTS (SELECT 1 FROM notes JOIN runs AS ahead ON ahead.id = name"
    " WHERE notes.conversation = runs.conversation AND topic = 'queue' AND ahead.status = 'submitted'"
    " AND ahead.started < runs.started)"
)
_STANDING: dict[str | None, str] = {
    "running": f"{_GOING_ON} AND status != 'ready'",
    "interrupted": f"{_GOING_ON} AND status = 'running'",
    "ready": f"{_GOING_ON} AND status = 'ready'",
    **{status: f"{_HALTED} AND status = '{status}'" for status in ("paused", "failed", "cancelled")},
    **{status: f"status = '{status}'" for status in ("done", "undone")},
    None: "status != 'pruned'",
}


def runs(
    journal: Tables,
    limit: int = 20,
    status: str | None = None,
    principal: str | None = None,
    before: str | None = None,
    labels: Mapping[str, str] | None = None,
    conversation: str | None = None,
    search: Search | None = None,
) -> Page[Summary]:
    """The newest first, or those older than the run `before`, which is also a page's `next`."""
    if status not in _STANDING:
        raise UsageError(f"There is no status {status!r}.")
    size, below = checked_count("limit", limit) + 1, None
    if before is not None:
        if not (rows := fetch(journal, "SELECT number FROM runs WHERE id = ?", before)):
            raise UsageError(f"There is no run {before!r} to list the runs before.")
        below = rows[0][0]
    found: list[Summary] = []
    conditions = about_runs(Filter(principal=principal, labels=labels, conversation=conversation))
    search = search or Search()
    conditions |= {"started >= ?": search.since, "started < ?": search.until}
    with journal.database.reading() as connection:
        ever_wider = search_conditions(connection, search)
    while len(found) < size:  # More than once only if runs drop out for having an owner, or none.
        where, values = where_all(conditions | {"number < ?": below})
        for matching, sought in ever_wider:
            query = f"{_SUMMARIES} WHERE {_STANDING[status]}{where}{matching} ORDER BY number DESC LIMIT ?"
            if len(rows := fetch(journal, query, *values, *sought, size)) == size:
                break
        found += [run for run in _summaries(journal, rows) if status in (None, run.status)]
        if len(rows) < size:
            break
        below = rows[-1][0]
    return Page(found[:limit], found[limit - 1].id if len(found) > limit else None)


def _summaries(journal: Tables, rows: Sequence[Any]) -> list[Summary]:
    owned = journal.owned([run_id for _, run_id, standing, *_ in rows if standing == "running"])
    return [
        Summary(run_id, status_of(standing, run_id in owned), *rest) for _, run_id, standing, *rest in rows
    ]


def conversations(
    journal: Tables, limit: int = 20, principal: str | None = None, before: str | None = None
) -> Page[ConversationSummary]:
    """Those that went on last come first. `before` takes a page's `next`."""
    where, values = where_all({"principal = ?": principal})
    query = (
        "SELECT latest.*, (SELECT count(*) FROM runs JOIN questions ON run = number"
        " WHERE waiting AND runs.conversation = latest.conversation) FROM ("
        " SELECT runs.conversation, principal, updated, id FROM notes JOIN runs ON id = value"
        f" WHERE topic = 'head' AND (updated, runs.conversation) < (?, ?) AND status != 'pruned'{where}"
        " ORDER BY updated DESC, runs.conversation DESC LIMIT ?) AS latest ORDER BY 3 DESC, 1 DESC"
    )
    rows = fetch(journal, query, *conversation_place(before), *values, checked_count("limit", limit) + 1)
    return conversation_page([ConversationSummary(*row) for row in rows], limit)


def turns(journal: Tables, conversation: str) -> list[Turn]:
    query = (
        "SELECT id, principal, EXISTS (SELECT 1 FROM questions WHERE waiting AND run = number)"
        " FROM runs WHERE conversation = ? ORDER BY number"
    )
    return [Turn(run_id, who, bool(waits)) for run_id, who, waits in fetch(journal, query, conversation)]


def usage(journal: Tables, wanted: Filter) -> Totals:
    """The runs with a record that matches, and the tokens in those records. Raises if any run was altered."""
    totals = Totals(0, Usage())
    for _, events in sound_runs(journal, heads(journal, about_runs(wanted))):
        totals.runs += bool(admitted := list(filter(wanted.admits, events)))
        for event in admitted:
            if isinstance(event, (Replied, Consulted)):
                totals.usage += event.usage
    return totals


def about_runs(wanted: Filter) -> dict[str, Any]:
    return {
        "id = ?": wanted.run_id,
        "principal = ?": wanted.principal,
        "updated >= ?": wanted.since,
        "conversation = ?": wanted.conversation,
        **label_index.conditions(wanted.labels),
    }


def unfinished(journal: Tables) -> list[str]:
    """The runs that could go on, and that nobody is working on."""
    query = (
        f"SELECT number, id FROM runs WHERE {_GOING_ON} AND NOT ({_BEHIND_ANOTHER})"
        " UNION SELECT number, id FROM runs WHERE due <= ? ORDER BY 1"
    )
    found = [run_id for _, run_id in fetch(journal, query, time.time())]
    owned = journal.owned(found)
    return [run_id for run_id in found if run_id not in owned]


def being_cancelled(journal: Tables) -> list[str]:
    """The runs with a cancel that nobody has acted on. An owner that is busy in a call does not look."""
    query = f"SELECT id FROM runs WHERE due IS NOT NULL AND {_GOING_ON}"
    return [run_id for (run_id,) in fetch(journal, query)]


def count_in_flight(journal: Tables) -> int:
    """The runs that could go on, whether or not somebody is working on them."""
    return int(fetch(journal, f"SELECT count(*) FROM runs WHERE {_GOING_ON}")[0][0])


def count_in_line(journal: Tables) -> int:
    """The submitted turns, in all conversations."""
    query = f"SELECT count(*) FROM runs WHERE {_GOING_ON} AND status = 'submitted' AND conversation != ''"
    return int(fetch(journal, query)[0][0])


def line_of(journal: Tables, run_id: str) -> list[str] | None:
    """The submitted turns of a run's conversation, in order, less any being cancelled. None outside one."""
    with journal.database.reading() as connection:
        found = connection.execute("SELECT conversation FROM runs WHERE id = ?", (run_id,)).fetchone()
        if not (found and found[0]):
            return None
        query = (
            "SELECT started, id FROM notes JOIN runs ON id = name"
            " WHERE notes.conversation = ? AND topic = 'queue' AND status = 'submitted' AND due IS NULL"
        )
        return [turn for _, turn in sorted(connection.execute(query, found))]


def events_after(journal: Tables, run_id: str, position: int) -> list[Stored]:
    """A run's events past that position, from 0, as they may be shown."""
    return [masked(event) for event in journal.load(run_id, position + 1)]


def inbox(journal: Tables, limit: int, after: str | None = None) -> Page[Asked]:
    """The questions that wait, oldest run first. Their runs are verified only when one is decided."""
    condition = "waiting AND (run, position) > (?, ?) ORDER BY run, position LIMIT ?"
    rows = _question_rows(journal, condition, *_place(after), checked_count("limit", limit) + 1)
    return Page(_questions(rows[:limit]), _cursor(*rows[limit - 1][:2]) if len(rows) > limit else None)


def pending(journal: Tables, limit: int = 1_000, after: str | None = None) -> Page[Pending]:
    page = inbox(journal, limit, after)
    return Page([asked.question for asked in page], page.next)


def question(journal: Tables, question_id: str) -> Pending:
    """A question by its id, whether or not it still waits."""
    for asked in _questions(_question_rows(journal, "questions.id = ?", question_id)):
        if asked.question.id == question_id:
            return asked.question
    raise RunError(f"No call has been pending under the id {question_id!r}.")


def _question_rows(journal: Tables, condition: str, *values: Any) -> list[Any]:
    query = (
        "SELECT run, position, body, runs.id, principal, prompt FROM questions"
        f" JOIN events USING (run, position) JOIN runs ON number = run WHERE {condition}"
    )
    return fetch(journal, query, *values)


def _questions(rows: Sequence[Any]) -> Iterator[Asked]:
    for _, _, body, run_id, principal, prompt in rows:
        try:
            if isinstance(event := decode_event(body, run_id), Pending):
                yield Asked(masked(event), principal, prompt)
        except JournalError as error:  # It must not hide the others.
            logging.getLogger("tukang").warning("A waiting call is left out. %s", error)


def histories(journal: Tables, wanted: Filter | None = None) -> Iterator[list[Stored]]:
    """The events of each run that matches, oldest first. Raises at the end if any was altered."""
    found = heads(journal, about_runs(wanted or Filter()))
    return (events for _, events in sound_runs(journal, found) if events)


def sound_runs(journal: Tables, found: Iterable[Head]) -> Iterator[tuple[Head, list[Stored]]]:
    """One altered run must not keep the others from an audit."""
    problems = []
    for head in found:
        try:
            events = sound_events(journal, head)
        except JournalError as error:
            problems.append(str(error))
        else:
            yield head, events
    if problems:
        raise JournalError(left_out(problems))


def left_out(problems: Sequence[str]) -> str:
    return "\n".join([f"{len(problems)} runs were left out:", *problems[:20]]) if problems else ""


def records(journal: Tables, wanted: Filter, after: str | None = None) -> Iterator[Stored]:
    """All that match, run by run. Raises at the end if any run was altered."""
    return all_of(_walk(journal, wanted, after))


def record_page(journal: Tables, wanted: Filter, limit: int, after: str | None = None) -> Page[Stored]:
    """A page of the events that match. `after` takes a page's `next`."""
    return page_of(_walk(journal, wanted, after), limit, _cursor)


def all_of[T](walk: Walk[T]) -> Iterator[T]:
    problems: list[str] = []
    yield from (item for _, item in walk(problems))
    if problems:
        raise JournalError(left_out(problems))


def page_of[T](walk: Walk[T], limit: int, cursor: Callable[..., str]) -> Page[T]:
    problems: list[str] = []
    found = list(islice(walk(problems), checked_count("limit", limit) + 1))
    following = cursor(*found[limit - 1][0]) if len(found) > limit else None
    return Page([item for _, item in found[:limit]], following, left_out(problems))


def _walk(journal: Tables, wanted: Filter, after: str | None) -> Walk[Stored]:
    return partial(_matching, journal, wanted, about_runs(wanted), _place(after))


def _matching(
    journal: Tables, wanted: Filter, conditions: dict[str, Any], after: tuple[int, int], problems: list[str]
) -> Iterator[tuple[tuple[int, int], Stored]]:
    for head in heads(journal, conditions, after[0] - 1):
        start = after[1] + 1 if head.number == after[0] else 0
        try:
            events = sound_events(journal, head, start)
        except JournalError as error:
            problems.append(str(error))
            continue
        for position, event in enumerate(events, start):
            if wanted.admits(event):
                yield (head.number, position), masked(event)


def verify(journal: Tables) -> tuple[int, int, list[str]]:
    """How many runs and records are sound, and what is wrong with the others."""
    with journal.database.reading() as connection:
        query = "SELECT (SELECT runs FROM journal), count(*), coalesce(max(number), 0) FROM runs"
        started, present, highest = connection.execute(query).fetchone()
        query = "SELECT count(*) FROM events WHERE run NOT IN (SELECT number FROM runs)"
        (strays,) = connection.execute(query).fetchone()
    problems = []
    if missing := max(started, highest) - present:
        problems.append(f"{missing} of {max(started, highest)} runs are missing, and were not pruned.")
    if strays:
        problems.append(f"{strays} records belong to no run.")
    sound = count = 0
    for head in heads(journal, {}):
        try:
            count += len(sound_events(journal, head))
            sound += head.status != "pruned"
        except JournalError as error:
            problems.append(str(error))
    return sound, count, problems


def sound_events(journal: Tables, head: Head, start: int = 0) -> list[Stored]:
    with journal.database.reading() as connection:  # The run may have moved on, so its head is read again.
        head = head_of(connection, head.id) or head
        events, _ = journal.chain.verified(connection, head, start)
        return [wholes.filled_in(connection, journal.chain, head, event) for event in events]


def heads(journal: Tables, conditions: dict[str, Any], above: int = 0) -> Iterator[Head]:
    """A page at a time, so that no transaction stays open while the caller works."""
    where, values = where_all(conditions)
    query = f"SELECT {HEAD_COLUMNS} FROM runs WHERE number > ?{where} ORDER BY number LIMIT {_PAGE}"
    while page := [Head(*row) for row in fetch(journal, query, above, *values)]:
        yield from page
        above = page[-1].number


def where_all(conditions: dict[str, Any]) -> tuple[str, list[Any]]:
    given = {sql: value for sql, value in conditions.items() if value is not None}
    return "".join(f" AND {sql}" for sql in given), list(given.values())


def fetch(journal: Tables, query: str, *values: Any) -> list[Any]:
    with journal.database.reading() as connection:
        return list(connection.execute(query, values))


def _cursor(run: int, position: int) -> str:
    """A place, not a row, so it holds when that call is decided or that run is pruned."""
    return f"{run}-{position}"


def _place(cursor: str | None) -> tuple[int, int]:
    run, position = cursor_parts(r"([0-9]{1,18})-([0-9]{1,9})", "0-0" if cursor is None else cursor)
    return int(run), int(position)


class Tables:
    """What these queries need of a SQL journal. They make it a `StoredJournal`."""

    database: Database
    chain: Chain
    is_shared = False

    def owned(self, run_ids: Sequence[str]) -> set[str]:
        """Those that have a live owner."""
        raise NotImplementedError

    def load(self, run_id: str, start: int = 0) -> list[Stored]:
        raise NotImplementedError

    runs = runs
    conversations = conversations
    usage = usage
    inbox = inbox
    question = question
    events_after = events_after
    records = records
    record_page = record_page
    unfinished = unfinished
    being_cancelled = being_cancelled
    line_of = line_of
    count_in_line = count_in_line
    count_in_flight = count_in_flight
