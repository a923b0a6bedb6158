"""A request to erase, and which runs it takes in. Each kind of journal carries it out."""

import time
from collections.abc import Callable, Iterable
from typing import Protocol, Self, runtime_checkable

from msgspec import Struct

from tukang.errors import JournalError, RunError, UsageError
from tukang.support.ages import checked_age
from tukang.support.argument_text import is_plain_text

ENDED = ("done", "failed", "cancelled", "undone")


class Selection(Struct, frozen=True):
    principal: str | None = None
    conversation: str | None = None
    run: str | None = None
    before: float | None = None
    """Runs that ended before this Unix time."""

    def __post_init__(self) -> None:
        names = [each for each in (self.principal, self.conversation, self.run) if each is not None]
        if len(names) + (self.before is not None) != 1:
            raise UsageError(
                "Say what to erase by exactly one of: a principal, a conversation, a run, an age."
            )
        for name in names:
            if not (isinstance(name, str) and name and is_plain_text(name)):
                raise UsageError(f"What to erase is named by text that is not empty, not {name!r:.80}.")

    @classmethod
    def of(
        cls,
        principal: str | None = None,
        conversation: str | None = None,
        run: str | None = None,
        older_than: str | None = None,
    ) -> Self:
        before = None if older_than is None else time.time() - checked_age(older_than)
        return cls(principal, conversation, run, before)


class Erasure(Struct, frozen=True):
    """What goes, or would go."""

    runs: list[str]
    records: int
    open: list[str]
    """Runs that have not ended. They refuse the whole request."""
    altered: list[str]
    """What is wrong with runs that do not verify. They refuse it too; by age, they are only left out."""

    def check(self, wanted: Selection) -> None:
        if self.open:
            more = f", and so are {len(self.open) - 1} more" if self.open[1:] else ""
            raise RunError(
                f"Run {self.open[0]!r} is still open{more}. Nothing was erased. Let it end, or cancel it."
            )
        if self.altered and wanted.before is None:
            raise JournalError(f"{self.altered[0]} Nothing was erased, since that would hide the change.")


@runtime_checkable
class Erasable(Protocol):
    """Both block."""

    def erase_plan(self, wanted: Selection, /) -> Erasure: ...

    def erase(self, wanted: Selection, by: str, /) -> Erasure: ...


def with_echoes(runs: Iterable[str], echoes: Callable[[str], Iterable[str]]) -> set[str]:
    """`echoes` gives the runs that repeat a run's content: its next turns, and those that its tools began."""
    found, unseen = set(), list(runs)
    while unseen:
        if (run := unseen.pop()) not in found:
            found.add(run)
            unseen += echoes(run)
    return found


def without_echoes(old: set[str], echoes: Callable[[str], Iterable[str]]) -> set[str]:
    """Age takes no run with it that is younger, so whatever such a run goes on from has to stay."""
    sources: dict[str, list[str]] = {}
    for run in old:
        for echo in echoes(run):
            sources.setdefault(echo, []).append(run)
    return old - with_echoes(sources.keys() - old, lambda run: sources.get(run, ()))
