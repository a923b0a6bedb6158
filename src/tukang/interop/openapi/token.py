"""A bearer token that the user's function gives for each request."""

import re
from collections import deque
from collections.abc import Awaitable, Callable

from tukang.confidential import Secrets
from tukang.errors import ToolError, UsageError
from tukang.support.threads import awaited, in_thread

TokenSource = Callable[[], str | Awaitable[str]]
_REMEMBERED = 100


class Token:
    def __init__(self, source: TokenSource, secrets: Secrets, seconds: float) -> None:
        if not callable(source):
            raise UsageError("token must be a function. A fixed token goes into headers.")
        self._source, self._secrets, self._seconds = source, secrets, seconds
        self._recent: deque[set[str]] = deque()

    async def header(self) -> dict[str, str]:
        try:
            token = await awaited(in_thread(self._source), self._seconds)
        except Exception as error:  # Its text may quote a credential.
            raise _not_sent(f"raised {type(error).__name__}") from None
        if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise _not_sent('must return the token alone, as text and without "Bearer"')
        self._keep(token)
        return {"Authorization": f"Bearer {token}"}

    def _keep(self, token: str) -> None:
        """Only the latest are remembered between runs, since there can be one for each request."""
        known = Secrets()
        known.add(token)
        if new := known.spellings - self._secrets.spellings:
            self._secrets.spellings |= new
            self._recent.append(new)
        if len(self._recent) > _REMEMBERED:
            self._secrets.spellings -= self._recent.popleft()
        known.lend()


def _not_sent(why: str) -> ToolError:
    return ToolError(f"Nothing was sent: the API's token function {why}.", "Tell the user.")
