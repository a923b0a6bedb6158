"""Lark grammars that let a model write only calls that fit the tools' schemas.

Each function gives the exact grammar, then a looser one for when the engine cannot compile a schema.
"""

import json
from typing import Any

from tukang.messages import Request
from tukang.models.prompted_plan import ANSWER
from tukang.models.prompted_text import CLOSE, OPEN, callable_tools

CALL_START = '{"name":'
"""Put in the prompt, it lets the engine reuse its cache, which a prompt that it has seen whole does not."""
# Free white space lets a model pad for ever. Unknown keywords are left to the validator.
_OPTIONS = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}


def plan_grammars(request: Request) -> list[str]:
    """A line of plan and a list of calls; or, where the model is free, the word that starts an answer."""
    free = request.tool_choice == "auto"
    start = f'start: PLAN "\\n{OPEN}[" call (", " call)* "]{CLOSE}"' + f' | " {ANSWER}"' * free
    return _with_calls(request, start, rf"PLAN: / [^<{{\s][^\n<]{{0,400}}/ & ~/ {ANSWER}.*/")


def list_grammars(request: Request) -> list[str]:
    """The rest of a list of calls, after its first `CALL_START`."""
    return _with_calls(request, 'start: named (", " call)* "]"')


def template_grammars(request: Request, marker_tokens: dict[str, int]) -> list[str]:
    """Calls as tool templates have them, each between its own markers; or, where the model is free, prose."""
    opener, closer = (f"<[{marker_tokens[m]}]>" if m in marker_tokens else f'"{m}"' for m in (OPEN, CLOSE))
    return _with_calls(
        request,
        "start: calls" + " | PROSE" * (request.tool_choice == "auto"),
        'calls: block ("\\n" block)*',
        f'block: {opener} "\\n" call "\\n" {closer}',
        r"PROSE: /\s*[^<{\s](?s:.*)/",
    )


def _with_calls(request: Request, *rules: str) -> list[str]:
    tools = callable_tools(request)
    heads = [json.dumps(f' "{tool.name}", "arguments": ') for tool in tools]
    named = " | ".join(f'{head} arguments{i} "}}"' for i, head in enumerate(heads))
    call = f"call: {json.dumps(CALL_START)} named\nnamed: {named}"
    exact = [_arguments(i, tool.parameters) for i, tool in enumerate(tools)]
    loose = [_arguments(i, {}) for i in range(len(tools))]
    return ["\n".join([*rules, call, *arguments]) for arguments in (exact, loose)]


def _arguments(number: int, schema: dict[str, Any]) -> str:
    closed = {"additionalProperties": False} if "properties" in schema else {}
    return f"arguments{number}: %json " + json.dumps(
        {**closed, **schema, "type": "object", "x-guidance": _OPTIONS}
    )
