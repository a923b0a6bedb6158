"""A hold on one run, as its owner or as a guest. Every event passes through here."""

import asyncio
import hashlib
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Self

from msgspec.structs import force_setattr, replace

from tukang.core.masking import masked
from tukang.core.notes import notes_after
from tukang.core.refusals import interrupted
from tukang.core.state import Legacy, State
from tukang.errors import RunBusyError
from tukang.events import CallEnded, Decided, Finished, Piece, Resumed, Started, Steered, Stored
from tukang.journal import Journal, RunLog
from tukang.runtime.audience import Audience, Subscriber
from tukang.runtime.folding import fold, keep_state, take_state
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
        self.news = 0
        """How many events have come from elsewhere."""
        self.reserving = 0
        """How many calls are about to start."""
        self._offered: set[int] = set()
        self._asleep, self._is_sound = False, True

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
        if not events or events[0] != known.events[-1]:  # It was restored from a backup, or erased.
            length = len(known.events) - 1 + len(events) if events else None
            return await fold(self.journal, (await self.journal.read(self.run_id))[:length])
        for event in events[1:]:
            known.apply(event)
        return known

    async def __aexit__(self, *_: object) -> None:
        is_sound, news, self._is_sound = self._is_sound, self.news, False
        await self.log.close()
        self._is_sound = is_sound and news == self.news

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
                self.resumption or Resumed(steered.by if steered and steered.action == "resume" else "")
            )

    def begin(self, started: Started, inherited: Legacy | None) -> None:
        self.state = State((), inherited)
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
        has_notes = state.started.conversation and state.started.source == "client"
        try:
            self.log.append(event, list(notes_after(event, state)) if has_notes else (), whole)
        except BaseException:
            state.events.pop()
            self._is_sound = False
            raise

    async def offer(self, *events: Stored) -> bool:
        """Records events that would be wrong if the run had moved on. If it has, the state now shows how."""
        for event in events:
            if not isinstance(event, Decided | Steered):
                self.wake()
            self._stamp(event)
        self._offered.update(own := set(map(id, events)))
        try:
            return await seen_through(self.log.offer(events))
        finally:
            self._offered -= own

    async def listen(self) -> None:
        """Takes in what guests have recorded."""
        if await self.journal.read(self.run_id, len(self.state.events)):
            await self.log.offer(())

    def cancel(self) -> None:
        """Gives each open call a result, so that the history can be continued."""
        state = self.state
        if state.standing in ("done", "cancelled") and not state.open:
            return
        steered = state.steered
        self.interrupt(list(state.open))
        self.record(Finished("cancelled", by=steered.by if steered and steered.action == "cancel" else ""))

    def interrupt(self, call_ids: Sequence[str]) -> None:
        """Ends those of the calls that are open, each after its children."""
        for call_id in call_ids:
            if call := self.state.open.get(call_id):
                self.interrupt(call.children)
                self.record(interrupted(call))

    def heard(self, position: int, event: Stored) -> None:
        events = self.state.events
        self._is_sound &= position == len(events)  # Else it crossed with ours, and was folded after them.
        self.state.apply(event)
        events.insert(position, events.pop())
        self.news += id(event) not in self._offered

    def stored(self, length: int) -> None:
        if self.audience:
            self.audience.show(self.state.events, length)

    def publish(self, piece: Piece) -> None:
        if self.audience:
            self.audience.show_piece(piece, after=len(self.state.events))

    def _stamp(self, event: Stored) -> None:
        force_setattr(event, "run_id", self.run_id)
        force_setattr(event, "at", time.time())
        if known := self.state.secrets:  # So that an event can be masked on its own, wherever it is read.
            own = event.secrets
            force_setattr(event, "secrets", tuple(dict.fromkeys(known + own)))
            if not own and masked(event) == replace(event, secrets=()):
                force_setattr(event, "secrets", ())
