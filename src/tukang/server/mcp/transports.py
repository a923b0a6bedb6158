"""Serves MCP on the standard streams, or over HTTP behind a token."""

import asyncio
import hmac
import os
import stat
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from typing import Any

import uvicorn
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from tukang.server.listening import Listener, bearer_token
from tukang.server.mcp.arguments import with_arguments_as_text
from tukang.support.threads import in_thread

_REQUEST_BYTES = 4 * 1024 * 1024


class Stdio:
    """Takes the standard streams for the protocol alone. From then on, what is printed goes to stderr.

    The SDK would take them only after the user's modules are imported, and would use threads for all I/O.
    """

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    async def __aiter__(self) -> AsyncIterator[str]:
        read: Callable[[], Awaitable[bytes]] = partial(in_thread, self._input.readline)
        mode = os.fstat(source := self._input.fileno()).st_mode
        is_pipe = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
        # Watching a pipe spares a thread. It stops it blocking, which would break writes to the same one.
        if is_pipe and not os.path.sameopenfile(source, self._output.fileno()):
            reader = asyncio.StreamReader(limit=sys.maxsize)
            protocol = partial(asyncio.StreamReaderProtocol, reader)
            await asyncio.get_running_loop().connect_read_pipe(protocol, self._input)
            read = reader.readline
        while line := await read():
            yield with_arguments_as_text(line)

    async def write(self, text: str) -> None:
        self._output.write(text)

    async def flush(self) -> None:
        self._output.flush()

    async def serve(self, server: Server[Any]) -> None:
        async with stdio_server(self, self) as (reading, writing):  # type: ignore[arg-type]
            await server.run(reading, writing, server.create_initialization_options())


class Http:
    """`names` are the hosts by which clients may address the server, besides `host` and loopback."""

    def __init__(self, host: str, port: int, names: Sequence[str], token: str) -> None:
        self._listener = Listener(host, port, names)
        self.url = f"{self._listener.url}/mcp"
        self._token = token

    async def serve(self, server: Server[Any]) -> None:
        hosts = [name + port for name in self._listener.names for port in ("", ":*")]
        origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
        app = server.streamable_http_app(
            transport_security=TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins),
            max_request_body_size=_REQUEST_BYTES,
        )
        config = uvicorn.Config(_behind(self._token, app), log_level="warning", ws="none", lifespan="off")
        async with server.session_manager.run():
            await uvicorn.Server(config).serve([self._listener.socket])


def _behind(token: str, app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        given = bearer_token(dict(scope["headers"]).get(b"authorization", b""))
        if given and hmac.compare_digest(given, token.encode()):
            await app(scope, receive, send)
        else:
            refusal = PlainTextResponse("A bearer token is needed.", 401, {"WWW-Authenticate": "Bearer"})
            await refusal(scope, receive, send)

    return guarded
