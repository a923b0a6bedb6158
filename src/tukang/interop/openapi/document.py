"""Reads an OpenAPI document, JSON or YAML, into plain JSON data."""

import json
import re
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

lazy import yaml

from tukang.errors import MissingExtraError, UsageError
from tukang.support.schemas import target

MAX_BYTES = 64_000_000
_MAX_DEPTH = 100
_MAX_REPEATED = 2_000_000
# YAML 1.2, as OpenAPI asks: `no`, `2024-06-20` and `12:30` are text. So is `007`, which would lose digits.
_WORDS = {
    spelling: value
    for word, value in [("true", True), ("false", False), ("null", None), ("~", None), ("", None)]
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]*|(?=\.[0-9]))(\.[0-9]*)?([eE][-+]?[0-9]+)?")


def parse(text: str, source: str) -> Any:
    if not ((is_json := text.lstrip().startswith("{")) or find_spec("yaml")):
        raise MissingExtraError("An OpenAPI document in YAML", "openapi")
    try:
        return json.loads(text, object_pairs_hook=_mapping) if is_json else _Yaml().read(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{source} cannot be read: {error}") from None


def check_version(document: Any, source: str) -> None:
    version = document.get("openapi", document.get("swagger")) if isinstance(document, dict) else None
    if version is None:
        raise UsageError(f'{source} is not an OpenAPI document: it has no "openapi" field.')
    if not re.match(r"3\.[012]\b", str(version)):
        raise UsageError(f"{source} is of version {version}. Convert it to OpenAPI 3.0, 3.1 or 3.2.")


def follow(document: dict[str, Any], node: Any) -> Any:
    """The node, or what its chain of references ends at. Fields beside a `$ref` win."""
    for _ in range(_MAX_DEPTH):
        if not isinstance(node, dict) or "$ref" not in node:
            return node
        beside = {key: value for key, value in node.items() if key != "$ref"}
        found = referenced(document, node["$ref"])
        node = found | beside if beside else found
    raise UsageError("its references lead in a circle")


def referenced(document: dict[str, Any], reference: str) -> Any:
    if (own := document.get("$self")) and reference.startswith(f"{own}#"):
        reference = reference.removeprefix(own)
    if not reference.startswith("#"):
        raise UsageError(f"it refers to {reference}, and other files and hosts are not read")
    if (found := target(document, reference)) is None:
        raise UsageError(f"it refers to {reference}, which is not in the document")
    return found


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise ValueError(f"the key {key!r} is given twice")
        found[key] = value
    return found


class _Yaml:
    """Builds values from the parser's events: several times quicker than PyYAML's loaders, and bounded."""

    def __init__(self) -> None:
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = self._repeated = 0

    def read(self, text: str) -> Any:
        self._events: Iterator[Any] = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        try:
            documents = [
                self._value(next(self._events), 0)
                for event in self._events
                if isinstance(event, yaml.DocumentStartEvent)
            ]
        except yaml.YAMLError as error:
            raise ValueError(" ".join(str(error).replace('in "<unicode string>",', "at").split())) from None
        if len(documents := [each for each in documents if each is not None]) != 1:
            raise ValueError(f"it holds {len(documents)} YAML documents, not one")
        return documents[0]

    def _value(self, event: Any, depth: int) -> Any:
        kind, before = type(event), self._values
        if kind is yaml.AliasEvent:
            return self._alias(event.anchor)
        if depth > _MAX_DEPTH:
            raise ValueError(f"it nests deeper than the limit of {_MAX_DEPTH} levels")
        self._values += 1
        if kind is yaml.ScalarEvent:
            is_text = event.style or event.tag in ("!", "tag:yaml.org,2002:str")
            value = event.value if is_text else _scalar(event.value)
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = []
            while type(item := next(self._events)) is not yaml.SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        pairs = []
        merged: dict[str, Any] = {}
        while type(key := next(self._events)) is not yaml.MappingEndEvent:
            line = key.start_mark.line + 1
            if type(key) is not yaml.ScalarEvent:
                raise ValueError(f"the key on line {line} is not text")
            value = self._value(next(self._events), depth)
            if key.value != "<<" or key.style:
                pairs.append((key.value, value))
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise ValueError(f"<< on line {line} needs a mapping")
                merged = other | merged
        return merged | _mapping(pairs) if merged else _mapping(pairs)

    def _alias(self, anchor: str) -> Any:
        if anchor not in self._anchors:
            raise ValueError(f"the alias *{anchor} has no finished anchor before it")
        value, size = self._anchors[anchor]
        self._values += size
        self._repeated += size
        if self._repeated > _MAX_REPEATED:
            raise ValueError(f"its aliases repeat more than the limit of {_MAX_REPEATED:,} values")
        return value


def _scalar(text: str) -> Any:
    if number := _NUMBER.fullmatch(text):
        return float(text) if number.lastindex else int(text)
    return _WORDS.get(text, text)
