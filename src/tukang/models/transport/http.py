"""A model behind HTTP: address, key, timeouts, retries and the size limit, for any protocol."""

import asyncio
import contextlib
import os
import re
import time
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from msgspec import Struct
from msgspec.structs import replace
from multidict import CIMultiDict
from yarl import URL

from tukang.confidential import REMOVED, holds_secrets, keep_secret, scrub_error
from tukang.errors import ModelError, UsageError
from tukang.messages import Reply, Request
from tukang.models.base import Model, OnText, show_whole
from tukang.models.transport.connections import new_session, shared_session
from tukang.models.transport.credentials import Credential, Grant, Grants, Outgoing, Token
from tukang.models.transport.failures import LONGEST_WAIT, Failure, classify, error_object
from tukang.models.transport.sse import EventParser, Parser
from tukang.models.transport.wire import Reader, ReportedError, encode
from tukang.support.urls import http_url, proxy_for

_NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, TimeoutError)
_LONG_WAIT = 25.0
"""Seconds after which a hang-up or a 504 is taken for a gateway's timeout. The least patient allow 29."""
_SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie", re.IGNORECASE)


class Provider(Struct, frozen=True):
    """Where a service is, and how it takes its key."""

    base_url: str
    base_url_variable: str
    key_variable: str
    key_header: str = "Authorization"
    key_prefix: str = "Bearer "
    name: str = ""
    """What comes before the colon in a model's `spec`, if that is not the protocol."""


class Prepared(Struct):
    """One request in a protocol's terms."""

    url: URL
    parts: list[bytes]
    new_reader: Callable[[], Reader]
    headers: CIMultiDict[str] | None = None
    """In place of the model's own."""

    @property
    def body(self) -> bytes:
        return b"".join(self.parts)


class _Body(aiohttp.Payload):
    """Joined only to be sent, so that all the runs that wait for a reply share one copy of their tools."""

    _autoclose = True

    def __init__(self, prepared: Prepared) -> None:
        super().__init__(prepared)
        self._prepared, self._size = prepared, sum(map(len, prepared.parts))

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return self._prepared.body.decode(encoding, errors)

    async def write(self, writer: AbstractStreamWriter) -> None:
        await writer.write(self._prepared.body)


class HttpModel(Model):
    """A protocol's class adds `prepare`, which encodes the request and says how to read the reply."""

    protocol: ClassVar[str]
    provider: Provider
    reserved_settings: ClassVar[frozenset[str]]
    _parser: ClassVar[type[Parser]] = EventParser

    @holds_secrets
    def __init__(
        self,
        name: str,
        *,
        api_key: str | None = None,
        credential: object = None,
        base_url: str | None = None,
        headers: Mapping[str, str] | None = None,
        settings: Mapping[str, Any] | None = None,
        timeout: float = 600,
        total_timeout: float | None = None,
        retries: int = 2,
        proxy: str | None = None,
        max_reply_bytes: int = 32 * 2**20,
        context_tokens: int | None = None,
    ) -> None:
        total_timeout = 4 * timeout if total_timeout is None else total_timeout
        if not (name and timeout > 0 and total_timeout > 0 and max_reply_bytes > 0 and retries >= 0):
            raise UsageError("A model needs a name, limits above zero, and zero or more retries.")
        if context_tokens is not None and context_tokens < 1:
            raise UsageError(f"context_tokens must be at least 1, not {context_tokens}.")
        self.name = name
        self.spec = f"{self.provider.name or self.protocol}:{name}"
        self.context_tokens = context_tokens
        self.settings = _checked_settings(settings or {}, self.reserved_settings)
        if api_key and credential is not None:
            raise UsageError("Give api_key or credential, not both.")
        url, usual_address = _address(self.provider, base_url)
        undecided = api_key is None and credential is None
        if undecided and usual_address:  # The environment's key goes to its address, and to no other.
            api_key = os.environ.get(self.provider.key_variable)
        if not isinstance(api_key, str | None):
            raise UsageError("api_key must be text. A function that gives a token goes in credential.")
        self._key = (api_key or "").strip()
        self._headers = _headers(self.provider, url, self._key, headers or {})
        self.base_url = url.with_user(None)
        self._address = str(self.base_url.with_query(None)).rstrip("/")
        self.origin = f"{self.protocol}:{name} at {self._address}"
        has_key = self.provider.key_header in self._headers
        keyless = undecided and not has_key and "Authorization" not in self._headers
        source = self._credential(credential, keyless, usual_address)
        self._grants = source and Grants(source, self.secrets, min(timeout, 60))
        self._lacks_key = self._address == self.provider.base_url and not (
            has_key or source or url.scheme == "http"
        )
        self._proxy = proxy_for(url, proxy)
        self._timeout = aiohttp.ClientTimeout(total_timeout, connect=min(timeout, 15), sock_read=timeout)
        self._retries = retries
        self._max_reply_bytes = max_reply_bytes

    def __repr__(self) -> str:
        return f"<{self.origin}>"

    def _credential(self, given: Any, keyless: bool, usual_address: bool) -> Credential | None:
        """`keyless` says that the user gave no key, nor asked for none, and the environment has none."""
        return None if given is None else Token(given, self.provider.key_header, self.provider.key_prefix)

    def prepare(self, request: Request, on_text: OnText | None) -> Prepared:
        """The HTTP request to send, in this provider's format."""
        raise NotImplementedError

    async def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        if self._lacks_key:
            variable = self.provider.key_variable
            advice = f"Set {variable}, or pass api_key=" if variable else "Pass credential="
            raise ModelError(f"{self.origin} needs a key. {advice}.", "auth")
        prepared = self.prepare(request, on_text)
        self.secrets.lend()
        attempt, on_thinking = 0, request.on_thinking
        refused: Grant | None = None
        renewals, used = 0, [self._key]
        while True:
            reader, grant = prepared.new_reader(), Grant()
            reader.on_thinking, reader.on_arguments = on_thinking, request.on_arguments
            try:
                if self._grants:
                    grant = await self._grant(self._grants, prepared, refused)
                    used += grant.secrets
                reply = await self._attempt(self._with_grant(prepared, grant), reader)
            except ModelError as error:
                failure = error
            else:
                show_whole(request, reply.message.calls, reader.shown_calls)
                return reply
            if reader.has_thought:  # It is no part of the answer, so the next try only keeps quiet about it.
                on_thinking = None
            passed_on = (on_text is not None and reader.text) or reader.shown_calls
            if self._grants and failure.status in self._grants.refusals and not (renewals or passed_on):
                refused, renewals = grant, 1
                continue
            refused = None
            wait = failure.wait(attempt) if isinstance(failure, Failure) else None
            if wait is None or passed_on or attempt >= self._retries:
                # Raised outside the handler, so that no exception that holds the key is attached.
                told = self._explain(failure, attempt + renewals + 1, used)
                raise ModelError(told, failure.kind, failure.status)
            attempt += 1
            await asyncio.sleep(wait)

    async def _grant(self, grants: Grants, prepared: Prepared, refused: Grant | None) -> Grant:
        headers = prepared.headers or self._headers
        try:
            return await grants.fetch(Outgoing(prepared.url, headers, prepared.parts, refused))
        except Exception as error:
            raise ModelError(f"The credential failed ({type(error).__name__}): {error}", "auth") from None

    def _with_grant(self, prepared: Prepared, grant: Grant) -> Prepared:
        if not grant.headers:
            return prepared
        headers = (prepared.headers or self._headers).copy()
        headers.update(grant.headers)
        return replace(prepared, headers=headers)

    async def _attempt(self, prepared: Prepared, reader: Reader) -> Reply:
        try:
            return await self._exchange(await shared_session(), prepared, reader)
        except _Hangup:
            # Most likely the connection went stale in the pool, and so may the others there have.
            async with new_session() as session:
                return await self._exchange(session, prepared, reader)

    async def _exchange(self, session: aiohttp.ClientSession, prepared: Prepared, reader: Reader) -> Reply:
        patience = time.monotonic() + _LONG_WAIT
        try:
            response = await session.post(
                prepared.url,
                data=_Body(prepared),
                headers=prepared.headers or self._headers,
                timeout=self._timeout,
                proxy=self._proxy,
                allow_redirects=False,
            )
        except _NETWORK_ERRORS as error:
            hung_up = isinstance(error, aiohttp.ClientConnectionError) and not isinstance(
                error, (aiohttp.ClientConnectorError, TimeoutError)
            )
            if hung_up:
                raise (_Hangup if time.monotonic() < patience else _Abandoned)(
                    self._describe(error)
                ) from None
            raise self._failure(error) from None
        try:
            if response.status in (504, 524) and time.monotonic() >= patience:
                raise _Abandoned(f"Error {response.status}: a gateway timed out.", status=response.status)
            if response.status >= 300:
                raise ReportedError(await self._read_all(response))
            if self._parser.content_type in response.headers.get("Content-Type", "").lower():
                return await self._read_stream(response, reader)
            reader.read_body(await self._read_all(response))
        except ReportedError as reported:
            problem = error_object(reported.args[0])
            if not reader.recover(problem):
                raise classify(problem, response.status, response.headers) from None
        finally:
            response.release()
        return reader.reply()

    async def _read_chunk(self, response: aiohttp.ClientResponse) -> bytes:
        try:
            chunk = await response.content.readany()
        except _NETWORK_ERRORS as error:
            raise self._failure(error) from None
        if response.content.total_bytes > self._max_reply_bytes:
            raise ModelError(f"The reply is over the limit of {self._max_reply_bytes:,} bytes.", "bad_reply")
        return chunk

    async def _read_all(self, response: aiohttp.ClientResponse) -> bytes:
        chunks = []
        while not response.content.at_eof():
            chunks.append(await self._read_chunk(response))
        return b"".join(chunks)

    async def _read_stream(self, response: aiohttp.ClientResponse, reader: Reader) -> Reply:
        parser = self._parser()
        failure = Failure("The stream ended before the reply was complete.")
        try:
            while not reader.closed and (chunk := await self._read_chunk(response)):
                reader.read_events(parser.feed(chunk))
        except Failure as error:
            failure = error
        if not reader.closed:
            with contextlib.suppress(ModelError):
                reader.read_events(parser.finish())
        elif not response.content.is_eof():  # Only a connection that is read to its end can be used again.
            with contextlib.suppress(*_NETWORK_ERRORS):
                async with asyncio.timeout(0.1):
                    await response.content.wait_eof()
        reply = reader.reply()
        if reader.complete or reply.message.calls:
            return reply
        raise failure

    def _failure(self, error: Exception) -> Failure:
        sent = isinstance(error, TimeoutError) and not isinstance(error, aiohttp.ConnectionTimeoutError)
        return (_Abandoned if sent else Failure)(self._describe(error))

    def _describe(self, error: Exception) -> str:
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            return f"Connecting timed out after {self._timeout.connect:g} s. Check the address."
        if isinstance(error, aiohttp.SocketTimeoutError):
            return f"Timed out: the server sent nothing for {self._timeout.sock_read:g} s (timeout=)."
        if isinstance(error, TimeoutError):
            return f"Timed out: the reply took more than {self._timeout.total:g} s (total_timeout=)."
        if isinstance(error, aiohttp.ClientConnectorError):
            return f"{error}. Check the address, and that the server is running."
        reason = error.message if isinstance(error, aiohttp.ClientResponseError) else error
        return f"The connection failed ({type(error).__name__}): {reason}"

    def _explain(self, failure: ModelError, attempts: int, keys: list[str]) -> str:
        text = str(failure)
        for key in keys:
            if len(key) >= 8:  # Even one that is a plain word, which `keep_secret` leaves alone.
                text = text.replace(key, REMOVED)
        text = text[:10_000]
        parts = [f"{self.origin} failed.", " ".join(scrub_error(text).split())[:800]]
        if isinstance(failure, _Abandoned):
            parts.append("It was not sent again, since the server may still be writing the reply.")
        if failure.kind == "auth" and (self._grants or not self.provider.key_variable):
            parts.append("Check the credential, and what it is allowed to use.")
        elif failure.kind == "auth":
            parts.append(f"Check the key, in api_key= or else {self.provider.key_variable}.")
        if failure.status == 404:
            parts.append("Check the model's name and the base URL.")
        if isinstance(failure, Failure) and (failure.asked_wait or 0) > LONGEST_WAIT:
            parts.append(f"The server asks for a wait of {failure.asked_wait:.0f} s.")
        if attempts > 1:
            parts.append(f"Tried {attempts} times.")
        return " ".join(parts)


class _Hangup(Failure):
    """The connection closed before the response began."""


class _Abandoned(Failure):
    """The wait for a reply ended, but its writing may not have. Another attempt would be paid for too."""

    def wait(self, attempt: int) -> None:
        return None


def _address(provider: Provider, base_url: str | None) -> tuple[URL, bool]:
    """And whether it is the provider's own, or the environment's."""
    usual = os.environ.get(provider.base_url_variable) or provider.base_url
    url = http_url(base_url or usual, "base_url" if base_url else provider.base_url_variable)
    return url, (base_url or usual).rstrip("/") in (usual.rstrip("/"), provider.base_url)


def _headers(provider: Provider, url: URL, key: str, extra: Mapping[str, str]) -> CIMultiDict[str]:
    headers = CIMultiDict({"Content-Type": "application/json", "User-Agent": "tukang"})
    if key:
        keep_secret(key)
        headers[provider.key_header] = provider.key_prefix + key
    if url.user or url.password:
        headers["Authorization"] = aiohttp.encode_basic_auth(url.user or "", url.password or "")
    headers.update(extra)
    for name, value in headers.items():
        if not (isinstance(value, str) and (name + value).isprintable()):
            raise UsageError(
                f"The header {name!r} must be one line of text. If it holds the key, check that."
            )
        if _SECRET_HEADER.search(name):
            keep_secret(value.rpartition(" ")[2])
    return headers


def _checked_settings(settings: Mapping[str, Any], reserved: frozenset[str]) -> dict[str, Any]:
    if taken := reserved.intersection(settings):
        raise UsageError(
            f"settings cannot hold {', '.join(sorted(taken))}: tukang sets that on each request."
        )
    try:
        encode(dict(settings))
    except TypeError as error:
        raise UsageError(f"settings must be JSON data: {error}") from None
    return dict(settings)
