"""Whether an argument's value meets a rule's condition.

Doubt counts against the call. An allow rule matches `surely`: every item of a list, and every way
to read the text. A deny or ask rule matches `possibly`: any item, any reading, any letter case.
"""

import dataclasses
import inspect
import os
import re
from collections.abc import Callable, Container, Iterator, KeysView, Mapping, Sequence, ValuesView
from decimal import Decimal, InvalidOperation
from enum import Enum
from typing import Any

from msgspec import Struct

from tukang.errors import UsageError
from tukang.policy.patterns import compile_pattern
from tukang.policy.provenance import from_user
from tukang.policy.results import FromTool
from tukang.policy.words import user_wrote

Test = Callable[[Any], bool]
Number = int | float | Decimal
_COLLECTIONS = (list, tuple, set, frozenset, KeysView)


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
    if isinstance(condition, re.Pattern):
        return not re.fullmatch(r"\^?\.[*+]\$?", condition.pattern)
    return not isinstance(condition, str) or condition.strip("*?") != "" or "*" not in condition


def options_of(condition: Any) -> list[Any]:
    return list(condition) if isinstance(condition, _COLLECTIONS) else [condition]


def is_origin(option: Any) -> bool:
    return option is from_user or isinstance(option, FromTool)


def is_absent(value: Any) -> bool:
    return all(map(is_absent, value)) if isinstance(value, _COLLECTIONS) else value is None


def compile_condition(condition: Any, surely: bool) -> Callable[[Any, Sequence[str], Container[str]], bool]:
    """A test of a value, given the user's prompts and the marks of what tools gave."""
    if callable(condition):
        return lambda value, *_: truth(condition(value))
    if surely and condition == "*":
        return lambda *_: True
    options = options_of(condition)
    tests = [_compile_one(_plain(option), surely) for option in options if not is_origin(option)]
    trusts_user = any(option is from_user for option in options)
    sources = [option for option in options if isinstance(option, FromTool)]

    def matches(value: Any, prompts: Sequence[str], found: Container[str]) -> bool:
        if isinstance(value, _COLLECTIONS):
            return (all if surely else any)(matches(item, prompts, found) for item in value or [None])
        value = _plain(value)
        if any(test(value) for test in tests):
            return True
        if not (trusts_user or sources) or _is_object(value):
            return False
        return (trusts_user and user_wrote(value, prompts)) or any(s.mark(value) in found for s in sources)

    return matches


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def truth(answer: Any) -> bool:
    if inspect.isawaitable(answer):
        raise TypeError("a predicate must not be async")
    return bool(answer)


def value_at(arguments: Mapping[str, Any], name: str) -> Any:
    """The argument of that name, or with dots a field within one. None if it is absent."""
    head, *fields = name.split(".")
    value = arguments.get(head)
    if name in arguments and not (fields and (_is_object(value) or isinstance(value, _COLLECTIONS))):
        return arguments[name]
    for field in fields:
        value = _field(value, field)
    # An argument called "letter.to" must not hide the field `to` of `letter`.
    return [arguments[name], value] if name in arguments else value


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
    if isinstance(condition, (str, re.Pattern)):
        fits = compile_pattern(condition, surely)
        return lambda value: value is not None and (not surely if _is_object(value) else fits(str(value)))
    if isinstance(condition, range) and condition.step == 1:
        condition = between(condition.start, condition.stop - 1)
    elif isinstance(condition, Number) and not isinstance(condition, bool):
        condition = between(condition, condition)
    elif callable(condition) or isinstance(condition, (Iterator, ValuesView, range, *_COLLECTIONS)):
        # Compared for equality it would never match, and a deny rule would do nothing.
        raise UsageError(f"{condition!r} cannot be a condition here. Give a list of values, or one function.")
    if not isinstance(condition, Between):
        return lambda value: bool(value == condition)

    def within(value: Any) -> bool:
        if (number := _number(value)) is None:
            return value is not None and not surely
        low, high = condition.low, condition.high
        return (low is None or low <= number) and (high is None or number <= high)

    return within


def _is_object(value: Any) -> bool:
    if type(value) is str:  # The usual case, for which the other tests are slow.
        return False
    return isinstance(value, Mapping) or dataclasses.is_dataclass(value) or hasattr(value, "model_dump")
