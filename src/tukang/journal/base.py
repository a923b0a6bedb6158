import os
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from msgspec import Struct

from tukang.core.claims import Obstacles, Reservation, Settlement
from tukang.core.notes import Note
from tukang.errors import RunError, UsageError
from tukang.events import CallEnded, Stored
from tukang.journal.pages import ConversationSummary, Page


class Entry(Struct, frozen=True, gc=False):
    """An event, with what is committed beside it."""

    event: Stored
    notes: Sequence[Note] = ()
    whole: str = ""
    """A result that is stored apart."""
    settlement: Settlement | None = None


class Turn(Struct, frozen=True):
    id: str
    principal: str | None
    may_wait: bool
    """False if it is known to have no call that waits."""


class Listener(Protocol):
    """Told what becomes of a run that is open, on the loop that opened it."""

    def heard(self, position: int, event: Stored) -> None:
        """An event that was not appended here now stands at that position."""

    def stored(self, length: int) -> None:
        """So many of the run's events are committed."""


class RunLog(Protocol):
    """One run's events. Its one owner appends; guests may only offer decisions and requests."""

    events: Sequence[Stored]
    """As they stood when the run was opened, from the position that was asked for."""

    def append(self, entry: Entry) -> None:
        """Returns at once. The entry is stored soon, and in order."""

    async def reserve(self, intent: Entry, wanted: Reservation, durable: bool) -> bool:
        """Commits both, and the intent is then heard; or, if anything is in the way, neither."""
        ...

    async def offer(self, events: Sequence[Stored]) -> bool:
        """Commits the events, unless the run has some that were not yet heard. Either kind is then heard."""
        ...

    async def commit(self, durable: bool = False) -> None:
        """Returns once all appended events would outlive the process; with `durable`, a power cut too."""

    async def close(self) -> None:
        """Commits, and gives up ownership even if that fails."""


@runtime_checkable
class Journal(Protocol):
    """Where runs are kept. One object serves many threads and event loops. Faults raise JournalError."""

    forgets: bool
    """It drops old runs by itself, so no run may rest on another."""

    async def open(self, run_id: str, listener: Listener, start: int = 0, guest: bool = False) -> RunLog:
        """Unless as a guest, takes ownership of a run, which may be new, or raises RunBusyError."""
        ...

    async def read(self, run_id: str, start: int = 0) -> Sequence[Stored]:
        """A run's events from that position on; none if there is no such run."""
        ...

    async def read_whole(self, run_id: str, call_id: str, start: int, end: int) -> tuple[str, int] | None:
        """A range of a result that was stored apart, and the length of all of it."""
        ...

    async def has_owner(self, run_id: str) -> bool:
        """Whether a task or process is working on the run."""
        ...

    async def recall(self, conversation: str, topics: Sequence[str]) -> list[Note]:
        """The notes that a conversation holds on these topics."""
        ...

    async def turns(self, conversation: str) -> list[Turn]:
        """Oldest first."""
        ...

    def conversations(
        self, limit: int = 20, principal: str | None = None, before: str | None = None
    ) -> Page[ConversationSummary]:
        """Those that went on last come first. `before` takes a page's `next`. It blocks."""
        ...

    async def obstacles(self, wanted: Reservation) -> Obstacles:
        """What is in the way of a reservation just now."""
        ...


async def whole_text(journal: Journal, result: CallEnded) -> str:
    """As it was before it was shortened, if that is still kept."""
    whole = result.size and await journal.read_whole(result.run_id, result.call_id, 0, result.size)
    return whole[0] if whole else result.content


def no_such_run(run_id: str) -> RunError:
    return RunError(f"There is no run {run_id!r} in this journal.")


def checked_run_id(run_id: str | None) -> str:
    return os.urandom(8).hex() if run_id is None else checked_name("A run id", run_id)


def checked_name(what: str, name: object) -> str:
    if not isinstance(name, str) or not 0 < len(name) <= 200 or not name.isprintable():
        raise UsageError(f"{what} is printable text of 1 to 200 characters, not {name!r:.220}.")
    return name
