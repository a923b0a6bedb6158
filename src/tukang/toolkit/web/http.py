"""One HTTP request with caps on time and size, for the web and weather tools."""

import asyncio
import ipaddress
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple
from urllib.request import proxy_bypass

import aiohttp
import msgspec
from yarl import URL

from tukang.errors import ToolError, UsageError
from tukang.support.urls import http_url, proxy_for

_MAX_SERVICE_BYTES = 2_000_000
_MAX_HEADER = 256_000  # A site's security policy or cookie can be far over aiohttp's 8 kB.
_IPV6_UNICAST = ipaddress.ip_network("2000::/3")
# These pass for global in some versions of Python: protocol assignments, tunnels, a cloud's host service.
_NOT_PUBLIC = [
    ipaddress.ip_network(block)
    for block in ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23", "2002::/16", "3fff::/20")
]
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def is_public(text: str) -> bool:
    """Whether this IP address is on the open internet."""
    address = ipaddress.ip_address(text)
    if address in _NAT64:
        address = ipaddress.IPv4Address(address.packed[-4:])
    if address.version == 6 and address not in _IPV6_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in net for net in _NOT_PUBLIC)


@asynccontextmanager
async def deadline(seconds: float, who: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise ToolError(f"{who} took over {seconds:g} seconds.", "Try later, or go on without it.") from None


@asynccontextmanager
async def request(
    method: str, url: URL, *, public_only: bool, proxy: URL | None = None, **options: Any
) -> AsyncIterator[aiohttp.ClientResponse]:
    """No redirect is followed, and no cookie or connection is shared with any other request."""
    refused = []
    if proxy and proxy_bypass(f"{url.host}:{url.port}"):
        proxy = None
    if proxy and public_only:
        await _require_public_for_proxy(url)

    def guarded_socket(target: aiohttp.AddrInfoType) -> socket.socket:
        # Only here is the address final: a name can resolve differently each time.
        family, kind, protocol, _, address = target
        if public_only and not proxy and not is_public(str(address[0])):
            refused.append(address)
            raise PermissionError("not a public address")
        return socket.socket(family, kind, protocol)

    try:
        async with (
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(socket_factory=guarded_socket),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": "tukang/0.1 (an agent's tool call)"},
                timeout=aiohttp.ClientTimeout(),
                max_line_size=_MAX_HEADER,
                max_field_size=_MAX_HEADER,
            ) as session,
            session.request(method, url, allow_redirects=False, proxy=proxy, **options) as response,
        ):
            yield response
    except aiohttp.ClientHttpProxyError as error:
        raise ToolError(f"The proxy refused {url.host} with HTTP {error.status}.", "Tell the user.") from None
    except aiohttp.ClientProxyConnectionError as error:
        raise ToolError(f"The proxy cannot be reached: {error.strerror}.", "Tell the user.") from None
    except aiohttp.ClientError as error:
        if refused and isinstance(error, aiohttp.ClientConnectorError):
            raise _private(url) from None
        # This kind of error quotes the URL, which may hold a key.
        cause = "its reply is not valid HTTP" if isinstance(error, aiohttp.ClientResponseError) else error
        raise ToolError(f"The request to {url.host} failed: {cause}") from None


def _private(url: URL) -> ToolError:
    return ToolError(
        f"{url.host_port_subcomponent} is a private or local address, and is not in allow_hosts.",
        "Do not try to get around this. Go on without it.",
    )


async def _require_public_for_proxy(url: URL) -> None:
    """The proxy looks a name up again, and may get another address. Only a certificate would show that."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
    except OSError, UnicodeError:
        raise ToolError(
            f"{url.host} cannot be looked up here, so it may be private, and it is not in allow_hosts.",
            "Check the spelling, or go on without it.",
        ) from None
    addresses = {str(address[0]) for *_, address in found}
    if not all(map(is_public, addresses)):
        raise _private(url)
    if url.scheme != "https" and url.raw_host not in addresses:
        raise ToolError(
            f"Through a proxy, http:// may lead to a private address, and {url.host} is not in allow_hosts.",
            "Use the same address with https://.",
        )


async def read_body(response: aiohttp.ClientResponse, limit: int) -> bytes:
    """The body, refused as soon as its decompressed size passes the limit."""
    body = bytearray()
    async for chunk in response.content.iter_chunked(65536):
        body += chunk
        if len(body) > limit:
            raise ToolError(f"The reply from {response.url.host} is over the limit of {limit} bytes.")
    return bytes(body)


def status_error(who: str, response: aiohttp.ClientResponse, detail: str = "") -> ToolError:
    message = f"{who} answered with HTTP {response.status}. {detail}".strip()
    if response.status != 429:
        return ToolError(message, "Go on without it, and tell the user.")
    wait = response.headers.get("Retry-After", "")
    when = f"in {wait[:9]} seconds" if wait.isdecimal() else "later"
    return ToolError(message, f"Its rate limit is used up. Try again {when}.")


class Route(NamedTuple):
    """How long a toolset's requests may take, and which way they go."""

    seconds: float
    proxy: URL | None

    @staticmethod
    def of(timeout: float, proxy: str | None) -> Route:
        """From a toolset's options. A proxy is never taken from the environment."""
        if not isinstance(timeout, int | float) or not timeout > 0:
            raise UsageError("timeout must be a positive number of seconds.")
        return Route(timeout, proxy_for(URL(), proxy or ""))


class Service:
    """A JSON service at an address that the user chose, which may therefore be a private one."""

    def __init__(
        self, name: str, address: str, route: Route, advice: Mapping[int, str] | None = None
    ) -> None:
        self.url = http_url(address, f"The address of {name}")
        self.name, self._route, self._advice = name, route, advice or {}

    async def ask[T](self, path: str, shape: type[T], **options: Any) -> T:
        method = "POST" if "json" in options else "GET"
        url = self.url.with_path(self.url.path.rstrip("/").removesuffix(path) + path, keep_query=True)
        async with (
            deadline(self._route.seconds, self.name),
            request(method, url, public_only=False, proxy=self._route.proxy, **options) as response,
        ):
            body = await read_body(response, _MAX_SERVICE_BYTES)
        if response.status != 200:
            said = body.decode(errors="replace") if response.content_type.endswith("json") else ""
            raise status_error(self.name, response, self._advice.get(response.status, said[:300]))
        try:
            return msgspec.json.decode(body, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ToolError(f"{self.name} gave a reply that cannot be read: {error}") from None
