"""What the service and the runners ask of a journal, beyond one run's events."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, get_args, runtime_checkable

from msgspec import Struct

from tukang.core.status import Status
from tukang.errors import UsageError
from tukang.events import Outcome, Pending, Stored
from tukang.journal.base import Journal
from tukang.journal.call_rows import CallRow
from tukang.journal.pages import Page as Page
from tukang.messages import Usage

_LONGEST_SEARCH = 500


class Summary(Struct):
    id: str
    status: Status
    started: float
    updated: float
    events: int
    principal: str | None
    prompt: str
    conversation: str | None = None


class Totals(Struct):
    runs: int
    usage: Usage


class Asked(NamedTuple):
    """A question, with the principal of its run and the start of the prompt."""

    question: Pending
    principal: str | None
    prompt: str


class Filter(Struct, frozen=True):
    run_id: str | None = None
    principal: str | None = None
    since: float | None = None
    until: float | None = None
    tool: str | None = None
    types: Sequence[str] = ()
    outcome: str | None = None
    labels: Mapping[str, str] | None = None
    """The run has all of these."""
    conversation: str | None = None

    def __post_init__(self) -> None:
        _check_among("type", self.types, [kind.type for kind in get_args(Stored)])
        _check_among("outcome", [self.outcome] if self.outcome else [], get_args(Outcome))

    def admits(self, event: Stored) -> bool:
        return (
            (self.since or 0) <= event.at < (math.inf if self.until is None else self.until)
            and (not self.types or event.type in self.types)
            and self.tool in (None, getattr(event, "tool", None))
            and self.outcome in (None, getattr(event, "outcome", None))
        )


class Search(Struct, frozen=True):
    text: str | None = None
    """Stands in a prompt or in a call's arguments, or begins the run's id."""
    tool: str | None = None
    since: float | None = None
    until: float | None = None
    """The run started before this."""

    def __post_init__(self) -> None:
        if max(len(self.text or ""), len(self.tool or "")) > _LONGEST_SEARCH:
            raise UsageError(f"Search for at most {_LONGEST_SEARCH} characters.")


def _check_among(what: str, given: Sequence[str], known: Sequence[str]) -> None:
    if unknown := set(given) - set(known):
        raise UsageError(f"There is no {what} {min(unknown)!r}. There are: {', '.join(known)}.")


@runtime_checkable
class StoredJournal(Journal, Protocol):
    """A journal that outlives its process. The queries block, and give events with their secrets masked."""

    is_shared: bool
    """Other machines can reach it."""

    def runs(
        self,
        limit: int,
        status: str | None,
        principal: str | None,
        before: str | None,
        /,
        labels: Mapping[str, str] | None = None,
        conversation: str | None = None,
        search: Search | None = None,
    ) -> Page[Summary]: ...

    def usage(self, wanted: Filter, /) -> Totals: ...

    def inbox(self, limit: int, after: str | None, /) -> Page[Asked]: ...

    def question(self, question_id: str, /) -> Pending: ...

    def events_after(self, run_id: str, position: int, /) -> list[Stored]: ...

    def records(self, wanted: Filter, after: str | None, /) -> Iterator[Stored]: ...

    def record_page(self, wanted: Filter, limit: int, after: str | None, /) -> Page[Stored]: ...

    def calls(self, wanted: Filter, after: str | None, /) -> Iterator[CallRow]: ...

    def call_page(self, wanted: Filter, limit: int, after: str | None, /) -> Page[CallRow]: ...

    def altered(self, wanted: Filter, /) -> str: ...

    def unfinished(self) -> list[str]: ...

    def being_cancelled(self) -> list[str]: ...

    def line_of(self, run_id: str, /) -> list[str] | None: ...

    def count_in_line(self) -> int: ...

    def count_in_flight(self) -> int: ...
