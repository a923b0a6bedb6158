"""Erasing the content of runs. In either format, the chain still verifies."""

import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import batched
from typing import cast

from tukang.core.claims import digest_of
from tukang.core.erasing import erased
from tukang.core.notes import HEAD, OWNER
from tukang.errors import JournalError, RunError
from tukang.events import Erased, Started
from tukang.journal.base import Entry, no_such_run
from tukang.journal.erasure import ENDED, Erasure, Selection, with_echoes, without_echoes
from tukang.journal.sql import labels, ledger, search
from tukang.journal.sql.audit import Tables, fetch
from tukang.journal.sql.chain import ERASED, Head, head_of, rows_of
from tukang.journal.sql.database import Connection
from tukang.journal.sql.records import decode_event, encode_event
from tukang.journal.sql.tip import Tip, encoded

_BATCH = 200
"""Runs to a transaction, so that other writers get their turn."""
_UNSCRUBBED = "unscrubbed"
"""The topic of a note for each erased batch that the database's files may still hold."""
IS_WHOLE = (
    "status != 'pruned' AND coalesce("
    "(SELECT length(salt) FROM events WHERE events.run = number AND position = 0), 1) > 0"
)
AWAITED = (
    f"SELECT value FROM runs JOIN notes USING (conversation) WHERE topic = '{HEAD}' AND status NOT IN {ENDED}"
)
"""The latest turns of conversations in which another turn has yet to go on."""


def plan(journal: Tables, wanted: Selection) -> Erasure:
    """What `erase` would take in. It changes nothing."""
    with journal.database.reading() as connection:
        heads = sorted(cast(Head, head_of(connection, run)) for run in _chosen(connection, wanted))
    sound, altered = [], []
    for batch in batched(heads, _BATCH, strict=False):
        with journal.database.reading() as connection:
            for head in (cast(Head, head_of(connection, each.id)) for each in batch):  # It may have grown.
                try:
                    journal.chain.verified(connection, head)
                    sound.append(head)
                except JournalError as error:
                    altered.append(str(error))
    still_open = [head.id for head in sound if head.status not in ENDED]
    return Erasure([head.id for head in sound], sum(head.length for head in sound), still_open, altered)


def _chosen(connection: Connection, wanted: Selection) -> set[str]:
    def ids(condition: str, value: object) -> set[str]:
        query = f"SELECT id FROM runs WHERE {condition} AND {IS_WHOLE}"
        return {run for (run,) in connection.execute(query, (value,))}

    echoes = partial(_echoes, connection)
    if wanted.before is not None:
        old = ids(f"status IN {ENDED} AND updated < ?", wanted.before)
        return without_echoes(old - {run for (run,) in connection.execute(AWAITED)}, echoes)
    if wanted.run:
        if not (head := head_of(connection, wanted.run)):
            raise no_such_run(wanted.run)
        return with_echoes(ids("id = ?", head.id) | set(echoes(head.id)), echoes)
    column = "principal" if wanted.principal else "conversation"
    return with_echoes(ids(f"{column} = ?", wanted.principal or wanted.conversation), echoes)


def _echoes(connection: Connection, run_id: str) -> list[str]:
    query = f"SELECT id FROM labels JOIN runs ON number = labels.run WHERE label = ? AND {IS_WHOLE}"
    return [run for (run,) in connection.execute(query, (labels.source_key(run_id),))]


def erase(journal: Tables, wanted: Selection, by: str) -> Erasure:
    """Newest first, so that after a crash the same request finds the rest."""
    (found := plan(journal, wanted)).check(wanted)
    chosen = set(found.runs)
    with journal.database.writing(True) as connection:
        ledger.forget(connection, chosen, wanted.principal)
        for name in _named(connection, wanted):  # Pruned turns leave notes, and no run to find them by.
            _drop_if_empty(connection, name)
    for batch in batched(reversed(found.runs), _BATCH, strict=False):
        with journal.database.writing(True) as connection:
            names = set()
            for run_id in batch:
                if wanted.before is None and not chosen.issuperset(_echoes(connection, run_id)):
                    raise _went_on(run_id)
                names.add(_erase(journal, connection, run_id, by, wanted.principal))
            for name in filter(None, names):
                _drop_if_empty(connection, name)
            connection.execute(
                "INSERT INTO notes VALUES ('', ?, ?, '', NULL)", (_UNSCRUBBED, uuid.uuid4().hex)
            )
    return found


@contextmanager
def unscrubbed(journal: Tables) -> Iterator[bool]:
    """Whether the files are owed a scrub. If the block fails or is killed, they still are."""
    query = "FROM notes WHERE conversation = '' AND topic = ?"
    batches = list(fetch(journal, f"SELECT name {query}", _UNSCRUBBED))
    yield bool(batches)
    if batches:
        with journal.database.writing(False) as connection:
            for (name,) in batches:
                connection.execute(f"DELETE {query} AND name = ?", (_UNSCRUBBED, name))


def _named(connection: Connection, wanted: Selection) -> list[str]:
    if not wanted.principal:
        return [wanted.conversation] if wanted.conversation else []
    query = "SELECT conversation FROM notes WHERE topic = ? AND value = ?"
    return [name for (name,) in connection.execute(query, (OWNER, digest_of(wanted.principal)))]


def _erase(journal: Tables, connection: Connection, run_id: str, by: str, person: str | None) -> str | None:
    """Gives the name of the run's conversation."""
    head, tip = cast(Head, head_of(connection, run_id)), Tip(journal.chain, run_id, None)
    if head.status not in ENDED:
        raise _went_on(run_id)
    events = tip.read(connection, 0)
    if isinstance(events[-1], Erased):  # Another process was quicker.
        return None
    left, by = erased(events, by, person)
    for position, event in enumerate(left):
        values = (encode_event(event).decode(), ERASED, head.number, position)
        connection.execute("UPDATE events SET body = ?, salt = ? WHERE run = ? AND position = ?", values)
    for table in ("wholes", "labels", "search", "notes"):
        connection.execute(f"DELETE FROM {table} WHERE run = ?", (head.number,))
    connection.execute("UPDATE runs SET principal = NULL, prompt = '' WHERE number = ?", (head.number,))
    search.index(connection, head.number, head.length)  # The names of its tools stay.
    mark = Erased(by, journal.chain.proof(rows_of(connection, head)), run_id=run_id, at=time.time())
    tip.write(connection, [encoded(Entry(mark))])
    return cast(Started, events[0]).conversation


def _drop_if_empty(connection: Connection, name: str) -> None:
    """A client has no head. Its taint and doubts stay, since its model may still hold what caused them."""
    query = f"SELECT 1 FROM runs WHERE conversation = ? AND {IS_WHOLE} ORDER BY number LIMIT 1"
    if not connection.execute(query, (name,)).fetchone():
        connection.execute("UPDATE runs SET conversation = NULL WHERE conversation = ?", (name,))
        query = "DELETE FROM notes WHERE conversation = ? AND topic IN (?, ?)"
        connection.execute(query, (name, HEAD, OWNER))


def _went_on(run_id: str) -> RunError:
    return RunError(f"Run {run_id!r} went on while it was being erased. Ask again, to erase the rest.")


def erasers(journal: Tables) -> Counter[str]:
    """How many runs each person has erased."""
    query = "SELECT id, body FROM events JOIN runs ON number = run WHERE body LIKE ?"
    counts = Counter[str]()
    for run_id, body in fetch(journal, query, '{"type":"erased"%'):
        with suppress(JournalError):  # `verify` reports it.
            counts[cast(Erased, decode_event(body, run_id)).by] += 1
    return counts
