"""Addresses in a user's settings. No error quotes one, since it may hold a password."""

import re
from typing import Any
lazy from urllib.request import getproxies, proxy_bypass

lazy import psycopg
lazy from yarl import URL

from tukang.confidential import keep_secret
from tukang.errors import UsageError


def http_url(text: str, what: str) -> URL:
    try:
        url = URL(str(text).strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise UsageError(f"{what} must be a URL that starts with http:// or https://.")
    keep_secret(url.password)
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


def without_driver(url: str) -> str:
    """A database URL without what SQLAlchemy's have for its drivers. Text always travels as UTF-8."""
    plain = re.sub(r"(?<=[?&])(charset|check_same_thread)=[\w-]*(&|$)", "", url)
    plain = plain if plain == url else plain.rstrip("?&")
    if plain.startswith("postgresql+asyncpg://"):
        plain = re.sub(r"(?<=[?&])ssl=(?!true)", "sslmode=", plain)
    return re.sub(r"^(\w+)\+\w+://", r"\1://", plain)


def postgres_options(url: str) -> dict[str, Any]:
    """The arguments for psycopg's `connect`."""
    try:
        options: dict[str, Any] = {**psycopg.conninfo.conninfo_to_dict(url)}
    except psycopg.Error:
        raise UsageError(
            "A PostgreSQL URL is like postgresql://USER:PASSWORD@HOST/DATABASE. Percent-encode its password."
        ) from None
    # Part of the password would be taken for the host or the database, and show in errors.
    if "@" in options.get("host", "")[1:] + options.get("dbname", ""):
        raise UsageError("The PostgreSQL URL has a stray @. Percent-encode its password.")
    keep_secret(options.get("password"))
    return options
