"""Writes a value in one of OpenAPI's styles, or raises a ToolError if it would be read as another."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import msgspec

from tukang.errors import ToolError

encode_json = msgspec.json.Encoder(decimal_format="number").encode

CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}


class Field(NamedTuple):
    place: str
    name: str
    style: str = ""
    """Or "content", where an object is JSON under its own name, or "json", where every value is."""
    explode: bool = True


def text_of(value: Any, as_json: bool = False) -> str:
    if isinstance(value, str) and not as_json:
        return value
    if isinstance(value, Decimal) and abs(value.adjusted()) < 100:
        return f"{value:f}"
    return encode_json(value).decode()


def quoted(value: Any) -> str:
    return quote(text_of(value), safe="")


def header(field: Field, value: Any) -> str:
    items = _items(field, value, text_of, separator=",")
    if any(map(CONTROL.search, items)):
        raise ToolError(f"{field.name} cannot hold a line break or another control character.")
    if any(item != item.strip(" ") for item in items):
        raise ToolError(f"{field.name} cannot start or end with a space, which a header loses.")
    return ",".join(items)


def path_value(field: Field, value: Any) -> str:
    separator = "." if field.style == "label" and field.explode else ""
    items = _items(field, value, quoted, separator)
    # Many servers decode these before they route.
    if any(re.search(r"%(2F|5C|[01].|7F)", item) for item in items):
        raise ToolError(f"{field.name} cannot hold a slash or a control character.", "Give the plain id.")
    if field.style == "label":
        return "." + (separator or ",").join(items)
    if field.style != "matrix":
        return ",".join(items)
    lead = ";" if field.explode and isinstance(value, dict) else f";{quoted(field.name)}="
    return lead + (lead if field.explode else ",").join(items)


def form_pairs(field: Field, value: Any) -> Iterator[tuple[str, str]]:
    """Plain names, and encoded values."""
    if field.style == "deepObject":
        yield from _deep_pairs(field.name, value)
    elif field.style == "content" and isinstance(value, dict):
        yield field.name, quoted(value)
    elif field.explode:
        _refuse_empty(field.name, value)
        if isinstance(value, dict):
            yield from ((key, quoted(item)) for key, item in value.items() if item is not None)
        else:
            yield from ((field.name, item) for item in _items(field, value, quoted))
    else:
        separator = _SEPARATORS.get(field.style, "")
        yield field.name, (quoted(separator) or ",").join(_items(field, value, quoted, separator))


def raw_cookie(name: str, encoded: str) -> str:
    """In the style `cookie` nothing is escaped."""
    if not re.fullmatch(r"[!-:<>-~]+=[!-:<-~]*", pair := f"{name}={unquote(encoded)}") or "=" in name:
        raise ToolError(f"The cookie {name} cannot hold a space, a semicolon or anything but ASCII.")
    return pair


def _items(field: Field, value: Any, spell: Callable[[Any], str], separator: str = "") -> list[str]:
    """`separator` is what will stand between them, if the style cannot escape it."""
    if not isinstance(value, dict | list):
        return [spell(value)]
    parts = value if isinstance(value, list) else [part for pair in value.items() for part in pair]
    if None in parts:
        raise ToolError(f"{field.name} cannot hold null, which would be sent as text.", "Leave it out.")
    if separator and any(separator in text_of(part) for part in parts):
        raise ToolError(f"An item of {field.name} cannot hold {separator!r}, which would split it in two.")
    if not (field.explode and isinstance(value, dict)):
        return [spell(part) for part in parts]
    if any("=" in spell(key) for key in value):
        raise ToolError(f"A key of {field.name} cannot hold '='.")
    return [f"{spell(key)}={spell(item)}" for key, item in value.items()]


def _deep_pairs(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        _refuse_empty(name, value)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key == "" or re.search(r"[][]", str(key)):
                raise ToolError(f"A key of {name} cannot be empty or hold a square bracket.")
            if item is None and isinstance(value, list):
                raise ToolError(f"{name} cannot hold null, which would not be sent.", "Leave it out.")
            yield from _deep_pairs(f"{name}[{key}]", item)
    elif value is not None:
        yield name, quoted(value)


def _refuse_empty(name: str, value: Any) -> None:
    """To a service, no `ids` often means all of them."""
    if value == [] or (isinstance(value, dict) and all(item is None for item in value.values())):
        raise ToolError(f"{name} cannot be empty, since nothing would be sent.", "Fill it, or leave it out.")
