"""Reading and checking a whole journal."""

import logging
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, get_args

from msgspec import Struct

from tukang.core.masking import masked
from tukang.core.status import Status, status_of
from tukang.errors import JournalError, RunError, UsageError
from tukang.events import Outcome, Pending, Stored
from tukang.journal.sql import wholes
from tukang.journal.sql.chain import HEAD_COLUMNS, Head, head_of
from tukang.journal.sql.journal import SQLJournal
from tukang.journal.sql.records import decode_event

_PAGE = 200
_GOING_ON = "status IN ('submitted', 'running', 'ready')"


class Summary(Struct):
    id: str
    status: Status
    started: float
    updated: float
    events: int
    principal: str | None
    prompt: str


def runs(
    journal: SQLJournal,
    limit: int = 20,
    status: str | None = None,
    principal: str | None = None,
    before: str | None = None,
) -> list[Summary]:
    """The newest first, or those older than the run `before`."""
    is_live = status in ("running", "interrupted")
    where, values = _where(
        {
            "status IN ('submitted', ?)" if is_live else "status = ?": "running" if is_live else status,
            "principal = ?": principal,
            "number < (SELECT number FROM runs WHERE id = ?)": before,
        }
    )
    query = (
        "SELECT id, status, started, updated, length, principal, prompt FROM runs"
        f" WHERE status != 'pruned'{where} ORDER BY number DESC LIMIT ?"
    )
    with journal.database.reading() as connection:
        rows = list(connection.execute(query, (*values, 2**31 if is_live else limit)))
    owned = journal.owned([run_id for run_id, standing, *_ in rows if standing == "running"])
    found = [Summary(run_id, status_of(standing, run_id in owned), *rest) for run_id, standing, *rest in rows]
    return [run for run in found if status in (None, run.status)][:limit]


def unfinished(journal: SQLJournal) -> list[str]:
    """The runs that could go on, and that nobody is working on."""
    with journal.database.reading() as connection:
        query = (
            f"SELECT number, id FROM runs WHERE {_GOING_ON} UNION SELECT number, id FROM runs WHERE due <= ?"
        )
        found = [run_id for _, run_id in connection.execute(f"{query} ORDER BY 1", (time.time(),))]
    owned = journal.owned(found)
    return [run_id for run_id in found if run_id not in owned]


def count_in_flight(journal: SQLJournal) -> int:
    """The runs that could go on, whether or not somebody is working on them."""
    with journal.database.reading() as connection:
        return int(connection.execute(f"SELECT count(*) FROM runs WHERE {_GOING_ON}").fetchone()[0])


def events_after(journal: SQLJournal, run_id: str, position: int) -> list[Stored]:
    """A run's events past that position, from 0, as they may be shown."""
    return [masked(event) for event in journal.load(run_id, position + 1)]


class Asked(NamedTuple):
    """A question, with the principal of its run and the start of the prompt."""

    question: Pending
    principal: str | None
    prompt: str


def inbox(journal: SQLJournal, limit: int) -> list[Asked]:
    """The questions that wait, oldest run first. Their runs are verified only when one is decided."""
    return _questions(journal, "waiting ORDER BY run, position LIMIT ?", limit)


def pending(journal: SQLJournal, limit: int = 1_000) -> list[Pending]:
    return [asked.question for asked in inbox(journal, limit)]


def question(journal: SQLJournal, question_id: str) -> Pending:
    """A question by its id, whether or not it still waits."""
    for asked in _questions(journal, "questions.id = ?", question_id):
        if asked.question.id == question_id:
            return asked.question
    raise RunError(f"No call has been pending under the id {question_id!r}.")


def _questions(journal: SQLJournal, condition: str, value: Any) -> list[Asked]:
    query = (
        "SELECT body, runs.id, principal, prompt FROM questions JOIN events USING (run, position)"
        f" JOIN runs ON number = run WHERE {condition}"
    )
    with journal.database.reading() as connection:
        rows = list(connection.execute(query, (value,)))
    found = []
    for body, run_id, principal, prompt in rows:
        try:
            if isinstance(event := decode_event(body, run_id), Pending):
                found.append(Asked(masked(event), principal, prompt))
        except JournalError as error:  # It must not hide the others.
            logging.getLogger("tukang").warning("A waiting call is left out. %s", error)
    return found


def histories(
    journal: SQLJournal, run_id: str | None = None, principal: str | None = None, since: float | None = None
) -> Iterator[list[Stored]]:
    """The events of each run that matches, oldest first. Raises at the end if any was altered."""
    found = heads(journal, {"id = ?": run_id, "principal = ?": principal, "updated >= ?": since})
    return (events for _, events in sound_runs(journal, found) if events)


def sound_runs(journal: SQLJournal, found: Iterable[Head]) -> Iterator[tuple[Head, list[Stored]]]:
    """One altered run must not keep the others from an audit."""
    problems = []
    for head in found:
        try:
            events = _events(journal, head)
        except JournalError as error:
            problems.append(str(error))
        else:
            yield head, events
    if problems:
        raise JournalError("\n".join([f"{len(problems)} runs were left out:", *problems[:20]]))


class Filter(Struct, frozen=True):
    run_id: str | None = None
    principal: str | None = None
    since: float | None = None
    until: float | None = None
    tool: str | None = None
    types: Sequence[str] = ()
    outcome: str | None = None

    def __post_init__(self) -> None:
        _check_among("type", self.types, [kind.type for kind in get_args(Stored)])
        _check_among("outcome", [self.outcome] if self.outcome else [], get_args(Outcome))

    def admits(self, event: Stored) -> bool:
        return (
            (self.since or 0) <= event.at < (math.inf if self.until is None else self.until)
            and (not self.types or event.type in self.types)
            and self.tool in (None, getattr(event, "tool", None))
            and self.outcome in (None, getattr(event, "outcome", None))
        )


def _check_among(what: str, given: Sequence[str], known: Sequence[str]) -> None:
    if unknown := set(given) - set(known):
        raise UsageError(f"There is no {what} {min(unknown)!r}. There are: {', '.join(known)}.")


def records(journal: SQLJournal, wanted: Filter) -> Iterator[Stored]:
    for events in histories(journal, wanted.run_id, wanted.principal, wanted.since):
        yield from map(masked, filter(wanted.admits, events))


def verify(journal: SQLJournal) -> tuple[int, int, list[str]]:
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
            count += len(_events(journal, head))
            sound += head.status != "pruned"
        except JournalError as error:
            problems.append(str(error))
    return sound, count, problems


def _events(journal: SQLJournal, head: Head) -> list[Stored]:
    with journal.database.reading() as connection:  # The run may have moved on, so its head is read again.
        head = head_of(connection, head.id) or head
        events, _ = journal.chain.verified(connection, head)
        return [wholes.filled_in(connection, journal.chain, head, event) for event in events]


def heads(journal: SQLJournal, conditions: dict[str, Any]) -> Iterator[Head]:
    """A page at a time, so that no transaction stays open while the caller works."""
    where, values = _where(conditions)
    query = f"SELECT {HEAD_COLUMNS} FROM runs WHERE number > ?{where} ORDER BY number LIMIT {_PAGE}"
    page = [Head(0, "", "", 0, False, b"")]
    while page:
        with journal.database.reading() as connection:
            page = [Head(*row) for row in connection.execute(query, (page[-1].number, *values))]
        yield from page


def _where(conditions: dict[str, Any]) -> tuple[str, list[Any]]:
    given = {sql: value for sql, value in conditions.items() if value is not None}
    return "".join(f" AND {sql}" for sql in given), list(given.values())
