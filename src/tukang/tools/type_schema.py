"""The JSON Schema of any type that pydantic can read."""

import functools
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from tukang.support.schemas import Schema, nodes, rewrite


class _SchemaForModels(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default", "skipped-discriminator"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def decimal_schema(self, schema: Any) -> Schema:
        number, _ = super().decimal_schema(schema)["anyOf"]
        return {"anyOf": [number, {"type": "string", "format": "decimal"}]}

    def json_or_python_schema(self, schema: Any) -> Schema:
        """pydantic marks SecretStr as a secret, but not Secret[…]."""
        serializer = schema.get("serialization", {}).get("function")
        is_secret = getattr(serializer, "__name__", "") == "_serialize_secret"
        return super().json_or_python_schema(schema) | ({"writeOnly": True} if is_secret else {})

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        return value


def schema_of(adapter: TypeAdapter[Any]) -> Schema:
    """A type's schema, with closed objects and few references, which small models follow badly."""
    schema: Schema = rewrite(adapter.json_schema(schema_generator=_SchemaForModels), _tidy)
    for _ in range(3):  # A few rounds, innermost first: neither recursion nor reuse can blow it up.
        definitions = schema.get("$defs", {})
        plain = {
            name: body for name, body in definitions.items() if all("$ref" not in n for n in nodes(body))
        }
        if not plain:
            break
        schema["$defs"] = {name: body for name, body in definitions.items() if name not in plain}
        schema = rewrite(schema, functools.partial(_inline, plain))
        if not schema["$defs"]:
            del schema["$defs"]
    return schema


def _tidy(node: Schema) -> Schema:
    node.pop("title", None)
    node.pop("discriminator", None)
    if "properties" in node:
        node.setdefault("additionalProperties", False)
    return node


def _inline(definitions: dict[str, Schema], node: Schema) -> Schema:
    body = definitions.get(node.get("$ref", "").removeprefix("#/$defs/"))
    return node if body is None else body | {key: value for key, value in node.items() if key != "$ref"}
