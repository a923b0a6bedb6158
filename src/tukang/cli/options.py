"""The options that describe an agent, shared by every command that needs one."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option


def text_option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


ConfigOption = Annotated[
    str | None, text_option("FILE", "A TOML file that declares the agent and its journal.")
]


@dataclasses.dataclass
class AgentOptions:
    model: Annotated[
        str | None,
        text_option("M", "Such as openai-chat:NAME. Default: $TUKANG_MODEL, else the local model."),
    ] = None
    agent: Annotated[
        str | None, text_option("MODULE:NAME", "An Agent of your own, from a module or a .py file.")
    ] = None
    config: ConfigOption = None
    instructions: Annotated[str | None, text_option("TEXT", "The system prompt.")] = None
    max_steps: Annotated[int | None, text_option("N", "Steps before the model must answer. Default: 20.")] = (
        None
    )
    files: Annotated[str | None, text_option("DIR", "Let the model read this folder.")] = None
    write: Annotated[bool, Option("--write", help="Let it change that folder too.")] = False
    db: Annotated[
        str | None, text_option("URL", "Let it query this SQLite, PostgreSQL or MySQL database.")
    ] = None
    db_write: Annotated[
        bool, Option("--db-write", help="Let it change rows too, each time with approval.")
    ] = False
    db_read_url: Annotated[str | None, text_option("URL", "With --db-write, a login that can only read.")] = (
        None
    )
    email: Annotated[str | None, text_option("URL", "Let it send mail through this SMTP server.")] = None
    sender: Annotated[str | None, text_option("ADDRESS", "The sender of that mail.")] = None
    recipient: Annotated[
        list[str] | None, text_option("ADDRESS", "An allowed address or @domain. Can be repeated.")
    ] = None
    web: Annotated[bool, Option("--web", help="Let it fetch pages and search Wikipedia.")] = False
    search: Annotated[
        str | None, text_option("SERVICE", "As --web, but search with brave, tavily or a SearXNG URL.")
    ] = None
    allow_host: Annotated[list[str] | None, text_option("HOST", "A private host that it may fetch from.")] = (
        None
    )
    weather: Annotated[bool, Option("--weather", help="Let it look up the weather.")] = False
    code: Annotated[bool, Option("--code", help="Let it run Python in a sandbox.")] = False
    command: Annotated[
        list[str] | None, text_option("PROGRAM", "A program that it may run in a sandbox.")
    ] = None
    mcp: Annotated[str | None, text_option("FILE", "The MCP servers in this mcpServers JSON file.")] = None
    summarize: Annotated[bool, Option("--summarize", help="Let it summarise long results.")] = False
    dry_run: Annotated[bool, Option("--dry-run", help="Run only low-risk calls, and report the rest.")] = (
        False
    )


JournalOption = Annotated[
    str | None, text_option("PATH", "Where runs are kept. Default: $TUKANG_JOURNAL, else your state folder.")
]
RunArgument = Annotated[str, Argument(metavar="RUN", help="The id of a run.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]


def with_agent_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces a command's `options` parameter with one option for each field of AgentOptions."""
    shared = inspect.signature(AgentOptions).parameters

    @functools.wraps(command)
    def spread(**given: Any) -> None:
        command(options=AgentOptions(**{name: given.pop(name) for name in shared}), **given)

    own = inspect.signature(command).parameters
    return _taking(
        spread, [each for name in own for each in (shared.values() if name == "options" else [own[name]])]
    )


def with_config(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command that needs only a journal the option to find it in a config file."""

    @functools.wraps(command)
    def find_journal(config: str | None, **given: Any) -> None:
        command(**given | {"journal": given["journal"] or configured_journal(config)})

    option = inspect.Parameter(
        "config", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=ConfigOption
    )
    return _taking(find_journal, [*inspect.signature(command).parameters.values(), option])


def configured_journal(config: str | None) -> str | None:
    if not config:
        return None
    from tukang.config import Config

    return Config(config).journal


def _taking(command: Callable[..., None], parameters: list[inspect.Parameter]) -> Callable[..., None]:
    by_name = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    command.__signature__ = inspect.Signature(by_name)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command
