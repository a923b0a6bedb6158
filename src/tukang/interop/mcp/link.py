"""One session with an MCP server, from its start to its end. The only client module that uses the SDK."""

import asyncio
import logging
import math
import os
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import httpx2
import mcp
import msgspec
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from tukang.confidential import scrub_error
from tukang.interop.mcp.data import Address, Listed
from tukang.support.threads import cancel_once, spawn

_log = logging.getLogger("tukang")
_GUARD = ["-I", "-S", str(Path(__file__).with_name("guard.py"))]
_MAX_EVENT_BYTES = 32 << 20
_MAX_LISTED = 10_000
_FRESH_SECONDS = 30  # Not every server says when its tools change.
# An unknown method or tool, bad arguments or headers, or something that the client has to offer first.
_REFUSALS = (-32601, -32602, -32020, -32021, -32022, -32042)
# The SDK's stand-ins for an answer that never came, after which a session cannot be relied on.
_FAULTS = (-32700, -32600, -32000, -32001)
_NOT_CONNECTED = 0  # In place of a status.
_statuses: ContextVar[list[int]] = ContextVar("statuses")  # Of the HTTP replies to one call.


class NotRunError(Exception):
    """It is certain that the server did not start the call."""


class Link:
    """One task enters and leaves the SDK's client, since its cancel scopes allow nothing else."""

    def __init__(self, address: Address, on_listing: Callable[[dict[str, Listed]], None]) -> None:
        self._address, self._on_listing = address, on_listing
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

    async def call(self, name: str, arguments: dict[str, Any]) -> mcp.types.CallToolResult:
        self._calls += 1
        _statuses.set(statuses := list[int]())
        try:
            return await self._ready.result().call_tool(name, arguments)
        except mcp.MCPError as error:
            if type(error) is not mcp.MCPError or error.code in _FAULTS:
                self.retired = True
            if statuses == [_NOT_CONNECTED]:
                raise NotRunError("no connection could be made") from None
            if statuses and all(400 <= status < 500 for status in statuses):
                raise NotRunError(f"HTTP {statuses[-1]}. {error}") from None
            # Any other error can come after the tool has acted, from the server or a proxy before it.
            if error.code in _REFUSALS and max(statuses, default=200) < 500:
                raise NotRunError(error) from None
            raise
        finally:
            self._calls -= 1
            if self.retired:
                self.retire()

    async def _hold(self) -> None:
        failure: Exception = ConnectionError("Connection closed")
        try:
            async with AsyncExitStack() as stack:
                client = mcp.Client(
                    self._http() if self._address.url else self._stdio(),
                    message_handler=self._on_message,
                    middleware=[self._without_bad_definitions],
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
        async def note_status(response: httpx2.Response) -> None:  # The SDK's errors leave it out.
            _statuses.get([]).append(response.status_code)
            self.last_words = "" if response.is_success else f"HTTP {response.status_code}"

        timeout = httpx2.Timeout(10, read=None)  # Each call has a deadline of its own.
        async with (
            httpx2.AsyncClient(
                headers=self._address.headers,
                timeout=timeout,
                event_hooks={"request": [_watch_connecting], "response": [note_status]},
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
            while line := lines.readline(10_000):
                self.last_words = (self.last_words + scrub_error(line))[-600:]
                _log.debug("MCP server %r: %r", self._address.name, scrub_error(line))
        if self._ready.done():
            loop.call_soon_threadsafe(self.retire)


async def _list(client: mcp.Client) -> dict[str, Listed]:
    found: dict[str, Listed] = {}
    cursors: set[str | None] = set()
    cursor = None
    while client.server_capabilities.tools is not None:
        if cursor in cursors or max(len(found), len(cursors)) > _MAX_LISTED:
            raise ValueError(f"its list of tools has no end, or is over the limit of {_MAX_LISTED}")
        cursors.add(cursor)
        page = await client.list_tools(cursor=cursor)
        for each in page.tools:
            found[each.name] = msgspec.convert(each.model_dump(by_alias=True, exclude_none=True), Listed)
        if not (cursor := page.next_cursor):
            break
    return found


async def _watch_connecting(request: httpx2.Request) -> None:
    async def note(event: str, _: object) -> None:
        if event.endswith(("connect_tcp.failed", "start_tls.failed")):
            _statuses.get([]).append(_NOT_CONNECTED)

    request.extensions["trace"] = note
