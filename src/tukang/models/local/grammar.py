"""Lark grammars that let a model write only calls that fit the tools' schemas."""

import json
from collections.abc import Container, Iterable, Sequence
from typing import Any

from tukang.messages import Definition

# Free white space lets a model pad for ever. Unknown keywords are left to the validator.
_OPTIONS = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}
_PROSE = r"PROSE: /\s*[^<{\s](?s:.*)/"
ONLY_PROSE = f"start: PROSE\n{_PROSE}"
WANTS_TO_CALL = "\n..."
"""Stands for the marker after prose, which the engine hides. A model barred from it invents results."""


def call_grammars(
    tools: Sequence[Definition], changing: Container[str], markers: tuple[str, str], or_prose: bool
) -> list[str]:
    """The exact grammar, then a looser one for when the engine cannot compile a schema.

    A change that follows a lookup will be put off, so it ends the reply at its name.
    """

    def block(calls: Iterable[str]) -> str:
        return f'{markers[0]} "\\n" ({" | ".join(calls)}) "\\n" {markers[1]}'

    lookups, changes, names = list[str](), list[str](), list[str]()
    for number, tool in enumerate(tools):
        name = f'{{"name": "{tool.name}"'
        call = json.dumps(f'{name}, "arguments": ') + f' arguments{number} "}}"'
        (changes if tool.name in changing else lookups).append(call)
        names += [json.dumps(f"{name}}}")] * (tool.name in changing)
    put_off = f' | "\\n" {block(names)}' if names else ""
    starts = [f"PROSE ({markers[0]} {json.dumps(WANTS_TO_CALL)})?"] * or_prose
    starts += [f'lookup ("\\n" lookup)* (WORD{put_off})?'] * bool(lookups)
    starts += [f'{block(changes)} ("\\n" {block(changes + lookups)})* WORD?'] * bool(changes)
    rules = [
        f"start: {' | '.join(starts)}",
        *[f"lookup: {block(lookups)}"] * bool(lookups),
        _PROSE,
        r"WORD: /\s{1,3}[\p{L}#*]{1,5}/",  # Or one that would go on in prose is forced to call again.
    ]
    exact = [_arguments(i, tool.parameters) for i, tool in enumerate(tools)]
    loose = [_arguments(i, {}) for i in range(len(tools))]
    return ["\n".join([*rules, *arguments]) for arguments in (exact, loose)]


def _arguments(number: int, schema: dict[str, Any]) -> str:
    closed = {"additionalProperties": False} if "properties" in schema else {}
    return f"arguments{number}: %json " + json.dumps(
        {**closed, **schema, "type": "object", "x-guidance": _OPTIONS}
    )
