"""Reads a TOML file into tables that know their place in it, so that each error can name its key."""

import difflib
import inspect
import math
import os
import re
import tomllib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

lazy from pydantic import TypeAdapter, ValidationError

from tukang.confidential import scrub_error
from tukang.config.references import imported
from tukang.errors import UsageError
from tukang.interop.user_files import protected, read_text
from tukang.interop.variables import expanded
from tukang.support.argument_text import well_formed

_PATHS = {"root", "folder", "attachments", "ca_file", "document", "cwd", "journal", "mcp_file"}
_MAX_DEPTH = 32
_MAX_DIGITS = 100


class Table:
    def __init__(self, values: Any, file: Path, place: str = "") -> None:
        self._file, self._place = file, place
        if not isinstance(values, dict):
            raise self.error("", "must be a table")
        self._values: dict[str, Any] = values

    @classmethod
    def read(cls, file: Path) -> Table:
        text = read_text(file)
        try:
            values = tomllib.loads(text, parse_float=_float)
        except tomllib.TOMLDecodeError as error:
            hint = " Put text that holds a backslash in 'single quotes'." * ("\\" in text)
            raise UsageError(f"{file} is not valid TOML: {error}.{hint}") from None
        except RecursionError:
            raise UsageError(f"{file} nests deeper than {_MAX_DEPTH} levels.") from None
        except ValueError:
            raise UsageError(f"{file} holds a number that is too large.") from None
        top = cls(values, file)
        top._check("", values)
        return top

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def error(self, key: str, problem: str) -> UsageError:
        stop = "" if problem.endswith((".", "?")) else "."
        return UsageError(f"{self._file}: {self._within(key) or 'the file'}: {problem}{stop}")

    def only(self, known: Collection[str]) -> Table:
        for key in self._values:
            if key not in known:
                near = difflib.get_close_matches(key, known, 1, cutoff=0.5)
                advice = f"Did you mean {near[0]!r}?" if near else f"The keys here: {', '.join(known)}"
                raise self.error(key, f"unknown key. {advice}")
        return self

    def is_table(self, key: str) -> bool:
        return isinstance(self._values.get(key), dict)

    def table(self, key: str) -> Table:
        return Table(self._values.get(key, {}), self._file, self._within(key))

    def tables(self, key: str) -> list[Table]:
        """One table, or a list of them. `true` stands for one with no options."""
        found = self._values.get(key, False)
        if isinstance(found, list):
            return [Table(each, self._file, f"{self._within(key)}[{n}]") for n, each in enumerate(found, 1)]
        return (
            [] if found is False else [Table({} if found is True else found, self._file, self._within(key))]
        )

    def get(self, key: str, kind: Any = Any, literal: bool = False) -> Any:
        """With variables filled in and the type checked. Unless `literal`, a path starts from the file."""
        if key not in self._values:
            return None
        value = self._expanded(key, self._values[key])
        if kind is not Any and not (kind in (str, bool, int) and type(value) is kind):
            self._check_type(key, value, kind)
        if literal or not isinstance(value, str):
            return value
        if scheme := re.match(r"sqlite(\+\w+)?:///", value):
            return f"{scheme[0]}{self._path(value[scheme.end() :])}"
        return self._path(value) if key in _PATHS and value and "://" not in value else value

    def code(self, key: str, reference: str) -> Any:
        """The function or class that MODULE:NAME names. Its file is kept from the tools, as this one is."""
        try:
            found, module = imported(reference, self._file.parent, key)
        except UsageError as error:
            raise self.error(key, str(error)) from None
        if not callable(found):
            raise self.error(key, f"{reference} is of type {type(found).__name__}, not a function")
        if file := getattr(module, "__file__", None):
            protected(file)
        return found

    def make[T](self, maker: Callable[..., T], apart: Collection[str] = (), /, **given: Any) -> T:
        """Calls `maker` with this table's keys, less those `apart`, as its arguments."""
        parameters = _parameters(maker)
        self.only([*(name for name in parameters if name not in given), *apart])
        for name, parameter in parameters.items():
            if parameter.default is parameter.empty and name not in given and name not in self._values:
                raise self.error(name, "is required")
        arguments = {
            key: self.get(key, parameters[key].annotation) for key in self._values if key not in apart
        }
        try:
            return maker(**arguments, **given)
        except (ValueError, OverflowError, OSError) as error:  # A UsageError is a ValueError.
            raise self.error("", scrub_error(str(error))) from None

    def _within(self, key: str) -> str:
        return ".".join(filter(None, (self._place, key)))

    def _path(self, text: str) -> str:
        return str(self._file.parent / os.path.expanduser(text))

    def _expanded(self, key: str, value: Any) -> Any:
        try:
            value = expanded(value, {name: text for name, text in os.environ.items() if text})
        except UsageError as error:
            raise self.error(key, str(error)) from None
        self._check(key, value)
        return value

    def _check(self, key: str, value: Any, depth: int = 0) -> None:
        """Refuses what no option can take, and what could not be stored as it was written."""
        if depth > _MAX_DEPTH:
            raise self.error(key, f"nests deeper than {_MAX_DEPTH} levels")
        match value:
            case dict():
                for name, item in value.items():
                    self._check(key, name)
                    self._check(f"{key}.{name}" if key else name, item, depth + 1)
            case list():
                for n, item in enumerate(value, 1):
                    self._check(f"{key}[{n}]", item, depth + 1)
            case str() if "\0" in value:
                raise self.error(key, "holds a NUL character")
            case str() if well_formed(value) != value:
                raise self.error(key, "takes a variable whose bytes are not UTF-8")
            case int() if abs(value) >= 10**_MAX_DIGITS:
                raise self.error(key, f"has more than {_MAX_DIGITS} digits")
            case float() if math.isnan(value):
                raise self.error(key, "must be a number, not nan")

    def _check_type(self, key: str, value: Any, kind: Any) -> None:
        if isinstance(kind, str) or kind is inspect.Parameter.empty:
            return
        try:
            TypeAdapter(tuple[kind], config={"arbitrary_types_allowed": True}).validate_python(
                (value,), strict=True
            )
        except ValidationError as error:
            raise self.error(key, error.errors()[0]["msg"].replace("Input should", "must")) from None


def _float(text: str) -> float:
    if math.isinf(number := float(text)) and "inf" not in text:
        raise ValueError(text)
    return number


def _parameters(maker: Any) -> dict[str, inspect.Parameter]:
    """A class that takes **options passes them on to its base."""
    found: dict[str, inspect.Parameter] = {}
    for each in getattr(maker, "__mro__", [maker]):
        own = inspect.signature(each).parameters.values()
        found = {p.name: p for p in own if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)} | found
        if not any(p.kind is p.VAR_KEYWORD for p in own):
            break
    return found
