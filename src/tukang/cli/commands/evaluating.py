"""The command that compares an agent with recorded runs."""

import sys
from collections.abc import Sequence
from itertools import islice
from typing import Any

import click
lazy from msgspec.structs import asdict

from tukang.cli.filters import with_filter
from tukang.cli.journals import existing_journal, place_of
from tukang.cli.options import json_option, limit_option, option, with_journal
from tukang.errors import UsageError
lazy from tukang.agent import Agent
lazy from tukang.cli import building, terminal
lazy from tukang.evals import Comparison, Report, evaluate_sync, export_run_sync
lazy from tukang.evals.recordings import selected
lazy from tukang.journal.queries import Filter
lazy from tukang.journal.sql.journal import SQLJournal


@option("--agent", "MODULE:NAME", "The agent as it is now, from a module or a .py file.")
@option("--model", "M", "Another model for that agent.")
@option("--ignore", "[TOOL.]NAME", "An argument not to compare. Can be repeated.", multiple=True)
@option("--repeat", "N", "Tries at each run, to show flakiness.", type=click.IntRange(1, 1000), default=1)
@option("--jobs", "N", "Runs at once.", type=click.IntRange(1, 1000), default=4)
@option("--export", "FILE", "Only write the run that --run names as a file, for a test to replay.")
@with_filter
@limit_option(None)
@with_journal
@json_option
def eval(
    agent: str | None, model: str | None, export: str | None, wanted: Filter, journal: str | None, **more: Any
) -> None:
    """Show where an agent now departs from recorded runs."""
    found = building.load(agent, Agent) if agent else None
    opened = existing_journal(journal, found and found.setup.journal)
    if export:
        if not wanted.run_id:
            raise UsageError("--export writes one run. Name it with --run.")
        export_run_sync(opened, wanted.run_id, export)
        terminal.say(f"Wrote {export}. It holds the run's prompt and results: read it before you share it.")
        return
    if not found:
        raise UsageError("Name the agent to try, with --agent MODULE:NAME.")
    report = _compare(found.replace(model=model) if model else found, opened, wanted, **more)
    if not report.compared:
        raise UsageError(f"There are no such runs to compare in {place_of(opened)}.")
    sys.exit(0 if report.passed else 1)


def _compare(
    agent: Agent,
    journal: SQLJournal,
    wanted: Filter,
    ignore: Sequence[str],
    limit: int | None,
    json: bool,
    **counts: Any,
) -> Report:
    has_bar = sys.stderr.isatty()
    length = sum(1 for _ in islice(selected(journal, wanted), limit)) if has_bar else 0
    with click.progressbar(length=length, file=sys.stderr, hidden=not has_bar, show_pos=True) as bar:

        def show(run: Comparison) -> None:
            if json or run.verdict not in ("same", "skipped"):
                click.echo("\r\x1b[K" * has_bar, nl=False, err=True)  # The line takes the bar's place.
                terminal.show_json(run) if json else click.echo(str(run))
            bar.update(1)

        report = evaluate_sync(
            agent, journal, wanted=wanted, ignore=ignore, limit=limit, on_result=show, **counts
        )
    if json:
        terminal.show_json({"totals": {k: v for k, v in asdict(report).items() if k != "examples"}})
    else:
        click.echo(str(report))
    return report
