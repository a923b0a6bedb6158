"""Tool definitions and answer schemas in Anthropic's dialect, within its limits on strict mode."""

import json
import re
from typing import Any, NamedTuple

from tukang.messages import Definition
from tukang.models.transport import strict
from tukang.models.transport.wire import digest, portable_name
from tukang.support.schemas import Schema, nodes

_STRICT = strict.Rules(
    keep=strict.STRUCTURE | {"format", "minItems"},
    formats=strict.COMMON_FORMATS | {"uri"},
    largest_min_items=1,
    strict=True,
    recursion=False,
)
_KEY = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_SUBSTITUTE_KEY = re.compile(r'(?<!\\)"([A-Za-z0-9_.-]{0,54}_[A-Za-z0-9]{9})"(?=\s*:)')


class Allowance(NamedTuple):
    """How much of a request may still be strict."""

    tools: int = 20
    optionals: int = 24
    unions: int = 16

    def after(self, schema: Schema, tools: int) -> Allowance:
        optionals, unions = self.optionals, self.unions
        for node in nodes(schema):
            optionals -= len(node.get("properties", {}).keys() - set(node.get("required", ())))
            unions -= "anyOf" in node or isinstance(node.get("type"), list)
        return Allowance(self.tools - tools, optionals, unions)


USUAL = Allowance()


def _enforced(schema: Schema, allowance: Allowance, tools: int) -> tuple[Schema | None, Allowance]:
    """The schema for strict mode, if it can be strict and fits, and what is left for others."""
    if allowance.tools > 0 and not strict.obstacle(schema, _STRICT):
        adapted = strict.adapt(schema, _STRICT)
        if min(left := allowance.after(adapted, tools)) >= 0:
            return adapted, left
    return None, allowance


def strict_obstacle(definition: Definition) -> str:
    """Why the tool cannot be strict even as the only one in a request, or ""."""
    if obstacle := strict.obstacle(definition.parameters, _STRICT):
        return obstacle
    if _enforced(definition.parameters, USUAL, 1)[0] is None:
        return f"it has more than {USUAL.optionals} optional parameters or {USUAL.unions} unions"
    return ""


def definitions(tools: tuple[Definition, ...], allowance: Allowance = USUAL) -> list[dict[str, Any]]:
    """Tools are strict in their order while the allowance lasts, so one added last changes no other."""
    listed = []
    for tool in tools:
        enforced, allowance = _enforced(tool.parameters, allowance, 1)
        schema = _with_wire_keys(enforced or strict.object_root(tool.parameters))
        entry = {"name": portable_name(tool.name), "description": tool.description, "input_schema": schema}
        listed.append(entry | {"strict": True} if enforced else entry)
    return listed


def output_format(output: Definition, allowance: Allowance) -> tuple[dict[str, Any] | None, Allowance]:
    """The answer's schema draws on the same allowance as the tools."""
    schema, left = _enforced(output.parameters, allowance, 0)
    return {"type": "json_schema", "schema": schema} if schema else None, left


def wire_key(key: str) -> str:
    """The name of a parameter, or a stable substitute if the protocol would reject it."""
    return key if _KEY.fullmatch(key) else f"{re.sub(r'[^A-Za-z0-9_.-]', '_', key)[:54]}_{digest(key)}"


def _with_wire_keys(schema: Schema) -> Schema:
    renamed = schema | {"properties": {wire_key(key): value for key, value in schema["properties"].items()}}
    if "required" in schema:
        renamed["required"] = [wire_key(key) for key in schema["required"]]
    return renamed


def with_original_keys(arguments: str, name: str, tools: tuple[Definition, ...]) -> str:
    """Works on the text, so that digits and repeated keys reach validation as they were written."""
    if not _SUBSTITUTE_KEY.search(arguments):
        return arguments
    schemas = (strict.object_root(tool.parameters) for tool in tools if tool.name == name)
    originals = {wire_key(key): key for schema in schemas for key in schema["properties"]}
    return _SUBSTITUTE_KEY.sub(lambda found: json.dumps(originals.get(found[1], found[1])), arguments)
