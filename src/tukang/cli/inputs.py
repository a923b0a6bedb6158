"""Checks what comes in from outside: arguments, variables, standard input and edits."""

import io
import os
import re
import sys
from collections.abc import Iterator
from typing import Any
lazy import math
lazy from json import detect_encoding

import click

from tukang.errors import ToolError, UsageError
lazy from tukang.support.argument_text import parse_arguments

_MAY_BE_EMPTY = ("instructions", "reason")
_PATHS = ("journal", "config", "files", "mcp", "tokens", "image")
_OUR_VARIABLES = r"(?i)TUKANG_.*|.*_(API_KEY|AUTH_TOKEN|BASE_URL|PROXY)|LOGNAME|L?USER(NAME)?|LNAME"


class CheckedCommand(click.Command):
    """No command starts with a value that could not be stored as it was given."""

    def invoke(self, ctx: click.Context) -> Any:
        for parameter in self.params:
            given = ctx.params.get(parameter.name or "")
            for value in given if isinstance(given, tuple) else [given]:
                _check_value(value, parameter, ctx)
        for name in filter(re.compile(_OUR_VARIABLES).fullmatch, os.environ):
            checked_text(os.environ[name], f"The variable {name}")
        _check_home(os.environ.get("TUKANG_JOURNAL", ""), "TUKANG_JOURNAL")
        return super().invoke(ctx)


def _check_value(value: object, parameter: click.Parameter, ctx: click.Context) -> None:
    name = parameter.get_error_hint(ctx).replace("'", "")
    if isinstance(value, float) and math.isnan(value):
        raise UsageError(f"{name} must be a number.")
    # An unset shell variable, as in --config "$FILE", must not pass for an option that was left out.
    if isinstance(value, str) and not checked_text(value, name) and parameter.name not in _MAY_BE_EMPTY:
        raise UsageError(f"{name} is empty.")
    if isinstance(value, str) and parameter.name in _PATHS:
        _check_home(value, name)


def _check_home(path: str, source: str) -> None:
    if os.path.expanduser(path).startswith("~"):
        raise UsageError(f"{source}: there is no home folder for {path.partition('/')[0]}.")


def checked_text(text: str, source: str) -> str:
    """Python hands on a byte that it cannot decode as half of a surrogate pair."""
    if "\0" in text:
        raise UsageError(f"{source} holds a NUL character.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UsageError(f"{source} holds bytes that are not UTF-8.") from None
    return text


def parse_edit(text: str) -> dict[str, Any]:
    try:
        changes = parse_arguments(checked_text(text, "The edit"), exact=True)
    except ToolError as error:
        raise UsageError(f"The edit is refused. {error.message}") from None
    if not changes:
        raise UsageError('The edit names no argument. Write it as {"name": "value"}.')
    return changes


def piped_lines() -> Iterator[str]:
    """Standard input as it arrives, with its line ends. UTF-16 is known by its BOM, and never guessed."""
    piped = sys.stdin
    assert isinstance(piped, io.TextIOWrapper) and isinstance(piped.buffer, io.BufferedReader)
    marked = detect_encoding(piped.buffer.peek(4)[:4])
    piped.reconfigure(encoding=marked if marked == "utf-16" else "utf-8-sig", errors="strict", newline="")
    try:
        for line in piped:
            yield checked_text(line, "Standard input")
    except UnicodeError:
        raise UsageError("Standard input is neither UTF-8 nor UTF-16. Convert it to UTF-8.") from None
