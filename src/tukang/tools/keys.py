"""Business keys: what makes two calls the same thing to do, whoever asks."""

import string
from collections.abc import Callable
from decimal import Decimal
from enum import Enum
from typing import Any

from tukang.errors import ToolError, UsageError
from tukang.support.schemas import Schema

KeyMaker = Callable[[dict[str, Any]], object]
_MASK = "*" * 10


def key_maker(name: str, once: str | KeyMaker, parameters: Schema) -> Callable[[dict[str, Any]], str]:
    """From a function of the arguments, or a template such as "refund:{order}" or "{invoice.id}"."""
    if callable(once):
        return lambda arguments: _spelt(once(arguments), f"once= of {name}")
    try:
        parsed = list(string.Formatter().parse(once))
    except ValueError:
        parsed = []
    parts = [(text, field) for text, field, _, _ in parsed]
    if not parts or any(spec or conversion for _, _, spec, conversion in parsed):
        raise UsageError(
            f'once= of {name} is a function, or a text such as "refund:{{order}}", not {once!r}.'
        )
    for _, field in parts:
        if field is not None and field.partition(".")[0] not in parameters.get("properties", ()):
            raise UsageError(f"once= of {name} names {field!r}, which is not one of its parameters.")
    return lambda arguments: "".join(
        text + ("" if field is None else _escaped(_spelt(_at(arguments, field), field), parts))
        for text, field in parts
    )


def _at(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else getattr(value, name, None)
    return value


def _spelt(value: object, what: str) -> str:
    """Equal numbers give one key, however they were written."""
    value = value.get_secret_value() if hasattr(value, "get_secret_value") else value
    if value is None or value == "":
        raise ToolError(f"Not run: {what} is needed, to make sure that this happens only once.")
    if isinstance(value, (float, Decimal)):
        whole, _, fraction = f"{Decimal(str(value)):f}".partition(".")
        return f"{whole}.{fraction.rstrip('0')}".removesuffix(".")
    if isinstance(value, (tuple, list, set, frozenset)):
        items = [_spelt(item, what) for item in value]
        return repr(items if isinstance(value, (tuple, list)) else sorted(items))
    if isinstance(value, dict):
        return repr(
            sorted((str(name), _spelt(item, what)) for name, item in value.items() if item is not None)
        )
    if type(value).__str__ is object.__str__ and type(value).__repr__ is object.__repr__:
        raise TypeError(f"{what} gives an object whose text is its address, which no later call would share")
    if _MASK in (text := str(value.value if isinstance(value, Enum) else value)):
        raise TypeError(f"{what} gives the mask of a secret, which all secrets share. Use the secret itself")
    return text


def _escaped(text: str, parts: list[tuple[str, str | None]]) -> str:
    """With several fields, "a:b" and "c" must not give the key of "a" and "b:c"."""
    return repr(text) if sum(field is not None for _, field in parts) > 1 else text
