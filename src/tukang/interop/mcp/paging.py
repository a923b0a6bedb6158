"""Reads all the pages of one of a server's lists."""

from collections.abc import Awaitable, Callable
from typing import Any

import mcp

_MAX_LISTED = 10_000


async def all_pages(fetch: Callable[..., Awaitable[Any]], field: str, key: str) -> dict[str, Any]:
    """A cursor is opaque: it may be empty, or the same each time. So only a page with no news is a loop."""
    found: dict[str, Any] = {}
    cursors: set[str | None] = set()
    cursor = None
    while max(len(found), len(cursors)) <= _MAX_LISTED:
        try:
            page = await fetch(cursor=cursor)
        except mcp.MCPError as error:
            if cursor == "" and error.code == mcp.types.INVALID_PARAMS:  # It meant "no more".
                return found
            raise
        count = len(found)
        found |= {getattr(each, key): each for each in getattr(page, field)}
        if (cursor := page.next_cursor) is None or (cursor in cursors and len(found) == count):
            return found
        cursors.add(cursor)
    raise ValueError(f"its list of {field} has no end, or is over the limit of {_MAX_LISTED}")
