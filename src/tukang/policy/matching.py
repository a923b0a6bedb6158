"""Whether an argument's value meets a rule's condition.

Doubt counts against the call. An allow rule matches `surely`: every item of a list, and every way
to read the text. A deny or ask rule matches `possibly`: any item, any reading, any letter case.
"""

import dataclasses
import fnmatch
import inspect
import posixpath
import re
from collections.abc import Callable, Mapping
from decimal import Decimal, InvalidOperation
from enum import Enum
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from tukang.errors import UsageError

Test = Callable[[Any], bool]
Number = int | float | Decimal
_COLLECTIONS = (list, tuple, set, frozenset)
_URL = re.compile(r"([A-Za-z*][\w+.*-]*://[^/?#]*)(.*)", re.DOTALL)


class Between(Struct, frozen=True):
    low: Decimal | None
    high: Decimal | None

    def __repr__(self) -> str:
        return f"between({self.low}, {self.high})"


def between(low: Number | None = None, high: Number | None = None) -> Between:
    """Numbers from `low` to `high`, both included. None leaves that end open."""
    bounds = Between(_number(low), _number(high))
    if (low is None, high is None) != (bounds.low is None, bounds.high is None) or (low is high is None):
        raise UsageError(f"between() needs a number at one end or both, not {low!r} and {high!r}.")
    if bounds.low is not None and bounds.high is not None and bounds.low > bounds.high:
        raise UsageError(f"{bounds!r} holds no number: the low end comes first.")
    return bounds


def constrains(condition: Any) -> bool:
    """False for a pattern that anything matches."""
    if isinstance(condition, _COLLECTIONS):
        return all(map(constrains, condition))
    return not isinstance(condition, str) or condition.strip("*?") != "" or "*" not in condition


def compile_condition(condition: Any, surely: bool) -> Test:
    if callable(condition):
        return lambda value: truth(condition(value))
    options = condition if isinstance(condition, _COLLECTIONS) else [condition]
    tests = [_compile_one(option.value if isinstance(option, Enum) else option, surely) for option in options]

    def matches(value: Any) -> bool:
        if isinstance(value, _COLLECTIONS):
            return bool(value) and (all if surely else any)(map(matches, value))
        value = value.value if isinstance(value, Enum) else value
        return any(test(value) for test in tests)

    return matches


def truth(answer: Any) -> bool:
    if inspect.isawaitable(answer):
        raise TypeError("a predicate must not be async")
    return bool(answer)


def value_at(arguments: Mapping[str, Any], name: str) -> Any:
    """The argument of that name, or with dots a field within one. None if it is absent."""
    if name in arguments or "." not in name:
        return arguments.get(name)
    value: Any = arguments
    for part in name.split("."):
        value = _field(value, part)
    return value


def _field(value: Any, name: str) -> Any:
    if isinstance(value, _COLLECTIONS):
        return [_field(item, name) for item in value]
    if value is None or isinstance(value, Mapping):
        return value and value.get(name)
    return getattr(value, name)


def _number(value: Any) -> Decimal | None:
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    return None if number.is_nan() else number


def _compile_one(condition: Any, surely: bool) -> Test:
    if isinstance(condition, str):
        return _compile_pattern(condition, surely)
    if isinstance(condition, re.Pattern):
        return _compile_regex(condition, surely)
    if isinstance(condition, range) and condition.step == 1:
        condition = between(condition.start, condition.stop - 1)
    elif isinstance(condition, Number) and not isinstance(condition, bool):
        condition = between(condition, condition)
    if not isinstance(condition, Between):
        return lambda value: bool(value == condition)

    def within(value: Any) -> bool:
        if (number := _number(value)) is None:
            return value is not None and not surely
        low, high = condition.low, condition.high
        return (low is None or low <= number) and (high is None or number <= high)

    return within


def _compile_regex(pattern: re.Pattern[str], surely: bool) -> Test:
    fits = pattern.fullmatch if surely else pattern.search
    return lambda value: value is not None and _reads_as(str(value), lambda text: bool(fits(text)), surely)


def _compile_pattern(pattern: str, surely: bool) -> Test:
    flags = re.NOFLAG if surely else re.IGNORECASE
    whole = re.compile(fnmatch.translate(pattern), flags).match
    # A * in the host of a URL must not run on into a path, nor stand for a user name.
    url = _URL.fullmatch(pattern) if surely else None
    origin = url and re.compile(fnmatch.translate(url[1])).match

    def fits(text: str) -> bool:
        if origin:
            given = _URL.fullmatch(text)
            if not given or "@" in given[1] or "\\" in given[1] or not origin(given[1]):
                return False
        return whole(text) is not None

    def matches(value: Any) -> bool:
        if value is None:
            return False
        if isinstance(value, Mapping) or dataclasses.is_dataclass(value) or hasattr(value, "model_dump"):
            return not surely
        text = str(value)
        if "@" in pattern and "@" in text:  # One string may hold several addresses.
            addresses = [word for word in re.split(r"[\s,;<>]+", text) if "@" in word]
            if surely:
                single = len(addresses) == text.count("@")
                return single and fits(text) and all(_reads_as(each, fits, True) for each in addresses)
            return any(map(fits, addresses)) or _reads_as(text, fits, False)
        return _reads_as(text, fits, surely)

    return matches


def _reads_as(text: str, fits: Callable[[str], bool], surely: bool) -> bool:
    """Matches the text both as written and as the path that it resolves to."""
    if not any(mark in text for mark in ("/", "\\", "%")):
        return fits(text) or (not surely and fits(text.strip()))
    plain = unquote(text.strip()).replace("\\", "/")
    url = _URL.fullmatch(plain)
    start, path = url.groups() if url else ("", plain)
    resolved = start + re.sub("^//", "/", posixpath.normpath(path)) if path else start
    if surely and ".." in path.split("/"):
        return fits(text) and fits(resolved)
    return fits(text) or ((not surely or plain == text) and fits(resolved))
