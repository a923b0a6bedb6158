"""Pruning whole runs."""

from tukang.journal.erasure import ENDED
from tukang.journal.sql import ledger
from tukang.journal.sql.audit import heads, sound_runs
from tukang.journal.sql.chain import Head
from tukang.journal.sql.database import Connection
from tukang.journal.sql.erasing import AWAITED
from tukang.journal.sql.journal import SQLJournal


def prune(journal: SQLJournal, before: float, dry_run: bool = False) -> int:
    """Empties the runs that ended before then, unless a run that stays rests on them.

    Each leaves a sealed entry, so that its id stays used. An altered run stays, since pruning would hide it.
    """
    old = list(heads(journal, {f"status IN {ENDED} AND updated < ?": before}))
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
    awaited = connection.execute(f"SELECT number FROM runs WHERE id IN ({AWAITED})")
    staying = [run for run in bases if run not in old] + [run for (run,) in awaited]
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
