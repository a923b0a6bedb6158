"""Fits a value to its schema where the two differ only in spelling, such as "5" for 5."""

from decimal import Decimal
from typing import Any

from tukang.support.argument_text import fits_float, parse_json
from tukang.support.schemas import COMBINERS, Schema, alternatives

_JSON_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    Decimal: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_LARGEST_EXACT_FLOAT = 2**53
_NEGLIGIBLE = Decimal("1e-6")


class Shape:
    """What a schema allows at one place. It errs toward allowing, which leaves a value as it is.

    In a `typed` schema, "number" stands for a parameter that its author declared a float.
    """

    def __init__(self, root: Schema, schemas: list[Any], typed: bool) -> None:
        self._root, self._typed = root, typed
        self._options = alternatives(root, schemas)
        self._types = {name for option in self._options for name in _types_of(option)}
        self._types = self._types or set(_JSON_TYPES.values())
        self._decimal = any(map(takes_decimal_text, self._options))
        self._float = typed and any(option.get("type") == "number" for option in self._options)

    def fit(self, value: Any, depth: int) -> Any:
        """A number that the tool cannot be given unchanged comes back as a Decimal."""
        if isinstance(value, str) and "string" not in self._types:
            value = self._unquote(value, depth)
        if isinstance(value, dict):
            return self._fit_object(value, depth - 1)
        if isinstance(value, list):
            return self._fit_array(value, depth - 1)
        if isinstance(value, (float, Decimal)) or (type(value) is int and abs(value) > _LARGEST_EXACT_FLOAT):
            return self._fit_number(value)
        return value

    def _unquote(self, text: str, depth: int) -> Any:
        try:
            value = parse_json(text, depth, exact=True)
        except ValueError, ArithmeticError:
            return text
        if type(value) in (int, Decimal):
            return value if self._types & {"integer", "number"} else text
        return value if _JSON_TYPES[type(value)] in self._types else text

    def _fit_number(self, given: float | Decimal) -> Any:
        if self._decimal:
            return str(given)
        number = Decimal(str(given))
        is_whole, only_float = number == number.to_integral(), self._float and "integer" not in self._types
        needs_int = isinstance(given, int) or "number" not in self._types or not fits_float(number)
        if is_whole and needs_int and not only_float:
            return int(number)
        if fits_float(number) or (self._float and _rounds_harmlessly(number)):
            return given if isinstance(given, int) else float(number)
        return number

    def _within(self, schemas: list[Any]) -> Shape:
        return Shape(self._root, schemas, self._typed)

    def _fit_object(self, given: dict[str, Any], depth: int) -> dict[str, Any]:
        fitted = {}
        for name, value in given.items():
            declared = [o["properties"][name] for o in self._options if name in o.get("properties", ())]
            shape = self._within(declared or [o.get("additionalProperties") for o in self._options])
            optional = declared and not any(name in option.get("required", ()) for option in self._options)
            if value is not None or not optional or "null" in shape._types:  # Else null means "left out".
                fitted[name] = shape.fit(value, depth)
        return fitted

    def _fit_array(self, given: list[Any], depth: int) -> list[Any]:
        rest = self._within([option.get("items") for option in self._options])
        leading: list[Any] = next(
            (option["prefixItems"] for option in self._options if "prefixItems" in option), []
        )
        shapes = [self._within([schema]) for schema in leading]
        return [(shapes[i] if i < len(shapes) else rest).fit(item, depth) for i, item in enumerate(given)]


def takes_decimal_text(schema: Schema) -> bool:
    return schema.get("format") == "decimal" and "string" in _types_of(schema)


def _rounds_harmlessly(number: Decimal) -> bool:
    """The last digits of π may go. Those of an id or an amount may not, nor may a number become 0."""
    rounded = Decimal(float(number))
    return bool(rounded) and abs(rounded - number) < _NEGLIGIBLE


def _types_of(schema: Schema) -> list[str]:
    if declared := schema.get("type"):
        return [declared] if isinstance(declared, str) else declared
    if "enum" in schema or "const" in schema:
        return [_JSON_TYPES[type(value)] for value in schema.get("enum", [schema.get("const")])]
    leads_on = "$ref" in schema or any(keyword in schema for keyword in COMBINERS)
    return [] if leads_on else list(_JSON_TYPES.values())
