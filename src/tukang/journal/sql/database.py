"""What a SQL journal needs of its database, and commits in groups on a thread."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from tukang.confidential import log_failure
from tukang.errors import JournalError, TukangError
from tukang.support.threads import settle_from_thread, spawn

Then = Callable[[TukangError | None], None]
"""Called on the writer's thread once a job's transaction has ended, with its error if it failed."""


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def __iter__(self) -> Iterator[Any]: ...


class Connection(Protocol):
    """Takes SQL with ? for its parameters."""

    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Rows: ...
    def executemany(self, sql: str, parameters: Sequence[Sequence[Any]], /) -> Any: ...


class Database(Protocol):
    """Both kinds of transaction raise JournalError for the database's own errors."""

    def reading(self) -> AbstractContextManager[Connection]:
        """One snapshot."""

    def writing(self, durable: bool) -> AbstractContextManager[Connection]:
        """No other writer runs meanwhile, in any process."""


class _Job(NamedTuple):
    work: Callable[[Connection], Any]
    durable: bool
    done: asyncio.Future[Any] | None
    then: Then | None


class Writer:
    """All jobs that arrive while one transaction commits share the next, and its one sync to disk."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._waiting: list[_Job] = []
        self._busy_in: int | None = None

    def submit(
        self,
        work: Callable[[Connection], Any],
        durable: bool = False,
        done: asyncio.Future[Any] | None = None,
        then: Then | None = None,
    ) -> None:
        """A job may fail alone by raising a TukangError, if what it has written until then can stand."""
        with self._lock:
            if self._busy_in != (process := os.getpid()):  # A fork inherits the queue but not its thread.
                self._waiting, self._busy_in = [], process
                spawn(self._drain)
            self._waiting.append(_Job(work, durable, done, then))

    def _drain(self) -> Callable[[], None] | None:
        finished: list[tuple[_Job, Any]] = []
        while True:
            with self._lock:
                jobs, self._waiting = self._waiting, []
                if not jobs:
                    self._busy_in = None
                    return lambda: _report(finished)
            _report(finished)
            finished = list(zip(jobs, self._commit(jobs), strict=True))
            for job, result in finished:
                try:
                    if job.then:
                        job.then(result if isinstance(result, TukangError) else None)
                except Exception as error:  # If this thread died, every later commit would wait for ever.
                    log_failure("A run could not be let go.", error)

    def _commit(self, jobs: list[_Job]) -> list[Any]:
        results: list[Any] = []
        try:
            with self._database.writing(any(job.durable for job in jobs)) as connection:
                for job in jobs:
                    try:
                        results.append(job.work(connection))
                    except TukangError as error:
                        results.append(error)
        except Exception as error:
            cause = str(error) if isinstance(error, JournalError) else f"The journal failed: {error!r}"
            return [JournalError(cause) for _ in jobs]
        return results


def _report(finished: list[tuple[_Job, Any]]) -> None:
    for job, result in finished:
        if job.done:
            settle_from_thread(job.done, result, result if isinstance(result, TukangError) else None)
