"""One request for a tool while it is under way: whether the server took it, and what it asks meanwhile."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any

import httpx2
import mcp
import mcp_types as types
from mcp.client.oauth import OAuthError

from tukang.interop.mcp.asking import HOLD_SECONDS, Round

# An unknown method or tool, bad arguments or headers, or something that the client has to offer first.
_REFUSALS = (-32601, -32602, -32020, -32021, -32022, -32042)
_NOT_CONNECTED, _UNANSWERED = 0, 999  # In place of a status.
_statuses: ContextVar[list[int]] = ContextVar("statuses")
Result = types.CallToolResult | types.InputRequiredResult


class Flight:
    """It outlives the attempt that began it if the server asks a question within the request."""

    def __init__(self, send: Callable[[], Coroutine[Any, Any, Result]]) -> None:
        self.id = os.urandom(8).hex()
        self._statuses: list[int] = []
        self._asked: asyncio.Future[Round] = asyncio.Future()
        self._answer: asyncio.Future[types.ElicitResult] = asyncio.Future()
        self._has_asked = False
        with _statuses.set(self._statuses):
            self.task = asyncio.create_task(send())
        self.task.add_done_callback(lambda task: task.cancelled() or task.exception())

    @property
    def may_ask(self) -> bool:
        return not (self.task.done() or self._asked.done())

    async def ask(self, form: types.ElicitRequestFormParams) -> types.ElicitResult:
        self._has_asked, self._answer = True, asyncio.Future()
        self._asked.set_result(Round([("", form.message, form.requested_schema)], held=self.id))
        either: list[asyncio.Future[Any]] = [answer := self._answer, self.task]
        await asyncio.wait(either, timeout=HOLD_SECONDS + 60, return_when="FIRST_COMPLETED")
        if answer.done():
            return answer.result()
        self.task.cancel()
        return types.ElicitResult(action="cancel")

    def answer(self, given: dict[str, Any]) -> None:
        self._asked = asyncio.Future()
        self._answer.set_result(types.ElicitResult.model_validate(given))

    async def outcome(self) -> types.CallToolResult | Round:
        either: list[asyncio.Future[Any]] = [self.task, self._asked]
        try:
            await asyncio.wait(either, return_when="FIRST_COMPLETED")
        except asyncio.CancelledError:
            self.task.cancel()
            raise
        if not self.task.done():
            return self._asked.result()
        result = self.task.result()
        return Round.of(result) if isinstance(result, types.InputRequiredResult) else result

    def refusal(self, error: Exception) -> str:
        """Why it is certain that the server did not start the call, if it is."""
        statuses = [status for status in self._statuses if status not in (307, 308)]
        if self._has_asked:
            return ""
        if statuses == [_NOT_CONNECTED]:
            return "no connection could be made"
        if statuses and all(400 <= status < 500 for status in statuses):
            return f"HTTP {statuses[-1]}. {error}"
        # Any other error can come after the tool has acted, from the server or a proxy before it.
        is_refused = isinstance(error, mcp.MCPError) and error.code in _REFUSALS
        if is_refused and max(statuses, default=200) < 500:
            return str(error) or "it was refused"
        return str(error) if isinstance(error, OAuthError) and not statuses else ""


async def watch_request(request: httpx2.Request) -> None:
    """The SDK's errors leave out the status, and whether anything was sent."""
    statuses = _statuses.get([])
    at = len(statuses)
    statuses.append(_UNANSWERED)

    async def note(event: str, details: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.failed", "start_tls.failed")):
            statuses[at] = _NOT_CONNECTED

    request.extensions |= {"trace": note, "tukang": (statuses, at)}


async def watch_response(response: httpx2.Response) -> None:
    statuses, at = response.request.extensions["tukang"]
    statuses[at] = response.status_code
