"""Turns what a tool returned or raised into text for the model."""

from typing import Any

import msgspec

from tukang.support.argument_text import well_formed
from tukang.tools.plain_data import plain, well_formed_data


def encode(value: Any) -> str:
    """A string as it is; anything else as compact JSON."""
    if isinstance(value, str):
        return well_formed(str.__str__(value))
    data = plain(value)
    try:
        return msgspec.json.encode(data).decode()
    except UnicodeEncodeError:
        return msgspec.json.encode(well_formed_data(msgspec.to_builtins(data))).decode()


def as_stored(values: dict[str, Any]) -> Any:
    """As plain JSON data, which is how a journal gives them back."""
    return msgspec.json.decode(encode(values))
