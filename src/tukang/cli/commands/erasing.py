"""The command that erases the content of runs."""

import click

from tukang.cli.filters import moment
from tukang.cli.journals import existing_journal, place_of
from tukang.cli.options import flag, json_option, option, with_journal
from tukang.display import visible
from tukang.errors import JournalError, RunError, UsageError
lazy from tukang.cli import asking, terminal
lazy from tukang.journal.erasure import Erasure, Selection
lazy from tukang.journal.sql.audit import left_out
lazy from tukang.runtime import erasing
lazy from tukang.support.threads import wait_for

_LISTED = 20


@option("--principal", "NAME", "All runs of this principal.")
@option("--conversation", "NAME", "All turns of this conversation.")
@option("--run", "RUN", "This run.")
@option("--older-than", "WHEN", "Runs that ended before then: an age such as 90d, or a date.")
@flag("--yes", "Do not ask first.")
@flag("--dry-run", "Only show what would go.")
@option("--by", "NAME", "Who erases. Default: your user name.")
@with_journal
@json_option
def erase(
    principal: str | None,
    conversation: str | None,
    run: str | None,
    older_than: str | None,
    yes: bool,
    dry_run: bool,
    by: str | None,
    journal: str | None,
    json: bool,
) -> None:
    """Remove what was said in runs, and keep what ran.

    Later turns, and runs that their tools began, go too. It shows them and asks first.
    """
    wanted, opened = Selection(principal, conversation, run, moment(older_than)), existing_journal(journal)
    if dry_run or not yes:
        found = erasing.erase_plan(opened, wanted)
        _show(found, place_of(opened))
    if not dry_run:
        if not yes:
            _confirm(found, wanted)
        found = erasing.erase(opened, wanted, by)
    if json:
        terminal.show_json(found)
    elif not dry_run:
        click.echo(f"{len(found.runs)} runs and {found.records} records were erased.")
    found.check(wanted)
    if found.altered:
        raise JournalError(left_out(found.altered))


def _show(found: Erasure, place: str) -> None:
    if not found.runs:
        terminal.say(f"There are no such runs to erase in {place}.")
        return
    terminal.say(f"{len(found.runs)} runs with {found.records} records would be erased in {place}:")
    for run_id in found.runs[:_LISTED]:
        terminal.say(f"  {visible(run_id)}{' (still open)' * (run_id in found.open)}")
    if more := found.runs[_LISTED:]:
        terminal.say(f"  and {len(more)} more, which --dry-run --json lists")
    terminal.say("Their prompts, arguments, results, summaries, reasons, labels and principal go for good.")
    terminal.say("What ran, when, and who approved it stays.")


def _confirm(found: Erasure, wanted: Selection) -> None:
    found.check(wanted)
    if not terminal.has_terminal():
        raise UsageError("There is no terminal to ask at. Give --yes to erase this.")
    if found.runs and not wait_for(asking.agrees("Erase this? [y]es or [n]o? ")):
        raise RunError("Nothing was erased.")
