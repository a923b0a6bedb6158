"""Checks arguments against a tool's schema, and words every error for the model."""

import functools
import math
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from itertools import islice
from typing import Any
lazy import difflib

import msgspec
lazy import jsonschema_rs
lazy from jsonschema_rs import ValidationErrorKind as Kind
lazy from pydantic import TypeAdapter

from tukang.errors import ToolError, UsageError
from tukang.support.argument_text import excerpt, nests_deeper, parse_arguments
from tukang.support.schemas import Schema, is_recursive, nodes, rewrite
from tukang.tools.secret_fields import SecretFields
lazy from tukang.support.patterns import with_portable_patterns
lazy from tukang.tools.coercion import Shape, takes_decimal_text

_MAX_PROBLEMS = 20
# Where pydantic converts a value, it judges the format too, and takes more than RFC 3339 does.
# But it would read "20270102" as a Unix time.
_LEFT_TO_PYDANTIC: dict[str, Callable[[str], bool]] = {
    "date-time": lambda text: re.match(r"\d{4}-", text) is not None,
    **dict.fromkeys(["time", "duration", "uuid", "uri", "email", "regex"], lambda _: True),
}
# Any other number has at most 15 digits, which a float keeps.
MAY_NOT_FIT_FLOAT = re.compile(r"\d(?:[\d.]{15}|[eE][-+]?\d)")
Problem = tuple[tuple[str | int, ...], str]


class Arguments(msgspec.Struct, frozen=True):
    shown: dict[str, Any]
    """As JSON data, with defaults: what a reviewer sees and the journal keeps."""
    values: dict[str, Any]
    """What the function gets."""


def defaults_in(schema: Schema) -> dict[str, Any]:
    return {
        name: body["default"]
        for name, body in schema.get("properties", {}).items()
        if isinstance(body, dict) and "default" in body
    }


def _depth_within(tries: int, schema: Schema, keywords: tuple[str, ...]) -> int:
    unions = [node[keyword] for node in nodes(schema) for keyword in keywords if keyword in node]
    branches = max((sum(isinstance(b, dict) and "$ref" in b for b in union) for union in unions), default=0)
    return max(4, int(math.log(tries, branches))) if branches > 1 and is_recursive(schema) else 1_000


def _rounded(value: Any, path: tuple[str | int, ...], problems: list[Problem]) -> Any:
    """With a float for each number that none can hold, so that all else can still be checked."""
    if isinstance(value, dict):
        return {key: _rounded(item, (*path, key), problems) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item, (*path, index), problems) for index, item in enumerate(value)]
    if not isinstance(value, Decimal):
        return value
    nearest = float(value)
    problems.append((path, f"{excerpt(str(value), 80)} would reach the tool as {nearest!r}, another number"))
    return nearest if math.isfinite(nearest) else 0.0


def _merged_keys(given: Any, value: Any, path: tuple[str | int, ...]) -> Iterator[Problem]:
    """Keys that differ as text can be one key once converted, as "1" and "01" are for an integer."""
    if isinstance(given, list) and isinstance(value, (list, tuple)):
        for index, pair in enumerate(zip(given, value, strict=False)):
            yield from _merged_keys(*pair, (*path, index))
    elif isinstance(given, dict):
        if not isinstance(value, dict):
            items = [getattr(value, key, None) for key in given]
        elif all(type(key) is str for key in value):
            items = [value.get(key) for key in given]
        elif len(items := list(value.values())) < len(given):
            yield path, "two of its keys mean the same"
        for key, item in zip(given, items, strict=False):
            yield from _merged_keys(given[key], item, (*path, key))


class Validator:
    """`lenient` is for a stored schema whose tool is not at hand: it leaves formats and digits to it."""

    def __init__(
        self,
        name: str,
        schema: Schema,
        adapter: TypeAdapter[Any] | None = None,
        lenient: bool = False,
        formats: dict[str, Callable[[str], bool]] | None = None,
    ) -> None:
        self._name, self._schema, self._adapter = name, schema, adapter
        self.refuses_rounding = not lenient
        formats = formats or (_LEFT_TO_PYDANTIC if adapter or lenient else None)
        portable = schema if adapter else rewrite(schema, with_portable_patterns)
        build = functools.partial(
            jsonschema_rs.validator_for, portable, formats=formats, validate_formats=True, offline=True
        )
        try:
            self._compiled = build()
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            cause = getattr(error, "message", error)
            raise UsageError(f"The parameters of {name} are not a valid JSON Schema: {cause}") from None
        self.takes_secrets = self._secret_fields.exist
        if self.takes_secrets:  # An error quotes a long value in part, which no mask would match.
            self._compiled = build(mask="the value")
        self._has_decimals = any(map(takes_decimal_text, nodes(schema)))
        self._has_mappings = bool(adapter) and any(
            node.get("type") == "object" and "properties" not in node for node in nodes(schema)
        )
        # A recursive union is tried branch by branch at each level, so work grows as a power of the depth.
        self._explained_depth = _depth_within(500, schema, ("anyOf", "oneOf"))
        self._depth = _depth_within(50_000, schema, ("anyOf",) if adapter else ())
        self.defaults = defaults_in(schema)

    def validate(self, text: str, max_depth: int = 64) -> Arguments:
        """Raises a ToolError that lists all that is wrong."""
        max_depth = min(max_depth, self._depth)
        exact = self._has_decimals or MAY_NOT_FIT_FLOAT.search(text) is not None
        given = parse_arguments(text, max_depth, exact)
        problems: list[Problem] = []
        # JSON Schema takes 5.0 for an integer, but a function that gets the raw value may not.
        if exact or (not self._adapter and ".0" in text) or not self._compiled.is_valid(given):
            given = Shape(self._schema, [self._schema], self._adapter is not None).fit(given, max_depth)
            given = _rounded(given, (), problems if self.refuses_rounding else [])
            if not nests_deeper(msgspec.json.encode(given).decode(), self._explained_depth):
                problems += islice(self._explain(self._compiled.iter_errors(given)), _MAX_PROBLEMS)
            elif not self._compiled.is_valid(given):
                raise self._refusal([((), "do not fit the schema; check each nested part")])
        values = self._convert(msgspec.json.encode(given), problems)
        if self._has_mappings and not problems:
            problems += _merged_keys(given, values, ())
        if problems:
            raise self._refusal(problems)
        if self._adapter and self.defaults:
            given |= {name: value for name, value in self.defaults.items() if name not in given}
        return Arguments(given, values)

    @functools.cached_property
    def _secret_fields(self) -> SecretFields:
        return SecretFields(self._schema)

    def secrets_in(self, text: str) -> tuple[str, ...]:
        """The values that stand where the schema has a secret. For broken text, those that can be found."""
        return self._secret_fields.values_in(text)

    def _convert(self, encoded: bytes, problems: list[Problem]) -> Any:
        if self._adapter is None:
            return msgspec.json.decode(encoded)  # A copy, so that the function cannot alter the record.
        try:
            return self._adapter.validate_json(encoded)
        except ValueError as error:
            blamed = {path[:1] for path, _ in problems}
            found = error.errors(include_url=False, include_input=False)  # type: ignore[attr-defined]
            problems += [(each["loc"], each["msg"]) for each in found if each["loc"][:1] not in blamed]
            return {}

    def _explain(self, errors: Iterable[jsonschema_rs.ValidationError]) -> Iterator[Problem]:
        for error in errors:
            path = tuple(error.instance_path)
            match error.kind:
                case Kind.Required(name):
                    yield (*path, name), "is required"
                case Kind.AdditionalProperties(names) | Kind.UnevaluatedProperties(names):
                    yield from (((*path, name), self._unknown(name, path)) for name in names)
                case Kind.FalseSchema() if not path and isinstance(error.instance, dict):
                    yield path, "no arguments are taken"
                case Kind.AnyOf(branches) | Kind.OneOfNotValid(branches):
                    yield from self._explain_union(path, branches)
                case Kind.Enum(options):
                    listed = excerpt(msgspec.json.encode(options).decode(), 1000)
                    yield path, f"{excerpt(repr(error.instance), 80)} is not one of {listed}"
                case _:
                    yield path, excerpt(error.message)

    def _explain_union(
        self, path: tuple[str | int, ...], branches: list[list[jsonschema_rs.ValidationError]]
    ) -> Iterable[Problem]:
        """The errors of the branch that came closest, or one line where none is closer than the others."""

        def distance(errors: list[jsonschema_rs.ValidationError]) -> tuple[bool, bool, int]:
            wrong_type = any(isinstance(e.kind, Kind.Type) and tuple(e.instance_path) == path for e in errors)
            return wrong_type, any(isinstance(e.kind, Kind.Constant) for e in errors), len(errors)

        least = min(map(distance, branches))
        closest = [errors for errors in branches if distance(errors) == least]
        if len(closest) == 1:
            return self._explain(closest[0])
        return [(path, ", or ".join(dict.fromkeys(excerpt(errors[0].message, 120) for errors in closest)))]

    def _unknown(self, name: str, path: tuple[str | int, ...]) -> str:
        near = [] if path else difflib.get_close_matches(name[:80], self._schema.get("properties", ()), 1)
        return f"is unknown; did you mean {near[0]!r}?" if near else "is unknown"

    def _refusal(self, problems: list[Problem]) -> ToolError:
        lines = [
            f"{excerpt('.'.join(map(str, path)), 120) or 'arguments'}: {problem}"
            for path, problem in problems[:_MAX_PROBLEMS]
        ]
        required = self._schema.get("required", ())
        names = [n if n in required else f"{n} (optional)" for n in self._schema.get("properties", ())]
        return ToolError(
            f"Invalid arguments for {self._name}. {'; '.join(lines)}",
            f"Correct all of these and call it again. Its parameters: {', '.join(names) or 'none'}.",
        )
