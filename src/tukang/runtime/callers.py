"""What passes from a call to the runs that its tool starts, and from a face to the run that it must stop."""

import asyncio
from collections.abc import Coroutine
from contextvars import ContextVar, copy_context
from typing import Any

from msgspec import Struct

from tukang.support.threads import cancel_once


class Caller(Struct, frozen=True, gc=False):
    """The call whose tool is running. What it starts may do no more than it could."""

    tainted_by: str
    dry_run: bool
    prompts: tuple[str, ...]
    """What the user wrote, as against the prompt that a model gives the tool."""
    run_id: str


class Brake:
    """Cancels a task, but only once the changes in flight have ended, so that it leaves none unknown.

    With `spares_reads`, it waits for the other calls too. No call starts once it is pulled.
    """

    task: asyncio.Task[Any]

    def __init__(self, spares_reads: bool = False) -> None:
        self.spares_reads, self.is_pulled = spares_reads, False
        self.in_flight: set[object] = set()

    def start[T](self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        context = copy_context()
        context.run(brake.set, self)
        self.task = task = asyncio.create_task(work, context=context)
        return task

    def pull(self) -> None:
        self.is_pulled = True
        if not self.in_flight:
            cancel_once(self.task)

    def let_go(self, call: object) -> None:
        self.in_flight.discard(call)
        if self.is_pulled and not self.in_flight:  # An agent inside a tool may be on another loop.
            self.task.get_loop().call_soon_threadsafe(cancel_once, self.task)


caller = ContextVar[Caller | None]("caller", default=None)
brake = ContextVar[Brake | None]("brake", default=None)
