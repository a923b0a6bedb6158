"""Checks a call's arguments, sends its request once, and says truly what is known of the outcome."""

import functools
import re
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from tukang.errors import ToolError, UnknownOutcomeError, UsageError
from tukang.support.argument_text import fits_float, parse_arguments, parse_json, well_formed
from tukang.support.schemas import Schema
from tukang.toolkit.web.http import Route, deadline, read_body, request, status_error
from tukang.tools.validation import Arguments, Validator

_MAX_REPLY_BYTES = 10_000_000
_PAGING = re.compile(
    r"(?i)content-range|(.*-)?(next|prev|previous|(next|prev|per|total)?pages?|paging|pagination|cursor|offset"
    r"|continuation(token)?|total(count)?|has-more)(-.*)?"
)
_PAGING_LINK = re.compile(r"""(?i)rel\s*=\s*"?[\w ]*\b(next|prev|previous|first|last)\b""")
_decode_keeping_digits = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


class ExactValidator(Validator):
    """Keeps digits that a float would lose. It compiles on first use, as most of an API is never called."""

    def __init__(self, name: str, schema: Schema) -> None:
        self._name, self._schema = name, schema
        self.takes_secrets = self._secret_fields.exist
        self.defaults = {
            key: each["default"] for key, each in schema["properties"].items() if "default" in each
        }

    @functools.cached_property
    def _plain(self) -> Validator:
        try:
            plain = Validator(self._name, self._schema)
        except UsageError as error:
            raise ToolError(str(error), "The API's document has a mistake. Tell the user.") from None
        plain.refuses_rounding = False  # `validate` puts the digits back.
        return plain

    def validate(self, text: str, max_depth: int = 64) -> Arguments:
        checked = self._plain.validate(text, max_depth)
        written = parse_arguments(text, max_depth, exact=True)
        shown = _exact(checked.shown, written, shown=True)
        # Where the service takes text, send text: it may read a number as a float.
        if shown != checked.shown:
            checked = self._plain.validate(msgspec.json.encode(shown).decode(), max_depth)
        return Arguments(shown, _exact(checked.values, written))


def _exact(value: Any, written: Any, shown: bool = False) -> Any:
    """`value` with each float as it was written. The record holds text where a float would differ."""
    if isinstance(written, str) and isinstance(value, dict | list | float):
        written = parse_json(written, exact=True)
    if isinstance(value, dict):
        return {key: _exact(item, written[key], shown) for key, item in value.items()}
    if isinstance(value, list):
        return [_exact(item, original, shown) for item, original in zip(value, written, strict=True)]
    if not isinstance(value, float):
        return value
    if shown:
        return value if fits_float(written) else str(written)
    return written


class _Once:
    """A middleware. Left alone, aiohttp sends a PUT or DELETE again when its connection is lost."""

    may_have_arrived = False

    async def __call__(
        self, sent: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        self.may_have_arrived = True
        try:
            return await handler(sent)
        except aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError:
            self.may_have_arrived = False
            raise
        except OSError, aiohttp.ServerDisconnectedError:
            raise aiohttp.ClientConnectionError("the connection was lost.") from None


async def send(
    method: str, url: URL, headers: dict[str, str], body: bytes | None, route: Route, changes: bool
) -> str:
    who, once, response = str(url.host), _Once(), None
    options: dict[str, Any] = {"headers": headers, "data": body, "middlewares": (once,), "proxy": route.proxy}
    try:
        async with (
            deadline(route.seconds, who),
            request(method, url, public_only=False, **options) as response,
        ):
            text = _readable(response, await read_body(response, _MAX_REPLY_BYTES))
    except ToolError as error:
        if changes and response is not None:  # The status says what happened.
            text = f"HTTP {response.status}, but the rest of the reply was lost. {error.message}"
        elif changes and once.may_have_arrived:
            raise UnknownOutcomeError(error.message) from None
        else:
            raise
    return _outcome(who, response, text, changes)


def _outcome(who: str, response: aiohttp.ClientResponse, text: str, changes: bool) -> str:
    status = response.status
    if 200 <= status < 300:
        return _with_paging(response, text or f"Done (HTTP {status}).")
    error = status_error(who, response, "Redirects are not followed." if 300 <= status < 400 else text)
    # A service can fail, or redirect to a receipt, after it has acted.
    if changes and (status >= 500 or status in (302, 303)):
        raise UnknownOutcomeError(error.message)
    if status in (400, 404, 422):
        raise ToolError(error.message, "Correct the arguments, or tell the user.")
    raise error


def _with_paging(response: aiohttp.ClientResponse, text: str) -> str:
    """The headers come first, where a long result is not cut."""
    paging: dict[str, str] = {}
    for name, value in response.headers.items():
        if _PAGING.fullmatch(name) or (name.lower() == "link" and _PAGING_LINK.search(value)):
            key, value = well_formed(name.lower()), well_formed(value)
            paging[key] = f"{paging[key]}, {value}" if key in paging else value
    if not paging:
        return text
    try:
        body = _decode_keeping_digits(text)
    except ValueError, RecursionError:
        body = text
    return msgspec.json.encode({"paging": paging, "body": body}).decode()


def _readable(response: aiohttp.ClientResponse, body: bytes) -> str:
    try:
        return msgspec.json.encode(_decode_keeping_digits(body)).decode()
    except ValueError, RecursionError:
        try:
            return body.decode(response.get_encoding() if response.charset else "utf-8")
        except ValueError, RuntimeError:
            return (
                f"HTTP {response.status}: {len(body):,} bytes of {response.content_type}, which are not text."
            )
