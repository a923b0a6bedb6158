"""The end of one run's chain, and the rows that each event adds. Only the writer's thread uses it."""

import os
from collections.abc import Callable, Sequence
from typing import cast

from tukang.core.claims import Reservation
from tukang.core.masking import masked
from tukang.core.status import Standing, standing_after
from tukang.errors import RunBusyError, RunError
from tukang.events import CallEnded, Decided, Finished, Joined, Pending, Started, Steered, Stored
from tukang.journal.base import Entry
from tukang.journal.sql import labels, ledger, search, wholes
from tukang.journal.sql.chain import SALT_BYTES, Chain, Head, head_of
from tukang.journal.sql.database import Connection
from tukang.journal.sql.records import encode_event, write_notes

Fence = Callable[[Connection, str], bool]
"""Whether the run is still ours."""


Encoded = tuple[Entry, bytes]


def encoded(entry: Entry) -> Encoded:
    return entry, encode_event(entry.event)


class Tip:
    def __init__(self, chain: Chain, run_id: str, fence: Fence | None) -> None:
        """A guest has no fence."""
        self._chain, self._run_id, self._fence = chain, run_id, fence
        self._number = self.length = self._news_count = 0
        self._standing: Standing = "running"
        self._last, self._conversation = b"", ""
        self._asked: set[str] = set()
        self._secrets: set[str] = set()
        self._news: list[tuple[int, Stored]] = []

    def read(self, connection: Connection, start: int) -> list[Stored]:
        """Moves to the run's end, and gives the events from `start`."""
        if (head := head_of(connection, self._run_id)) is None:
            return []
        events, last = self._chain.verified(connection, head, start)
        check_kept(head)
        self._number, self.length, self._last = head.number, head.length, last
        self._standing = cast(Standing, head.status)
        query = "SELECT call_id FROM questions WHERE waiting AND run = ?"
        self._asked = {call_id for (call_id,) in connection.execute(query, (head.number,))}
        query = "SELECT coalesce(conversation, '') FROM runs WHERE number = ?"
        (self._conversation,) = connection.execute(query, (head.number,)).fetchone()
        return events

    def take_news(self) -> list[tuple[int, Stored]]:
        news, self._news = self._news, []
        return news

    def write(self, connection: Connection, batch: Sequence[Encoded]) -> None:
        if self._fence and not self._fence(connection, self._run_id):
            raise self._replaced()
        if batch and not self._number:
            self._create(connection, cast(Started, batch[0][0].event))
        if batch and not self._extend(connection, batch):
            self._catch_up(connection)
            if not self._extend(connection, batch):
                raise self._replaced()

    def offer(
        self, connection: Connection, batch: Sequence[Encoded], offered: Sequence[Encoded], heard: int
    ) -> bool:
        """After the batch, writes what is offered if no more than `heard` events came from elsewhere."""
        self.write(connection, batch)
        if offered and heard == self._news_count and self._extend(connection, offered):
            self._hear(self.length - len(offered), [entry.event for entry, _ in offered])
            return True
        self._catch_up(connection)
        return False

    def reserve(
        self, connection: Connection, batch: Sequence[Encoded], intent: Encoded, wanted: Reservation
    ) -> bool:
        if any(entry.settlement for entry, _ in batch):  # They may clear the way.
            self.write(connection, batch)
            batch = ()
        if not ledger.is_clear(connection, wanted):
            self.write(connection, batch)
            return False
        self.write(connection, [*batch, intent])
        ledger.reserve(connection, wanted)
        self._hear(self.length - 1, [intent[0].event])
        return True

    def _catch_up(self, connection: Connection) -> None:
        start = self.length
        events = self.read(connection, start)
        is_intruded = self._fence and not all(isinstance(event, (Decided, Steered)) for event in events)
        if is_intruded or self.length < start:
            raise self._replaced()
        self._hear(start, events)

    def _hear(self, start: int, events: Sequence[Stored]) -> None:
        self._news += enumerate(events, start)
        self._news_count += len(events)

    def _extend(self, connection: Connection, batch: Sequence[Encoded]) -> bool:
        """False, with nothing written, if the run has grown meanwhile."""
        last, standing, length, rows = self._last, self._standing, self.length + len(batch), []
        for position, (entry, body) in enumerate(batch, self.length):
            last = self._chain.link(last + (salt := os.urandom(SALT_BYTES)), body)
            rows.append((self._number, position, body.decode(), last, salt))
            standing = standing_after(entry.event, standing)
        seal, latest = (
            self._chain.seal(last, self._number, self._run_id, standing, length),
            batch[-1][0].event,
        )
        if not connection.execute(
            "UPDATE runs SET length = ?, seal = ?, updated = ? WHERE number = ? AND length = ?",
            (length, seal, latest.at, self._number, self.length),
        ).rowcount:
            return False
        if standing != self._standing or isinstance(latest, Finished):  # Apart, as it writes to indexes.
            due = latest.until if isinstance(latest, Finished) else None
            query = "UPDATE runs SET status = ?, due = ? WHERE number = ?"
            connection.execute(query, (standing, due, self._number))
        connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)
        for position, (entry, _) in enumerate(batch, self.length):
            self._index(connection, position, entry)
        if standing != "running" or length // search.STRIDE > self.length // search.STRIDE:
            search.index(connection, self._number, length)
        self._last, self._standing, self.length = last, standing, length
        return True

    def _index(self, connection: Connection, position: int, entry: Entry) -> None:
        event = entry.event
        if event.secrets and (new := set(event.secrets) - self._secrets):
            search.forget(connection, self._number, new)
            self._secrets |= new
        if entry.notes:
            write_notes(connection, self._number, self._conversation, entry.notes)
        labels.index_sources(connection, self._number, event)
        if isinstance(event, Joined) and event.rests_on:
            query = "INSERT INTO rests_on SELECT number, ? FROM runs WHERE id = ? ON CONFLICT DO NOTHING"
            connection.execute(query, (self._number, event.after))
        if entry.settlement:
            ledger.settle(connection, entry.settlement)
        if isinstance(event, Steered) and event.action == "cancel":  # So that a sweep finds it, owned or not.
            connection.execute("UPDATE runs SET due = ? WHERE number = ?", (event.at, self._number))
        if not isinstance(event, (Pending, Decided, CallEnded)) or (
            event.type == "decision" and event.finding
        ):
            return
        if entry.whole:
            wholes.write(connection, self._chain, self._number, event.call_id, entry.whole)
        if event.call_id in self._asked:
            query = "UPDATE questions SET waiting = false WHERE waiting AND run = ? AND call_id = ?"
            connection.execute(query, (self._number, event.call_id))
        if isinstance(event, Pending):
            self._asked.add(event.call_id)
            row = (event.id, self._number, position, event.call_id)
            connection.execute("INSERT INTO questions VALUES (?, ?, ?, ?, true)", row)

    def _create(self, connection: Connection, first: Started) -> None:
        earlier = head_of(connection, first.after) if first.rests_on and first.after else None
        if earlier:
            check_kept(earlier)
        values = (self._run_id, self._chain.keyed, b"", first.at, first.at, first.principal)
        if not connection.execute(
            "INSERT INTO runs SELECT runs + 1, ?, 'running', 0, ?, ?, ?, ?, ?, ?, NULL, ? FROM journal"
            " WHERE true ON CONFLICT (id) DO NOTHING",
            (*values, masked(first).prompt[:200].replace("\0", ""), first.conversation or None),
        ).rowcount:
            raise self._replaced()
        connection.execute("UPDATE journal SET runs = runs + 1")
        (self._number,) = connection.execute("SELECT runs FROM journal").fetchone()
        self._conversation = first.conversation
        labels.index(connection, self._number, first.labels)
        if earlier:
            connection.execute("INSERT INTO rests_on VALUES (?, ?)", (earlier.number, self._number))

    def _replaced(self) -> RunBusyError:
        return RunBusyError(f"Run {self._run_id!r} was taken over by another owner.")


def check_kept(head: Head) -> None:
    if head.status == "pruned":
        raise RunError(f"Run {head.id!r} has been pruned. Its id cannot be used again.")
