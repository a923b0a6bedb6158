"""A hold on one run, as its owner or as a guest. Every event passes through here."""

import asyncio
import hashlib
import time
from collections.abc import Coroutine, Iterable, Sequence
from functools import cached_property
from typing import Any, Self

from msgspec.structs import force_setattr, replace

from tukang.core.claims import Reservation, settlement_after
from tukang.core.masking import masked
from tukang.core.notes import Note, notes_after, recalled, topics_for
from tukang.core.refusals import interrupted
from tukang.core.state import Legacy, State
from tukang.errors import RunBusyError, RunError
from tukang.events import (
    CallEnded,
    CallStarted,
    Decided,
    Finished,
    Piece,
    Recalled,
    Resumed,
    Started,
    Steered,
    Stored,
)
from tukang.journal import Journal, RunLog
from tukang.journal.base import Entry
from tukang.runtime import workers
from tukang.runtime.audience import Audience, Subscriber
from tukang.runtime.callers import brake
from tukang.runtime.folding import fold, keep_state, read_state, take_state
from tukang.support.threads import seen_through

_BUSY_SECONDS = 10.0


class Session:
    """A guest owns nothing, and can only offer decisions and requests, which the owner then hears."""

    log: RunLog

    def __init__(
        self, journal: Journal, run_id: str, subscribers: Sequence[Subscriber] = (), guest: bool = False
    ) -> None:
        self.journal, self.run_id, self._guest = journal, run_id, guest
        self.state = State()
        self.audience = Audience(subscribers) if subscribers else None
        self.resumption: Resumed | None = None
        """What to record if this session takes the run further."""
        self.also_holds: RunLog | None = None
        """The turn in its conversation, which the next may take only once this run's events are stored."""
        self.streams = False
        self.news = 0
        """How many events have come from elsewhere."""
        self.reserving = 0
        """How many calls are about to start."""
        self.rehearsed: list[Reservation] = []
        """What the calls of a dry run would have reserved."""
        self._offered: set[int] = set()
        self._asleep, self._is_sound = False, True

    @property
    def is_stopping(self) -> bool:
        """No call or request may start."""
        return self.state.is_being_cancelled or bool((stop := brake.get()) and stop.is_pulled)

    @cached_property
    def reviewer(self) -> asyncio.Lock:
        """An approver is asked one question at a time."""
        return asyncio.Lock()

    async def __aenter__(self) -> Self:
        """Waits a while for another owner, so that two requests for one run both get its outcome."""
        waited = 0.0
        while not await self.try_to_open(is_last_try=waited >= _BUSY_SECONDS):
            await asyncio.sleep(pause := min(0.005 + waited / 4, 0.2))
            waited += pause
        return self

    async def try_to_open(self, is_last_try: bool = False) -> bool:
        known = take_state(self.journal, self.run_id)
        try:
            start = len(known.events) - 1 if known else 0
            self.log = await self.journal.open(self.run_id, self, start, self._guest)
        except RunBusyError:
            if known:
                keep_state(self.journal, known)
            if is_last_try:
                raise
            return False
        try:
            if known or self.log.events:
                self.state = await self._folded(known, self.log.events)
        except BaseException:
            await self.log.close()
            raise
        self._asleep = bool(self.state.events)
        if self.audience:
            self.audience.shown = len(self.state.events)
        return True

    async def _folded(self, known: State | None, events: Sequence[Stored]) -> State:
        if known is None:
            return await fold(self.journal, events)
        is_known = events and events[0] == known.events[-1]  # Else it was restored from a backup.
        if not is_known or any(event.type in ("erased", "joined") for event in events):
            length = len(known.events) - 1 + len(events) if events else None
            return await fold(self.journal, (await self.journal.read(self.run_id))[:length])
        for event in events[1:]:
            known.apply(event)
        return known

    async def __aexit__(self, *_: object) -> None:
        is_sound, news, self._is_sound = self._is_sound, self.news, False
        await seen_through(self._close())
        self._is_sound = is_sound and news == self.news

    async def _close(self) -> None:
        try:
            await self.log.close()
        finally:
            if self.also_holds:
                await self.also_holds.close()

    def keep(self) -> None:
        """Once it is closed, and nothing reads the state any more: hands that on to the next session."""
        if self._is_sound:
            keep_state(self.journal, self.state)

    def wake(self) -> None:
        """Marks the resume. It waits for something to happen, so that polling a paused run stores nothing."""
        if self._asleep:
            self._asleep = False
            steered = self.state.steered
            self.record(
                self.resumption or Resumed(steered.by if steered and steered.action != "cancel" else "")
            )

    def begin(self, started: Started, inherited: Legacy | None) -> None:
        self.state = State((), inherited if started.rests_on else None)
        self.record(started)

    def record(self, event: Stored) -> None:
        if self._asleep:
            self.wake()
        self._stamp(event)
        state, whole = self.state, ""
        if isinstance(event, CallEnded) and (whole := event.full):
            digest = hashlib.sha256(whole.encode()).hexdigest()[:32]
            event = replace(event, full="", size=len(whole), digest=digest)
        state.apply(event)
        try:
            self.log.append(Entry(event, self._notes(event), whole, settlement_after(event, state.calls)))
        except BaseException:
            state.events.pop()
            self._is_sound = False
            raise

    def _notes(self, event: Stored) -> Sequence[Note]:
        return list(notes_after(event, self.state)) if self.state.started.conversation else ()

    async def reserve(self, intent: CallStarted, wanted: Reservation) -> bool:
        """Records the intent together with what it reserves, or neither."""
        self.wake()
        self._stamp(intent)
        self.reserving += 1
        try:
            work = self.log.reserve(Entry(intent, self._notes(intent)), wanted, intent.risk != "low")
            return await self._own(work, [intent])
        finally:
            self.reserving -= 1

    async def offer(self, *events: Stored) -> bool:
        """Records events that would be wrong if the run had moved on. If it has, the state now shows how."""
        for event in events:
            if not isinstance(event, (Decided, Steered)):
                self.wake()
            self._stamp(event)
        return await self._own(self.log.offer(events), events)

    async def _own(self, work: Coroutine[Any, Any, bool], events: Sequence[Stored]) -> bool:
        """These events are heard once they are committed, but are no news."""
        self._offered.update(own := set(map(id, events)))
        try:
            return await seen_through(work)
        finally:
            self._offered -= own

    async def recall(self, tools: Iterable[str], callers_taint: str = "") -> None:
        """Takes in what the other runs of a client's conversation know about calls to these tools."""
        started, notes = self.state.started, []
        if started.conversation and started.source == "client":
            notes = await self.journal.recall(started.conversation, topics_for(tools))
        if memory := recalled(notes, self.state, callers_taint):
            self.record(Recalled(memory))

    async def state_of(self, run_id: str) -> State:
        """This run's, or another's as it is stored. That of a pruned run is empty."""
        try:
            return self.state if run_id == self.run_id else await read_state(self.journal, run_id)
        except RunError:
            return State()

    async def listen(self) -> None:
        """Takes in what guests have recorded."""
        await self.log.commit()
        if await self.journal.read(self.run_id, len(self.state.events)):
            await self.log.offer(())

    def cancel(self) -> None:
        """Gives each open call a result, so that the history can be continued."""
        state = self.state
        if state.standing in ("done", "cancelled", "undone") and not state.open:
            return
        steered = state.steered
        self.interrupt(list(state.open))
        self.record(Finished("cancelled", by=steered.by if steered and steered.action == "cancel" else ""))

    def interrupt(self, call_ids: Sequence[str]) -> None:
        """Ends those of the calls that are open, each after its children."""
        for call_id in call_ids:
            if call := self.state.open.get(call_id):
                self.interrupt(call.children)
                ending = interrupted(call)
                if call.started and workers.is_running_here(call.started.key):  # Its thread has no deadline.
                    ending = replace(ending, worker=workers.this_worker())
                self.record(ending)

    def heard(self, position: int, event: Stored) -> None:
        events = self.state.events
        # One that crossed with ours is folded after them, and a join needs a legacy that is not at hand.
        self._is_sound &= position == len(events) and event.type != "joined"
        self.state.apply(event)
        events.insert(position, events.pop())
        self.news += id(event) not in self._offered

    def stored(self, length: int) -> None:
        if self.audience:
            self.audience.show(self.state.events, length)

    def publish(self, piece: Piece) -> None:
        if self.audience:
            self.audience.tell(piece, after=len(self.state.events))

    def _stamp(self, event: Stored) -> None:
        force_setattr(event, "run_id", self.run_id)
        force_setattr(event, "at", time.time())
        if known := self.state.secrets:  # So that an event can be masked on its own, wherever it is read.
            own = event.secrets
            force_setattr(event, "secrets", tuple(dict.fromkeys(known + own)))
            if not own and masked(event) == replace(event, secrets=()):
                force_setattr(event, "secrets", ())
