"""The options that several commands share."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from tukang.errors import UsageError
lazy from tukang.config import Config

Function = Callable[..., None]
Decorator = Callable[[Function], Function]
# Journals hold digests of these, so the list must never change.
_FIRST_OPTIONS = (
    "model agent config instructions max_steps files write db db_write db_read_url email sender recipient"
    " web search allow_host weather code command mcp summarize dry_run"
)


def option(name: str, metavar: str, help: str, **more: Any) -> Decorator:
    return click.option(name, metavar=metavar, help=help, show_default=True, **more)


def flag(name: str, help: str) -> Decorator:
    return click.option(name, is_flag=True, help=help)


def _field(metavar: str, help: str, **more: Any) -> Any:
    default = () if more.get("multiple") else None
    return dataclasses.field(default=default, metadata={"metavar": metavar, "help": help, **more})


def _switch(help: str) -> Any:
    return dataclasses.field(default=False, metadata={"is_flag": True, "help": help})


@dataclasses.dataclass
class AgentOptions:
    model: str | None = _field("M", "Such as openai-chat:NAME. Default: $TUKANG_MODEL, else the local model.")
    agent: str | None = _field("MODULE:NAME", "An Agent of your own, from a module or a .py file.")
    config: str | None = _field("FILE", "A TOML file that declares the agent and its journal.")
    instructions: str | None = _field("TEXT", "The system prompt.")
    max_steps: int | None = _field(
        "N", "Steps before the model must answer. Default: 20.", type=click.IntRange(max=10**9)
    )
    files: str | None = _field("DIR", "Let the model read this folder.")
    write: bool = _switch("Let it change that folder too.")
    db: str | None = _field("URL", "Let it query this SQLite, PostgreSQL or MySQL database.")
    db_write: bool = _switch("Let it change rows too, each time with approval.")
    db_read_url: str | None = _field("URL", "With --db-write, a login that can only read.")
    email: str | None = _field("URL", "Let it send mail through this SMTP server.")
    sender: str | None = _field("ADDRESS", "The sender of that mail.")
    recipient: Sequence[str] = _field(
        "ADDRESS", "An allowed address or @domain. Can be repeated.", multiple=True
    )
    web: bool = _switch("Let it fetch pages and search Wikipedia.")
    search: str | None = _field("SERVICE", "As --web, but search with brave, tavily or a SearXNG URL.")
    allow_host: Sequence[str] = _field("HOST", "A private host that it may fetch from.", multiple=True)
    weather: bool = _switch("Let it look up the weather.")
    code: bool = _switch("Let it run Python in a sandbox.")
    command: Sequence[str] = _field("PROGRAM", "A program that it may run in a sandbox.", multiple=True)
    mcp: str | None = _field("FILE", "The MCP servers in this mcpServers JSON file.")
    summarize: bool = _switch("Let it summarise long results.")
    dry_run: bool = _switch("Run only low-risk calls, and report the rest.")

    def identity(self) -> str:
        """What waiting calls and a service's runs are found by. A later option counts only if it is given."""
        first = _FIRST_OPTIONS.split()
        later = [name for name, value in sorted(vars(self).items()) if value and name not in first]
        return f"AgentOptions({', '.join(f'{name}={getattr(self, name)!r}' for name in first + later)})"


journal_option = option(
    "--journal", "PATH", "Where runs are kept. Default: $TUKANG_JOURNAL, else your state folder."
)
json_option = flag("--json", "Print JSON.")
run_argument = click.argument("run_id", metavar="RUN", help="The id of a run.")
after_option = option("--after", "CURSOR", "Go on where the page before ended.")
heartbeat_option = option(
    "--heartbeat",
    "SECONDS",
    "Between a fleet's heartbeats. Default: $TUKANG_HEARTBEAT, else the worker's, else 5.",
    type=float,
)
webhook_option = option(
    "--webhook", "URL", "Announce waiting calls here, signed with $TUKANG_WEBHOOK_SECRET."
)


def label_option(help: str) -> Decorator:
    return option("--label", "NAME=VALUE", f"{help} Can be repeated.", multiple=True)


def labels_of(pairs: Sequence[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for pair in pairs:
        name, _, value = pair.partition("=")
        if not (name and value):
            raise UsageError(f"--label takes NAME=VALUE, as in tenant=acme, not {pair!r}.")
        if labels.setdefault(name, value) != value:
            raise UsageError(f"--label gives {name!r} two values.")
    return labels


def limit_option(default: int | None) -> Decorator:
    return option("--limit", "N", "How many at most.", type=click.IntRange(1, 10**9), default=default)


def with_agent_options(command: Function) -> Function:
    """Adds an option for each field of AgentOptions, and passes them on as `options`."""
    fields = dataclasses.fields(AgentOptions)

    @functools.wraps(command)
    def gather(**given: Any) -> None:
        command(options=AgentOptions(**{each.name: given.pop(each.name) for each in fields}), **given)

    for each in reversed(fields):
        click.option(f"--{each.name.replace('_', '-')}", **each.metadata)(gather)
    return gather


def with_journal(command: Function) -> Function:
    """For a command that needs only a journal, which it may also find in a config file."""

    @journal_option
    @option("--config", "FILE", "A TOML file that declares the journal.")
    @functools.wraps(command)
    def find_journal(journal: str | None, config: str | None, **given: Any) -> None:
        command(journal=journal or configured_journal(config), **given)

    return find_journal


def configured_journal(config: str | None) -> str | None:
    return Config(config).journal if config else None
