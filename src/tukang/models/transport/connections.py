"""One pool of connections per event loop, shared by all models and closed when the loop ends."""

import asyncio
from collections.abc import AsyncGenerator

import aiohttp

_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, AsyncGenerator[None]]] = {}


def new_session() -> aiohttp.ClientSession:
    # No cookies: they would pass between models that use different keys.
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar())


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
