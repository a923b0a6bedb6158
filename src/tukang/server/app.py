"""The HTTP service: its routes put together, and its life from start to stop."""

import asyncio
import contextlib
import gc
import resource
import socket
import sys
from collections.abc import Callable
from importlib.metadata import version

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from tukang.errors import TukangError
from tukang.server import api, auth, console, erasing, inbox, reports, standing
from tukang.server.bodies import SCHEMAS, Json, described
from tukang.server.chat.routes import routes
from tukang.server.chat.turns import Chats, ChatUser
from tukang.server.listening import Listener
from tukang.server.refusals import refuse
from tukang.server.service import Service
from tukang.server.slashes import HideSlashes, restore_slashes
from tukang.server.tokens import Tokens


def create_app(service: Service, tokens: Tokens, listener: Listener) -> FastAPI:
    app = FastAPI(title="tukang", version=version("tukang"), openapi_url=None, redirect_slashes=False)
    app.state.service, app.state.tokens = service, tokens
    app.router.dependencies.append(Depends(restore_slashes))
    app.add_middleware(HideSlashes)
    app.add_middleware(auth.SameSite, listener)  # The outer one: it refuses a NUL that a client sent.
    app.exception_handler(TukangError)(refuse)
    app.exception_handler(RequestValidationError)(_refuse_parameter)
    app.include_router(auth.router)
    app.include_router(api.router)
    app.include_router(standing.router)
    app.include_router(inbox.router)
    app.include_router(reports.router)
    app.include_router(erasing.router)
    chats = Chats(service.agent, service.feed, service.runner.wake, service.room, service.check_approvable)
    app.router.routes += routes(chats, _chat_user, "/api")
    console.mount(app)

    @app.get("/api/health", **described(dict[str, str]))
    async def health() -> Response:
        """200 while the journal can be read."""
        try:
            await service.read(service.journal.events_after, "", 0)
        except TukangError:  # The cause names paths and hosts, and this caller has shown no token.
            return Json({"detail": "The journal cannot be read."}, 503)
        return Json({"status": "ok"})

    @app.get("/openapi.json", include_in_schema=False)
    async def document(_: auth.Anyone) -> Response:
        whole = app.openapi()
        whole["components"].setdefault("schemas", {}).update(SCHEMAS)
        return Json(whole)

    return app


async def _chat_user(request: Request) -> ChatUser:
    caller = await auth.Needs("start")(request)
    return ChatUser(caller.name, caller.policy_roles, caller.has("review"), caller.labels)


async def _refuse_parameter(_: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    return Json({"detail": f"{first['loc'][1]}: {first['msg']}."}, 422)


class Server(uvicorn.Server):
    """Serves until SIGTERM or Ctrl-C. `on_ready` is called once requests are answered."""

    def __init__(self, service: Service, tokens: Tokens, listener: Listener, on_ready: Callable[[], None]):
        app = create_app(service, tokens, listener)
        config = uvicorn.Config(app, log_level="warning", ws="none", lifespan="off")
        config.timeout_graceful_shutdown = 5
        config.timeout_keep_alive = 125  # Longer than clients and proxies wait, or a reuse can meet a reset.
        super().__init__(config)
        self._service, self._on_ready = service, on_ready
        self._retention: asyncio.Task[None] | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        _allow_more_files()
        sys.setswitchinterval(0.0005)  # A query waits this long for the busy thread of the runs, at each row.
        gc.freeze()  # Or every full collection would stop all requests to walk the imported modules.
        await self._service.runner.start()
        await super().startup(sockets)
        if age := self._service.erase_after:
            self._retention = asyncio.create_task(erasing.erase_by_age(self._service.journal, age))
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.feed.is_closed = True
        if self._retention:
            self._retention.cancel()
        await asyncio.gather(super().shutdown(sockets), self._service.runner.stop())


def _allow_more_files() -> None:
    """Each run in flight holds a socket, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
