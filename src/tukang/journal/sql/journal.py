"""A journal in SQL tables. A subclass supplies the database, and decides who owns a run."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

from tukang.confidential import holds_secrets, keep_secret
from tukang.core.claims import Obstacles, Reservation
from tukang.core.notes import Note
from tukang.errors import RunBusyError
from tukang.events import Stored
from tukang.journal.base import Listener, Turn
from tukang.journal.erasure import Erasure, Selection
from tukang.journal.sql import call_log, erasing, ledger, wholes
from tukang.journal.sql.audit import Tables, turns
from tukang.journal.sql.chain import KEY_VARIABLE, Chain, head_of
from tukang.journal.sql.database import Connection, Database, Writer
from tukang.journal.sql.log import Log, Release
from tukang.journal.sql.records import read_notes
from tukang.journal.sql.tip import Tip, check_kept
from tukang.support.threads import in_thread


class SQLJournal(Tables):
    forgets = False
    calls = call_log.calls
    call_page = call_log.call_page
    altered = call_log.altered
    erase_plan = erasing.plan

    @holds_secrets
    def __init__(self, database: Database, key: str | None) -> None:
        key = os.environ.get(KEY_VARIABLE) if key is None else key
        keep_secret(key)
        self.database = database
        self.chain = Chain(key)
        self.writer = Writer(database)

    async def acquire(self, run_id: str) -> bool:
        """Takes ownership of a run, unless it has a live owner."""
        raise NotImplementedError

    def release(self, run_id: str) -> Future[None] | None:
        """Gives up the ownership of a run. If that takes a while, the future says when others can see it."""
        raise NotImplementedError

    def still_owns(self, connection: Connection, run_id: str) -> bool:
        """Asked within each write, where ownership can be lost."""
        return True

    def tidy(self) -> None:
        """After pruning: clears away what is left of deleted records."""

    def scrub(self) -> None:
        """After erasing: as `tidy`, but it raises if anything may be left."""

    def erase(self, wanted: Selection, by: str) -> Erasure:
        """Removes the content of the selected runs, and records who asked."""
        done = erasing.erase(self, wanted, by)
        with erasing.unscrubbed(self) as is_owed:
            if is_owed or wanted.before is None:  # A name may go from notes and keys, with no run to erase.
                self.scrub()
        return done

    async def open(self, run_id: str, listener: Listener, start: int = 0, guest: bool = False) -> Log:
        if not (guest or await self.acquire(run_id)):
            raise RunBusyError(f"Run {run_id!r} is being worked on by another task or process.")
        release: Release = (lambda: None) if guest else partial(self.release, run_id)
        tip = Tip(self.chain, run_id, None if guest else self.still_owns)
        try:
            return Log(self.writer, tip, await in_thread(self._query, tip.read, start), listener, release)
        except BaseException:
            release()
            raise

    async def read(self, run_id: str, start: int = 0) -> Sequence[Stored]:
        return await in_thread(self.load, run_id, start)

    def load(self, run_id: str, start: int = 0) -> list[Stored]:
        """A run's events from that position on, checked against their chain. It blocks."""
        with self.database.reading() as connection:
            if (head := head_of(connection, run_id)) is None:
                return []
            events, _ = self.chain.verified(connection, head, start)
        check_kept(head)
        return events

    async def read_whole(self, run_id: str, call_id: str, start: int, end: int) -> tuple[str, int] | None:
        def read(connection: Connection) -> tuple[str, int] | None:
            head = head_of(connection, run_id)
            return wholes.read(connection, self.chain, head, call_id, start, end) if head else None

        return await in_thread(self._query, read)

    async def has_owner(self, run_id: str) -> bool:
        return bool(await in_thread(self.owned, [run_id]))

    async def recall(self, conversation: str, topics: Sequence[str]) -> list[Note]:
        return await in_thread(self._query, read_notes, conversation, topics)

    async def turns(self, conversation: str) -> list[Turn]:
        return await in_thread(turns, self, conversation)

    def _query[T](self, query: Callable[..., T], *arguments: Any) -> T:
        with self.database.reading() as connection:
            return query(connection, *arguments)

    async def obstacles(self, wanted: Reservation) -> Obstacles:
        return await in_thread(self._query, ledger.obstacles, wanted)
