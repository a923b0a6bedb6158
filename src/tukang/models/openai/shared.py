"""What OpenAI's two protocols have in common: strict schemas, instructions, and files as URLs."""

from typing import Any

from tukang.messages import Attachment, Definition
from tukang.models.transport.strict import COMMON_FORMATS, STRUCTURE, Rules, adapt, object_root, obstacle
from tukang.models.transport.wire import encode, portable_name

_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems"}
_STRICT = Rules(
    keep=STRUCTURE | _BOUNDS | {"pattern", "format"},
    formats=COMMON_FORMATS,
    strict=True,
    require_all=True,
    max_depth=10,
    max_properties=5000,
    max_enum_values=1000,
)


def strict_obstacle(definition: Definition) -> str:
    """Why the tool cannot be strict, or ""."""
    return obstacle(definition.parameters, _STRICT)


def described(definition: Definition, strict: bool, schema_key: str = "parameters") -> dict[str, Any]:
    """A tool or an answer's format: strict, if that is wanted and its schema allows it."""
    strict = strict and not strict_obstacle(definition)
    return {
        "name": portable_name(definition.name),
        "description": definition.description,
        schema_key: adapt(definition.parameters, _STRICT) if strict else object_root(definition.parameters),
        "strict": strict,
    }


def system_turns(instructions: str) -> list[bytes]:
    return [encode({"role": "system", "content": instructions})] if instructions else []


def data_url(file: Attachment) -> str:
    return f"data:{file.media_type};base64,{file.base64}"
