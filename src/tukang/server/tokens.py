"""Who may use the service: tokens, and the browser sessions made from them."""

import hmac
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from tukang.confidential import add_secret, protect
from tukang.config.tables import Table
from tukang.errors import ForbiddenError, UsageError
from tukang.journal.base import checked_name
from tukang.support.options import role_set

Role = Literal["start", "review", "read", "erase"]
ROLES: tuple[Role, ...] = get_args(Role)
SHORTEST_TOKEN = 16
SESSION_SECONDS = 12 * 3600


@dataclass(frozen=True)
class Caller:
    name: str
    token: str = field(repr=False)
    roles: Sequence[Role] = ROLES
    policy_roles: Sequence[str] = ()
    """The roles that the policy's rules see in this caller's runs."""
    labels: Mapping[str, str] = frozendict()
    """Those of all its runs."""

    def __post_init__(self) -> None:
        for name, value in self.labels.items():
            checked_name(f"The label {checked_name('The name of a label', name)}", value)
            if name.startswith("tukang."):
                raise UsageError(f"The label {name!r} is not a token's to set.")
        role_set(self.name, self.policy_roles)
        if not (self.name and self.roles):
            raise UsageError(f"A token needs a name, and one or more of the roles {', '.join(ROLES)}.")
        if len(self.token) < SHORTEST_TOKEN or not re.fullmatch(r"[!-~]+", self.token):
            raise UsageError(f"A token is {SHORTEST_TOKEN} or more ASCII characters, without spaces.")
        add_secret(self.token)

    def has(self, *roles: Role) -> bool:
        return any(role in self.roles for role in roles)

    def may_see(self, principal: str | None) -> bool:
        return principal == self.name or self.has("review", "read")


def read_tokens(file: str) -> list[Caller]:
    protect(file)
    table, callers = Table.read(Path(file)), list[Caller]()
    for name in table:
        caller = (entry := table.table(name)).make(Caller, name=name)
        if "roles" not in entry:
            raise entry.error("roles", f"is required. The roles: {', '.join(ROLES)}")
        if twin := next((other for other in callers if other.token == caller.token), None):
            raise entry.error("token", f"is also the token of {twin.name}")
        callers.append(caller)
    if not callers:
        raise table.error("", "names no token")
    return callers


class Tokens:
    """A session is signed with its token: it holds in any process that knows the token, and ends with it."""

    def __init__(self, callers: Sequence[Caller]) -> None:
        self._callers = callers
        self._ended: set[str] = set()

    def labels_for(self, caller: Caller, asked: Mapping[str, str]) -> dict[str, str]:
        """A name that any token carries is no caller's to choose, since deps may be built from it."""
        for name, value in asked.items():
            if caller.labels.get(name) != value and any(name in each.labels for each in self._callers):
                raise ForbiddenError(f"The label {name!r} is set by tokens, so a request cannot choose it.")
        return {**asked, **caller.labels}

    def by_token(self, token: bytes) -> Caller | None:
        return next((each for each in self._callers if hmac.compare_digest(each.token.encode(), token)), None)

    def new_session(self, caller: Caller) -> str:
        return _signed(caller, f"{int(time.time()) + SESSION_SECONDS}.{secrets.token_hex(8)}")

    def by_session(self, session: str) -> Caller | None:
        if not _is_current(session) or session in self._ended:
            return None
        claim = session.rpartition(".")[0]
        return next((c for c in self._callers if hmac.compare_digest(_signed(c, claim), session)), None)

    def end_session(self, session: str) -> None:
        if self.by_session(session):
            self._ended = {session, *filter(_is_current, self._ended)}


def _signed(caller: Caller, claim: str) -> str:
    signature = hmac.digest(caller.token.encode(), f"session {caller.name} {claim}".encode(), "sha256")
    return f"{claim}.{signature.hex()}"


def _is_current(session: str) -> bool:
    found = re.fullmatch(r"([0-9]{1,12})\.[0-9a-f.]+", session)
    return found is not None and int(found[1]) > time.time()
