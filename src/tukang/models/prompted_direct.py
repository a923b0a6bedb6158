"""A prompt that asks a small model for its first calls outright, as function-calling data sets do.

Such a model nearly always writes a call, but how near it comes to leaving the list empty says whether a tool
fits. Its doubt is the log of the odds of an empty list against a call.
"""

import json
from typing import Any

from msgspec.structs import replace

from tukang.messages import Assistant, Definition, Request
from tukang.models.prompted_plan import answer_request
from tukang.models.prompted_text import Escape, callable_tools

SURE = -12.0
"""Below this doubt, a tool fits the request as it stands, and a plan would only blur the arguments."""

_FORMAT = """You are an expert in calling functions. You get a question and some functions. \
Make one or more function calls to do all that the question asks.

You have access to the following tools:
<tools>{tools}</tools>

Write only the calls, in this format:
<tool_call>[{{"name": "function_name", "arguments": {{"parameter": "value"}}}}, ...]</tool_call>
Take every value from the question. Leave out an optional parameter that the question does not mention.
If none of the functions is meant for the question, or the question lacks a required value, \
write an empty list:
<tool_call>[]</tool_call>"""


def direct_request(request: Request, escape: Escape) -> Request:
    plain = answer_request(request, escape)
    tools = escape(json.dumps([_describe(tool) for tool in callable_tools(request)], ensure_ascii=False))
    return Request(plain.messages, f"{_FORMAT.format(tools=tools)}\n\n{plain.instructions}".rstrip())


def reconciled(outright: Assistant, plan: Assistant) -> Assistant:
    """Asked outright, the model may run ahead to a later step, and invent what an earlier one would find."""
    planned = [call.name for call in plan.calls if plan.stop == "end"]
    made = [call.name for call in outright.calls]
    if planned and (outright.stop != "end" or planned[0] not in made):
        return plan
    due = planned or made[:1]
    calls = tuple(call for call in outright.calls if call.name in due)
    # Later steps follow on better from the model's own plan than from none.
    return replace(outright, calls=calls, text=plan.text if planned else "")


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
