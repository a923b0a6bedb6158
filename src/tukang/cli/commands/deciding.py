"""Commands for calls that wait for a person. They run neither the model nor a tool."""

from collections.abc import Sequence
from typing import Any

import click

from tukang.cli.inputs import parse_edit
from tukang.cli.journals import command_line, events_of, existing_journal, place_of
from tukang.cli.options import (
    AgentOptions,
    after_option,
    journal_option,
    json_option,
    limit_option,
    option,
    with_journal,
)
from tukang.errors import AlreadyDecidedError, UsageError
lazy from tukang.cli import building, terminal
lazy from tukang.cli.commands import working
lazy from tukang.core.decision import Decision, current_user
lazy from tukang.display import visible
lazy from tukang.events import Pending, Started, Verdict
lazy from tukang.journal.sql import audit
lazy from tukang.journal.sql.journal import SQLJournal
lazy from tukang.runtime.decisions import decide
lazy from tukang.runtime.setup import Setup
lazy from tukang.runtime.written_input import value_of
lazy from tukang.support.threads import wait_for

_ids = click.argument("ids", nargs=-1, required=True, metavar="ID...", help="As `tukang pending` shows them.")
_by = option("--by", "NAME", "Who decides. Default: your user name.")
_reason = option("--reason", "TEXT", "Passed on to the model.")
_CHECKED_LATER = "Only the schema checks the edit now. The policy is checked when the run goes on."


@with_journal
@limit_option(100)
@after_option
@json_option
def pending(journal: str | None, limit: int, after: str | None, json: bool) -> None:
    """List the calls that wait for a person."""
    opened = existing_journal(journal)
    questions = audit.pending(opened, limit, after)
    if json:
        terminal.show_json(questions)
    for question in [] if json else questions:
        click.echo(f"{terminal.question_text(question)}\n  in run {visible(question.run_id)}\n")
    if not (questions or questions.next):
        terminal.say(f"Nothing{' more' * bool(after)} is waiting in {place_of(opened)}.")
    terminal.show_next("after", questions.next)


@_ids
@option("--edit", "JSON", "Arguments to change. The others stay.", multiple=True)
@_by
@option("--agent", "MODULE:NAME", "The agent that checks an edit. Default: the run's own.")
@option("--config", "FILE", "A TOML file that declares the journal, and that agent.")
@journal_option
def approve(
    ids: Sequence[str],
    edit: Sequence[str],
    by: str | None,
    agent: str | None,
    config: str | None,
    journal: str | None,
) -> None:
    """Let a waiting call run when its run goes on."""
    if edit and (len(ids) > 1 or len(edit) > 1):
        raise UsageError("--edit is given once, and goes with one id.")
    options = AgentOptions(agent=agent, config=config)
    if not edit:
        _decide(ids, "approve", building.journal_of(options, journal), by)
        return
    changes, kept_in = parse_edit(edit[0]), building.journal_of(options, journal)
    setup = _setup_for(audit.question(kept_in, ids[0]), options, kept_in)
    _decide(ids, "approve", kept_in, by, changes=changes, setup=setup)


@_ids
@_reason
@_by
@with_journal
def deny(ids: Sequence[str], reason: str | None, by: str | None, journal: str | None) -> None:
    """Go on without running a waiting call."""
    _decide(ids, "deny", existing_journal(journal), by, reason)


@_ids
@_reason
@_by
@with_journal
def confirm(ids: Sequence[str], reason: str | None, by: str | None, journal: str | None) -> None:
    """Say that a call whose outcome is unknown did happen."""
    _decide(ids, "confirm", existing_journal(journal), by, reason)


@click.argument("id", help="As `tukang pending` shows it.")
@click.argument("value", help="JSON, or plain text where text is wanted. Write -5 as -- -5.")
@_by
@with_journal
def answer(id: str, value: str, by: str | None, journal: str | None) -> None:
    """Give a call the input that it waits for."""
    _decide([id], "answer", existing_journal(journal), by, text=value)


def _setup_for(question: Pending, options: AgentOptions, journal: SQLJournal) -> Setup | None:
    """The run's tools and policy, if they can be had here: a reviewer may be on another machine."""
    started, is_named = events_of(journal, question.run_id)[0], bool(options.agent)
    assert isinstance(started, Started)
    try:
        building.restore(options, started)
        setup = building.build_unasked(options, journal).setup
        if not (setup.choosers or setup.tool(name := (*question.path, question.tool)[0])):
            raise UsageError(f"That agent has no tool {name}.")
    except UsageError as error:
        if is_named:
            raise
        terminal.say(_CHECKED_LATER)
        terminal.say(visible(f"The run's agent cannot be made here: {error}"))
        return None
    if started.has_deps and not setup.make_deps:  # Guards may need them, and only the program has them.
        terminal.say(_CHECKED_LATER)
        return None
    return setup


def _decide(
    ids: Sequence[str],
    verdict: Verdict,
    journal: SQLJournal,
    by: str | None,
    reason: str | None = None,
    changes: dict[str, Any] | None = None,
    setup: Setup | None = None,
    text: str = "",
) -> None:
    for question in [audit.question(journal, each) for each in ids]:
        edit = question.arguments | changes if changes else None
        value = value_of(text, question) if text and question.reason == "input" else None
        decision = Decision(verdict, reason or "", edit, value=value)
        try:
            run = wait_for(
                decide(journal, question.run_id, {question.id: decision}, by or current_user(), setup)
            )
        except AlreadyDecidedError as error:
            error.add_note(f"That was at {terminal.clock(error.decision.at)}.")
            raise
        terminal.say(f"{question.id}  {question.tool}: {verdict} is recorded.")
        started = run.events[0]
        assert isinstance(started, Started)
        if started.source == "client":
            terminal.say(
                "It takes effect now if the caller still waits, or else when the call is sent again."
            )
        elif fleet := working.fleet_of(started, journal):
            wait_for(working.wake(fleet, question.run_id))
        elif run.status != "running" and not run.pending:
            terminal.say(f"To go on: {command_line('resume', question.run_id, journal)}")
