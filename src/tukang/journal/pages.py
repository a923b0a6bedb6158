"""Lists that come a page at a time, from any kind of journal."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from tukang.errors import UsageError


class Page[T](list[T]):
    """Part of a list. `next` leads to the rest, and is None at the end. `problem` names what was left out."""

    def __init__(self, items: Iterable[T], next: str | None, problem: str = "") -> None:
        super().__init__(items)
        self.next, self.problem = next, problem


class ConversationSummary(Struct, frozen=True):
    id: str
    principal: str | None
    updated: float
    latest: str
    """The id of the turn that went on last."""
    waiting: int
    """How many calls wait, in all of its turns."""


def cursor_parts(pattern: str, cursor: str) -> tuple[str, str]:
    if not (isinstance(cursor, str) and (found := re.fullmatch(pattern, cursor))):
        raise UsageError(f"{cursor!r:.80} is not a cursor. Pass on the `next` of the page before.")
    return found[1], found[2]


def conversation_page(found: Sequence[ConversationSummary], limit: int) -> Page[ConversationSummary]:
    """The cursor is a place, so it holds when that conversation moves to the top."""
    last = found[limit - 1] if len(found) > limit else None
    return Page(found[:limit], f"{last.updated!r}_{last.id}" if last else None)


def conversation_place(before: str | None) -> tuple[float, str]:
    updated, name = ("inf", "") if before is None else cursor_parts(r"([0-9]+\.[0-9]+)_(.+)", before)
    return float(updated), name
