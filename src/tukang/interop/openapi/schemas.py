"""Turns a document's schemas into small JSON Schemas without references.

In a large API every schema leads to every other, so each is written out only as deep as a budget allows.
What is cut allows more, never less: the service still checks it.
"""

import re
from typing import Any

from tukang.errors import UsageError
from tukang.interop.openapi.document import referenced
from tukang.support.schemas import Schema

_MAX_LEVELS = 6
_BUDGET = 200
_MAX_SCHEMAS = 20_000
_NOTES = {"description", "default", "readOnly"}
_KEPT = _NOTES | {
    *("type", "enum", "const", "format", "pattern", "minLength", "maxLength"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
}


class Schemas:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._known: dict[tuple[str, int], tuple[Schema, int]] = {}
        self._size = 0

    def convert(self, schema: Any) -> Schema:
        """The result shares parts with other results, so it must not be altered."""
        best, best_size = {}, 0
        for levels in range(1, _MAX_LEVELS + 1):
            self._size = 0
            try:
                converted = self._member(schema, levels)
            except OverflowError:
                if levels == 1:
                    raise UsageError(f"a schema has over {_MAX_SCHEMAS:,} parts on one level") from None
                break
            if levels > 1 and not best_size < self._size <= _BUDGET:
                break
            best, best_size = converted, self._size
            if converted.get("type") in ("string", "integer", "number", "boolean"):
                break
        return best

    def _member(self, schema: Any, levels: int) -> Schema:
        if not isinstance(schema, dict) or len(schema) > 1 or "$ref" not in schema:
            return _writable(self._convert(schema, levels, ()))
        key, before = (schema["$ref"], levels), self._size
        if key not in self._known:
            self._known[key] = _writable(self._convert(schema, levels, ())), self._size - before
        converted, size = self._known[key]
        self._size = before + size
        return converted

    def _convert(self, schema: Any, levels: int, within: tuple[str, ...]) -> Schema:
        """`within` holds the references that are being written out on this level of objects."""
        if isinstance(schema, bool):
            return {} if schema else {"not": {}}
        self._size += 1
        if self._size > _MAX_SCHEMAS:
            raise OverflowError
        out = _constraints(schema)
        if levels:
            out |= self._members(schema, levels - 1)
        if isinstance(items := schema.get("items"), dict) and "prefixItems" not in schema:
            out["items"] = _writable(self._convert(items, levels, within))
        if (reference := schema.get("$ref")) and reference not in within:
            _merge(out, self._convert(referenced(self._document, reference), levels, (*within, reference)))
        for part in schema.get("allOf", ()):
            _merge(out, self._convert(part, levels, within))
        # Branches that were cut could match together, so oneOf becomes anyOf.
        for branches in filter(None, (schema.get("anyOf"), schema.get("oneOf"))):
            _merge(out, {"anyOf": [_writable(self._convert(each, levels, within)) for each in branches]})
        return _or_null(out) if schema.get("nullable") is True else out

    def _members(self, schema: Schema, levels: int) -> Schema:
        out: Schema = {}
        if members := schema.get("properties"):
            out["properties"] = {name: self._member(each, levels) for name, each in members.items()}
        if isinstance(required := schema.get("required"), list):
            out["required"] = [str(name) for name in required]
        if "patternProperties" in schema:
            out["additionalProperties"] = True
        elif (others := schema.get("additionalProperties")) is not None:
            out["additionalProperties"] = others is not False and (self._member(others, levels) or True)
        return out


def without_null(schema: Schema) -> Schema:
    """For a parameter, where null can only mean that it is left out."""
    out = dict(schema)
    if "anyOf" in out:
        out["anyOf"] = [branch for branch in out["anyOf"] if branch.get("type") != "null"] or [{}]
        if len(out["anyOf"]) == 1:
            _merge(out, out.pop("anyOf")[0])
    if isinstance(out.get("type"), list) and (types := [name for name in out["type"] if name != "null"]):
        out["type"] = types[0] if len(types) == 1 else types
    return out


def _constraints(schema: Schema) -> Schema:
    out = {keyword: value for keyword, value in schema.items() if keyword in _KEPT}
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(out.get(exclusive), bool) and out.pop(exclusive) and bound in out:
            out[exclusive] = out.pop(bound)
    if "enum" in out and out.get("type") == "string":  # Numbers that their author forgot to quote.
        out["enum"] = [str(each) if type(each) in (int, float) else each for each in out["enum"]]
    if out.get("default", ...) is None:  # It would let a model send null for "leave it", and erase a field.
        del out["default"]
    if (
        not re.search(r"^text/|json", schema.get("contentMediaType", "text/"))
        and "contentEncoding" not in schema
    ):
        out.setdefault("format", "binary")  # As version 3.0 marks a file.
    if "description" in out:
        out["description"] = brief(out["description"], 300)
    return out


def brief(text: Any, length: int) -> str:
    text = " ".join(str(text or "").split())
    return text if len(text) <= length else f"{text[:length]}…"


def _merge(out: Schema, other: Schema) -> None:
    """Makes `out` demand what `other` does too. Nested values are replaced, as they may be shared."""
    for keyword, value in other.items():
        if keyword not in out:
            out[keyword] = value
        elif keyword == "properties":
            both = {name: dict(out[keyword][name]) for name in value if name in out[keyword]}
            for name, member in both.items():
                _merge(member, value[name])
            out[keyword] = out[keyword] | value | both
        elif keyword == "required":
            out[keyword] = list(dict.fromkeys(out[keyword] + value))
        elif keyword not in _NOTES and keyword != "additionalProperties" and out[keyword] != value:
            out["allOf"] = [*out.get("allOf", ()), {keyword: value}]


def _or_null(out: Schema) -> Schema:
    if "anyOf" in out or "allOf" in out:
        notes = {keyword: out.pop(keyword) for keyword in sorted(_NOTES & out.keys())}
        return {"anyOf": [_writable(out), {"type": "null"}], **notes}
    if isinstance(out.get("type"), str) and out["type"] != "null":
        out["type"] = [out["type"], "null"]
    if "enum" in out and None not in out["enum"]:
        out["enum"] = [*out["enum"], None]
    return out


def _writable(out: Schema) -> Schema:
    """Without the properties that only the service sets."""
    if fixed := {name for name, member in out.get("properties", {}).items() if member.get("readOnly")}:
        out["properties"] = {name: each for name, each in out["properties"].items() if name not in fixed}
        out["required"] = [name for name in out.get("required", ()) if name not in fixed]
    return out
