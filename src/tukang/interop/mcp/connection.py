"""Keeps an MCP server within reach of any thread and event loop, and starts it again when it fails."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import httpx2
from mcp import Client
from mcp.types import CallToolResult

from tukang.confidential import scrub_error
from tukang.errors import ToolError, UnknownOutcomeError
from tukang.interop.mcp.asking import HOLD_SECONDS, Round
from tukang.interop.mcp.data import Address, Listed
from tukang.interop.mcp.flight import Flight
from tukang.interop.mcp.link import Greeting, Link

START_SECONDS = 60
_SIGN_IN_SECONDS = 300
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # By process, since a fork has no threads.
_loops_lock = threading.RLock()  # A finalizer may run while it is held.


def submit[T](work: Coroutine[Any, Any, T]) -> Future[T]:
    """Not the loop of the sync methods: an async tool may block that one by making an Agent."""
    with _loops_lock:
        if (loop := _loops.get(os.getpid())) is None:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="tukang-mcp", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, loop)


class Connection:
    """Its coroutines run through `submit`."""

    def __init__(self, address: Address, timeout: float, auth: httpx2.Auth | None) -> None:
        self._address, self._timeout, self._auth = address, timeout, auth
        self._greeting: Greeting = "probe"
        self._held: dict[str, tuple[Link, Flight]] = {}
        self._who = f"The MCP server {address.name!r}"
        self._links: list[Link] = []
        self._closed = False
        self.listing: dict[str, Listed] = {}
        self.revision = 0
        self.longest_call = 2 * timeout + START_SECONDS + 5  # A listing that hangs, a restart, the call.

    async def ready(self) -> Link:
        """A live session with a current listing."""
        if (link := self._live()) is not None:
            with suppress(ToolError):
                return await self._refreshed(link)
        if ending := [each.task for each in self._own() if each.retired]:
            await asyncio.wait(ending, timeout=3)  # It may hold a lock or a port that the next one needs.
        if self._closed:
            raise ToolError(f"{self._who} has been closed.", "Go on without it.")
        while True:
            if (link := self._live()) is None:
                link = Link(self._address, self._on_listing, self._auth, self._greeting)
                self._links = [*self._own(), link]
            try:
                return await self._refreshed(link)
            except ToolError:
                if not link.next_greeting or self._closed:
                    raise
                self._greeting = link.next_greeting
                await asyncio.wait([link.task], timeout=3)

    async def call(
        self,
        listed: Listed,
        arguments: dict[str, Any],
        harmless: bool,
        after: Round,
        report: Callable[..., None],
    ) -> CallToolResult | Round | None:
        """One request, or the rest of one that is held. None if that one ended without its answer."""
        if not after.held:
            link = await self.ready()
            self.check(listed)
            flight = link.call(listed.name, arguments, after, report)
        elif held := self._held.pop(after.held, None):
            link, flight = held
            if flight.task.done() and (flight.task.cancelled() or flight.task.exception()):
                return None
            flight.answer(after.answers[""])
        else:
            return None
        try:
            async with asyncio.timeout(self._timeout):
                result = await flight.outcome()
        except ToolError:
            raise
        except Exception as error:
            if not hasattr(error, "code"):  # An error with a code is an answer, which the link has judged.
                link.retire()
            if refusal := flight.refusal(error):
                raise ToolError(f"{self._who} did not take the call: {_cause(Exception(refusal))}") from None
            message = f"{self._who} gave no result: {_cause(error, self._timeout)}."
            raise (ToolError(message, "Try again.") if harmless else UnknownOutcomeError(message)) from None
        if isinstance(result, Round) and result.held:
            self._held[flight.id] = link, flight
            asyncio.get_running_loop().call_later(2 * HOLD_SECONDS, self._held.pop, flight.id, None)
        return result

    async def read[T](self, send: Callable[[Client], Awaitable[T]]) -> T:
        """A request that changes nothing."""
        link = await self.ready()
        try:
            async with asyncio.timeout(self._timeout):
                return await link.request(send)
        except Exception as error:
            raise ToolError(f"{self._who} gave no result: {_cause(error, self._timeout)}.") from None

    def check(self, listed: Listed) -> None:
        """What was validated, ruled on and approved under one definition never runs under another."""
        if listed.name not in self.listing:
            raise ToolError(f"Not run: {self._who} no longer has this tool.", "Go on without it.")
        if self.listing[listed.name] != listed:
            raise ToolError(
                f"Not run: {self._who} has changed this tool.",
                "If you now see a new definition, call it again. If not, tell the user.",
            )

    async def close(self) -> None:
        self._closed = True
        for link in (links := self._own()):
            link.retire(at_once=True)
        if links:
            await asyncio.wait([link.task for link in links], timeout=10)

    def abandon(self) -> None:
        if self._links:
            submit(self.close())

    def _own(self) -> list[Link]:
        loop = asyncio.get_running_loop()
        return [link for link in self._links if link.task.get_loop() is loop and not link.task.done()]

    def _live(self) -> Link | None:
        return next((link for link in self._own() if not link.retired), None)

    async def _refreshed(self, link: Link) -> Link:
        seconds = min(self._timeout, START_SECONDS) if link.is_started else START_SECONDS
        seconds += _SIGN_IN_SECONDS if self._auth and not link.is_started else 0
        try:
            async with asyncio.timeout(seconds):
                await link.refresh()
        except Exception as error:
            link.retire()
            await asyncio.sleep(0.05)  # For its last words to arrive.
            said = f" It said: {link.last_words.strip()!r}" if link.last_words else ""
            message = f"{self._who} cannot be reached: {_cause(error, seconds)}.{said}"
            raise ToolError(message, "Nothing was done. Try later, or tell the user.") from None
        return link

    def _on_listing(self, listing: dict[str, Listed]) -> None:
        if listing != self.listing:
            self.listing = listing
            self.revision += 1


def _cause(error: BaseException, seconds: float = 0) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"no answer within {seconds:g} seconds"
    return scrub_error(str(error) or type(error).__name__)[:1000].rstrip(".")
