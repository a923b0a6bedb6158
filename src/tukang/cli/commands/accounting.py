"""The command that sums what runs used."""

from datetime import timedelta

import click

from tukang.cli.filters import with_filter
from tukang.cli.journals import existing_journal, place_of
from tukang.cli.options import json_option, option, with_journal
from tukang.display import one_line
lazy from tukang.cli import terminal
lazy from tukang.journal.queries import Filter
lazy from tukang.journal.sql import audit
lazy from tukang.runtime.usage import Used, usage_by

_HEADINGS = ("runs", "tokens in", "tokens out", "cost", "calls", "errors", "waiting calls", "waited")


@option("--by", "GROUP", "day, tool, model, principal or label:NAME.", default="day")
@with_filter
@with_journal
@json_option
def usage(by: str, wanted: Filter, journal: str | None, json: bool) -> None:
    """Sum tokens, cost, calls, errors and waiting."""
    opened = existing_journal(journal)
    totals = usage_by(by, audit.histories(opened, wanted), wanted)
    if json:
        terminal.show_json(totals)
    elif not totals:
        terminal.say(f"There are no such runs in {place_of(opened)}.")
    else:
        _show_table([(one_line(by), *_HEADINGS), *(_row(name, used) for name, used in totals.items())])
        if unpriced := sum(used.unpriced for used in totals.values()):
            terminal.say(f"+ No price is known for {unpriced:,} requests. Prices need the prices extra.")


def _row(name: str, used: Used) -> tuple[str, ...]:
    return (
        one_line(name, 60) or "(none)",
        *(f"{count:,}" for count in (used.runs, used.input_tokens, used.output_tokens)),
        f"${used.cost:,.4f}{'+' * bool(used.unpriced)}",
        *(f"{count:,}" for count in (used.calls, used.errors, used.waiting_calls)),
        str(timedelta(seconds=round(used.waited))),
    )


def _show_table(rows: list[tuple[str, ...]]) -> None:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        click.echo("  ".join([name.ljust(first), *map(str.rjust, cells, widths, strict=True)]))
