"""Commands for calls that wait for a person. They need neither the model nor the tools."""

from typing import TYPE_CHECKING, Annotated

import typer

from tukang.cli.journals import command_line, existing_journal
from tukang.cli.options import JournalOption, JsonOption, text_option
from tukang.errors import ToolError, UsageError

if TYPE_CHECKING:
    from tukang.events import Verdict

Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="As `tukang pending` shows them.")]
By = Annotated[str | None, text_option("NAME", "Who decides. Default: your user name.")]
Reason = Annotated[str, text_option("TEXT", "Passed on to the model.")]


def pending(
    journal: JournalOption = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=10**9, help="How many at most.")] = 100,
    json: JsonOption = False,
) -> None:
    """List the calls that wait for a person."""
    from tukang.cli import terminal
    from tukang.display import visible
    from tukang.journal import audit

    questions = audit.pending(existing_journal(journal), limit + 1)
    if json:
        terminal.show_json(questions[:limit])
    for question in [] if json else questions[:limit]:
        typer.echo(f"{terminal.question_text(question)}\n  in run {visible(question.run_id)}\n")
    if len(questions) > limit or not questions:
        terminal.say("More are waiting. Raise --limit to see them." if questions else "Nothing is waiting.")


def approve(
    ids: Ids,
    edit: Annotated[str | None, text_option("JSON", "Arguments to change. The others stay.")] = None,
    by: By = None,
    journal: JournalOption = None,
) -> None:
    """Let a pending call run when its run goes on."""
    if edit and len(ids) > 1:
        raise UsageError("--edit goes with one id.")
    _decide(ids, "approve", journal, by, edit=edit)


def deny(ids: Ids, reason: Reason = "", by: By = None, journal: JournalOption = None) -> None:
    """Go on without running a pending call."""
    _decide(ids, "deny", journal, by, reason)


def confirm(ids: Ids, reason: Reason = "", by: By = None, journal: JournalOption = None) -> None:
    """Say that a call whose outcome is unknown did happen."""
    _decide(ids, "confirm", journal, by, reason)


def _decide(
    ids: list[str],
    verdict: "Verdict",
    named: str | None,
    by: str | None,
    reason: str = "",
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
        decision = Decision(verdict, reason, question.arguments | changes if changes else None)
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
