"""The command that proposes rules."""

import click

from tukang.cli.commands.auditing import holding, policy_and_tools
from tukang.cli.filters import with_filter
from tukang.cli.options import json_option, option, with_journal
lazy from tukang import suggesting
lazy from tukang.cli import terminal
lazy from tukang.journal.queries import Filter


@with_filter
@option("--policy", "MODULE:NAME", "The present rules: a Policy, an Agent or a .toml file.")
@click.option("--at-least", type=click.IntRange(1), default=3, metavar="N", help="Runs behind each rule.")
@click.option("--format", type=click.Choice(["python", "toml"]), help="Only this one, ready for a file.")
@with_journal
@json_option
def suggest(
    wanted: Filter, policy: str | None, at_least: int, format: str | None, journal: str | None, json: bool
) -> None:
    """Propose rules for calls that people always approved."""
    rules, tools = policy_and_tools(policy) if policy else (None, {})
    opened = holding(journal, wanted.run_id)
    found = suggesting.suggest(opened, wanted, policy=rules, tools=tools.values(), at_least=at_least)
    if json:
        shown = ("python", "toml", "spared", "free")
        terminal.show_json([{name: getattr(each, name) for name in shown} for each in found.suggestions])
    elif found.suggestions or format:
        parts = {"python": found.python(), "toml": found.toml()}
        click.echo(parts[format] if format else "\n\n".join(parts.values()))
    spared = sum(len(each.spared) for each in found.suggestions)
    share = f"{spared} of {found.questions} waiting calls"
    terminal.say(f"These rules would have spared {share}. None was applied.")
