"""Commands that show and check what a model is told about its tools."""

import sys
from collections.abc import Callable
from typing import Any

import click
lazy import msgspec

from tukang.cli.options import (
    AgentOptions,
    json_option,
    option,
    with_agent_options,
)
from tukang.display import visible, visible_json
lazy from tukang.cli import terminal
lazy from tukang.cli.building import build_unasked
lazy from tukang.core.limits import CHARS_PER_TOKEN
lazy from tukang.messages import Definition
lazy from tukang.models import wire_format
lazy from tukang.runtime.setup import Setup
lazy from tukang.tools.lint import lint as check

_format = option("--format", "F", "Only openai-chat, openai-responses, anthropic or gemini. Default: all.")
_FORMATS = ("openai-chat", "openai-responses", "anthropic", "gemini")


@with_agent_options
@_format
@json_option
def tools(options: AgentOptions, format: str | None, json: bool) -> None:
    """Print the tools as providers get them, with risk and cost."""
    setup = build_unasked(options, ":memory:").setup
    listings = {name: _listing(setup, name) for name in ([format] if format else _FORMATS)}
    if json:
        terminal.show_json(listings)
        return
    for name, rows in listings.items():
        count = f"{len(rows)} tool{'s' * (len(rows) != 1)}"
        click.echo(f"{name}: {count}, about {sum(row['tokens'] for row in rows):,} tokens\n")
        for row in rows:
            click.echo(f"{row['name']}: {row['risk']} risk, about {row['tokens']:,} tokens")
            click.echo(visible_json(row["definition"], 2 if format else None) + "\n")


@with_agent_options
@_format
@json_option
def lint(options: AgentOptions, format: str | None, json: bool) -> None:
    """Check the tools' descriptions, risks and schemas."""
    setup = build_unasked(options, ":memory:").setup
    formats = [format] if format else _FORMATS
    findings = check(list(setup.tools.values()), {name: _obstacle(setup, name) for name in formats})
    if json:
        terminal.show_json(findings)
    else:
        for finding in findings:
            click.echo(visible(f"{finding.tool} [{finding.check}] {finding.message}"))
        terminal.say(f"Tools checked: {len(setup.tools)}. Findings: {len(findings)}.")
    sys.exit(1 if findings else 0)


def _obstacle(setup: Setup, format: str) -> Callable[[Definition], str]:
    own = wire_format(format).strict_obstacle
    if format != "anthropic" or len(setup.tools) > setup.limits.tools:  # Search decides what is sent.
        return own
    loose = {row["name"] for row in _listing(setup, format) if not row["definition"].get("strict")}
    crowded = "the tools before it use up the strict tools, optional parameters or unions of one request"
    return lambda definition: own(definition) or (crowded if definition.name in loose else "")


def _listing(setup: Setup, format: str) -> list[dict[str, Any]]:
    found = setup.tools.values()
    entries = wire_format(format).definitions(tuple(tool.definition for tool in found))
    sent = [each for entry in entries for each in entry.get("functionDeclarations", [entry])]
    return [
        {
            "name": tool.name,
            "risk": tool.risk,
            "tokens": len(msgspec.json.encode(definition)) // CHARS_PER_TOKEN,
            "definition": definition,
        }
        for tool, definition in zip(found, sent, strict=True)
    ]
