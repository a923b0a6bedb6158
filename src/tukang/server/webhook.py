"""Announces calls that wait for a person."""

import asyncio
import hmac
import logging
import os
import time
from collections.abc import Sequence

import aiohttp
import msgspec

from tukang.confidential import holds_secrets, keep_secret
from tukang.errors import UsageError
from tukang.events import Event, Pending
from tukang.models.transport.connections import shared_session
from tukang.support.urls import http_url, proxy_for

SECRET_VARIABLE = "TUKANG_WEBHOOK_SECRET"
_SHORTEST_SECRET = 16
_BACKLOG = 10_000
_TIMEOUT = aiohttp.ClientTimeout(total=10)


class Webhook:
    """An event subscriber: `Agent(on_event=Webhook(url))`. It never holds up a run.

    `pauses` are the seconds before each try.
    """

    @holds_secrets
    def __init__(self, url: str, secret: str | None = None, pauses: Sequence[float] = (0, 1, 5, 30)) -> None:
        secret = secret or os.environ.get(SECRET_VARIABLE, "").strip()
        if len(secret) < _SHORTEST_SECRET:
            raise UsageError(f"A webhook needs {SECRET_VARIABLE}, of at least {_SHORTEST_SECRET} characters.")
        keep_secret(secret)
        self._url = http_url(url, "A webhook")
        self._proxy = proxy_for(self._url, None)
        self._secret, self._pauses = secret.encode(), pauses
        self._deliveries: set[asyncio.Task[None]] = set()
        self._sending = asyncio.Semaphore(16)

    def __call__(self, event: Event) -> None:
        if not isinstance(event, Pending):
            return
        if len(self._deliveries) >= _BACKLOG:
            _give_up(event.id, "too many are waiting to be sent")
            return
        facts = {
            name: getattr(event, name) for name in ("type", "id", "run_id", "tool", "risk", "reason", "at")
        }
        task = asyncio.create_task(self._deliver(event.id, msgspec.json.encode(facts)))
        self._deliveries.add(task)
        task.add_done_callback(self._deliveries.discard)

    async def _deliver(self, question_id: str, body: bytes) -> None:
        problem = ""
        for pause in self._pauses:
            await asyncio.sleep(pause)
            try:
                async with self._sending:
                    status = await self._post(body)
            except (aiohttp.ClientError, TimeoutError) as error:
                problem = type(error).__name__  # Its text would hold the URL, which is often a secret.
            else:
                if 200 <= status < 300:
                    return
                problem = f"status {status}"
        _give_up(question_id, problem)

    async def _post(self, body: bytes) -> int:
        timestamp = str(int(time.time()))
        signature = hmac.digest(self._secret, f"{timestamp}.".encode() + body, "sha256").hex()
        headers = {
            "Content-Type": "application/json",
            "X-Tukang-Timestamp": timestamp,
            "X-Tukang-Signature": f"sha256={signature}",
        }
        async with (await shared_session()).post(
            self._url, data=body, headers=headers, proxy=self._proxy, timeout=_TIMEOUT, allow_redirects=False
        ) as response:
            return response.status


def _give_up(question_id: str, problem: str) -> None:
    logging.getLogger("tukang").warning("The webhook for %s was not delivered: %s.", question_id, problem)
