import os
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from msgspec import Struct

from tukang.core.limits import Rate
from tukang.errors import RunError, UsageError
from tukang.events import Stored


class Quota(Struct, frozen=True):
    """A rate limit, and the name under which its calls are counted."""

    bucket: str
    rate: Rate
    rule: str


class RunLog(Protocol):
    """One run's events, held by its only owner until `close`."""

    events: Sequence[Stored]
    """As they stood when the run was opened."""

    def append(self, event: Stored) -> None:
        """Returns at once. The event is stored soon, and in order."""

    async def commit(self, durable: bool = False) -> None:
        """Returns once all appended events would outlive the process; with `durable`, a power cut too."""

    async def close(self) -> None:
        """Commits, and gives up ownership even if that fails."""


@runtime_checkable
class Journal(Protocol):
    """Where runs are kept. One object serves many threads and event loops. Faults raise JournalError."""

    async def open(self, run_id: str) -> RunLog:
        """Takes ownership of a run, which may be new. Raises RunBusyError if it has a live owner."""
        ...

    async def read(self, run_id: str) -> Sequence[Stored]:
        """A run's events, without taking ownership; none if there is no such run."""
        ...

    async def reserve(self, quotas: Sequence[Quota]) -> tuple[Quota, float] | None:
        """Counts one call against every quota, or against none: then, a full one and the seconds to wait."""
        ...


def no_such_run(run_id: str) -> RunError:
    return RunError(f"There is no run {run_id!r} in this journal.")


def checked_run_id(run_id: str | None) -> str:
    if run_id is None:
        return os.urandom(8).hex()
    if not isinstance(run_id, str) or not 0 < len(run_id) <= 200 or not run_id.isprintable():
        raise UsageError(f"A run id is printable text of 1 to 200 characters, not {run_id!r:.220}.")
    return run_id
