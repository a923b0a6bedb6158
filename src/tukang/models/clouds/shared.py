"""What the clouds have in common: their settings, and Claude's request as they take it."""

import os
import re
from importlib.util import find_spec
from typing import Any

import msgspec
from msgspec import Raw

from tukang.errors import MissingExtraError, UsageError
from tukang.models.transport.wire import encode

_FIRST_VERSION = "2023-06-01"


def require(module: str, feature: str, extra: str) -> None:
    """Only looks, since these libraries are slow to import and this may be on the event loop."""
    try:
        found = find_spec(module)
    except ImportError:
        found = None
    if found is None:
        raise MissingExtraError(feature, extra)


def from_environment(*variables: str) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)


def place(option: str, value: str | None, variable: str) -> str:
    """A region or a project. It becomes part of an address, so it must not be able to change the host."""
    if not value:
        raise UsageError(f"This model needs a {option}. Set {variable}, or pass {option}=.")
    pattern = r"[a-z0-9][a-z0-9.:-]*" if option == "project" else r"[a-z0-9-]+"
    if not (isinstance(value, str) and re.fullmatch(pattern, value)):
        raise UsageError(f"{value!r} is not the name of a {option}.")
    return value


def foreign_address(variable: str) -> UsageError:
    return UsageError(
        f"This machine's login goes only to the cloud's own address, or to {variable}."
        ' For another base_url pass credential=, or api_key="" to send none.'
    )


def claude_fields(body: bytes, version: str, first_version: str) -> dict[str, Any]:
    """The model goes in the address and the version in the body. Each cloud renames the first version."""
    fields: dict[str, Any] = msgspec.json.decode(body, type=dict[str, Raw])
    del fields["model"]
    fields.setdefault("anthropic_version", first_version if version == _FIRST_VERSION else version)
    # The clouds have refused a cache marker at the top. One on the last block means the same.
    if marker := fields.pop("cache_control", None):
        messages = msgspec.json.decode(fields["messages"], type=list[Raw])
        fields["messages"] = [*messages[:-1], *(_marked(last, marker) for last in messages[-1:])]
    return fields


def _marked(encoded: Raw, marker: Raw) -> Any:
    message = msgspec.json.decode(encoded)
    if message["role"] != "user" or not message["content"]:
        return encoded
    if isinstance(message["content"], str):
        message["content"] = [{"type": "text", "text": message["content"]}]
    message["content"][-1]["cache_control"] = marker
    return Raw(encode(message))
