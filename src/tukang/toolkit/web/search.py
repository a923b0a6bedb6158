"""The search services. Each turns a query into hits."""

import html
import re
from collections.abc import Awaitable, Callable
from urllib.parse import quote

from msgspec import Struct, field

from tukang.errors import ToolError
from tukang.toolkit.web.http import Route, Service


class Hit(Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None


Search = Callable[[str, int], Awaitable[list[Hit]]]


class _Results(Struct):
    results: list[Hit]
    unresponsive_engines: list[object] = []


class _BraveHit(Hit):
    description: str | None = None


class _BraveWeb(Struct):
    results: list[_BraveHit] = []


class _Brave(Struct):
    type: str
    web: _BraveWeb | None = None


class _Article(Struct):
    key: str
    title: str
    excerpt: str | None = None


class _Wikipedia(Struct):
    articles: list[_Article] = field(name="pages")


def searxng(address: str, route: Route) -> Search:
    service = Service("SearXNG", address, route, {403: "Its settings must list json in search.formats."})

    async def search(query: str, count: int) -> list[Hit]:
        reply = await service.ask("/search", _Results, params={"q": query, "format": "json"})
        if not reply.results and reply.unresponsive_engines:
            raise ToolError("SearXNG found nothing, and some of its engines did not answer.", "Try later.")
        return reply.results

    return search


def brave(address: str, route: Route, key: str) -> Search:
    service = Service("Brave Search", address, route)
    headers = {"X-Subscription-Token": key, "Accept": "application/json"}

    async def search(query: str, count: int) -> list[Hit]:
        params = {"q": query, "count": count, "text_decorations": "false"}
        reply = await service.ask("/res/v1/web/search", _Brave, params=params, headers=headers)
        hits = reply.web.results if reply.web else []
        return [Hit(hit.url, hit.title, html.unescape(hit.description or "")) for hit in hits]

    return search


def tavily(address: str, route: Route, key: str) -> Search:
    service = Service("Tavily", address, route)
    headers = {"Authorization": f"Bearer {key}"}

    async def search(query: str, count: int) -> list[Hit]:
        body = {"query": query, "max_results": count}
        return (await service.ask("/search", _Results, json=body, headers=headers)).results

    return search


def wikipedia(address: str, route: Route) -> Search:
    service = Service("Wikipedia", address, route)

    async def search(query: str, count: int) -> list[Hit]:
        reply = await service.ask(
            "/w/rest.php/v1/search/page", _Wikipedia, params={"q": query, "limit": count}
        )
        return [
            Hit(
                f"{service.url.origin()}/wiki/{quote(article.key, safe='/:(),')}",
                article.title,
                html.unescape(re.sub("<[^<>]*>", "", article.excerpt or "")),
            )
            for article in reply.articles
        ]

    return search
