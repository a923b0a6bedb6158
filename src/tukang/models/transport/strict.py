"""Adapting a schema to what a provider takes. Arguments are always validated against the original."""

import json
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from tukang.support.schemas import COMBINERS, Schema, alternatives, is_recursive, nodes, rewrite, target

STRUCTURE = frozenset(
    {"type", "description", "enum", "const", "properties", "required", "additionalProperties", "items"}
    | {"anyOf", "$ref", "$defs", "definitions"}
)
COMMON_FORMATS = frozenset(
    {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
)
_NOISE = frozenset({"$schema", "$id", "$comment", "title", "discriminator"})
_NEVER_STRICT = (
    *("allOf", "not", "if", "prefixItems", "patternProperties", "dependentSchemas"),
    *("unevaluatedProperties", "$dynamicRef"),
)
_NOT_AT_ROOT = (*COMBINERS, "not", "enum")
_TYPED = frozenset({"type", "enum", "const", "$ref", "anyOf", "oneOf"})
_PLAIN_REFERENCE = re.compile(r"#(/(\$defs|definitions)/[^/]+)?")
_ADVANCED_PATTERN = re.compile(r"\(\?<?[=!]|\\[1-9bB]")


class Rules(Struct, frozen=True, kw_only=True):
    """One provider's dialect. A keyword that it does not take moves into the description."""

    keep: frozenset[str] | None = None
    """The only keywords that it takes. None is all but those in `describe`."""
    describe: frozenset[str] = frozenset()
    formats: frozenset[str] | None = None
    """The values of `format` that it takes. None is all."""
    largest_min_items: int | None = None
    const_as_enum: bool = False
    strict: bool = False
    """Objects are closed, `oneOf` becomes `anyOf`, and a pattern may not look around or refer back."""
    require_all: bool = False
    """Every property is required, and one that was optional takes null."""
    recursion: bool = True
    max_depth: int | None = None
    max_properties: int | None = None
    max_enum_values: int | None = None


def object_root(schema: Schema) -> Schema:
    """The schema with a plain object at its root. A union there is merged, and told in the description."""
    if schema.get("type") == "object" and not schema.keys() & {*_NOT_AT_ROOT, "$ref"}:
        return schema if "properties" in schema else {**schema, "properties": {}}
    root = {key: value for key, value in schema.items() if key not in (*_NOT_AT_ROOT, "$ref")}
    choices: dict[str, list[Any]] = {}
    for branch in reversed(alternatives(schema, [schema])):
        for name, value in branch.get("properties", {}).items():
            if value not in choices.setdefault(name, []):
                choices[name].append(value)
    merged = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in choices.items()}
    root |= {"type": "object", "properties": merged | schema.get("properties", {})}
    always = [schema, target(schema, schema.get("$ref", "")), *schema.get("allOf", ())]
    if required := [name for part in always if isinstance(part, dict) for name in part.get("required", ())]:
        root["required"] = list(dict.fromkeys(required))
    _describe(root, {key: schema[key] for key in _NOT_AT_ROOT if key in schema})
    return root


def adapt(schema: Schema, rules: Rules) -> Schema:
    """A copy in the provider's dialect, with an object root. Under strict rules, ask `obstacle` first."""
    adapted: Schema = rewrite(object_root(schema), lambda node: _adapt_node(node, rules))
    return adapted


def _adapt_node(node: Schema, rules: Rules) -> Schema:
    if rules.const_as_enum and "const" in node:
        node["enum"] = [node.pop("const")]
    if rules.strict and "oneOf" in node:
        node["anyOf"] = node.pop("oneOf")
    kept = {key: value for key, value in node.items() if _takes(rules, key, value)}
    _describe(kept, {key: value for key, value in node.items() if key not in kept and key not in _NOISE})
    if rules.strict and _has_type(kept, "object"):
        kept = {"properties": {}, **kept, "additionalProperties": False}
        if rules.require_all:
            required, properties = kept.get("required", ()), kept["properties"]
            kept["properties"] = {n: p if n in required else _nullable(p) for n, p in properties.items()}
            kept["required"] = list(properties)
    if "$ref" in kept and len(kept) > 1 and "anyOf" not in kept:  # A reference must stand alone.
        kept["anyOf"] = [{"$ref": kept.pop("$ref")}]
    return kept


def _takes(rules: Rules, keyword: str, value: Any) -> bool:
    if keyword in _NOISE or keyword in rules.describe or not (rules.keep is None or keyword in rules.keep):
        return False
    if keyword == "format":
        return rules.formats is None or value in rules.formats
    if keyword == "minItems":
        return rules.largest_min_items is None or value <= rules.largest_min_items
    return not (keyword == "pattern" and rules.strict and _ADVANCED_PATTERN.search(value))


def _describe(node: Schema, keywords: Schema) -> None:
    said = [
        f"{key}: {json.dumps(value, ensure_ascii=False)}"
        for key, value in keywords.items()
        if value is not None
    ]
    if said:
        node["description"] = f"{node.get('description', '')} ({', '.join(said)})".lstrip()


def _has_type(node: Schema, kind: str) -> bool:
    kinds = node.get("type", ())
    return kinds == kind if isinstance(kinds, str) else kind in kinds


def _takes_null(root: Schema, node: Any) -> bool:
    options = alternatives(root, [node])
    return any(None in each["enum"] if "enum" in each else _has_type(each, "null") for each in options)


def _nullable(node: Schema) -> Schema:
    if _takes_null({}, node):
        return node
    rest = {key: value for key, value in node.items() if key != "description"}
    branches = rest["anyOf"] if rest.keys() == {"anyOf"} else [rest]
    return {"anyOf": [*branches, {"type": "null"}]} | {key: node[key] for key in node.keys() - rest.keys()}


def obstacle(schema: Schema, rules: Rules) -> str:
    """Why strict mode would reject the schema or change what it accepts, or "" if it would not."""
    if schema.keys() & {*_NOT_AT_ROOT, "$ref"}:
        return "the root is not a plain object"
    for path, depth, node in _places({"type": "object", **schema}, "", 1):
        if problem := _problem(node, is_root=not path) or (rules.require_all and _null_problem(schema, node)):
            return f"{f'`{path}`' if path else 'the root'} {problem}"
        if rules.max_depth and depth > rules.max_depth and _has_type(node, "object"):
            return f"`{path}` is nested more than {rules.max_depth} deep"
    every = nodes(schema)
    for keyword, limit in (("properties", rules.max_properties), ("enum", rules.max_enum_values)):
        if limit and sum(len(node.get(keyword, ())) for node in every) > limit:
            return f"it has more than {limit} entries in `{keyword}`"
    return "it is recursive" if not rules.recursion and is_recursive(schema) else ""


def _places(node: Any, path: str, depth: int) -> Iterator[tuple[str, int, Any]]:
    yield path, depth, node
    for keyword in ("properties", "$defs", "definitions"):
        for name, child in node.get(keyword, {}).items():
            yield from _places(child, f"{path}.{name}" if path else name, depth + 1)
    if "items" in node:
        yield from _places(node["items"], f"{path}[]", depth + 1)
    for branch in (*node.get("anyOf", ()), *node.get("oneOf", ())):
        yield from _places(branch, path, depth)


def _problem(node: Any, is_root: bool) -> str:
    if not (isinstance(node, dict) and node.keys() & _TYPED):
        return "has no type"
    if keyword := next((each for each in _NEVER_STRICT if each in node), None):
        return f"uses {keyword}"
    if len(node.keys() & {"type", "$ref", "anyOf", "oneOf"}) > 1:
        return "combines a type, a reference or a union with another"
    if not _PLAIN_REFERENCE.fullmatch(node.get("$ref", "#")):
        return "refers to something other than a top-level definition"
    if any(isinstance(value, (dict, list)) for value in (*node.get("enum", ()), node.get("const"))):
        return "has a list or an object as a fixed value"
    if _has_type(node, "array") and not isinstance(node.get("items"), dict):
        return "is a list without one type for its items"
    return _object_problem(node, is_root) if _has_type(node, "object") else ""


def _object_problem(node: Schema, is_root: bool) -> str:
    properties = node.get("properties", {})
    # A root that lists no properties is a tool without arguments. Anywhere else, it is a dictionary.
    takes_any = not properties and not (is_root and "properties" in node)
    if node.get("additionalProperties", takes_any) is not False:
        return "is a free-form object"
    if not properties.keys() >= set(node.get("required", ())):
        return "requires a property that it does not describe"
    return ""


def _null_problem(root: Schema, node: Schema) -> str:
    """A model leaves a property out by sending null, so null must not mean something else, like "erase"."""
    options = alternatives(root, [node])
    for name, child in node.get("properties", {}).items():
        is_optional = name not in node.get("required", ())
        if is_optional and _takes_null(root, child) and child.get("default", ...) is not None:
            return f"has an optional `{name}` for which null may differ from leaving it out"
    needed: set[str] = set()
    left_out: set[str] = set()
    for option in options:
        for name, child in option.get("properties", {}).items():
            (needed if name in option.get("required", ()) or _takes_null(root, child) else left_out).add(name)
    both = needed & left_out
    return f"is a union in which `{min(both)}` may be left out of only some members" if both else ""
