"""Runs the inference engine in a child process, one job at a time.

The engine logs to standard output, cannot be interrupted, and never frees its prompt cache.
A process can be silenced, killed and replaced.
"""

import asyncio
import contextlib
import functools
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import psutil

from tukang.errors import ModelError
from tukang.models.base import OnText
from tukang.support.threads import settle_from_thread

CACHE_BYTES = 1_400_000_000
"""How far a process may grow past its size when loaded, before it is replaced."""


def _complain(text: str) -> None:
    """Even a program that reads no stream should learn why its first request takes minutes."""
    print(text, file=sys.stderr, flush=True)


class Engine:
    def __init__(self, source: str, quantisation: str, cache: Path) -> None:
        self._source = source
        worker = [sys.executable, "-P", "-m", "tukang.models.local.worker"]
        self._command = [*worker, source, quantisation, str(cache)]
        self._process: subprocess.Popen[bytes] | None = None
        self._facts: dict[str, Any] | None = None
        self._memory_limit = 0
        self._jobs: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]]] = SimpleQueue()
        self._current: asyncio.Future[Any] | None = None
        self._lock = threading.Lock()  # Keeps a cancelled job from killing the process under the next one.
        # On Linux the child dies with the thread that started it, so this one lives on.
        threading.Thread(target=self._serve, name="tukang-local", daemon=True).start()

    async def facts(self, on_progress: OnText | None = None) -> dict[str, Any]:
        """The model's `folder` and `context_tokens`. The first call loads it."""
        if self._facts:
            return self._facts
        loop = asyncio.get_running_loop()

        def report(text: str) -> None:
            loop.call_soon_threadsafe(on_progress or _complain, text)

        if on_progress:
            on_progress(f"Loading {self._source}.")
        facts: dict[str, Any] = await self._submit(lambda: self._load(report))
        return facts

    async def generate(self, job: dict[str, Any], on_text: OnText) -> dict[str, Any]:
        """Pass the text on as it comes. Gives the `usage`, and whether the model `finished`."""
        loop = asyncio.get_running_loop()
        pieces: asyncio.Queue[str | None] = asyncio.Queue()

        def relay(piece: str) -> None:
            loop.call_soon_threadsafe(pieces.put_nowait, piece)

        outcome = self._submit(lambda: self._generate(job, relay))
        outcome.add_done_callback(lambda _: pieces.put_nowait(None))
        try:
            while (piece := await pieces.get()) is not None:
                on_text(piece)
            ending: dict[str, Any] = outcome.result()
            return ending
        finally:
            outcome.cancel()

    async def close(self) -> None:
        await self._submit(self._stop)

    def _submit(self, work: Callable[[], Any]) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        future.add_done_callback(self._kill_if_abandoned)
        self._jobs.put((work, future))
        return future

    def _kill_if_abandoned(self, future: asyncio.Future[Any]) -> None:
        with self._lock:
            if future.cancelled() and future is self._current and (process := self._process):
                process.kill()
                self._memory_limit = 0  # Even if its job has just ended well, it takes no other.

    def _serve(self) -> None:
        while True:
            work, future = self._jobs.get()
            self._current = future
            value, error = None, None
            try:
                value = None if future.cancelled() else work()
            except ModelError as raised:
                error = raised
            except Exception as raised:
                self._stop()
                error = ModelError(f"The local engine failed: {raised!r}")
            with self._lock:
                self._current = None
            settle_from_thread(future, value, error)

    def _load(self, on_progress: Callable[[str], object] = _complain) -> dict[str, Any] | None:
        if self._process and (self._process.poll() is not None or self._memory() > self._memory_limit):
            self._stop()
        while self._process is None:
            with self._lock:
                if self._current and self._current.cancelled():
                    raise ModelError("Cancelled.")
                # In a session of its own, Ctrl-C reaches it only as a cancellation.
                self._process = subprocess.Popen(
                    self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
                )
            if facts := self._receive(on_progress):
                self._facts, self._memory_limit = facts, self._memory() + CACHE_BYTES
            else:
                self._stop()
        return self._facts

    def _generate(self, job: dict[str, Any], on_text: Callable[[str], object]) -> Any:
        self._load()
        assert self._process and self._process.stdin
        self._process.stdin.write(json.dumps(job).encode() + b"\n")
        self._process.stdin.flush()
        return self._receive(on_text)

    def _receive(self, on_text: Callable[[str], object]) -> Any:
        process = self._process
        assert process and process.stdout
        for line in process.stdout:
            kind, value = json.loads(line)
            if kind == "done":
                return value
            if kind == "text":
                on_text(value)
                continue
            if kind == "fatal":
                self._stop()
            raise ModelError(*value)
        status = process.wait()
        self._stop()
        raise ModelError(f"The local engine ended with status {status}. It may have run out of memory.")

    def _memory(self) -> int:
        assert self._process
        return psutil.Process(self._process.pid).memory_info().rss

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(OSError), process:
                process.kill()


shared_engine = functools.cache(Engine)
"""One process for each model, however many agents use it."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=shared_engine.cache_clear)
