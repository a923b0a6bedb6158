"""One pool of connections per event loop, shared by all models and closed when the loop ends."""

import asyncio
from collections.abc import AsyncGenerator
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from tukang.confidential import add_secret
from tukang.errors import UsageError

_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, AsyncGenerator[None, None]]] = {}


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
) -> AsyncGenerator[None, None]:
    """A loop has no hook for its end, but it does close the generators that are suspended on it."""
    try:
        yield
    finally:
        _sessions.pop(loop, None)
        await session.close()


def http_url(text: str, what: str) -> URL:
    try:
        url = URL(text.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        # The text is left out, since it may hold a password.
        raise UsageError(f"{what} must be a URL that starts with http:// or https://.")
    add_secret(url.password)
    return url


def proxy_for(url: URL, proxy: str | None) -> URL | None:
    """The given proxy, or else the environment's. aiohttp would look it up anew for every request."""
    if proxy is None and not proxy_bypass(f"{url.host}:{url.port}"):
        proxies = getproxies()
        proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy:
        return None
    what = f"The proxy (proxy=, {url.scheme.upper()}_PROXY or ALL_PROXY)"
    return http_url(proxy if "://" in proxy else f"http://{proxy}", what)
