"""Which journal a command uses."""

import os
import shlex
from pathlib import Path

import click
lazy import platformdirs

from tukang.errors import UsageError
lazy from tukang.core.masking import masked
lazy from tukang.events import Stored
lazy from tukang.journal import open_existing, open_journal
lazy from tukang.journal.base import checked_run_id, no_such_run
lazy from tukang.journal.sql.journal import SQLJournal


def default_journal() -> str:
    return os.environ.get("TUKANG_JOURNAL") or str(platformdirs.user_state_path("tukang") / "runs.db")


def existing_journal(named: str | None, own: object = None) -> SQLJournal:
    if not named and isinstance(own, SQLJournal):
        return own
    named = named or os.environ.get("TUKANG_JOURNAL")
    journal = open_existing(named) if named else open_journal(default_journal())
    if not isinstance(journal, SQLJournal):
        raise UsageError("This command needs a journal that is stored.")
    return journal


def place_of(journal: object) -> str:
    """For an empty listing, whose usual cause is that the run is in another journal."""
    return str(getattr(journal, "path", None) or "this journal")


def events_of(journal: SQLJournal, run_id: str) -> list[Stored]:
    """As they may be shown."""
    if not (events := journal.load(checked_run_id(run_id))):
        raise no_such_run(run_id)
    return [masked(event) for event in events]


def command_line(verb: str, target: str, journal: object) -> str:
    path = getattr(journal, "path", None)
    if path is None and not os.environ.get("TUKANG_JOURNAL"):  # A server's address may hold a password.
        return f"{shlex.join(['tukang', verb, target])} --journal URL"
    where = (
        ["--journal", str(path)] if path and path != Path(default_journal()).expanduser().resolve() else []
    )
    return shlex.join(["tukang", verb, target, *where])


def next_page(cursor_option: str, cursor: str, **settled: object) -> str:
    """The command in hand, for its next page. `settled` replaces values that would drift, such as an age."""
    context = click.get_current_context()
    words = ["tukang", context.info_name or ""]
    for name, value in (context.params | settled | {cursor_option: cursor}).items():
        if name == "journal" and str(value).startswith("postgres") and "://" in str(value):
            value = "URL"  # A server's address may hold a password.
        for each in filter(None, value if isinstance(value, tuple) else [value]):
            words += [f"--{name}"] if each is True else [f"--{name}", str(each)]
    return shlex.join(words)
