"""Commands that serve the tools to other programs."""

import contextlib
import logging
import os
import signal
from collections.abc import Sequence
lazy import hashlib
lazy import secrets

import click
lazy import platformdirs

from tukang.cli.options import (
    AgentOptions,
    flag,
    heartbeat_option,
    journal_option,
    option,
    webhook_option,
    with_agent_options,
)
from tukang.errors import MissingExtraError, UsageError
lazy from tukang.agent import Agent
lazy from tukang.cli import terminal
lazy from tukang.cli.building import build, build_unasked
lazy from tukang.confidential import add_secret, scrub_error
lazy from tukang.config import Config
lazy from tukang.core.decision import current_user
lazy from tukang.events import Event
lazy from tukang.interop.mcp.client import MCP
lazy from tukang.interop.mcp.library import Library
lazy from tukang.runners import MANAGED
lazy from tukang.runners.advancing import subscribed
lazy from tukang.server.listening import Listener
lazy from tukang.server.mcp.calls import Gateway
lazy from tukang.server.mcp.progress import note_progress
lazy from tukang.server.service import Service
lazy from tukang.server.tokens import SHORTEST_TOKEN, Caller, Tokens, read_tokens
lazy from tukang.server.webhook import Webhook
lazy from tukang.support.ages import checked_age
lazy from tukang.support.options import role_set
lazy from tukang.support.threads import wait_for
lazy from tukang.tools.registry import ServedTool

_PORT = click.IntRange(0, 65535)
_server_name = option(
    "--server-name", "HOST", "Another name by which clients reach this server.", multiple=True
)


@with_agent_options
@journal_option
@option("--principal", "NAME", "On whose behalf the client calls.")
@option("--role", "ROLE", "A role of theirs. Can be repeated.", multiple=True)
@option("--conversation", "NAME", "A new name starts afresh, with no taint, denial or open call.")
@option("--wait", "SECONDS", "How long to wait for approval.", type=click.FloatRange(0), default=50)
@click.option(
    "--elicit/--no-elicit",
    default=True,
    help="Ask for approval in a client that can show a form. Default: yes.",
)
@flag("--http", "Serve over HTTP, with the token in $TUKANG_TOKEN.")
@option("--host", "ADDRESS", "Where to listen. Default: 127.0.0.1.")
@option("--port", "N", "Default: 8765.", type=_PORT)
@_server_name
def mcp(
    options: AgentOptions,
    journal: str | None,
    principal: str | None,
    role: Sequence[str],
    conversation: str | None,
    wait: float,
    elicit: bool,
    http: bool,
    host: str | None,
    port: int | None,
    server_name: Sequence[str],
) -> None:
    """Serve the tools to an MCP client, under the policy."""
    try:
        from tukang.server.mcp.handlers import Handlers
        from tukang.server.mcp.transports import Http, Stdio
    except ImportError:
        raise MissingExtraError("tukang mcp", "mcp") from None
    if not http and (host or port is not None or server_name):
        raise UsageError("--host, --port and --server-name need --http.")
    roles = role_set(principal, role)
    transport = (
        Http(host or "127.0.0.1", 8765 if port is None else port, server_name, _token()) if http else Stdio()
    )
    agent, libraries = _agent(options, journal)
    gateway = Gateway(
        agent.setup,
        principal,
        roles,
        scope=[scrub_error(options.identity()), os.getcwd(), *filter(None, [conversation])],
    )
    server = Handlers(gateway, libraries, terminal.question_text, wait, elicit).server(
        agent.instructions if isinstance(agent.instructions, str) else ""
    )
    if isinstance(transport, Http):
        terminal.say(f"Serving at {transport.url}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that calls in flight are recorded.
    with contextlib.suppress(KeyboardInterrupt):
        wait_for(transport.serve(server))


@with_agent_options
@journal_option
@option("--host", "ADDRESS", "Where to listen.", default="127.0.0.1")
@option("--port", "N", "0 takes a free one.", type=_PORT, default=8700)
@_server_name
@option("--tokens", "FILE", "Named tokens with roles. Default: $TUKANG_TOKEN, else a new one.")
@option("--max-runs", "N", "How many runs may be in flight.", type=click.IntRange(1, 10**9), default=2000)
@webhook_option
@option("--temporal", "ADDRESS", "Leave the runs to workers there. Default: $TUKANG_TEMPORAL.")
@heartbeat_option
@option("--erase-after", "AGE", "Erase the content of runs that ended this long ago, such as 90d.")
def serve(
    options: AgentOptions,
    journal: str | None,
    host: str,
    port: int,
    server_name: Sequence[str],
    tokens: str | None,
    max_runs: int,
    webhook: str | None,
    temporal: str | None,
    heartbeat: float | None,
    erase_after: str | None,
) -> None:
    """Serve the agent over HTTP, with a console for approvals."""
    try:
        from tukang.server.app import Server
    except ModuleNotFoundError:
        raise MissingExtraError("tukang serve", "server") from None
    if (temporal := temporal or os.environ.get("TUKANG_TEMPORAL")) and webhook:
        raise UsageError(
            "In a fleet it is the workers that meet calls, so give --webhook to `tukang worker`."
        )
    # Before the tools are made, so that they know to keep away from the file.
    callers = read_tokens(tokens) if tokens else [Caller(current_user(), _token())]
    agent = _served_agent(options, journal, webhook)
    service = Service(agent, max_runs, temporal, _retention(erase_after, options, agent), heartbeat)
    listener = Listener(host, port, server_name)
    server = Server(service, Tokens(callers), listener, lambda: terminal.say(f"Serving at {listener.url}"))
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # The server raises it again once it is done.
    with contextlib.suppress(KeyboardInterrupt):
        server.run([listener.socket])


def _served_agent(options: AgentOptions, journal: str | None, webhook: str | None) -> Agent:
    agent = build(options, journal)
    if _has_default_journal(agent):
        # Every service of this user shares the default journal, and must keep to its own runs.
        identity = hashlib.sha256(f"{options.identity()} {os.getcwd()}".encode()).hexdigest()[:16]
        agent = agent.replace(labels=agent.labels | {MANAGED: identity})
    return subscribed(agent, Webhook(webhook)) if webhook else agent


def _has_default_journal(agent: Agent) -> bool:
    path = getattr(agent.setup.journal, "path", None)
    return bool(path and path.parent == platformdirs.user_state_path("tukang").resolve())


def _retention(age: str | None, options: AgentOptions, agent: Agent) -> str | None:
    if age is None and options.config:
        age = Config(options.config).erase_after
    if age is not None:
        checked_age(age)
        if _has_default_journal(agent):
            raise UsageError("Erasing by age needs a journal of the service's own. Name one with --journal.")
    return age


def _agent(options: AgentOptions, journal: str | None) -> tuple[Agent, list[Library]]:
    agent = build_unasked(options, journal)
    if agent.setup.choosers:
        raise UsageError(
            "This agent chooses its tools for each run, and an MCP client needs one list."
            " Serve an agent whose tools= is a list."
        )
    tools = list(agent.setup.given.values())
    if not (options.agent or options.config):
        tools = tools[1:] or tools  # The first is `calculate`, which nobody asked for.
    servers = dict.fromkeys(tool.server for tool in tools if isinstance(tool, ServedTool))
    libraries = [server.library() for server in servers if isinstance(server, MCP)]
    tools += [tool for library in libraries for tool in library.tools.values()]
    return subscribed(subscribed(agent.replace(tools=tools), _announce), note_progress), libraries


def _announce(event: Event) -> None:
    if event.type == "pending":
        terminal.say(f"{event.id}  {event.tool} waits for a person. `tukang pending` shows the call.")


def _token() -> str:
    if not (token := os.environ.get("TUKANG_TOKEN", "").strip()):
        terminal.say(f"Token: {(token := secrets.token_urlsafe(32))}")
    if len(token) < SHORTEST_TOKEN:
        raise UsageError(f"TUKANG_TOKEN must have at least {SHORTEST_TOKEN} characters.")
    add_secret(token)
    return token
