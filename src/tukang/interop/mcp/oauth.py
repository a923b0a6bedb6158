"""Signing in to a server. The SDK runs the flows."""

from typing import Any

import httpx2
import platformdirs
from mcp.client.oauth import BrowserAuth, FileOAuthStore

from tukang.confidential import protect
from tukang.errors import UsageError


def auth_of(name: str, given: Any) -> httpx2.Auth:
    if given == "browser":
        folder = platformdirs.user_state_path("tukang") / "oauth"
        protect(folder / "oauth.sqlite3")
        return BrowserAuth("tukang", store=FileOAuthStore(folder, encryption_key=None))
    if not isinstance(given, httpx2.Auth):
        raise UsageError(f'MCP server {name!r}: auth must be "browser", or one of mcp.client.oauth\'s.')
    return given
