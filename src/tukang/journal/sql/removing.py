"""Pruning whole runs, and erasing the content of one."""

import time

from tukang.core.erasing import without_content
from tukang.errors import RunError
from tukang.events import Erased
from tukang.journal.base import no_such_run
from tukang.journal.sql.audit import heads, sound_runs
from tukang.journal.sql.chain import ERASED, Head, head_of, rows_of
from tukang.journal.sql.database import Connection
from tukang.journal.sql.journal import SQLJournal
from tukang.journal.sql.records import encode_event
from tukang.journal.sql.tip import Entry, Tip

_ENDED = ("done", "failed", "cancelled")


def prune(journal: SQLJournal, before: float, dry_run: bool = False) -> int:
    """Empties the runs that ended before then, unless a run that stays rests on them.

    Each leaves a sealed entry, so that its id stays used. An altered run stays, since pruning would hide it.
    """
    old = list(heads(journal, {f"status IN {_ENDED} AND updated < ?": before}))
    pruned: set[int] = set()
    try:
        for head, _ in sound_runs(journal, reversed(old)):
            with journal.database.reading() if dry_run else journal.database.writing(False) as connection:
                if _is_spare(connection, head, pruned) and (dry_run or _empty(journal, connection, head)):
                    pruned.add(head.number)
    finally:
        if not dry_run:
            with journal.database.writing(True) as connection:
                connection.execute("DELETE FROM starts WHERE expires <= ?", (time.time(),))
                emptied = "SELECT number FROM runs WHERE length = 0"
                connection.execute(f"DELETE FROM questions WHERE run IN ({emptied})")
                connection.execute(f"DELETE FROM rests_on WHERE run IN ({emptied})")
            journal.tidy()
    return len(pruned)


def _is_spare(connection: Connection, head: Head, pruned: set[int]) -> bool:
    query = "SELECT run FROM rests_on JOIN runs ON number = run WHERE earlier = ? AND status != 'pruned'"
    return pruned.issuperset(later for (later,) in connection.execute(query, (head.number,)))


def _empty(journal: SQLJournal, connection: Connection, head: Head) -> bool:
    seal = journal.chain.seal(b"", head.number, head.id, "pruned", 0)
    if unchanged := connection.execute(
        "UPDATE runs SET status = 'pruned', length = 0, seal = ?, principal = NULL, prompt = '',"
        " conversation = NULL WHERE number = ? AND length = ?",
        (seal, head.number, head.length),
    ).rowcount:
        for table in ("events", "wholes", "notes"):
            connection.execute(f"DELETE FROM {table} WHERE run = ?", (head.number,))
    return bool(unchanged)


def erase(journal: SQLJournal, run_id: str, by: str) -> None:
    """Removes the content of a run that has ended, in either format. Its chain still verifies."""
    tip = Tip(journal.chain, run_id, None)
    with journal.database.writing(True) as connection:
        events, head = tip.read(connection, 0), head_of(connection, run_id)
        if head is None:
            raise no_such_run(run_id)
        if head.status not in _ENDED:
            raise RunError(f"Run {run_id!r} is still open. Let it end, or cancel it, before it is erased.")
        for position, event in enumerate(events):
            values = (encode_event(without_content(event)).decode(), ERASED, head.number, position)
            connection.execute("UPDATE events SET body = ?, salt = ? WHERE run = ? AND position = ?", values)
        connection.execute("DELETE FROM wholes WHERE run = ?", (head.number,))
        connection.execute("UPDATE runs SET principal = NULL, prompt = '' WHERE number = ?", (head.number,))
        mark = Erased(by, journal.chain.proof(rows_of(connection, head)), run_id=run_id, at=time.time())
        tip.write(connection, [Entry(mark, encode_event(mark))], None, 0)
    journal.tidy()
