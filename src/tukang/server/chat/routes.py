"""The chat routes, the same in the service and in a user's app."""

from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from starlette.routing import Route

from tukang.errors import TukangError
from tukang.server.bodies import Json
from tukang.server.chat import ai_sdk
from tukang.server.chat.turns import Chats, ChatUser
from tukang.server.refusals import refuse
lazy from tukang.server.chat.ag_ui import answer as answer_ag_ui

Handler = Callable[[Request, Chats, ChatUser], Awaitable[Response]]


def routes(chats: Chats, identify: Callable[[Request], Awaitable[ChatUser]], prefix: str = "") -> list[Route]:
    def route(method: str, path: str, handle: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            user = await identify(request)
            # Another site's form can carry the user's cookie, but not this type.
            kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
            if method == "POST" and kind != Json.media_type:
                return Json({"detail": "The body must be sent as application/json."}, 415)
            try:
                return await handle(request, chats, user)
            except TukangError as error:
                return await refuse(request, error)

        made = Route(prefix + path, endpoint)
        made.methods = {method}  # Starlette would add HEAD, which would follow a stream for nobody.
        return made

    return [
        route("POST", "/ag-ui", lambda *given: answer_ag_ui(*given)),  # Its package is an extra.
        route("POST", "/ai-sdk", ai_sdk.answer),
        route("GET", "/ai-sdk/{id:path}/stream", ai_sdk.reconnect),
        route("GET", "/ai-sdk/{id:path}/messages", ai_sdk.messages),
    ]
