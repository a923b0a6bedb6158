"""Tools that take only text, numbers and booleans. They load no library until a call needs more than a look.

pydantic and jsonschema-rs are a quarter of the time and memory that it takes to start.
"""

import functools
import inspect
import math
import typing
from collections.abc import Callable, Mapping
from types import NoneType
from typing import Any

from tukang.support.argument_text import parse_arguments
from tukang.support.schemas import Schema
from tukang.tools.validation import MAY_NOT_FIT_FLOAT, Arguments, Validator, defaults_in

_NAMES: dict[type, str] = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}
Kinds = tuple[type, ...]


def kinds_of(annotation: Any, default: Any) -> Kinds:
    """The types that a parameter takes, if it is one scalar or that `| None`. Otherwise there are none."""
    kinds = typing.get_args(annotation) if typing.get_origin(annotation) is typing.Union else (annotation,)
    is_scalar = all(type(kind) is type and kind in _NAMES for kind in kinds)
    is_data = type(default) in _NAMES and (type(default) is not float or math.isfinite(default))
    if is_scalar and len(set(kinds) - {NoneType}) == 1 and (is_data or default is inspect.Parameter.empty):
        return kinds
    return ()


def scalar_schema(
    parameters: list[inspect.Parameter], kinds: Mapping[str, Kinds], described: Mapping[str, str]
) -> Schema:
    """The very schema that pydantic gives, since approvals are bound to it."""
    properties: dict[str, Schema] = {}
    for parameter in parameters:
        ordered = sorted(kinds[parameter.name], key=lambda kind: kind is NoneType)
        options: list[Schema] = [{"type": _NAMES[kind]} for kind in ordered]
        body = properties[parameter.name] = {"anyOf": options} if len(options) > 1 else options[0]
        if parameter.default is not parameter.empty:
            body["default"] = parameter.default
        if description := described.get(parameter.name):
            body["description"] = description
    schema: Schema = {"type": "object", "properties": properties}
    if required := [name for name, body in properties.items() if "default" not in body]:
        schema["required"] = required
    return schema | {"additionalProperties": False}


class ScalarValidator(Validator):
    """Accepts arguments that have exactly the right types. Any others are left to the full validator."""

    def __init__(self, schema: Schema, kinds: Mapping[str, Kinds], full: Callable[[], Validator]) -> None:
        self._schema, self._kinds, self._full = schema, kinds, functools.cache(full)
        self.takes_secrets = False
        self.defaults = defaults_in(schema)

    def validate(self, text: str, max_depth: int = 64) -> Arguments:
        accepted = None if MAY_NOT_FIT_FLOAT.search(text) else self._accept(parse_arguments(text, max_depth))
        return accepted or self._full().validate(text, max_depth)

    def _accept(self, given: dict[str, Any]) -> Arguments | None:
        values = self.defaults | given
        for name, value in given.items():
            if type(value) not in (kinds := self._kinds.get(name, ())):
                if type(value) is not int or float not in kinds:
                    return None
                values[name] = float(value)
        if len(values) < len(self._kinds):
            return None
        for name, value in self.defaults.items():
            given.setdefault(name, value)
        return Arguments(given, values)
