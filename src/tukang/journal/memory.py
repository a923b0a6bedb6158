import threading
import time
import weakref
from collections import Counter, OrderedDict
from collections.abc import Sequence
from functools import cached_property
from typing import cast
lazy import sqlite3

from tukang.core.claims import Obstacles, Reservation
from tukang.core.notes import HEAD, OWNER, Note
from tukang.core.status import Standing, standing_after
from tukang.errors import RunBusyError, UsageError
from tukang.events import CallEnded, Decided, Erased, Pending, Started, Stored
from tukang.journal.base import Entry, Listener, Turn, no_such_run
from tukang.journal.pages import ConversationSummary, Page, conversation_page, conversation_place
from tukang.journal.weights import weight
from tukang.support.options import checked_count
lazy from tukang.core.erasing import erased, sources_of
lazy from tukang.journal.erasure import ENDED, Erasure, Selection, with_echoes, without_echoes
lazy from tukang.journal.sql import ledger, schema
lazy from tukang.journal.sql.database import Connection


class _Run:
    __slots__ = ("conversation", "events", "is_needed", "notes", "size", "standing", "tallied", "wholes")

    def __init__(self) -> None:
        self.conversation = ""
        self.events: list[Stored] = []
        self.wholes: dict[str, str] = {}
        self.notes: list[Note] = []
        """Those that go when it is forgotten."""
        self.standing: Standing = "running"
        self.size = self.tallied = 0
        self.is_needed = False
        """It made a change or asked a person. Without its record, a request sent again would repeat that."""

    def tally(self) -> None:
        """Takes in the events since the last time."""
        for event in self.events[self.tallied :]:
            self.standing = standing_after(event, self.standing)
            self.size += weight(event)
            if event.type == "pending" or (event.type == "call" and event.risk != "low"):
                self.is_needed = True
        self.tallied = len(self.events)

    @property
    def principal(self) -> str | None:
        return cast(Started, self.events[0]).principal

    @property
    def has_ended(self) -> bool:
        self.tally()
        return self.standing in ENDED

    def is_named_by(self, wanted: Selection) -> bool:
        if wanted.before is not None:
            return self.has_ended and self.events[-1].at < wanted.before
        if wanted.principal:
            return self.principal == wanted.principal
        return self.conversation == wanted.conversation or self.events[0].run_id == wanted.run

    def count_waiting(self) -> int:
        waiting = set()
        for event in self.events:
            if isinstance(event, Pending):
                waiting.add(event.call_id)
            elif isinstance(event, CallEnded) or (isinstance(event, Decided) and not event.finding):
                waiting.discard(event.call_id)
        return len(waiting)


class MemoryJournal:
    """Keeps runs for the life of the process: all that are running or paused, and the last `keep` others.

    While those others hold more than about `max_bytes`, the oldest go sooner. One that made a change or asked
    a person loses only the whole text of its shortened results.
    """

    forgets = True

    def __init__(self, keep: int = 1_000, max_bytes: int = 100_000_000) -> None:
        if not (isinstance(max_bytes, int | float) and max_bytes >= 0):
            raise UsageError(f"max_bytes must be a number, 0 or more, not {max_bytes!r:.80}.")
        self._keep, self._max_bytes, self._bytes = keep, max_bytes, 0
        self._lock = threading.Lock()
        self._runs: dict[str, _Run] = {}
        self._owned: set[str] = set()
        self._ended: OrderedDict[str, None] = OrderedDict()
        self._sizes: OrderedDict[str, int] = OrderedDict()
        """Of the ended runs that have not yet given up what they can. `_bytes` is the sum."""
        self._notes: dict[tuple[str, str], dict[str, Note]] = {}
        self._reservations = 0

    async def open(self, run_id: str, listener: Listener, start: int = 0, guest: bool = False) -> _Log:
        with self._lock:
            if guest:
                return _Log(self, None, self._runs.get(run_id) or _Run(), listener, start)
            if run_id in self._owned:
                raise RunBusyError(f"Run {run_id!r} is being worked on by another task.")
            self._owned.add(run_id)
            self._ended.pop(run_id, None)
            self._bytes -= self._sizes.pop(run_id, 0)
            return _Log(self, run_id, self._runs.setdefault(run_id, _Run()), listener, start)

    async def read(self, run_id: str, start: int = 0) -> Sequence[Stored]:
        return run.events[start:] if (run := self._runs.get(run_id)) else []

    async def read_whole(self, run_id: str, call_id: str, start: int, end: int) -> tuple[str, int] | None:
        whole = (run := self._runs.get(run_id)) and run.wholes.get(call_id)
        return (whole[start:end], len(whole)) if whole else None

    async def has_owner(self, run_id: str) -> bool:
        return run_id in self._owned

    async def recall(self, conversation: str, topics: Sequence[str]) -> list[Note]:
        with self._lock:
            return [note for topic in topics for note in self._notes.get((conversation, topic), {}).values()]

    async def turns(self, conversation: str) -> list[Turn]:
        with self._lock:
            runs = [(run_id, run) for run_id, run in self._runs.items() if run.conversation == conversation]
            return [Turn(run_id, run.principal, run.count_waiting() > 0) for run_id, run in runs]

    def conversations(
        self, limit: int = 20, principal: str | None = None, before: str | None = None
    ) -> Page[ConversationSummary]:
        place, waiting, found = conversation_place(before), Counter[str](), []
        with self._lock:
            for run in self._runs.values():
                waiting[run.conversation] += run.count_waiting()
            for run_id, run in self._runs.items():
                head = self._notes.get((name := run.conversation, HEAD), {}).get("")
                if head and head.value == run_id and principal in (None, run.principal):
                    found.append(
                        ConversationSummary(name, run.principal, run.events[-1].at, run_id, waiting[name])
                    )
        found.sort(key=lambda each: (each.updated, each.id), reverse=True)
        return conversation_page(
            [each for each in found if (each.updated, each.id) < place], checked_count("limit", limit)
        )

    async def obstacles(self, wanted: Reservation) -> Obstacles:
        with self._lock:
            return ledger.obstacles(self._ledger, wanted)

    def erase_plan(self, wanted: Selection) -> Erasure:
        """What `erase` would take in. It changes nothing."""
        with self._lock:
            return self._plan(wanted)

    def _whole_runs(self) -> dict[str, _Run]:
        return {key: run for key, run in self._runs.items() if run.events and run.events[-1].type != "erased"}

    def _plan(self, wanted: Selection) -> Erasure:
        if wanted.run and wanted.run not in self._runs:
            raise no_such_run(wanted.run)
        runs, echoes = self._whole_runs(), dict[str, list[str]]()
        for run_id, run in runs.items():
            for source in (source for event in run.events for source in sources_of(event)):
                echoes.setdefault(source, []).append(run_id)
        named = {run_id for run_id, run in runs.items() if run.is_named_by(wanted)}
        reach = with_echoes if wanted.before is None else without_echoes
        chosen = reach(named, lambda run_id: echoes.get(run_id, ()))
        ids = [run_id for run_id in runs if run_id in chosen]
        still_open = [run_id for run_id in ids if run_id in self._owned or not runs[run_id].has_ended]
        return Erasure(ids, sum(len(runs[run_id].events) for run_id in ids), still_open, [])

    def erase(self, wanted: Selection, by: str) -> Erasure:
        """Removes the content of the selected runs, and records who asked."""
        with self._lock:
            (found := self._plan(wanted)).check(wanted)
            ledger.forget(self._ledger, set(found.runs), wanted.principal)
            for run_id in found.runs:
                run = self._runs[run_id]
                left, name = erased(run.events, by, wanted.principal)
                run.events, run.wholes = [*left, Erased(name, "", run_id=run_id, at=time.time())], {}
                run.size = run.tallied = 0
            kept = {run.conversation for run in self._whole_runs().values()}
            for run in self._runs.values():
                if run.events and run.conversation not in kept:
                    for topic in (HEAD, OWNER):
                        self._notes.pop((run.conversation, topic), None)
                    run.conversation = ""
        return found

    @cached_property
    def _ledger(self) -> Connection:
        """The same tables as on disk, so that keys and limits are written once."""
        connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, connection.close)
        schema.migrate(connection, 0, schema.SQLITE)
        return connection

    def _note(self, run: _Run, note: Note, remove: bool = False) -> None:
        topic = self._notes.setdefault(place := (run.conversation, note.topic), {})
        if not remove and note.value is not None:
            topic[note.name] = note
            run.notes += [] if note.outlives_run else [note]
        elif not remove or topic.get(note.name) is note:
            topic.pop(note.name, None)
        if not topic:
            del self._notes[place]

    def _release(self, run_id: str) -> None:
        with self._lock:
            self._owned.discard(run_id)
            (run := self._runs[run_id]).tally()
            if not run.events:
                del self._runs[run_id]
            elif run.standing not in ("submitted", "paused", "ready"):
                self._ended[run_id] = None
                self._sizes[run_id] = run.size + sum(map(len, run.wholes.values()))
                self._bytes += self._sizes[run_id]
                self._make_room()

    def _make_room(self) -> None:
        if len(self._ended) > self._keep:
            self._forget(next(iter(self._ended)))
        while self._bytes > self._max_bytes and len(self._sizes) > 1:  # The latest may be about to go on.
            run_id, size = self._sizes.popitem(last=False)
            self._bytes -= size
            if not (run := self._runs[run_id]).has_ended:
                continue
            if run.is_needed:
                run.wholes = {}
            else:
                self._forget(run_id)

    def _forget(self, run_id: str) -> None:
        del self._ended[run_id]
        self._bytes -= self._sizes.pop(run_id, 0)
        run = self._runs.pop(run_id)
        for note in run.notes:
            self._note(run, note, remove=True)


class _Log:
    def __init__(self, journal: MemoryJournal, owned: str | None, run: _Run, listener: Listener, start: int):
        self._journal, self._owned, self._run, self._listener = journal, owned, run, listener
        self.events: Sequence[Stored] = run.events[start:]
        self._known = len(run.events)

    def append(self, entry: Entry) -> None:
        with self._journal._lock:
            length = self._add(entry)
        self._tell(length - 1, length)

    def _add(self, entry: Entry) -> int:
        run, event = self._run, entry.event
        run.events.append(event)
        if entry.whole and event.type == "result":
            run.wholes[event.call_id] = entry.whole
        elif isinstance(event, Started):
            run.conversation = event.conversation
        for note in entry.notes:
            self._journal._note(run, note)
        if entry.settlement:
            ledger.settle(self._journal._ledger, entry.settlement)
        return len(run.events)

    async def reserve(self, intent: Entry, wanted: Reservation, durable: bool) -> bool:
        journal = self._journal
        with journal._lock:
            if not ledger.is_clear(journal._ledger, wanted):
                return False
            ledger.reserve(journal._ledger, wanted)
            length = self._add(intent)
            journal._reservations += 1
            if not journal._reservations % 10_000:
                ledger.sweep(journal._ledger)
        self._tell(length, length)
        return True

    async def offer(self, events: Sequence[Stored]) -> bool:
        with self._journal._lock:
            if is_current := len(self._run.events) == self._known:
                self._run.events += events
            length = len(self._run.events)
        self._tell(length, length)
        return is_current

    def _tell(self, news_until: int, length: int) -> None:
        known, self._known = self._known, length
        while known < news_until:
            self._listener.heard(known, self._run.events[known])
            known += 1
        self._listener.stored(length)

    async def commit(self, durable: bool = False) -> None:
        pass

    async def close(self) -> None:
        if self._owned is not None:
            self._journal._release(self._owned)
