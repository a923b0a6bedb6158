"""Checks on what a program passes in, so that whatever is accepted can be stored and read back."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeForm

import msgspec

from tukang.errors import UsageError

INTERNAL_LABEL = "tukang."
"""Begins the names of the labels that tukang adds for itself."""

_WORDS: dict[Any, str] = {
    bool: "True or False",
    str: "text",
    str | None: "text or None",
    bool | None: "True, False or None",
    float | None: "a number or None",
    tuple[str, ...]: "a list of texts",
    dict[str, str]: "a dict of text to text",
}


def checked[T](name: str, value: object, kind: TypeForm[T]) -> T:
    """The value as a journal would give it back."""
    try:
        stored = msgspec.json.encode(msgspec.convert(value, kind), enc_hook=str.__str__)
        return msgspec.json.decode(stored, type=kind)
    except ValueError as error:
        cause = "It is not valid Unicode" if isinstance(error, UnicodeError) else error
        raise UsageError(f"{name} must be {_WORDS[kind]}. {cause}.") from None


def checked_count(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise UsageError(f"{name} must be a whole number from 1 up, not {value!r}.")
    return value


def own_labels(labels: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in labels.items() if not name.startswith(INTERNAL_LABEL)}


def check_switches(**switches: object) -> None:
    """The text "false", as an environment variable gives it, would switch one on."""
    for name, value in switches.items():
        checked(name, value, bool)


def check_positive(**limits: object) -> None:
    for name, value in limits.items():
        if isinstance(value, bool) or not (isinstance(value, int | float) and 0 < value < math.inf):
            raise UsageError(f"{name} must be a number above 0, and finite, not {value!r:.80}.")


def names(name: str, value: object) -> frozenset[str]:
    """One name, or any number."""
    if isinstance(value, str):
        value = [value]
    elif isinstance(value, Iterable) and not isinstance(value, Mapping):  # {"admin": False} grants nothing.
        value = list(value)
    return frozenset(checked(name, value, tuple[str, ...]))


def role_set(principal: str | None, roles: Iterable[str]) -> frozenset[str]:
    found = names("roles", roles) if roles else frozenset()
    given = found if principal is None else (principal, *found)
    if not all(isinstance(name, str) and name.isprintable() for name in given):
        raise UsageError("A principal and its roles are names, as printable text. Pass objects in deps.")
    return found


def refuse_unknown(options: Mapping[str, Any], known: Any) -> None:
    if unknown := options.keys() - known.__optional_keys__:
        raise UsageError(f"Unknown option {min(unknown)!r}. The options: {', '.join(known.__annotations__)}.")
