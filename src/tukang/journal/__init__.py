import os

from tukang.errors import UsageError
from tukang.journal.base import Journal, RunLog
from tukang.journal.memory import MemoryJournal
lazy from tukang.journal.postgres import PostgresJournal
lazy from tukang.journal.sqlite import SQLiteJournal

__all__ = ["Journal", "MemoryJournal", "PostgresJournal", "RunLog", "SQLiteJournal", "open_journal"]

JournalSource = Journal | str | os.PathLike[str] | None


def open_journal(source: JournalSource) -> Journal:
    """The journal that a path or a postgresql:// URL names. None gives one in memory."""
    if source is None or source == ":memory:":
        return MemoryJournal()
    if isinstance(source, Journal):
        return source
    path = _place(source)
    is_postgres = path.startswith(("postgresql://", "postgres://"))
    if not isinstance(path, str) or not path or "\0" in path or ("://" in path and not is_postgres):
        raise UsageError("A journal is a file's path, a postgresql:// URL, a Journal, or None for memory.")
    return PostgresJournal(path) if is_postgres else SQLiteJournal(path)


def open_existing(source: JournalSource) -> Journal:
    """A mistyped path must neither make a journal, nor look like one with nothing in it."""
    path = os.path.expanduser(place := _place(source))
    if place and "://" not in place and not (os.path.isfile(path) and os.path.getsize(path)):
        raise UsageError(f"There is no journal at {place}.")
    return open_journal(source)


def _place(source: JournalSource) -> str:
    return os.fspath(source).removeprefix("sqlite:///") if isinstance(source, (str, os.PathLike)) else ""
