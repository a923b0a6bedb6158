"""Input that a call waits for: how it is described, and read from what a person wrote."""

from typing import Any

from tukang.display import visible_json
from tukang.errors import ToolError
from tukang.events import Pending
from tukang.support.argument_text import parse_arguments
from tukang.support.schemas import alternatives
from tukang.tools.deferred import VALUE

_KINDS = {"string": "text", "integer": "a whole number", "number": "a number", "boolean": "true or false"}


def wanted(question: Pending) -> str:
    match schema := question.parameters["properties"][VALUE]:
        case {"enum": choices}:
            return f"one of {', '.join(map(visible_json, choices))}"
        case {"const": only}:
            return visible_json(only)
        case {"type": str(kind)} if kind in _KINDS and len(schema) == 1:
            return _KINDS[kind]
    shared = {name: each for name, each in question.parameters.items() if name == "$defs"}
    return f"JSON that fits {visible_json(schema | shared)}"


def value_of(text: str, question: Pending) -> Any:
    """Where only text will do, 120 is text. What is not JSON is left to the schema to refuse."""
    forms = alternatives(question.parameters, [question.parameters["properties"][VALUE]])
    kinds = {str(form["type"]) for form in forms if "type" in form}
    try:
        [value] = parse_arguments(f'{{"{VALUE}": {text}}}', exact=True).values()
    except ToolError, ValueError:
        return text
    is_text = kinds - {"null"} == {"string"} and not (value is None and "null" in kinds)
    return text if is_text and not isinstance(value, str) else value
