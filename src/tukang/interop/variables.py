"""Fills in ${NAME} in a user's files, and keeps the secrets among the values out of results."""

import re
from collections.abc import Mapping
from typing import Any

from tukang.confidential import keep_secret
from tukang.errors import UsageError
from tukang.support.argument_text import map_leaves

_VARIABLE = re.compile(r"\$(\$?)\{(?:env:)?([^{}]+?)(?::-([^{}]*))?\}")
_SECRET_NAME = re.compile(
    r"(?i)key|token|secret|passw|pwd|authorization|credential|cookie|(\b|_)(pat|pass|auth)$"
)
_KEY_SHAPE = re.compile(r"(?=.*\d)(?=.*[A-Za-z0-9]{16})[\w+=.-][\w+=./-]*")


def note_secrets(values: Mapping[str, str]) -> None:
    """Not every value: removing a folder or a region from results would garble them."""
    for name, value in values.items():
        if _SECRET_NAME.search(name) or _KEY_SHAPE.fullmatch(value):
            keep_secret(value)
            keep_secret(value.rpartition(" ")[2])  # Without "Bearer".


def expanded(value: Any, variables: Mapping[str, str]) -> Any:
    def look_up(found: re.Match[str]) -> str:
        escaped, name, default = found.groups()
        if escaped:
            return found[0][1:]
        if name not in variables and default is None:
            raise UsageError(f"needs the environment variable {name}, which is not set")
        note_secrets({name: variables.get(name, "")})
        return variables.get(name) or default or ""

    return map_leaves(value, lambda leaf: _VARIABLE.sub(look_up, leaf) if isinstance(leaf, str) else leaf)
