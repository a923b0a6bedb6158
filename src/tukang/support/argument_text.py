"""Turns the text of a call's arguments into an object, fixing only what cannot change a value."""

import json
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NoReturn

from tukang.errors import ToolError

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_TRAILING_COMMA = re.compile(rf"({_STRING})|(?<![\[{{,\s])\s*+,(?=\s*+[}}\]])", re.DOTALL)
_NOT_BRACKETS = re.compile(rf'{_STRING}|[^"\[\]{{}}]++', re.DOTALL)
_FENCED = re.compile(r"```[A-Za-z]*+(.*)```", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_DIGITS = 4000  # Within what a journal can read back.
_HINT = "Send the call again, with its arguments as one complete JSON object."


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(f"{text[:40]} is too large for a number")
    whole, _, fraction = text.partition(".")
    if abs(number) >= 2**53 and whole.lstrip("-").isdigit() and not fraction.strip("0"):
        return int(whole)  # A float would change its last digits.
    return number


def _exact(text: str) -> Decimal:
    _finite(text)
    return Decimal(text)


def fits_float(number: Decimal) -> bool:
    """Whether a float, written out again, has the same value. So 0.1 fits."""
    return Decimal(repr(float(number))) == number


def _integer(text: str) -> int:
    if len(text) > _MAX_DIGITS:
        raise ValueError(f"{text[:40]}… has more than {_MAX_DIGITS} digits")
    return int(text)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {key[:80]!r} is given twice")
            seen.add(key)
    return found


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


_DECODERS = {
    exact: json.JSONDecoder(
        object_pairs_hook=_unique_keys,
        parse_constant=_refuse_constant,
        parse_float=number,
        parse_int=_integer,
        strict=False,
    )
    for exact, number in [(False, _finite), (True, _exact)]
}


def nests_deeper(text: str, max_depth: int) -> bool:
    if text.count("[") + text.count("{") <= max_depth:
        return False
    depth = 0
    for bracket in _NOT_BRACKETS.sub("", text):
        depth += 1 if bracket in "[{" else -1
        if depth > max_depth:
            return True
    return False


def parse_json(text: str, max_depth: int = 64, exact: bool = False) -> Any:
    """Strict JSON: no repeated key, no NaN, no half of a surrogate pair. Raises ValueError.

    With `exact`, numbers that have a fraction are Decimals.
    """
    if nests_deeper(text, max_depth):
        raise ValueError(f"they nest deeper than the limit of {max_depth} levels")
    value = _DECODERS[exact].decode(text)
    if "\\ud" in text or "\\uD" in text or (not text.isascii() and _SURROGATE.search(text)):
        try:
            json.dumps(value, ensure_ascii=False, default=str).encode()
        except UnicodeEncodeError:
            raise ValueError("a string holds half of a surrogate pair, or a byte that is not UTF-8") from None
    return value


def unfenced(text: str) -> str:
    fenced = _FENCED.fullmatch(text := text.strip())
    return fenced[1].strip() if fenced else text


def _tidy(text: str) -> str:
    return _TRAILING_COMMA.sub(lambda found: found[1] or "", unfenced(text)) or "{}"


def parse_arguments(text: str, max_depth: int = 64, exact: bool = False) -> dict[str, Any]:
    """The arguments as an object. Raises a ToolError that tells the model what is wrong with the text."""
    try:
        try:
            value = parse_json(text, max_depth, exact)
        except json.JSONDecodeError:
            value = parse_json(_tidy(text), max_depth, exact)
        if isinstance(value, str):
            value = parse_json(value or "{}", max_depth, exact)
    except (ValueError, ArithmeticError) as error:
        raise ToolError(
            f"The arguments are not valid JSON, or were cut off: {error}. Received: {excerpt(text)}", _HINT
        ) from None
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise ToolError(f"The arguments must be a JSON object. Received: {excerpt(text)}", _HINT)
    return value


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of JSON data, with `change` applied to all that is neither an object nor a list."""
    if isinstance(value, dict):
        return {key: map_leaves(item, change) for key, item in value.items()}
    return [map_leaves(item, change) for item in value] if isinstance(value, list) else change(value)


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of JSON data, with `change` applied to each string, keys too."""
    if isinstance(value, dict):
        return {change(key): map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def excerpt(text: str, length: int = 300) -> str:
    return text if len(text) <= length else f"{text[: length // 2]} … {text[-length // 2 :]}"


def well_formed(text: str) -> str:
    """The text with a replacement character for each lone surrogate, which UTF-8 cannot carry."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def is_plain_text(text: str) -> bool:
    """It holds neither a NUL nor half of a surrogate pair."""
    return "\0" not in text and well_formed(text) == text


def escaped(text: str) -> str:
    """For arguments, where a replacement would change what a tool acts on. Validation refuses the escape."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
