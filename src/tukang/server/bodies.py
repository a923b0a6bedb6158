"""JSON in and out, and its description in OpenAPI.

Bodies bypass FastAPI, which would read one before checking the token, and round its numbers.
"""

import asyncio
from typing import Any

import msgspec
from fastapi import HTTPException, Request, Response
from starlette.requests import ClientDisconnect

from tukang.support.argument_text import parse_json

REQUEST_BYTES = 1024 * 1024
_REQUEST_SECONDS = 30
SCHEMAS: dict[str, Any] = {}
"""Those that the routes refer to, by name."""


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


class Problem(msgspec.Struct):
    """`by`, `verdict` and `at` are given if somebody else decided first."""

    detail: str
    by: str = ""
    verdict: str = ""
    at: float = 0.0


async def read_body[T](request: Request, kind: type[T], limit: int = REQUEST_BYTES) -> T:
    data = bytearray()
    try:
        async with asyncio.timeout(_REQUEST_SECONDS):
            async for piece in request.stream():
                data += piece
                if len(data) > limit:
                    raise HTTPException(413, f"The request is over the limit of {limit:,} bytes.")
        return msgspec.convert(parse_json(data.decode("utf-8-sig"), exact=True), kind)
    except TimeoutError, ClientDisconnect:
        raise HTTPException(408, f"The body did not arrive within {_REQUEST_SECONDS} seconds.") from None
    except (ValueError, ArithmeticError) as error:
        raise HTTPException(422, f"The body is not the JSON that this route takes: {error}") from None


def described(answer: Any, body: Any = None, status: int = 200, media: str = Json.media_type) -> Any:
    """A route's options, for one that gives `answer` and takes `body`."""
    problem = {"description": "What is wrong", **_content(Problem)}
    return {
        "status_code": status,
        "response_class": Response,
        "responses": {status: _content(answer, media), "4XX": problem, 503: problem},
        "openapi_extra": body and {"requestBody": {"required": True, **_content(body)}},
    }


def _content(kind: Any, media: str = Json.media_type) -> dict[str, Any]:
    (schema,), named = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
    SCHEMAS.update(named)
    return {"content": {media: {"schema": schema}}}
