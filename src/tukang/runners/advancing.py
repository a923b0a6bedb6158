"""Taking a run further for a service or a worker, which may have to hand it over to another."""

import asyncio
from collections.abc import Coroutine
from contextvars import ContextVar, copy_context
from typing import Any

from tukang.agent import Agent
from tukang.events import CallEnded, CallStarted, Event
from tukang.runtime.setup import Subscriber
from tukang.support.threads import cancel_once

_current: ContextVar[Advance | None] = ContextVar("advance", default=None)


def subscribed(agent: Agent, subscriber: Subscriber) -> Agent:
    """The agent with one more subscriber, which is told first."""
    earlier = agent.setup.on_event
    return agent.replace(on_event=lambda event: (subscriber(event), earlier and earlier(event)))


class Advance:
    """A task that works on one run, with an agent that has `Advance.note` as a subscriber.

    A hand-over waits for the calls that change something, and with `spares_reads` for the others too.
    """

    def __init__(self, work: Coroutine[Any, Any, None], spares_reads: bool = False) -> None:
        self._spares_reads = spares_reads
        self._in_flight: set[str] = set()
        self._is_leaving = False
        context = copy_context()
        context.run(_current.set, self)
        self.task = asyncio.create_task(work, context=context)

    def hand_over(self) -> None:
        """Cancels the task once its calls in flight have ended, so that a deploy leaves none unknown."""
        self._is_leaving = True
        if not self._in_flight:
            cancel_once(self.task)

    @staticmethod
    def note(event: Event) -> None:
        if (advance := _current.get()) is None:
            return
        if isinstance(event, CallStarted) and (advance._spares_reads or event.risk != "low"):
            advance._in_flight.add(event.call_id)
        elif isinstance(event, CallEnded):
            advance._in_flight.discard(event.call_id)
            if advance._is_leaving:
                advance.hand_over()
