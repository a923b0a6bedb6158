"""One pool of connections per event loop, shared by all models and closed when the loop ends."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncGenerator

import aiohttp

_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, AsyncGenerator[None]]] = {}


def new_session() -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(limit=0, socket_factory=_kept_alive)
    # No cookies: they would pass between models that use different keys.
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


def _kept_alive(address: aiohttp.AddrInfoType) -> socket.socket:
    """Routers drop a connection that is silent for a few minutes, as one is while a long reply is written."""
    connection = socket.socket(*address[:3])
    with contextlib.suppress(OSError, AttributeError):  # Not every system has these.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        idle = getattr(socket, "TCP_KEEPALIVE", None) or socket.TCP_KEEPIDLE
        connection.setsockopt(socket.IPPROTO_TCP, idle, 60)
    return connection


async def shared_session() -> aiohttp.ClientSession:
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        for other in list(_sessions):
            if other.is_closed():
                _sessions.pop(other, None)
        session = new_session()
        closer = _close_with_loop(loop, session)
        _sessions[loop] = session, closer
        await anext(closer)
    return _sessions[loop][0]


async def _close_with_loop(
    loop: asyncio.AbstractEventLoop, session: aiohttp.ClientSession
) -> AsyncGenerator[None]:
    """A loop has no hook for its end, but it does close the generators that are suspended on it."""
    try:
        yield
    finally:
        _sessions.pop(loop, None)
        await session.close()
