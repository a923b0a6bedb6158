"""The two bridges between sync and async code, and how tasks are ended."""

import asyncio
import atexit
import concurrent.futures
import contextlib
import contextvars
import inspect
import os
import threading
from collections.abc import Callable, Collection, Coroutine
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

_IDLE_SECONDS = 30
_idle: list[SimpleQueue[Any]] = []
_loop: asyncio.AbstractEventLoop | None = None
_loop_lock = threading.Lock()


def spawn(job: Callable[[], Callable[[], None] | None]) -> None:
    """Start a job on a thread at once. What it returns is called when the thread is free for the next.

    The standard pools will not do: they queue work behind hung calls, and wait for those at exit.
    """
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_work, args=(inbox,), name="tukang-worker", daemon=True).start()
    inbox.put(job)


def _work(inbox: SimpleQueue[Any]) -> None:
    while True:
        try:
            report = inbox.get(timeout=_IDLE_SECONDS)()
        except Empty:
            with contextlib.suppress(ValueError):  # Not idle after all: a job is on its way.
                _idle.remove(inbox)
                return
        else:
            _idle.append(inbox)
            if report:
                report()
            del report


def in_thread[T](function: Callable[..., T], /, *args: Any) -> asyncio.Future[T]:
    future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
    context = contextvars.copy_context()

    def job() -> Callable[[], None]:
        try:
            return partial(settle_from_thread, future, context.run(function, *args))
        except StopIteration:  # A future cannot carry this one.
            return partial(settle_from_thread, future, None, RuntimeError("StopIteration"))
        except BaseException as error:
            return partial(settle_from_thread, future, None, error)

    spawn(job)
    return future


def settle_from_thread(future: asyncio.Future[Any], value: Any, error: BaseException | None = None) -> None:
    with contextlib.suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
        future.get_loop().call_soon_threadsafe(settle, future, value, error)


def settle(future: asyncio.Future[Any], value: Any, error: BaseException | None = None) -> None:
    if future.done():
        return
    if error is None:
        future.set_result(value)
    else:
        future.set_exception(error)


def cancel_once(task: asyncio.Task[Any]) -> None:
    """A second cancellation would cut short the task's cleaning up, such as a run's last events."""
    if not task.cancelling():
        task.cancel()


async def outlast(tasks: Collection[asyncio.Task[Any]]) -> None:
    """For a caller that is on its way out: waits for the tasks, even if it is cancelled again."""
    while not all(task.done() for task in tasks):
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait(tasks)


async def awaited(value: Any, timeout: float) -> Any:
    """What a function that may be async gave. One that hangs is left behind, even if it ignores that."""
    if not inspect.isawaitable(value):
        return value
    task = asyncio.ensure_future(value)
    try:
        if not (await asyncio.wait([task], timeout=timeout))[0]:
            raise TimeoutError(f"no answer in {timeout:g} seconds")
    finally:
        task.cancel()
    if task.cancelled():
        raise RuntimeError("it was cancelled")
    return await awaited(task.result(), timeout)


async def seen_through[T](work: Coroutine[Any, Any, T]) -> T:
    """A caller that is cancelled leaves only once the work has ended."""
    task = asyncio.create_task(work, eager_start=True)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await outlast([task])
        raise


def background_loop() -> asyncio.AbstractEventLoop:
    """The one loop behind every sync method, so that connections outlive a call."""
    global _loop
    with _loop_lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=(_loop,), name="tukang-loop", daemon=True).start()
        return _loop


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with contextlib.suppress(KeyboardInterrupt, SystemExit):  # The task that raised it reports it.
            loop.run_forever()


def wait_for[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from sync code, on any thread. Ctrl-C cancels it and lets it clean up."""
    loop = background_loop()
    if asyncio._get_running_loop() is loop:  # An async tool called a sync method, and blocks that loop.
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            return pool.submit(contextvars.copy_context().run, asyncio.run, coroutine).result()
    ended = threading.Event()
    tasks: list[asyncio.Task[T]] = []

    def start() -> None:
        tasks.append(loop.create_task(coroutine))
        tasks[0].add_done_callback(lambda _: ended.set())

    loop.call_soon_threadsafe(start)
    try:
        ended.wait()
    except BaseException:
        loop.call_soon_threadsafe(lambda: tasks[0].cancel())
        ended.wait()
        raise
    return tasks[0].result()


@atexit.register
def _close_connections() -> None:
    if _loop is not None:
        with contextlib.suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(_loop.shutdown_asyncgens(), _loop).result(timeout=5)


def _forget_threads() -> None:
    global _loop, _loop_lock
    _loop, _loop_lock = None, threading.Lock()
    _idle.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
