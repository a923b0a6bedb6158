"""Commands that serve the tools to other programs."""

import contextlib
import dataclasses
import functools
import os
import secrets
import signal
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tukang.cli.options import AgentOptions, JournalOption, text_option, with_agent_options
from tukang.errors import MissingExtraError, UsageError

if TYPE_CHECKING:
    from tukang.agent import Agent
    from tukang.events import Event

_SHORTEST_TOKEN = 16


@with_agent_options
def mcp(
    options: AgentOptions,
    journal: JournalOption = None,
    principal: Annotated[str | None, text_option("NAME", "On whose behalf the client calls.")] = None,
    role: Annotated[list[str] | None, text_option("ROLE", "A role of theirs. Can be repeated.")] = None,
    wait: Annotated[float, Option(metavar="SECONDS", min=0, help="How long to wait for approval.")] = 50,
    elicit: Annotated[bool, Option(help="Ask for approval in a client that can show a form.")] = True,
    http: Annotated[bool, Option("--http", help="Serve over HTTP, with the token in $TUKANG_TOKEN.")] = False,
    host: Annotated[str | None, text_option("ADDRESS", "Where to listen. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, Option(metavar="N", min=0, max=65535, help="Default: 8765.")] = None,
    server_name: Annotated[
        list[str] | None, text_option("HOST", "Another name by which clients reach this server.")
    ] = None,
) -> None:
    """Serve the tools to an MCP client, through the policy and the journal."""
    try:
        from tukang.server.mcp import Handlers
        from tukang.server.mcp_transports import Http, Stdio
    except ImportError:
        raise MissingExtraError("tukang mcp", "mcp") from None
    from tukang.cli import terminal
    from tukang.confidential import scrub_error
    from tukang.run.session import role_set
    from tukang.server.mcp_calls import Gateway
    from tukang.threads import wait_for

    if not http and (host or port is not None or server_name):
        raise UsageError("--host, --port and --server-name need --http.")
    roles = role_set(principal, role or ())
    transport = (
        Http(host or "127.0.0.1", 8765 if port is None else port, server_name or (), _token())
        if http
        else Stdio()
    )
    agent = _agent(options, journal)
    gateway = Gateway(agent.setup, principal, roles, scope=[scrub_error(repr(options)), os.getcwd()])
    server = Handlers(gateway, terminal.question_text, wait, elicit).server(agent.instructions)
    if isinstance(transport, Http):
        terminal.say(f"Serving at {transport.url}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that calls in flight are recorded.
    with contextlib.suppress(KeyboardInterrupt):
        wait_for(transport.serve(server))


def _agent(options: AgentOptions, journal: str | None) -> "Agent":
    """The model is never asked, so one that needs no extra stands in."""
    from tukang.cli.building import build

    agent = build(dataclasses.replace(options, model="openai-chat:unused"), journal)
    tools = list(agent.setup.tools.values())
    if not (options.agent or options.config):
        tools = tools[1:] or tools  # The first is `calculate`, which nobody asked for.
    return agent.replace(tools=tools, on_event=functools.partial(_announce, agent))


def _announce(agent: "Agent", event: "Event") -> None:
    if event.type == "pending":
        from tukang.cli import terminal

        terminal.say(f"{event.id}  {event.tool} waits for a person. `tukang pending` shows the call.")
    if agent.setup.on_event:
        agent.setup.on_event(event)


def _token() -> str:
    from tukang.cli import terminal
    from tukang.confidential import add_secret

    if not (token := os.environ.get("TUKANG_TOKEN", "").strip()):
        terminal.say(f"Token: {(token := secrets.token_urlsafe(32))}")
    if len(token) < _SHORTEST_TOKEN:
        raise UsageError(f"TUKANG_TOKEN must have at least {_SHORTEST_TOKEN} characters.")
    add_secret(token)
    return token
