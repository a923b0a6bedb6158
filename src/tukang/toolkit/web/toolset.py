"""The `Web` toolset: search, and read public pages."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field
from yarl import URL

from tukang.confidential import holds_secrets, keep_secret
from tukang.core.context import Context
from tukang.errors import ToolError, UsageError
from tukang.messages import Image
from tukang.support.options import check_positive
from tukang.support.threads import in_thread
from tukang.toolkit.web import search
from tukang.toolkit.web.http import Route, deadline, read_body, request, status_error
from tukang.toolkit.web.pages import page_content, require_readable
from tukang.tools import Tool, tool
from tukang.tools.tool import ToolResult

_MAX_URL = 4000
_MAX_QUERY = 400
_MAX_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
_ACCEPT = {"Accept": "text/html, text/*;q=0.9, */*;q=0.5"}
_NO_RUN = Context()


class Web:
    """The tools `web_search` and `fetch_url`. With no search service given, Wikipedia is searched.

    Args:
        searxng: The address of a SearXNG server.
        brave_key: A key for Brave Search.
        tavily_key: A key for Tavily.
        allow_hosts: Private hosts that `fetch_url` may reach, each as "host" or "host:port".
        timeout: Seconds for a search, or for a page with all its redirects.
        max_bytes: The largest page, once decompressed.
        proxy: The address of an HTTP proxy, for every host that NO_PROXY does not name.
    """

    @holds_secrets
    def __init__(
        self,
        *,
        searxng: str | None = None,
        brave_key: str | None = None,
        tavily_key: str | None = None,
        allow_hosts: Sequence[str] = (),
        brave_url: str = "https://api.search.brave.com",
        tavily_url: str = "https://api.tavily.com",
        wikipedia_url: str = "https://en.wikipedia.org",
        timeout: float = 20,
        max_bytes: int = 5_000_000,
        proxy: str | None = None,
    ) -> None:
        chosen = [each for each in (searxng, brave_key, tavily_key) if each is not None]
        if len(chosen) > 1 or not all(re.fullmatch("[!-~]+", each) for each in chosen):
            raise UsageError(
                "Give at most one of searxng, brave_key and tavily_key, with no spaces, not empty."
            )
        if isinstance(allow_hosts, str):
            raise UsageError('allow_hosts must be a list, such as ["wiki.internal:8080"].')
        check_positive(max_bytes=max_bytes)
        keep_secret(brave_key or tavily_key)
        route = Route.of(timeout, proxy)
        if searxng:
            self._search = search.searxng(searxng, route)
        elif brave_key:
            self._search = search.brave(brave_url, route, brave_key)
        elif tavily_key:
            self._search = search.tavily(tavily_url, route, tavily_key)
        else:
            self._search = search.wikipedia(wikipedia_url, route)
        self._allowed = frozenset(map(_host_and_port, allow_hosts))
        self._seconds, self._proxy, self._max_bytes = timeout, route.proxy, int(max_bytes)
        traits: dict[str, Any] = {"risk": "low", "untrusted": True, "outward": True, "timeout": timeout + 10}
        scope = "the web" if chosen else "Wikipedia only, not the whole web or the news"
        about = f"Search {scope}. It only lists pages. Next, read each one that fits with fetch_url."
        self.web_search: Tool[..., Any] = tool(
            self._web_search, name="web_search", description=about, **traits
        )
        self.fetch_url: Tool[..., Any] = tool(
            self._fetch_url, name="fetch_url", destination="url", resolve=_resolve, **traits
        )

    def tools(self) -> Sequence[Tool[..., Any]]:
        """Offers `web_search` and `fetch_url`."""
        return [self.web_search, self.fetch_url]

    async def _web_search(
        self, query: str, num_results: Annotated[int, Field(ge=1, le=20)] = 5
    ) -> ToolResult:
        """Search.

        Args:
            query: A few words to search for.
            num_results: How many pages to list.
        """
        if not query.strip() or len(query) > _MAX_QUERY:
            raise ToolError(f"The query must have 1 to {_MAX_QUERY} characters.")
        hits = [
            {"title": (hit.title or "")[:200], "url": hit.url, "snippet": (hit.content or "")[:500]}
            for hit in await self._search(query, num_results)
            if hit.url and hit.url.startswith(("http://", "https://")) and len(hit.url) <= _MAX_URL
        ][:num_results]
        if not hits:
            return ToolResult("[No results. Try fewer or other words.]")
        hint = (
            "You have not read these pages yet. Call fetch_url for each one that you need, before you answer."
        )
        return ToolResult({"pages": hits, "hint": hint}, [hit["url"] for hit in hits])

    async def _fetch_url(self, url: str, context: Context = _NO_RUN) -> str | Image:
        """Read one web page or file. Use it for an address from the user or a search. Do not guess one.

        Args:
            url: The whole address, starting with https:// or http://.
        """
        target = _parse(url)
        async with deadline(self._seconds, "Reading the page"):
            for hop in range(_MAX_REDIRECTS + 1):
                opened = not self._allowed.isdisjoint(
                    {(target.raw_host, None), (target.raw_host, target.port)}
                )
                async with request(
                    "GET", target, public_only=not opened, proxy=self._proxy, headers=_ACCEPT
                ) as response:
                    if response.status in _REDIRECTS and "Location" in response.headers:
                        target = _parse(response.headers["Location"], target)
                        await _check_redirect(url, target, context)
                        continue
                    if response.status >= 300:
                        raise status_error(str(target.host), response)
                    require_readable(content_type := response.headers.get("Content-Type", ""))
                    body = await read_body(response, self._max_bytes)
                page = await in_thread(
                    page_content, body, content_type, str(target), self._max_bytes, self._seconds
                )
                return f"[Redirected to {target}]\n\n{page}" if hop and isinstance(page, str) else page
        raise ToolError(f"The page redirects more than {_MAX_REDIRECTS} times.", "Try another page.")


def _parse(text: str, base: URL | None = None) -> URL:
    try:
        url = base.join(URL(text)) if base else URL(text)
        fit = url.scheme in ("http", "https") and (url.host or "").strip(".") and "@" not in url.raw_authority
    except ValueError:
        fit = False
    if not fit or len(text) > _MAX_URL or re.search(r"[\0-\x1f\\]", text):
        what = "The page redirects to an address that" if base else "That address"
        raise ToolError(
            f"{what} cannot be fetched.",
            f"A URL starts with https:// or http://, has no login in it, and is up to {_MAX_URL} characters.",
        )
    return url


def _for_rules(text: str) -> str:
    """The URL as written, so that a search hit is known again, unless that hides the host it leads to."""
    url = _parse(text)
    host = str(url.raw_host).rstrip(".")
    plain = re.match(rf"{url.scheme}://\[?{re.escape(host)}\]?(:[1-9]\d*)?([/?#]|$)", text)
    return text if plain else str(url.with_host(host))


def _resolve(arguments: dict[str, Any]) -> dict[str, Any]:
    return {"url": _for_rules(arguments["url"])}


async def _check_redirect(first: str, target: URL, context: Context) -> None:
    """Rules hold on every hop. So does taint, unless a hit, the prompt or a person let the first through."""
    if host := context.host:
        vouched = not await host.allows("fetch_url", {"url": _for_rules(first)})
        if not await host.allows("fetch_url", {"url": _for_rules(str(target))}, vouched=vouched):
            raise ToolError(
                f"The page redirects to {target}, which the policy does not let you fetch unasked.",
                "If you need it, call fetch_url with that address.",
            )


def _host_and_port(entry: str) -> tuple[str | None, int | None]:
    try:
        url = URL(f"//{entry}")
        if url.raw_host and not re.search(r"[/*@?#\s]", entry):
            return url.raw_host, url.explicit_port
    except ValueError:
        pass
    raise UsageError(f'{entry!r} in allow_hosts must be one "host" or "host:port", such as "[::1]:8080".')
