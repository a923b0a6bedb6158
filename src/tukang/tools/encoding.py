"""Turns what a tool returned or raised into text for the model."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import msgspec

from tukang.argument_text import excerpt, well_formed
from tukang.confidential import scrub

_MAX_ITEMS = 1_000_000


def _convert(value: Any) -> Any:
    """For the types that msgspec does not know."""
    if type(value) in (tuple, frozenset, list, bool, type(None)) or isinstance(value, Iterator):
        raise TypeError("This is a key that is not text, or can be read only once.")
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping) or (hasattr(value, "keys") and hasattr(value, "__getitem__")):
        return dict(value)
    for plain in (str, int, float):
        if isinstance(value, plain):
            return str.__str__(value) if plain is str else plain(value)
    return _items(value) if isinstance(value, Collection) else str(value)


def _items(values: Iterable[Any]) -> list[Any]:
    items = list(islice(values, _MAX_ITEMS + 1))
    if len(items) > _MAX_ITEMS:
        raise OverflowError(f"it has more than {_MAX_ITEMS:,} items")
    return items


def _repaired(value: Any) -> Any:
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, dict):
        return {encode(key): _repaired(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset | Iterator):
        return [_repaired(item) for item in _items(value)]
    if dataclasses.is_dataclass(value):
        return _repaired({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    if hasattr(value, "model_dump"):
        return _repaired(value.model_dump())
    return value


_encode = msgspec.json.Encoder(enc_hook=_convert).encode


def encode(value: Any) -> str:
    """A string as it is; anything else as compact JSON."""
    if isinstance(value, str):
        return well_formed(str.__str__(value))
    try:
        return _encode(value).decode()
    except TypeError, ValueError:  # A key that JSON cannot have, an iterator, or a lone surrogate.
        return _encode(_repaired(value)).decode()


def as_stored(values: dict[str, Any]) -> Any:
    """As plain JSON data, which is how a journal gives them back."""
    return msgspec.json.decode(encode(values))


def failure(message: str, hint: str = "") -> str:
    message, hint = (excerpt(scrub(str(text)), 4000) for text in (message, hint))
    return encode({"status": "error", "message": message, "hint": hint})
