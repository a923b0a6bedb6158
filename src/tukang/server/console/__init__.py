"""The approval console: static pages that use the service's API and load nothing from elsewhere."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import FastAPI, Response

_FILES = Path(__file__).parent / "static"
# Not from `mimetypes`, which trusts the host's tables: a browser refuses a module of the wrong type.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
        " require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def mount(app: FastAPI) -> None:
    """Serves the console at /. Its files hold no data, so they need no token."""
    for file in _FILES.rglob("*"):
        if file.suffix in _TYPES:
            path = "/" if file.name == "index.html" else f"/console/{file.relative_to(_FILES).as_posix()}"
            app.add_api_route(path, _serving(file), include_in_schema=False)


def _serving(file: Path) -> Callable[[], Awaitable[Response]]:
    content = file.read_bytes()

    async def serve() -> Response:
        return Response(content, headers=_HEADERS, media_type=_TYPES[file.suffix])

    return serve
