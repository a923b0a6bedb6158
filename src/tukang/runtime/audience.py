"""Shows a run to its subscribers: in order, only what is committed, and with no way to reach back."""

import copy
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import Protocol, cast

from tukang.confidential import log_failure
from tukang.core.masking import masked
from tukang.events import Event, Stored

Subscriber = Callable[[Event], object]

_MUTABLE = {"pending", "decision", "call"}
"""The events whose dicts the gate reads again."""


class FollowsCalls(Protocol):
    """A subscriber that sets context variables for a tool, as a tracer does for the tool's own spans."""

    def enter_call(self, run_id: str, call_id: str) -> None:
        """Called in the tool's own context, after the call's event."""


class Audience:
    def __init__(self, subscribers: Sequence[Subscriber]) -> None:
        self._subscribers = subscribers
        self.followers = [cast(FollowsCalls, each) for each in subscribers if hasattr(each, "enter_call")]
        self._context = copy_context()  # The caller's, wherever the commit is noticed.
        self._held: deque[tuple[int, Event]] = deque()
        self.shown = 0

    def show(self, events: Sequence[Stored], length: int) -> None:
        while self.shown < length:
            event = masked(events[self.shown])
            self.shown += 1
            self.tell(copy.deepcopy(event) if event.type in _MUTABLE else event)
            while self._held and self._held[0][0] <= self.shown:
                self.tell(self._held.popleft()[1])

    def tell(self, event: Event, after: int = 0) -> None:
        """A piece is not stored, but must not overtake the `after` events before it."""
        if after > self.shown:
            self._held.append((after, event))
            return
        for subscriber in self._subscribers:
            try:
                self._context.run(subscriber, event)
            except BaseException as error:
                log_failure("An event subscriber raised.", error)
