"""Finds the values in a call's arguments that stand where its schema has a secret."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tukang.support.schemas import Schema, alternatives, nodes

# Text that is refused is still shown, so this reads more than the strict parser does.
_read = json.JSONDecoder(object_pairs_hook=tuple, parse_float=str, parse_int=str, strict=False).decode
_VALUE = r"""\s*+[:=][\s\[]*+(?:"((?:[^"\\]++|\\.)*+)|'((?:[^'\\]++|\\.)*+)|([^\s,{}\]]++))"""


class SecretFields:
    def __init__(self, schema: Schema) -> None:
        self._root = schema
        self.exist = any(map(_is_secret, nodes(schema)))

    def values_in(self, text: str) -> tuple[str, ...]:
        if not self.exist:
            return ()
        try:
            found = list(self._within(_read(text), [self._root]))
        except ValueError, RecursionError:
            found = list(self._after_their_names(text))
        return tuple(filter(None, dict.fromkeys(found)))

    def _within(self, value: Any, schemas: list[Any]) -> Iterator[str]:
        if not (options := alternatives(self._root, schemas)):
            return
        options += alternatives(self._root, [each.get(key) for each in options for key in ("then", "else")])
        if any(map(_is_secret, options)):
            yield from _leaves(value)
        elif isinstance(value, tuple):
            for name, item in value:
                yield from self._within(item, [part for each in options for part in _members(each, name)])
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield from self._within(item, [_item(each, index) for each in options])
        elif isinstance(value, str) and value.lstrip().startswith(("{", "[")):  # JSON, quoted once too often.
            try:
                yield from self._within(_read(value), schemas)
            except ValueError:
                yield from self._after_their_names(value)
        elif isinstance(value, str):  # It may be a list's only item, without the brackets.
            items = alternatives(self._root, [_item(each, 0) for each in options])
            yield from [value] * any(map(_is_secret, items))

    def _after_their_names(self, text: str) -> Iterator[str]:
        for node in nodes(self._root):
            for name, body in node.get("properties", {}).items():
                parts = alternatives(self._root, [body])
                parts += alternatives(self._root, [each.get("items") for each in parts])
                if not any(map(_is_secret, parts)):
                    continue
                for found in re.finditer(rf"""(?<!\w){re.escape(name)}["']?{_VALUE}""", text, re.DOTALL):
                    yield (written := found[1] or found[2] or found[3] or "")
                    with suppress(ValueError):
                        yield _read(f'"{written}"')


def _is_secret(schema: Schema) -> bool:
    return schema.get("format") == "password" or schema.get("writeOnly") is True


def _members(schema: Schema, name: str) -> list[Any]:
    if name in schema.get("properties", ()):
        return [schema["properties"][name]]
    return [schema.get("additionalProperties"), *schema.get("patternProperties", {}).values()]


def _item(schema: Schema, index: int) -> Any:
    leading = schema.get("prefixItems", ())
    return leading[index] if index < len(leading) else schema.get("items")


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (tuple, list)):
        for item in value:
            yield from _leaves(item[1] if isinstance(value, tuple) else item)
