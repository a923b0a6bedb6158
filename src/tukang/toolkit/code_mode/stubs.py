"""Tools as Python functions: their names, and the typed stubs that the model and the type check read."""

import builtins
import keyword
import re
import typing
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

lazy from pydantic import TypeAdapter

from tukang.core.context import signature_of
from tukang.support.schemas import Schema, target
from tukang.tools.tool import AnyTool

_TYPING = ("Any", "Literal", "NotRequired", "TypedDict")
HEADER = f"from decimal import Decimal\nfrom typing import {', '.join(_TYPING)}\nToolError = RuntimeError\n"
_TAKEN = frozenset({*dir(builtins), *_TYPING, "Decimal", "ToolError", "asyncio"})
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_DEEPEST = 8


class Function(NamedTuple):
    tool: str
    parameters: dict[str, str]
    """The tool's own names by their Python ones, in the order of the stub."""

    def arguments(self, positional: list[Any], named: dict[str, Any]) -> dict[str, Any]:
        given = dict(zip(self.parameters.values(), positional, strict=False))
        given |= {self.parameters.get(name, name): value for name, value in named.items()}
        if len(given) < len(positional) + len(named):
            raise TypeError(f"{self.tool} got too many arguments, or one of them twice.")
        return given


def identifiers(names: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """The names by their Python spellings, which start with a letter. A valid one keeps its own."""
    used, found = {*taken, *keyword.kwlist}, dict[str, str]()
    spelled = {name: re.sub("^(?![A-Za-z])", "x", re.sub(r"(?a)\W", "_", name)) for name in names}
    for name in sorted(spelled, key=lambda name: (spelled[name] != name or name in used, name)):
        spelling = spelled[name]
        while spelling in used:
            spelling += "_"
        used.add(found.setdefault(name, spelling))
    return {found[name]: name for name in spelled}


class Stubs:
    def __init__(self, tools: Mapping[str, AnyTool]) -> None:
        self.functions: dict[str, Function] = {}
        self._records: dict[str, str] = {}
        """The names of TypedDicts, by their fields."""
        # A script that began before a tool was renamed goes on under the former name.
        known = {old: tool for tool in tools.values() for old in tool.former_names} | dict(tools)
        spelled = identifiers(known, _TAKEN)
        self._used = {*_TAKEN, *spelled}
        stubs = {name: self._stub(spelling, name, known[name]) for spelling, name in spelled.items()}
        records = [f"{name} = TypedDict({name!r}, {fields})" for fields, name in self._records.items()]
        self.text = "\n".join([*records, *(stubs[name] for name in tools)])

    def _stub(self, spelling: str, name: str, tool: AnyTool) -> str:
        schema, notes, shown = tool.parameters, [tool.description], []
        properties, required = schema.get("properties", {}), schema.get("required", ())
        parameters = identifiers(sorted(properties, key=lambda each: each not in required))
        self.functions[spelling] = Function(name, parameters)
        for python, own in parameters.items():
            body = properties[own] if isinstance(properties[own], dict) else {}
            default = repr(body["default"]) if isinstance(body.get("default"), str | int) else "..."
            annotation = self._type(schema, body, own)
            shown.append(f"{python}: {annotation}{'' if own in required else f' = {default}'}")
            notes += [f"{python}: {body['description']}"] if body.get("description") else []
        if schema.get("additionalProperties") is not False or "patternProperties" in schema:
            shown.append(f"**{next(iter(identifiers(['more'], parameters)))}: Any")
        returned = _returned(tool)
        head = f"async def {spelling}({', '.join(shown)}) -> {self._type(returned, returned, name)}:"
        text = re.sub(r'\\|"(?="|\Z)', r"\\\g<0>", "\n    ".join(filter(None, notes)).replace("\0", ""))
        return f'{head}\n    """{text}"""' if text else f"{head} ..."

    def _type(self, root: Schema, schema: Any, hint: str, path: tuple[int, ...] = ()) -> str:
        """What cannot be said is Any: the gate checks each call against the whole schema."""
        if not isinstance(schema, dict) or id(schema) in path or len(path) > _DEEPEST:
            return "Any"
        path, hint = (*path, id(schema)), schema.get("title") or hint
        if "$ref" in schema:
            return self._type(root, target(root, schema["$ref"]), hint, path)
        values = [schema["const"]] if "const" in schema else schema.get("enum")
        if values and all(isinstance(each, str | int | None) for each in values):
            return f"Literal[{', '.join(map(repr, values))}]"
        if schema.get("format") == "decimal":
            return "str | Decimal"
        kind = schema.get("type")
        options = [schema | {"type": each} for each in kind] if isinstance(kind, list) else []
        if options := options if kind else schema.get("anyOf") or schema.get("oneOf", []):
            return " | ".join(dict.fromkeys(self._type(root, each, hint, path) for each in options))
        if kind == "array":
            items = None if "prefixItems" in schema else schema.get("items")
            return "Any" if items is None else f"list[{self._type(root, items, hint, path)}]"
        return self._record(root, schema, hint, path) if kind == "object" else _SCALARS.get(str(kind), "Any")

    def _record(self, root: Schema, schema: Schema, hint: str, path: tuple[int, ...]) -> str:
        if not (properties := schema.get("properties")):
            return f"dict[str, {self._type(root, schema.get('additionalProperties'), hint, path)}]"
        parts, required = [], schema.get("required", ())
        for name, body in properties.items():
            annotation = self._type(root, body, name, path)
            parts.append(f"{name!r}: {annotation if name in required else f'NotRequired[{annotation}]'}")
        if (fields := f"{{{', '.join(parts)}}}") not in self._records:
            wanted = "".join(word[:1].upper() + word[1:] for word in re.split(r"[\W_]", hint))
            [self._records[fields]] = identifiers([wanted], self._used)
            self._used.add(self._records[fields])
        is_open = schema.get("additionalProperties") or "patternProperties" in schema
        return self._records[fields] + " | dict[str, Any]" * bool(is_open)


def _returned(tool: AnyTool) -> Schema:
    """The schema of the JSON that a tool gives, as far as its annotation tells."""
    try:
        annotation = signature_of(tool.function).return_annotation
        if isinstance(annotation, str | typing.ForwardRef):
            annotation = typing.get_type_hints(tool.function)["return"]
        return TypeAdapter(annotation).json_schema(mode="serialization", by_alias=False)
    except Exception:
        return {}
