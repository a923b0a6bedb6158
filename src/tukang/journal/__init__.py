import os
from typing import TYPE_CHECKING, Any

from tukang.errors import UsageError
from tukang.journal.base import Journal, Quota, RunLog
from tukang.journal.memory import MemoryJournal

if TYPE_CHECKING:
    from tukang.journal.sqlite import SQLiteJournal

__all__ = ["Journal", "MemoryJournal", "Quota", "RunLog", "SQLiteJournal", "open_journal"]

JournalSource = Journal | str | os.PathLike[str] | None


def __getattr__(name: str) -> Any:
    if name != "SQLiteJournal":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tukang.journal.sqlite import SQLiteJournal

    return SQLiteJournal


def open_journal(source: JournalSource) -> Journal:
    if source is None or source == ":memory:":
        return MemoryJournal()
    if isinstance(source, Journal):
        return source
    path = os.fspath(source).removeprefix("sqlite:///") if isinstance(source, str | os.PathLike) else ""
    if not path or "://" in path:
        raise UsageError("A journal is the path of a file, a Journal, or None to keep runs in memory.")
    journal: Journal = __getattr__("SQLiteJournal")(path)
    return journal
