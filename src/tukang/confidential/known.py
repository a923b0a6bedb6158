"""The secrets that are known by value, and whose they are.

A model, toolset, journal or webhook holds its own, and a run knows those of its agent's parts. So one agent's
key can neither garble another's results, nor be guessed through them.
"""

import contextlib
import functools
import json
import os
import re
import weakref
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, cast
from urllib.parse import quote

_SECRET_VARIABLE = re.compile(r"((API|SECRET|ACCESS|PRIVATE|AUDIT)_?KEY|TOKEN|SECRET|PASSWORD|PASSWD)$")


class Secrets:
    """In each spelling that a text may hold. It starts with the `secrets` of those parts that have any."""

    def __init__(self, *parts: object) -> None:
        held = (getattr(part, "secrets", None) for part in parts)
        self.spellings: set[str] = set().union(*(each.spellings for each in held if type(each) is Secrets))

    def add(self, value: str | None) -> None:
        """A short value, a plain word or a number is left alone: removing it would garble results."""
        if not value or len(value) < 8 or re.fullmatch(r"-?\d+(\.\d+)?", value):
            return
        if not (value.isalpha() and len(value) < 16):
            in_json = (json.dumps(value, ensure_ascii=escaped)[1:-1] for escaped in (True, False))
            self.spellings.update((value, quote(value, safe=""), *in_json))

    def lend(self) -> None:
        """To the run in progress, whose own code has reached a part that its agent was not given."""
        if (known := _in_force.get()) is not None:
            known.update(self.spellings)

    @contextlib.contextmanager
    def in_force(self) -> Iterator[None]:
        """For a run. One inside a tool shares with the run around it, since text passes both ways."""
        known = _in_force.get()
        token = _in_force.set(set() if known is None else known)
        try:
            self.lend()
            yield
        finally:
            _in_force.reset(token)


_everybodys = Secrets()
_living = weakref.WeakSet[Secrets]()
_in_force = ContextVar[set[str] | None]("secrets in force", default=None)
holder = ContextVar[Secrets | None]("holder of secrets", default=None)
"""Those of the part that is being set up."""


def add_secret(value: str | None) -> None:
    """Remove this value from every agent's results and errors from now on."""
    _everybodys.add(value)


def add_environment_secrets() -> None:
    for name in os.environ:
        if _SECRET_VARIABLE.search(name):
            add_secret(os.environ[name])


def holds_secrets[Method: Callable[..., Any]](method: Method) -> Method:
    """What the method gives to `keep_secret` goes into `self.secrets`, which the tools it makes carry too."""

    @functools.wraps(method)
    def holding(self: Any, /, *args: Any, **options: Any) -> Any:
        if type(secrets := vars(self).get("secrets")) is not Secrets:
            _living.add(secrets := Secrets())
            self.secrets = secrets
        secrets.lend()
        token = holder.set(secrets)
        try:
            return method(self, *args, **options)
        finally:
            holder.reset(token)

    return cast(Method, holding)


def keep_secret(value: str | None) -> None:
    """For the part that is being set up or, if there is none, for everybody."""
    secrets = holder.get() or _everybodys
    secrets.add(value)
    secrets.lend()


def secrets_in(text: str) -> list[str]:
    """Longest first. Outside a run nobody can say whose text it is, so those of every living part count."""
    known = _in_force.get()
    others = [each.spellings for each in _living] if known is None else [known]
    found = [secret for secret in _everybodys.spellings.union(*others) if secret in text]
    return sorted(found, key=lambda secret: (-len(secret), secret)) if found else found
