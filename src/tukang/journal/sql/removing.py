"""Pruning whole runs, and erasing the content of one."""

import time

from tukang.core.erasing import without_content
from tukang.errors import RunError
from tukang.events import Erased
from tukang.journal.base import Entry, no_such_run
from tukang.journal.sql import ledger, search
from tukang.journal.sql.audit import heads, sound_runs
from tukang.journal.sql.chain import ERASED, HEAD_COLUMNS, Head, rows_of
from tukang.journal.sql.database import Connection
from tukang.journal.sql.journal import SQLJournal
from tukang.journal.sql.records import encode_event
from tukang.journal.sql.tip import Tip, encoded

_ENDED = ("done", "failed", "cancelled", "undone")
_AWAITED_HEADS = (
    "SELECT head.number FROM notes JOIN runs head ON head.id = notes.value WHERE topic = 'head' AND EXISTS"
    f" (SELECT 1 FROM runs WHERE runs.conversation = notes.conversation AND status NOT IN {_ENDED})"
)
"""The latest turns of conversations in which another turn has yet to go on."""


def prune(journal: SQLJournal, before: float, dry_run: bool = False) -> int:
    """Empties the runs that ended before then, unless a run that stays rests on them.

    Each leaves a sealed entry, so that its id stays used. An altered run stays, since pruning would hide it.
    """
    old = list(heads(journal, {f"status IN {_ENDED} AND updated < ?": before}))
    with journal.database.reading() as connection:
        spare = _spare(connection, {head.number for head in old})
    pruned: set[int] = set()
    try:
        for head, _ in sound_runs(journal, (head for head in reversed(old) if head.number in spare)):
            with journal.database.reading() if dry_run else journal.database.writing(False) as connection:
                if _is_spare(connection, head, spare) and (dry_run or _empty(journal, connection, head)):
                    pruned.add(head.number)
                else:
                    spare.discard(head.number)
    finally:
        if not dry_run:
            with journal.database.writing(True) as connection:
                ledger.sweep(connection)
                emptied = "SELECT number FROM runs WHERE length = 0"
                connection.execute(f"DELETE FROM questions WHERE run IN ({emptied})")
                connection.execute(f"DELETE FROM rests_on WHERE run IN ({emptied})")
            journal.tidy()
    return len(pruned)


def _spare(connection: Connection, old: set[int]) -> set[int]:
    """Turns can rest on each other in a ring, so this starts from those that stay."""
    bases: dict[int, list[int]] = {}
    for earlier, run in connection.execute(
        "SELECT earlier, run FROM rests_on JOIN runs ON number = run WHERE length > 0"
    ):
        bases.setdefault(run, []).append(earlier)
    staying = [run for run in bases if run not in old] + [
        run for (run,) in connection.execute(_AWAITED_HEADS)
    ]
    while staying:
        old.discard(run := staying.pop())
        staying += bases.pop(run, ())
    return old


def _is_spare(connection: Connection, head: Head, spare: set[int]) -> bool:
    """Asked again within the transaction, as a new turn may have come."""
    query = "SELECT run FROM rests_on JOIN runs ON number = run WHERE earlier = ? AND status != 'pruned'"
    return spare.issuperset(later for (later,) in connection.execute(query, (head.number,)))


def _empty(journal: SQLJournal, connection: Connection, head: Head) -> bool:
    seal = journal.chain.seal(b"", head.number, head.id, "pruned", 0)
    if unchanged := connection.execute(
        "UPDATE runs SET status = 'pruned', length = 0, seal = ?, principal = NULL, prompt = '',"
        " conversation = NULL WHERE number = ? AND length = ?",
        (seal, head.number, head.length),
    ).rowcount:
        for table in ("events", "wholes", "notes", "labels", "search"):
            connection.execute(f"DELETE FROM {table} WHERE run = ?", (head.number,))
    return bool(unchanged)


def erase(journal: SQLJournal, run_id: str, by: str) -> None:
    """Removes the content of a run that has ended, and of the later turns that rest on it, which echo it."""
    query = (
        "WITH RECURSIVE later (run) AS (SELECT number FROM runs WHERE id = ?"
        " UNION SELECT rests_on.run FROM rests_on JOIN later ON earlier = later.run)"
        f" SELECT {HEAD_COLUMNS} FROM runs JOIN later ON number = run"
        " WHERE status != 'pruned' ORDER BY number"
    )
    with journal.database.writing(True) as connection:
        if not (found := [Head(*row) for row in connection.execute(query, (run_id,))]):
            raise no_such_run(run_id)
        for head in found:
            if head.status not in _ENDED:
                raise RunError(
                    f"Run {head.id!r} is still open. Let it end, or cancel it, before it is erased."
                )
            _erase(journal, connection, head, by)
    journal.tidy()


def _erase(journal: SQLJournal, connection: Connection, head: Head, by: str) -> None:
    """In either format, the chain still verifies."""
    tip = Tip(journal.chain, head.id, None)
    for position, event in enumerate(tip.read(connection, 0)):
        values = (encode_event(without_content(event)).decode(), ERASED, head.number, position)
        connection.execute("UPDATE events SET body = ?, salt = ? WHERE run = ? AND position = ?", values)
    for table in ("wholes", "labels", "search"):
        connection.execute(f"DELETE FROM {table} WHERE run = ?", (head.number,))
    connection.execute("UPDATE runs SET principal = NULL, prompt = '' WHERE number = ?", (head.number,))
    search.index(connection, head.number, head.length)  # The names of its tools stay.
    mark = Erased(by, journal.chain.proof(rows_of(connection, head)), run_id=head.id, at=time.time())
    tip.write(connection, [encoded(Entry(mark))])
