"""One owner's hold on one run."""

import asyncio
import time
from collections.abc import Iterable
from typing import Any, Self

from msgspec.structs import force_setattr, replace

from tukang.confidential import log_failure
from tukang.core.masking import masked
from tukang.core.state import State
from tukang.errors import RunBusyError, UsageError
from tukang.events import Decided, Event, Resumed, Stored
from tukang.journal import Journal, RunLog
from tukang.support.options import names

_BUSY_SECONDS = 10.0


def role_set(principal: str | None, roles: Iterable[str]) -> frozenset[str]:
    found = names("roles", roles) if roles else frozenset()
    given = found if principal is None else (principal, *found)
    if not all(isinstance(name, str) and name.isprintable() for name in given):
        raise UsageError("A principal and its roles are names, as printable text. Pass objects in deps.")
    return found


class Session:
    """Every event passes through `record`, to the journal, the state and the subscribers."""

    log: RunLog

    def __init__(self, journal: Journal, run_id: str, *subscribers: Any, deps: Any = None) -> None:
        self.journal, self.run_id, self.deps = journal, run_id, deps
        self.state = State()
        self._subscribers = [subscriber for subscriber in subscribers if subscriber]

    async def __aenter__(self) -> Self:
        """Waits a while for another owner, so that two requests for one run both get its outcome."""
        waited = 0.0
        while True:
            try:
                self.log = await self.journal.open(self.run_id)
                break
            except RunBusyError:
                if waited >= _BUSY_SECONDS:
                    raise
                await asyncio.sleep(pause := min(0.005 + waited / 4, 0.2))
                waited += pause
        for event in self.log.events:
            self.state.apply(event)
        self._asleep = bool(self.log.events)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.log.close()

    def wake(self) -> None:
        """Marks the resume. It waits for something to happen, so that polling a paused run stores nothing."""
        if self._asleep:
            self._asleep = False
            self.record(Resumed())

    def record(self, event: Stored) -> None:
        if self._asleep and not isinstance(event, Decided):
            self.wake()
        force_setattr(event, "run_id", self.run_id)
        force_setattr(event, "at", time.time())
        if secrets := self.state.secrets:
            _mark_secrets(event, secrets)
        self.log.append(event)
        self.state.apply(event)
        if self._subscribers:
            self.publish(masked(event))

    def publish(self, event: Event) -> None:
        for subscriber in self._subscribers:
            try:
                subscriber(event)
            except Exception as error:
                log_failure("An event subscriber raised.", error)


def _mark_secrets(event: Stored, known: tuple[str, ...]) -> None:
    """So that an event can be masked on its own, wherever it is read."""
    own = event.secrets
    force_setattr(event, "secrets", tuple(dict.fromkeys(known + own)))
    if not own and masked(event) == replace(event, secrets=()):
        force_setattr(event, "secrets", ())
