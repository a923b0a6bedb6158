from tukang.journal.base import Journal, Quota, RunLog
from tukang.journal.memory import MemoryJournal

__all__ = ["Journal", "MemoryJournal", "Quota", "RunLog", "open_journal"]

JournalSource = Journal | None


def open_journal(source: JournalSource) -> Journal:
    return MemoryJournal() if source is None else source
