"""One session with an MCP server, from its start to its end."""

import asyncio
import logging
import math
import os
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import httpx2
import mcp
import msgspec
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from tukang.confidential import add_secret, scrub_error
from tukang.interop.mcp.asking import Round
from tukang.interop.mcp.data import Address, Listed
from tukang.interop.mcp.flight import Flight, watch_request, watch_response
from tukang.interop.mcp.paging import all_pages
from tukang.support.threads import cancel_once, spawn

_log = logging.getLogger("tukang")
_GUARD = ["-I", "-S", str(Path(__file__).with_name("guard.py"))]
_MAX_EVENT_BYTES = 32 << 20
_FRESH_SECONDS = 30  # Not every server says when its tools change.
# The SDK's stand-ins for an answer that never came, after which a session cannot be relied on.
_FAULTS = (-32700, -32600, -32000, -32001)
Greeting = Literal["probe", "legacy", "patient"]


class Link:
    """One task enters and leaves the SDK's client, since its cancel scopes allow nothing else."""

    def __init__(
        self,
        address: Address,
        on_listing: Callable[[dict[str, Listed]], None],
        auth: httpx2.Auth | None,
        greeting: Greeting,
    ) -> None:
        self._address, self._on_listing, self._auth, self.greeting = address, on_listing, auth, greeting
        self.next_greeting: Greeting | None = None
        """What to try, if this one has failed."""
        self._flights: set[Flight] = set()
        self._ready: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
        self._ready.add_done_callback(lambda ready: ready.cancelled() or ready.exception())
        self._listing = asyncio.Lock()
        self._changed = asyncio.Event()
        self._fresh_until = -math.inf
        self._calls = 0
        self.retired = False
        self.last_words = ""
        self.task = asyncio.create_task(self._hold())

    @property
    def is_started(self) -> bool:
        return self._ready.done()

    @property
    def client(self) -> mcp.Client:
        return self._ready.result()

    def retire(self, at_once: bool = False) -> None:
        """Takes no more calls, and ends when those in flight have."""
        self.retired = True
        if at_once or not self._calls:
            cancel_once(self.task)

    async def refresh(self) -> None:
        """Returns once the listing is known to be current."""
        client = self._ready.result() if self._ready.done() else await asyncio.shield(self._ready)
        async with self._listing:
            while time.monotonic() > self._fresh_until:  # Again, if it changes while being listed.
                self._fresh_until = time.monotonic() + _FRESH_SECONDS
                try:
                    self._on_listing(await _list(client))
                except BaseException:
                    self._fresh_until = -math.inf
                    raise

    def call(self, name: str, arguments: dict[str, Any], after: Round, report: Callable[..., None]) -> Flight:
        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            report(message or "", done=progress, total=total)

        answers = {key: mcp.types.ElicitResult.model_validate(each) for key, each in after.answers.items()}
        flight = Flight(
            lambda: self.request(
                lambda client: client.session.call_tool(
                    name,
                    arguments,
                    progress_callback=on_progress,
                    input_responses={**answers} or None,
                    request_state=after.state,
                    allow_input_required=True,
                )
            )
        )
        self._flights.add(flight)
        flight.task.add_done_callback(lambda _: self._flights.discard(flight))
        return flight

    async def request[T](self, send: Callable[[mcp.Client], Awaitable[T]]) -> T:
        self._calls += 1
        try:
            return await send(self.client)
        except mcp.MCPError as error:
            if type(error) is not mcp.MCPError or error.code in _FAULTS:
                self.retired = True
            elif error.code == mcp.types.HEADER_MISMATCH:  # The listing is out of date.
                self._note_change()
            raise
        finally:
            self._calls -= 1
            if self.retired:
                self.retire()

    async def _on_question(self, _: object, form: mcp.types.ElicitRequestParams) -> mcp.types.ElicitResult:
        """On an older revision a question does not name its call, and must not be put to another's user."""
        askers = [flight for flight in self._flights if flight.may_ask]
        if len(askers) == 1 and isinstance(form, mcp.types.ElicitRequestFormParams):
            return await askers[0].ask(form)
        return mcp.types.ElicitResult(action="cancel")

    async def _watch_greeting(self, message: Any, call_next: Any) -> Any:
        """An older server may die of the probe for the current revision, or never answer again."""
        try:
            return await call_next(message)
        except mcp.MCPError as error:
            is_probe = message.method == "server/discover" and self.greeting == "probe"
            if is_probe and self._address.command and error.code in (-32000, -32001):
                self.next_greeting = "legacy"
                raise ConnectionError(str(error)) from None
            if self.greeting == "legacy" and error.code == mcp.types.UNSUPPORTED_PROTOCOL_VERSION:
                self.next_greeting = "patient"  # It was only slow to start.
            raise

    async def _hold(self) -> None:
        failure: Exception = ConnectionError("Connection closed")
        forms = mcp.types.ElicitationCapability(form=mcp.types.FormElicitationCapability())
        asking: dict[str, Any] = {
            "elicitation_callback": self._on_question,
            "elicitation_capabilities": forms,
        }
        try:
            async with AsyncExitStack() as stack:
                client = mcp.Client(
                    self._http() if self._address.url else self._stdio(),
                    message_handler=self._on_message,
                    mode="legacy" if self.greeting == "legacy" else "auto",
                    **(asking if self._address.elicit else {}),
                    middleware=[self._watch_greeting, self._without_bad_definitions],
                    validate_tool_results=False,  # The call has run by then, so its result must be kept.
                    cache=None,
                )
                await stack.enter_async_context(client)
                stack.callback(asyncio.create_task(self._listen(client)).cancel)
                self._ready.set_result(client)
                while await self._changed.wait():
                    self._changed.clear()
                    with suppress(Exception):  # The next call tries again, and reports it.
                        await self.refresh()
        except Exception as error:
            failure = error
        finally:
            self.retired = True
            if not self._ready.done():
                self._ready.set_exception(failure)

    async def _listen(self, client: mcp.Client) -> None:
        """On the current revision, changes are sent only to those who ask."""
        offered = client.server_capabilities.tools
        while offered and offered.list_changed and client.protocol_version >= "2026":
            with suppress(Exception):
                async with client.listen(tools_list_changed=True) as changes:
                    self._note_change()  # One may have come before we listened.
                    async for _ in changes:
                        self._note_change()
            self._fresh_until = -math.inf
            await asyncio.sleep(5)

    async def _on_message(self, message: object) -> None:
        if isinstance(message, mcp.types.ToolListChangedNotification):
            self._note_change()

    def _note_change(self) -> None:
        self._fresh_until = -math.inf
        self._changed.set()

    async def _without_bad_definitions(self, message: Any, call_next: Any) -> Any:
        """The SDK would refuse a whole page for one."""
        result = await call_next(message)
        if message.method != "tools/list":
            return result
        kept = []
        for each in result["tools"]:
            try:
                kept.append(msgspec.to_builtins(msgspec.convert(each, Listed)))
            except msgspec.ValidationError as error:
                name = each.get("name") if isinstance(each, dict) else each
                _log.warning("MCP server %r: %.130r is left out: %s", self._address.name, name, error)
        return result | {"tools": kept}

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        async def note_status(response: httpx2.Response) -> None:
            self.last_words = "" if response.is_success else f"HTTP {response.status_code}"

        timeout = httpx2.Timeout(10, read=None)  # Each call has a deadline of its own.
        async with (
            httpx2.AsyncClient(
                headers=self._address.headers,
                timeout=timeout,
                auth=self._auth,
                event_hooks={
                    "request": [watch_request, *([_note_token] if self._auth else [])],
                    "response": [watch_response, note_status],
                },
            ) as http,
            streamable_http_client(
                self._address.url, http_client=http, max_sse_event_size=_MAX_EVENT_BYTES
            ) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        address = self._address
        guard = [sys.executable, *_GUARD, str(os.getpid())] if os.name == "posix" else []
        argv = [*guard, address.command, *address.args]
        server = mcp.StdioServerParameters(command=argv[0], args=argv[1:], env=address.env, cwd=address.cwd)
        reading, writing = os.pipe()
        loop = asyncio.get_running_loop()
        spawn(lambda: self._read_errors(reading, loop))
        with open(writing, "w") as errors:
            async with stdio_client(server, errors) as streams:
                errors.close()
                yield streams

    def _read_errors(self, pipe: int, loop: asyncio.AbstractEventLoop) -> None:
        """Keeps the server's text off the terminal. The pipe's end is the sign that the server is gone."""
        with open(pipe, errors="replace") as lines:
            while line := scrub_error(lines.readline(10_000)):
                self.last_words = (self.last_words + line)[-600:]
                _log.debug("MCP server %r: %r", self._address.name, line)
        if self._ready.done():
            loop.call_soon_threadsafe(self.retire)


async def _list(client: mcp.Client) -> dict[str, Listed]:
    if client.server_capabilities.tools is None:
        return {}
    return {
        name: msgspec.convert(each.model_dump(by_alias=True, exclude_none=True), Listed)
        for name, each in (await all_pages(client.list_tools, "tools", "name")).items()
    }


async def _note_token(request: httpx2.Request) -> None:
    """For everybody, since a token can come after the agents were made."""
    add_secret(request.headers.get("Authorization", "").rpartition(" ")[2])
