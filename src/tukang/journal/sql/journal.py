"""A journal in SQL tables. A subclass supplies the database, and decides who owns a run."""

import asyncio
import os
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from tukang.confidential import add_secret
from tukang.errors import JournalError, RunBusyError, RunError, TukangError
from tukang.events import CallEnded, Decided, Finished, Pending, Resumed, Started, Stored
from tukang.journal.base import Quota
from tukang.journal.sql.chain import HEAD_COLUMNS, KEY_VARIABLE, Chain, Head, encode_event
from tukang.journal.sql.database import Connection, Database, Then, Writer
from tukang.support.threads import in_thread

FORMAT = 1
TABLES = """
CREATE TABLE runs (
    number {integer} PRIMARY KEY, id TEXT NOT NULL UNIQUE, status TEXT NOT NULL, length INTEGER NOT NULL,
    keyed BOOLEAN NOT NULL, seal {bytes} NOT NULL, started {real} NOT NULL, updated {real} NOT NULL,
    principal TEXT, prompt TEXT NOT NULL
);
CREATE INDEX runs_unfinished ON runs (number) WHERE status IN ('running', 'ready');
CREATE TABLE events (
    run {integer} NOT NULL, position INTEGER NOT NULL, body TEXT NOT NULL, hash {bytes} NOT NULL,
    PRIMARY KEY (run, position)
);
CREATE TABLE questions (
    id TEXT PRIMARY KEY, run {integer} NOT NULL, position INTEGER NOT NULL, call_id TEXT NOT NULL,
    waiting BOOLEAN NOT NULL
);
CREATE INDEX questions_waiting ON questions (run, position) WHERE waiting;
CREATE TABLE starts (bucket TEXT NOT NULL, expires {real} NOT NULL);
CREATE INDEX starts_by_bucket ON starts (bucket, expires);
CREATE TABLE journal (format INTEGER NOT NULL, runs {integer} NOT NULL);
INSERT INTO journal VALUES (1, 0)
"""
_LONGEST_DELAY = 0.01


def check_format(connection: Connection, name: str) -> None:
    found = connection.execute("SELECT format FROM journal").fetchone()
    if not found or not isinstance(found[0], int) or found[0] < 1:
        raise JournalError(f"The journal {name} is corrupt: it names no format. Restore it from a backup.")
    if found[0] > FORMAT:
        raise JournalError(
            f"The journal {name} has format {found[0]}, and this release reads up to {FORMAT}."
            " Upgrade tukang."
        )


class SQLJournal:
    def __init__(self, database: Database, key: str | None) -> None:
        key = os.environ.get(KEY_VARIABLE) if key is None else key
        add_secret(key)
        self.database = database
        self.chain = Chain(key)
        self.writer = Writer(database)

    async def acquire(self, run_id: str) -> bool:
        """Takes ownership of a run, unless it has a live owner."""
        raise NotImplementedError

    def release(self, run_id: str) -> None:
        raise NotImplementedError

    def owned(self, run_ids: Sequence[str]) -> set[str]:
        """Those that have a live owner."""
        raise NotImplementedError

    def still_owns(self, connection: Connection, run_id: str) -> bool:
        """Asked within each write, where ownership can be lost."""
        return True

    def tidy(self) -> None:
        """After pruning: clears away what is left of deleted records."""

    async def open(self, run_id: str) -> _Log:
        if not await self.acquire(run_id):
            raise RunBusyError(f"Run {run_id!r} is being worked on by another task or process.")
        try:
            return _Log(self, run_id, *await in_thread(self.load, run_id))
        except BaseException:
            self.release(run_id)
            raise

    async def read(self, run_id: str) -> Sequence[Stored]:
        return (await in_thread(self.load, run_id))[1]

    def load(self, run_id: str) -> tuple[Head | None, list[Stored], bytes]:
        with self.database.reading() as connection:
            row = connection.execute(f"SELECT {HEAD_COLUMNS} FROM runs WHERE id = ?", (run_id,)).fetchone()
            if row is None:
                return None, [], b""
            events, last = self.verified(connection, head := Head(*row))
        if head.status == "pruned":
            raise RunError(f"Run {run_id!r} has been pruned. Its id cannot be used again.")
        return head, events, last

    def verified(self, connection: Connection, head: Head) -> tuple[list[Stored], bytes]:
        query = "SELECT position, body, hash FROM events WHERE run = ? ORDER BY position"
        return self.chain.verified(head, list(connection.execute(query, (head.number,))))

    async def reserve(self, quotas: Sequence[Quota]) -> tuple[Quota, float] | None:
        done: asyncio.Future[tuple[Quota, float] | None] = asyncio.get_running_loop().create_future()
        self.writer.submit(partial(_reserve, quotas), done=done)
        return await done


def _reserve(quotas: Sequence[Quota], connection: Connection) -> tuple[Quota, float] | None:
    now = time.time()
    for quota in quotas:
        connection.execute("DELETE FROM starts WHERE bucket = ? AND expires <= ?", (quota.bucket, now))
        query = "SELECT expires FROM starts WHERE bucket = ? ORDER BY expires DESC LIMIT 1 OFFSET ?"
        if oldest := connection.execute(query, (quota.bucket, quota.rate.count - 1)).fetchone():
            return quota, oldest[0] - now
    expiries = {quota.bucket: now + quota.rate.seconds for quota in quotas}
    connection.executemany("INSERT INTO starts VALUES (?, ?)", list(expiries.items()))
    return None


def _status_after(event: Stored, status: str) -> str:
    if isinstance(event, Finished):
        return event.status
    if isinstance(event, Decided) and status == "paused":
        return "ready"
    return "running" if isinstance(event, Resumed) else status


class _Log:
    def __init__(
        self, journal: SQLJournal, run_id: str, head: Head | None, events: list[Stored], last: bytes
    ):
        self.events: Sequence[Stored] = events
        self._journal, self._run_id = journal, run_id
        self._loop = asyncio.get_running_loop()
        self._unsent: list[tuple[Stored, bytes]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._failure: TukangError | None = None
        self._touched = False
        # From here on, only the writer's thread uses these.
        self._number, self._status = (head.number, head.status) if head else (0, "running")
        self._length, self._last = len(events), last
        self._asked = {event.call_id for event in events if isinstance(event, Pending)}

    def append(self, event: Stored) -> None:
        self._unsent.append((event, encode_event(event)))
        self._touched = True
        self._timer = self._timer or self._loop.call_later(_LONGEST_DELAY, self._send_late)

    def _send_late(self) -> None:
        self._timer = None
        if self._unsent:
            self._send(False, None)

    def _send(self, durable: bool, done: asyncio.Future[None] | None, then: Then | None = None) -> None:
        batch, self._unsent = self._unsent, []
        self._journal.writer.submit(partial(self._write, batch), durable, done, then or self._note)

    def _note(self, error: TukangError | None) -> None:
        self._failure = self._failure or error

    async def commit(self, durable: bool = False) -> None:
        if self._touched:
            self._send(durable, done := self._loop.create_future())
            await done

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        if not self._touched:
            self._journal.release(self._run_id)
            return
        # The writer lets go: this task may be cancelled, and the next owner must see the last events.
        self._send(False, done := self._loop.create_future(), lambda _: self._journal.release(self._run_id))
        await done

    def _write(self, batch: list[tuple[Stored, bytes]], connection: Connection) -> None:
        if self._failure:  # What follows a lost event must not be stored either.
            raise type(self._failure)(str(self._failure))
        if not batch:
            return
        if not self._journal.still_owns(connection, self._run_id):
            raise self._replaced()
        chain, start, status = self._journal.chain, self._length, self._status
        if not self._number:
            self._create(connection, batch[0][0])
        rows = []
        for position, (event, body) in enumerate(batch, start):
            self._last = chain.link(self._last, body)
            rows.append((self._number, position, body.decode(), self._last))
            self._status = _status_after(event, self._status)
        self._length += len(batch)
        seal = chain.seal(self._last, self._number, self._run_id, self._status, self._length)
        if not connection.execute(
            "UPDATE runs SET length = ?, seal = ?, updated = ? WHERE number = ? AND length = ?",
            (self._length, seal, batch[-1][0].at, self._number, start),
        ).rowcount:
            raise self._replaced()
        if self._status != status:  # Apart, since setting it at all would write to its index.
            connection.execute("UPDATE runs SET status = ? WHERE number = ?", (self._status, self._number))
        connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)
        for position, (event, _) in enumerate(batch, start):
            if isinstance(event, Pending) or (self._asked and isinstance(event, Decided | CallEnded)):
                self._note_question(connection, position, event)

    def _create(self, connection: Connection, first: Stored) -> None:
        assert isinstance(first, Started)
        values: tuple[Any, ...] = (self._run_id, self._journal.chain.keyed, b"", first.at, first.at)
        values += (first.principal, first.prompt[:200].replace("\0", ""))
        if not connection.execute(
            "INSERT INTO runs SELECT runs + 1, ?, 'running', 0, ?, ?, ?, ?, ?, ? FROM journal WHERE true"
            " ON CONFLICT (id) DO NOTHING",
            values,
        ).rowcount:
            raise self._replaced()
        connection.execute("UPDATE journal SET runs = runs + 1")
        (self._number,) = connection.execute("SELECT runs FROM journal").fetchone()

    def _note_question(
        self, connection: Connection, position: int, event: Pending | Decided | CallEnded
    ) -> None:
        where = (self._number, event.call_id)
        if event.call_id in self._asked:
            connection.execute(
                "UPDATE questions SET waiting = false WHERE waiting AND run = ? AND call_id = ?", where
            )
        if isinstance(event, Pending):
            self._asked.add(event.call_id)
            row = (event.id, self._number, position, event.call_id)
            connection.execute("INSERT INTO questions VALUES (?, ?, ?, ?, true)", row)

    def _replaced(self) -> TukangError:
        self._failure = RunBusyError(f"Run {self._run_id!r} was taken over by another owner.")
        return self._failure
