"""Commands that read the journal, and the one that prunes it."""

import re
import sys
import time
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tukang.cli.journals import events_of, existing_journal
from tukang.cli.options import JournalOption, JsonOption, RunArgument, text_option
from tukang.display import one_line, visible, visible_json
from tukang.errors import UsageError

if TYPE_CHECKING:
    from tukang.journal.sql import SQLJournal

Run = Annotated[str | None, text_option("RUN", "Only this run.")]
Principal = Annotated[str | None, text_option("NAME", "Only this principal's runs.")]
Since = Annotated[str | None, text_option("WHEN", "A date or time, or an age such as 12h or 7d.")]
_AGE_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


def runs(
    status: Annotated[
        Literal["running", "interrupted", "paused", "ready", "done", "failed", "cancelled"] | None,
        typer.Option(help="Only these."),
    ] = None,
    principal: Principal = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=10**9, help="How many at most.")] = 20,
    journal: JournalOption = None,
    json: JsonOption = False,
) -> None:
    """List runs, newest first."""
    from tukang.cli import terminal
    from tukang.journal import audit

    found = audit.runs(existing_journal(journal), limit, status, principal)
    if json:
        terminal.show_json(found)
    elif not found:
        terminal.say("There are no such runs.")
    for run in [] if json else found:
        who = f"[{one_line(run.principal)}] " if run.principal else ""
        typer.echo(
            f"{visible(run.id):16}  {_clock(run.started)}  {run.status:11}  {who}{one_line(run.prompt, 60)}"
        )


def show(run_id: RunArgument, journal: JournalOption = None, json: JsonOption = False) -> None:
    """Print a run's timeline."""
    from tukang.cli import terminal

    events = events_of(existing_journal(journal), run_id)
    if json:
        terminal.show_json(events)
    else:
        typer.echo("\n".join(f"{_clock(event.at)}  {terminal.recount(event)}" for event in events))


def audit(
    run: Run = None,
    principal: Principal = None,
    since: Since = None,
    until: Since = None,
    tool: Annotated[str | None, text_option("NAME", "Only events of this tool.")] = None,
    type: Annotated[
        list[str] | None, text_option("TYPE", "Such as call or decision. Can be repeated.")
    ] = None,
    outcome: Annotated[str | None, text_option("OUTCOME", "Only such results, as denied or unknown.")] = None,
    journal: JournalOption = None,
) -> None:
    """Print the records as JSON Lines, run by run."""
    from tukang.journal.audit import Filter, records
    from tukang.journal.chain import encode_event

    wanted = Filter(run, principal, _time(since), _time(until), tool, type or [], outcome)
    for event in records(_holding(journal, run), wanted):
        sys.stdout.write(f"{visible(encode_event(event).decode())}\n")


def verify(journal: JournalOption = None) -> None:
    """Check that no record was changed or removed."""
    from tukang.journal import audit

    opened = existing_journal(journal)
    sound, records, problems = audit.verify(opened)
    for problem in problems:
        typer.echo(visible(problem))
    chain = "keyed" if opened.chain.keyed else "not keyed"
    typer.echo(f"{sound} runs and {records} records are intact ({chain}); {len(problems)} problems.")
    raise typer.Exit(1 if problems else 0)


def replay(
    policy: Annotated[
        str, text_option("MODULE:NAME", "A Policy, an Agent (for its tools' types too) or a .toml file.")
    ],
    run: Run = None,
    since: Since = None,
    journal: JournalOption = None,
    json: JsonOption = False,
) -> None:
    """Show which recorded calls another policy would decide differently."""
    from tukang.agent import Agent
    from tukang.cli import building, terminal
    from tukang.config import Config
    from tukang.journal.audit import histories
    from tukang.policy import Policy
    from tukang.run.replay import replay

    found = Config(policy).policy if policy.endswith(".toml") else building.load(policy, Policy, Agent)
    rules, tools = (found.setup.policy, found.setup.tools) if isinstance(found, Agent) else (found, {})
    assert isinstance(rules, Policy)
    calls = changed = 0
    for events in histories(_holding(journal, run), run, since=_time(since)):
        for each in replay(events, rules, tools):
            calls += 1
            changed += each.differs
            if each.differs and json:
                terminal.show_json(each)
            elif each.differs:
                call = each.call
                typer.echo(f"{visible(call.run_id)}  {call.tool} {one_line(visible_json(call.arguments))}")
                typer.echo(
                    visible(f"  was {call.effect}: {call.rule}\n  now {each.now.effect}: {each.now.rule}")
                )
    terminal.say(f"{changed} of {calls} calls would be decided differently.")


def prune(
    older_than: Annotated[str, text_option("WHEN", "An age such as 90d, or a date.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
    journal: JournalOption = None,
) -> None:
    """Delete the records of runs that ended long ago."""
    from tukang.journal import audit

    count = audit.prune(existing_journal(journal), _time(older_than) or 0, dry_run)
    typer.echo(f"{count} runs {'would be' if dry_run else 'were'} pruned.")


def _holding(named: str | None, run_id: str | None) -> "SQLJournal":
    journal = existing_journal(named)
    if run_id:
        events_of(journal, run_id)
    return journal


def _time(text: str | None) -> float | None:
    if text is None:
        return None
    if age := re.fullmatch(r"(\d{1,9})([smhdw])", text):
        return time.time() - int(age[1]) * _AGE_UNITS[age[2]]
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        raise UsageError(
            f"{text!r} is neither an age, such as 12h or 7d, nor a date, such as 2027-01-31."
        ) from None


def _clock(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))
