"""Commands that read the journal, and the one that prunes it."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime

import click
lazy from msgspec.structs import replace

from tukang.cli.filters import WHEN, by_conversation, by_label, by_principal, by_run, moment, with_filter
from tukang.cli.journals import events_of, existing_journal, place_of
from tukang.cli.options import (
    after_option,
    flag,
    json_option,
    labels_of,
    limit_option,
    option,
    run_argument,
    with_journal,
)
from tukang.display import one_line, visible, visible_json
from tukang.errors import JournalError, UsageError
lazy from tukang.agent import Agent
lazy from tukang.cli import building, terminal
lazy from tukang.cli.tree import Tree
lazy from tukang.config import Config
lazy from tukang.core.masking import masked
lazy from tukang.journal.call_rows import as_csv
lazy from tukang.journal.queries import Filter, Search
lazy from tukang.journal.sql import audit as queries
lazy from tukang.journal.sql import erasing, removing
lazy from tukang.journal.sql.journal import SQLJournal
lazy from tukang.journal.sql.records import encode_event
lazy from tukang.policy import Policy
lazy from tukang.runtime.folding import fold
lazy from tukang.runtime.replay import replay as rejudge
lazy from tukang.runtime.replay import stand_in
lazy from tukang.support.threads import wait_for
lazy from tukang.tools.registry import by_any_name
lazy from tukang.tools.tool import AnyTool

_STATUSES = ("running", "interrupted", "paused", "ready", "done", "failed", "cancelled", "undone")


@option("--search", "TEXT", "Text in a prompt or in a call's arguments, or how a run's id begins.")
@option("--tool", "NAME", "Only runs with a call to this tool.")
@option("--since", "WHEN", WHEN)
@option("--until", "WHEN", WHEN)
@click.option("--status", type=click.Choice(_STATUSES), help="Only these.")
@by_principal
@by_label
@by_conversation
@limit_option(20)
@option("--before", "RUN", "Only runs older than this one.")
@with_journal
@json_option
def runs(
    search: str | None,
    tool: str | None,
    since: str | None,
    until: str | None,
    status: str | None,
    principal: str | None,
    label: Sequence[str],
    conversation: str | None,
    limit: int,
    before: str | None,
    journal: str | None,
    json: bool,
) -> None:
    """List runs, newest first."""
    opened, wanted = existing_journal(journal), Search(search, tool, moment(since), moment(until))
    found = queries.runs(opened, limit, status, principal, before, labels_of(label), conversation, wanted)
    if json:
        terminal.show_json(found)
    elif not found:
        terminal.say(f"There are no such runs in {place_of(opened)}.")
    for run in [] if json else found:
        who = f"[{one_line(run.principal)}] " if run.principal else ""
        began = terminal.clock(run.started)
        click.echo(f"{visible(run.id):16}  {began}  {run.status:11}  {who}{one_line(run.prompt, 60)}")
    terminal.show_next("before", found.next, since=_date(wanted.since), until=_date(wanted.until))


@run_argument
@with_journal
@json_option
def show(run_id: str, journal: str | None, json: bool) -> None:
    """Print a run's timeline."""
    events = events_of(existing_journal(journal), run_id)
    if json:
        terminal.show_json(events)
        return
    tree = Tree()
    for event in events:
        click.echo(f"{terminal.clock(event.at)}  {tree.margin(event)}{terminal.recount(event)}")


@with_filter
@option("--type", "TYPE", "Such as call or decision. Can be repeated.", multiple=True)
@option("--outcome", "OUTCOME", "Only such results, as denied or unknown.")
@flag("--csv", "One row for each call, in time order, as CSV.")
@limit_option(None)
@after_option
@with_journal
def audit(
    wanted: Filter,
    type: Sequence[str],
    outcome: str | None,
    csv: bool,
    limit: int | None,
    after: str | None,
    journal: str | None,
) -> None:
    """Print the records as JSON Lines, run by run."""
    wanted = replace(wanted, types=list(type), outcome=outcome)
    opened = holding(journal, wanted.run_id)
    if csv:
        if type or limit or after:
            raise UsageError("--csv prints every call that matches. It takes no --type, --limit or --after.")
        problems: list[str] = []
        sys.stdout.buffer.writelines(line.encode() for line in as_csv(opened.calls(wanted), problems))
        if problems:
            raise JournalError(problems[0])
        return
    page = opened.record_page(wanted, limit, after) if limit else None
    for event in opened.records(wanted, after) if page is None else page:
        sys.stdout.buffer.write(f"{visible(encode_event(event).decode())}\n".encode())
    if page is not None:
        sys.stdout.flush()
        terminal.show_next("after", page.next, since=_date(wanted.since), until=_date(wanted.until))
        if page.problem:
            raise JournalError(page.problem)


@with_journal
def verify(journal: str | None) -> None:
    """Check that no record was changed or removed."""
    opened = existing_journal(journal)
    sound, records, problems = queries.verify(opened)
    for problem in problems:
        click.echo(visible(problem))
    for name, count in sorted(erasing.erasers(opened).items()):
        click.echo(f"{count} runs were erased by {one_line(name)}.")
    chain = "keyed" if opened.chain.keyed else "not keyed"
    click.echo(f"{sound} runs and {records} records are intact ({chain}); {len(problems)} problems.")
    sys.exit(1 if problems else 0)


@option(
    "--policy", "MODULE:NAME", "A Policy, an Agent (for its tools' types too) or a .toml file.", required=True
)
@by_run
@option("--since", "WHEN", WHEN)
@with_journal
@json_option
def replay(policy: str, run: str | None, since: str | None, journal: str | None, json: bool) -> None:
    """Show what another policy would decide differently."""
    rules, tools = policy_and_tools(policy)
    histories = queries.histories(opened := holding(journal, run), Filter(run, since=moment(since)))
    calls = changed = 0
    for each in rejudge((wait_for(fold(opened, events)) for events in histories), rules, by_any_name(tools)):
        calls += 1
        changed += each.differs
        if each.differs and json:
            terminal.show_json(replace(each, call=masked(each.call)))
        elif each.differs:
            call, was, now = masked(each.call), each.was, each.now
            click.echo(f"{visible(call.run_id)}  {call.tool} {one_line(visible_json(call.arguments))}")
            click.echo(visible(f"  was {was.effect}: {was.rule}\n  now {now.effect}: {now.rule}"))
    terminal.say(f"{changed} of {calls} calls would be decided differently.")


def policy_and_tools(reference: str) -> tuple[Policy, dict[str, AnyTool]]:
    if reference.endswith(".toml"):  # Its servers are not started.
        config = Config(reference)
        return config.policy, {name: stand_in(name, each) for name, each in config.tool_options.items()}
    found = building.load(reference, Policy, Agent)
    if isinstance(found, Agent):
        return found.setup.policy, found.setup.tools
    assert isinstance(found, Policy)
    return found, {}


@option("--older-than", "WHEN", "An age such as 90d, or a date.", required=True)
@flag("--dry-run", "Only count them.")
@with_journal
def prune(older_than: str, dry_run: bool, journal: str | None) -> None:
    """Delete the records of runs that ended long ago."""
    count = removing.prune(existing_journal(journal), moment(older_than) or 0, dry_run)
    click.echo(f"{count} runs {'would be' if dry_run else 'were'} pruned.")


def holding(named: str | None, run_id: str | None) -> SQLJournal:
    journal = existing_journal(named)
    if run_id:
        events_of(journal, run_id)
    return journal


def _date(at: float | None) -> str | None:
    return datetime.fromtimestamp(at, UTC).isoformat() if at and at > 0 else None
