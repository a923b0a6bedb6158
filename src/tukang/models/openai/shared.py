"""What OpenAI's two protocols have in common: strict schemas, instructions, and files as URLs."""

import re
from typing import Any

from msgspec import Struct

from tukang.messages import Attachment, Definition
from tukang.models.base import Model, Reasoning, cannot_reason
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
_NEVER_REASONS = re.compile(r"(^|/)(ft:)?(gpt-[34]|chatgpt-|gpt-5-chat)")
_ALWAYS_REASONS = re.compile(r"(^|/)(o\d\b|gpt-oss|gpt-5($|-(?!chat))|gpt-5[\d.]*-pro)")


class CachedTokens(Struct, gc=False):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


def effort_for(model: Model, level: Reasoning) -> str | None:
    """What to ask for, if anything. Of a name that is not known, the server is the judge."""
    if _NEVER_REASONS.search(model.name):
        if level != "none":
            raise cannot_reason(model, level, "it does not reason")
        return None
    if level == "none" and _ALWAYS_REASONS.search(model.name):
        raise cannot_reason(model, level, "it always reasons")
    return level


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
