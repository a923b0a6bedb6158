"""A credential that is fetched for each request, and keeping its tokens secret."""

import threading
from collections.abc import Awaitable, Callable, Mapping

from msgspec import Struct
from yarl import URL

from tukang.confidential import Secrets
from tukang.errors import UsageError
from tukang.support.threads import awaited, in_thread

TokenFunction = Callable[[], str | Awaitable[str]]

_REMEMBERED = 16


class Grant(Struct, frozen=True):
    """What lets one request in."""

    headers: Mapping[str, str] = {}
    secrets: tuple[str, ...] = ()


class Outgoing(Struct, frozen=True):
    url: URL
    headers: Mapping[str, str]
    parts: list[bytes]
    refused: Grant | None
    """What the server has just turned down, so that a cache must not give it again."""


class Credential:
    """One serves many threads and event loops."""

    refusals: tuple[int, ...] = (401,)
    """The statuses that a new grant may cure."""

    def grant(self, outgoing: Outgoing) -> Grant | Awaitable[Grant]:
        """Called on a thread of its own, so it may block."""
        raise NotImplementedError


class Token(Credential):
    def __init__(self, fetch: TokenFunction, header: str = "Authorization", prefix: str = "Bearer ") -> None:
        if not callable(fetch):
            raise UsageError(
                f"credential must be a function that gives a token, not {type(fetch).__name__}."
                " A fixed key goes in api_key."
            )
        self._fetch, self._header, self._prefix = fetch, header, prefix

    def grant(self, outgoing: Outgoing) -> Awaitable[Grant]:
        return self._granted(self._fetch())

    async def _granted(self, token: object) -> Grant:
        while isinstance(token, Awaitable):
            token = await token
        if not (isinstance(token, str) and (token := token.strip()) and token.isprintable()):
            raise ValueError("it must give one line of text")
        return Grant({self._header: self._prefix + token}, (token,))


class Grants:
    """A model's secrets hold only its latest tokens. A run keeps all that it used, until it ends."""

    def __init__(self, credential: Credential, secrets: Secrets, timeout: float) -> None:
        self.refusals = credential.refusals
        self._credential, self._secrets, self._timeout = credential, secrets, timeout
        self._latest: dict[str, Secrets] = {}
        self._lock = threading.Lock()

    async def fetch(self, outgoing: Outgoing) -> Grant:
        grant: Grant = await awaited(in_thread(self._credential.grant, outgoing), self._timeout)
        with self._lock:
            for token in grant.secrets:
                self._remember(token)
        return grant

    def _remember(self, token: str) -> None:
        self._latest.pop(token, None)
        self._latest[token] = new = Secrets()
        new.add(token)
        new.lend()
        old = self._latest.pop(next(iter(self._latest))) if len(self._latest) > _REMEMBERED else Secrets()
        # A new set, since another thread may be reading this one.
        self._secrets.spellings = self._secrets.spellings - old.spellings | new.spellings
