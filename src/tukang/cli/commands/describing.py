"""Commands that show and check what a model is told about its tools."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import click
lazy import msgspec

from tukang.cli.options import (
    AgentOptions,
    Function,
    json_option,
    label_option,
    labels_of,
    option,
    with_agent_options,
)
from tukang.display import visible, visible_json
from tukang.errors import UsageError
lazy from tukang.cli import terminal
lazy from tukang.cli.building import build_unasked
lazy from tukang.confidential import scrub_error
lazy from tukang.core.limits import CHARS_PER_TOKEN
lazy from tukang.core.state import State
lazy from tukang.events import Started
lazy from tukang.messages import Definition
lazy from tukang.models import wire_format
lazy from tukang.runtime.scopes import Drivers
lazy from tukang.runtime.setup import Setup
lazy from tukang.support.options import role_set
lazy from tukang.support.threads import wait_for
lazy from tukang.tools.lint import lint as check

_format = option("--format", "F", "Only openai-chat, openai-responses, anthropic or gemini. Default: all.")
_FORMATS = ("openai-chat", "openai-responses", "anthropic", "gemini")


def _for_whom(command: Function) -> Function:
    principal = option("--principal", "NAME", "For an agent that chooses its tools: whose run to show.")
    role = option("--role", "NAME", "A role of theirs. Can be repeated.", multiple=True)
    return principal(role(label_option("A label of that run.")(command)))


@with_agent_options
@_format
@_for_whom
@json_option
def tools(options: AgentOptions, format: str | None, json: bool, **whom: Any) -> None:
    """Print the tools as providers get them, with risk and cost."""
    setup = _setup(options, **whom)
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
@_for_whom
@json_option
def lint(options: AgentOptions, format: str | None, json: bool, **whom: Any) -> None:
    """Check the tools' descriptions, risks and schemas."""
    setup = _setup(options, **whom)
    formats = [format] if format else _FORMATS
    findings = check(list(setup.tools.values()), {name: _obstacle(setup, name) for name in formats})
    if json:
        terminal.show_json(findings)
    else:
        for finding in findings:
            click.echo(visible(f"{finding.tool} [{finding.check}] {finding.message}"))
        terminal.say(f"Tools checked: {len(setup.tools)}. Findings: {len(findings)}.")
    sys.exit(1 if findings else 0)


def _setup(options: AgentOptions, principal: str | None, role: Sequence[str], label: Sequence[str]) -> Setup:
    agent = build_unasked(options, ":memory:")
    labels = labels_of(label) | agent.labels
    run = State([Started("", principal=principal, roles=role_set(principal, role), labels=labels)])
    if not agent.setup.choosers:
        return agent.setup
    try:
        return wait_for(Drivers.reading(agent.setup, run).top()).setup
    except Exception as error:
        raise UsageError(
            scrub_error(f"The agent could not choose its tools: {type(error).__name__}: {error}.")
            + " It may need a --principal, --role or --label."
        ) from None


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
