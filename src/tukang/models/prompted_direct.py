"""A prompt that asks a small model for its first calls outright, as function-calling data sets do.

Such a model nearly always starts a call, but by how much it prefers to says whether a tool fits. The lead is
the log of the odds of a call against the next likeliest reply.
"""

import json
from typing import Any

from tukang.messages import Definition, Request
from tukang.models.prompted_plan import answer_request
from tukang.models.prompted_text import Escape, callable_tools

CLEAR_LEAD = 4.0
"""From here up, a tool fits the request as it stands, and a plan would only blur the arguments."""
NO_LEAD = 3.0
"""Below this, no tool fits."""

_FORMAT = """You are an expert in calling functions. You get a question and some functions. \
Make one or more function calls to do all that the question asks.
If none of the functions can do it, say so and refuse to answer. \
If the question lacks a required parameter, say that.
Otherwise write only the calls, in this format:
<tool_call>[{"name": "function_name", "arguments": {"parameter": "value"}}, ...]</tool_call>

You have access to the following tools:
"""


def direct_request(request: Request, escape: Escape) -> Request:
    plain = answer_request(request, escape)
    tools = escape(json.dumps([_describe(tool) for tool in callable_tools(request)], ensure_ascii=False))
    return Request(plain.messages, f"{_FORMAT}<tools>{tools}</tools>\n\n{plain.instructions}".rstrip())


def _describe(tool: Definition) -> dict[str, Any]:
    """Flatter than the schema, which takes longer to read and which the model is apt to echo."""
    schema = tool.parameters
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": schema.get("properties", {}),
        "required": schema.get("required", []),
        **({"$defs": schema["$defs"]} if "$defs" in schema else {}),
    }
