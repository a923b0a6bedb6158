"""Lets a run's id hold a slash, written as %2F, on every route under /api/runs.

The server decodes a path before it is routed, and `{id:path}` could not tell the run `a/events` from the
events of the run `a`. So while a request is routed, a NUL, which no id holds, stands for such a slash.
"""

from urllib.parse import unquote

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send


class HideSlashes:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (raw := scope.get("raw_path", b"")).startswith(b"/api/runs/"):
            scope = {**scope, "path": "/".join(unquote(part).replace("/", "\0") for part in raw.split(b"/"))}
        await self._app(scope, receive, send)


async def restore_slashes(request: Request) -> None:
    request.path_params.update(
        {name: value.replace("\0", "/") for name, value in request.path_params.items()}
    )
