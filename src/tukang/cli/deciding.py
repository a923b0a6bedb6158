"""Commands for calls that wait for a person. They need neither the model nor the tools."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from tukang.cli.journals import command_line, existing_journal, place_of
from tukang.cli.options import json_option, limit_option, option, with_journal
from tukang.errors import ToolError, UsageError

if TYPE_CHECKING:
    from tukang.events import Verdict

_ids = click.argument("ids", nargs=-1, required=True, metavar="ID...", help="As `tukang pending` shows them.")
_by = option("--by", "NAME", "Who decides. Default: your user name.")
_reason = option("--reason", "TEXT", "Passed on to the model.")


@with_journal
@limit_option(100)
@json_option
def pending(journal: str | None, limit: int, json: bool) -> None:
    """List the calls that wait for a person."""
    from tukang.cli import terminal
    from tukang.display import visible
    from tukang.journal import audit

    opened = existing_journal(journal)
    questions = audit.pending(opened, limit + 1)
    if json:
        terminal.show_json(questions[:limit])
    for question in [] if json else questions[:limit]:
        click.echo(f"{terminal.question_text(question)}\n  in run {visible(question.run_id)}\n")
    if not questions:
        terminal.say(f"Nothing is waiting in {place_of(opened)}.")
    elif len(questions) > limit:
        terminal.say("More are waiting. Raise --limit to see them.")


@_ids
@option("--edit", "JSON", "Arguments to change. The others stay.")
@_by
@with_journal
def approve(ids: Sequence[str], edit: str | None, by: str | None, journal: str | None) -> None:
    """Let a pending call run when its run goes on."""
    if edit and len(ids) > 1:
        raise UsageError("--edit goes with one id.")
    _decide(ids, "approve", journal, by, edit=edit)


@_ids
@_reason
@_by
@with_journal
def deny(ids: Sequence[str], reason: str | None, by: str | None, journal: str | None) -> None:
    """Go on without running a pending call."""
    _decide(ids, "deny", journal, by, reason)


@_ids
@_reason
@_by
@with_journal
def confirm(ids: Sequence[str], reason: str | None, by: str | None, journal: str | None) -> None:
    """Say that a call whose outcome is unknown did happen."""
    _decide(ids, "confirm", journal, by, reason)


def _decide(
    ids: Sequence[str],
    verdict: Verdict,
    named: str | None,
    by: str | None,
    reason: str | None = None,
    edit: str | None = None,
) -> None:
    from tukang.argument_text import parse_arguments
    from tukang.cli import terminal, working
    from tukang.decision import Decision, current_user
    from tukang.journal import audit
    from tukang.run.decisions import decide
    from tukang.threads import wait_for

    journal = existing_journal(named)
    try:
        changes = parse_arguments(edit, exact=True) if edit else None
    except ToolError as error:
        raise UsageError(f"--edit: {error.message}") from None
    for question in [audit.question(journal, each) for each in ids]:
        decision = Decision(verdict, reason or "", question.arguments | changes if changes else None)
        state = wait_for(decide(journal, question.run_id, {question.id: decision}, by or current_user()))
        terminal.say(f"{question.id}  {question.tool}: {verdict} is recorded.")
        if not state.started.prompt:
            terminal.say(
                "It takes effect now if the caller still waits, or else when the call is sent again."
            )
        elif fleet := working.fleet_of(state.started, journal):
            wait_for(working.wake(fleet, question.run_id))
        elif state.open and not state.pending:
            terminal.say(f"To go on: {command_line('resume', question.run_id, journal)}")
