import os
from typing import TYPE_CHECKING

from tukang.errors import UsageError
from tukang.journal.base import Journal, Quota, RunLog
from tukang.journal.memory import MemoryJournal
from tukang.lazy import exports

if TYPE_CHECKING:
    from tukang.journal.postgres import PostgresJournal
    from tukang.journal.sqlite import SQLiteJournal

__all__ = ["Journal", "MemoryJournal", "PostgresJournal", "Quota", "RunLog", "SQLiteJournal", "open_journal"]

JournalSource = Journal | str | os.PathLike[str] | None


_MODULES = {"PostgresJournal": "postgres", "SQLiteJournal": "sqlite"}


__getattr__ = exports(__name__, _MODULES)


def open_journal(source: JournalSource) -> Journal:
    if source is None or source == ":memory:":
        return MemoryJournal()
    if isinstance(source, Journal):
        return source
    path = os.fspath(source).removeprefix("sqlite:///") if isinstance(source, str | os.PathLike) else ""
    is_postgres = path.startswith(("postgresql://", "postgres://"))
    if not path or ("://" in path and not is_postgres):
        raise UsageError("A journal is a file's path, a postgresql:// URL, a Journal, or None for memory.")
    journal: Journal = __getattr__("PostgresJournal" if is_postgres else "SQLiteJournal")(path)
    return journal
