"""Walking a JSON Schema, without mistaking the name of a property for a keyword."""

import graphlib
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

_DEFINITIONS = ("$defs", "definitions")
_BY_NAME = {"properties", "patternProperties", "dependentSchemas", *_DEFINITIONS}
_NESTED = {
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else"),
}
COMBINERS = ("anyOf", "oneOf", "allOf")


def rewrite(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """A copy in which `change` has replaced every schema, innermost first. It may alter its argument."""
    if isinstance(schema, list):
        return [rewrite(item, change) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for keyword, value in schema.items():
        if keyword in _NESTED:
            copy[keyword] = rewrite(value, change)
        elif keyword in _BY_NAME and isinstance(value, dict):
            copy[keyword] = {name: rewrite(item, change) for name, item in value.items()}
    return change(copy)


def nodes(schema: Schema) -> list[Schema]:
    """The schema and all that are nested in it."""
    found: list[Schema] = []

    def note(node: Schema) -> Schema:
        found.append(node)
        return node

    rewrite(schema, note)
    return found


def target(root: Schema, reference: str) -> Any:
    """What a `$ref` within the document points at, or None."""
    if reference != "#" and not reference.startswith("#/"):
        return None
    found: Any = root
    for part in unquote(reference).split("/")[1:]:
        try:
            found = found[
                int(part) if isinstance(found, list) else part.replace("~1", "/").replace("~0", "~")
            ]
        except LookupError, TypeError, ValueError:
            return None
    return found


def alternatives(root: Schema, schemas: Iterable[Any]) -> list[Schema]:
    """The given schemas, and all that they lead to through references and combiners."""
    found: dict[int, Schema] = {}
    waiting = list(schemas)
    while waiting:
        schema = waiting.pop()
        if isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema
            waiting += [branch for keyword in COMBINERS for branch in schema.get(keyword, ())]
            if "$ref" in schema:
                waiting.append(target(root, schema["$ref"]))
    return list(found.values())


def is_recursive(root: Schema) -> bool:
    leads_to: dict[str, set[str]] = {}
    waiting = ["#"]
    while waiting:
        if (reference := waiting.pop()) not in leads_to:
            body = target(root, reference)
            body = {k: v for k, v in body.items() if k not in _DEFINITIONS} if isinstance(body, dict) else {}
            leads_to[reference] = {node["$ref"] for node in nodes(body) if "$ref" in node}
            waiting += leads_to[reference]
    try:
        graphlib.TopologicalSorter(leads_to).prepare()
    except graphlib.CycleError:
        return True
    return False
