"""What a request must show before it reaches a route."""

import re
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, HTTPException, Request, Response, Security
from fastapi.security import HTTPBearer
from msgspec import Struct
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tukang.server.bodies import Json, described, read_body
from tukang.server.listening import Listener, bearer_token
from tukang.server.tokens import ROLES, SESSION_SECONDS, Caller, Role, Tokens

_SAFE_METHODS = ("GET", "HEAD")
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_API_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]

router = APIRouter(prefix="/api/session", tags=["session"])


class SameSite:
    """Refuses what another site's page could send, and keeps answers out of caches."""

    def __init__(self, app: ASGIApp, listener: Listener) -> None:
        self._app, self._listener = app, listener

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start" and scope["path"].startswith("/api/"):
                message["headers"] = [*message["headers"], *_API_HEADERS]
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_marked)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # A load balancer checks health by address, and learns nothing else from it.
        if not self._listener.answers_to(host) and scope["path"] != "/api/health":
            return Json({"detail": "This host name is not the service's. Add it with --server-name."}, 421)
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return Json({"detail": "Requests from another origin are refused."}, 403)
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            return Json({"detail": "The address holds a NUL character."}, 422)
        return None


class Needs(HTTPBearer):
    """A dependency that gives the caller, who must have one of the roles."""

    def __init__(self, *roles: Role) -> None:
        super().__init__(scheme_name="token")
        self._roles = roles

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        caller = _identify(request)
        if not caller.has(*self._roles):
            raise HTTPException(403, f"This needs the role {' or '.join(self._roles)}.")
        return caller


def _identify(request: Request) -> Caller:
    tokens: Tokens = request.app.state.tokens
    headers = request.headers
    if token := bearer_token(headers.get("authorization", "").encode("latin-1")):
        return _known(tokens.by_token(token))
    caller = tokens.by_session(request.cookies.get(_cookie_name(request), ""))
    if caller is None and "x-tukang-user" in headers:
        raise HTTPException(401, "Your session has ended. Sign in again.", _CHALLENGE)
    caller = _known(caller)
    # SameSite has compared the origin, if there is one.
    if request.method not in _SAFE_METHODS and not (headers.get("x-tukang") == "1" and "origin" in headers):
        raise HTTPException(403, "With a cookie, a change needs the headers Origin and X-Tukang: 1.")
    # A sign-in on another tab replaces the cookie under a page that still shows the earlier name.
    if "x-tukang-user" in headers and (shown := unquote(headers["x-tukang-user"])) != caller.name:
        detail = f"This page shows {shown}, but {caller.name} has since signed in. Nothing was done."
        raise HTTPException(401, detail, _CHALLENGE)
    return caller


def _known(caller: Caller | None) -> Caller:
    if caller is None:
        raise HTTPException(401, "A valid token is needed.", _CHALLENGE)
    return caller


Anyone = Annotated[Caller, Security(Needs(*ROLES))]


class SignIn(Struct, forbid_unknown_fields=True):
    token: str


class Identity(Struct):
    name: str
    roles: list[Role]


def _cookie_name(request: Request) -> str:
    """A browser shares a host's cookies among its ports, so two services there need two names."""
    port = re.search(r":([0-9]+)$", request.headers.get("host", ""))
    return f"tukang_session_{port[1]}" if port else "tukang_session"


def _cookie_options(request: Request) -> dict[str, Any]:
    is_secure = request.headers.get("origin", request.url.scheme).startswith("https")
    return {"path": "/", "httponly": True, "samesite": "strict", "secure": is_secure}


@router.post("", **described(Identity, body=SignIn))
async def sign_in(request: Request) -> Response:
    """Exchanges a token for a cookie, for browsers."""
    tokens: Tokens = request.app.state.tokens
    given = await read_body(request, SignIn, limit=4096)
    caller = _known(tokens.by_token(given.token.strip().encode()))
    response = await identity(caller)
    session = tokens.new_session(caller)
    response.set_cookie(_cookie_name(request), session, SESSION_SECONDS, **_cookie_options(request))
    return response


@router.get("", **described(Identity))
async def identity(caller: Anyone) -> Response:
    return Json(Identity(caller.name, list(caller.roles)))


@router.delete("", status_code=204, responses={"4XX": {"description": "What is wrong"}})
async def sign_out(request: Request, _: Anyone) -> Response:
    request.app.state.tokens.end_session(request.cookies.get(_cookie_name(request), ""))
    response = Response(status_code=204)
    response.delete_cookie(_cookie_name(request), **_cookie_options(request))
    return response
