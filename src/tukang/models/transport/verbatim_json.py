"""Takes a call's arguments out of a larger message as they were written, faults and all.

An ordinary parser rounds numbers and keeps one of two equal keys, before validation could refuse them.
"""

import json
from typing import Any

from tukang.support.argument_text import escaped


class Literal(str):
    """The text of a number, or of NaN or Infinity."""

    __slots__ = ()


_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple, parse_float=Literal, parse_int=Literal, parse_constant=Literal
)
_scalar = json.JSONEncoder(ensure_ascii=False).encode


def read(data: bytes) -> Any:
    """An object is a tuple of pairs, and a byte that is not UTF-8 a lone surrogate. Raises ValueError."""
    try:
        return _DECODER.decode(data.decode("utf-8-sig", errors="surrogateescape"))
    except RecursionError:
        raise ValueError("it nests too deeply") from None


def written(value: Any) -> str:
    """What `read` gave, as text again."""
    if isinstance(value, tuple):
        return f"{{{', '.join([f'{written(key)}: {written(item)}' for key, item in value])}}}"
    if isinstance(value, list):
        return f"[{', '.join([written(item) for item in value])}]"
    return str(value) if isinstance(value, Literal) else escaped(_scalar(value))
