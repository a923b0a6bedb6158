"""Lark grammars that let a model write only calls that fit the tools' schemas."""

import json
from collections.abc import Sequence
from typing import Any

from tukang.messages import Definition

# Free white space lets a model pad for ever. Unknown keywords are left to the validator.
_OPTIONS = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}


def call_grammars(tools: Sequence[Definition], markers: tuple[str, str], or_prose: bool) -> list[str]:
    """The exact grammar, then a looser one for when the engine cannot compile a schema."""
    heads = [json.dumps(f'{{"name": "{tool.name}", "arguments": ') for tool in tools]
    rules = [
        "start: calls" + " | PROSE" * or_prose,
        'calls: block ("\\n" block)* WORD?',
        r"WORD: /\s{1,3}[^<\s]{1,5}/",  # A model that would go on in prose must not be forced to call again.
        f'block: {markers[0]} "\\n" call "\\n" {markers[1]}',
        "call: " + " | ".join(f'{head} arguments{i} "}}"' for i, head in enumerate(heads)),
        r"PROSE: /\s*[^<{\s](?s:.*)/",
    ]
    exact = [_arguments(i, tool.parameters) for i, tool in enumerate(tools)]
    loose = [_arguments(i, {}) for i in range(len(tools))]
    return ["\n".join([*rules, *arguments]) for arguments in (exact, loose)]


def _arguments(number: int, schema: dict[str, Any]) -> str:
    closed = {"additionalProperties": False} if "properties" in schema else {}
    return f"arguments{number}: %json " + json.dumps(
        {**closed, **schema, "type": "object", "x-guidance": _OPTIONS}
    )
