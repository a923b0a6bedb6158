import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine
from typing import Any, Self

from tukang.errors import RunError
from tukang.events import Event
from tukang.runtime.callers import Brake
from tukang.runtime.run import Run
from tukang.support.threads import cancel_once, settle

Start = Callable[[Callable[[Event], None]], Coroutine[Any, Any, Run[Any]]]


class RunStream[Output = str]:
    """A run's events as they happen. A reader that leaves cancels the run, but cuts off no change."""

    def __init__(self, start: Start) -> None:
        self._start: Start | None = start
        self._task: asyncio.Task[Run[Output]] | None = None
        self._brake = Brake()

    @property
    def run(self) -> Run[Output]:
        """The run, once the stream has ended."""
        if self._task is None or not self._task.done():
            raise RunError("The run has not ended. Read the stream to its end first.")
        return self._task.result()

    def __aiter__(self) -> AsyncIterator[Event]:
        if self._start is None:
            raise RunError("A stream can be read only once.")
        start, self._start = self._start, None
        return self._events(start)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Lets the changes that have started end, cancels the run, and waits until that is recorded."""
        if self._task and not self._task.done():
            self._brake.pull()
            await asyncio.wait((self._task,))

    def cancel(self) -> None:
        """Cancels the run at once. A change in flight then has an unknown outcome."""
        if self._task:
            cancel_once(self._task)

    async def _events(self, start: Start) -> AsyncGenerator[Event]:
        loop = asyncio.get_running_loop()
        ready: deque[Event] = deque()
        arrival = loop.create_future()

        def deliver(event: Event) -> None:
            if not ready:
                settle(arrival, None)
            ready.append(event)

        self._task = task = self._brake.start(start(deliver))
        task.add_done_callback(lambda _: settle(arrival, None))
        try:
            while ready or not task.done():
                if not ready:
                    await arrival
                while ready:
                    yield ready.popleft()
                arrival = loop.create_future()
            task.result()
        finally:
            await self.aclose()
