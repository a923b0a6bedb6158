"""Erasing, as the library, the command line and the service all do it."""

from typing import TypedDict

from tukang.core.decision import current_user
from tukang.errors import UsageError
from tukang.journal import Journal
from tukang.journal.base import checked_name
from tukang.journal.erasure import Erasable, Erasure, Selection
from tukang.runtime import folding
from tukang.support.options import refuse_unknown


class WhatToErase(TypedDict, total=False):
    """Exactly one."""

    principal: str
    conversation: str
    run: str
    older_than: str
    """An age, such as "90d"."""


def selection(what: WhatToErase) -> Selection:
    refuse_unknown(what, WhatToErase)
    return Selection.of(**what)


def erase_plan(journal: Journal, wanted: Selection) -> Erasure:
    return _erasable(journal).erase_plan(wanted)


def erase(journal: Journal, wanted: Selection, by: str | None) -> Erasure:
    name = checked_name("The name of who erases", current_user() if by is None else by)
    try:
        return _erasable(journal).erase(wanted, name)
    finally:
        folding.forget(journal)


def _erasable(journal: Journal) -> Erasable:
    if not isinstance(journal, Erasable):
        raise UsageError(f"A {type(journal).__name__} cannot erase runs.")
    return journal
