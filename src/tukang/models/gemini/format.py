"""The JSON of the Gemini API: tools, results, and the replies that a loop of your own passes in."""

import re
from collections.abc import Sequence
from typing import Any

from tukang.errors import UsageError
from tukang.messages import Assistant, Attachment, Call, Definition, Result
from tukang.models.gemini.reader import GeminiReader
from tukang.models.transport.strict import Rules, adapt
from tukang.models.transport.wire import original_names, portable_name
from tukang.support.schemas import Schema

_RULES = Rules(
    describe=frozenset({"examples", "format", "exclusiveMinimum", "exclusiveMaximum"}), const_as_enum=True
)
_UNREADABLE_IMAGE = "image/gif"


def strict_obstacle(definition: Definition) -> str:
    """Nothing: VALIDATED mode holds for a whole request, and takes every schema."""
    return ""


def adapted_schema(schema: Schema) -> Schema:
    return adapt(schema, _RULES)


def definitions(tools: tuple[Definition, ...]) -> list[dict[str, Any]]:
    declarations = [
        {
            "name": portable_name(tool.name),
            "description": tool.description,
            "parametersJsonSchema": adapted_schema(tool.parameters),
        }
        for tool in tools
    ]
    return [{"functionDeclarations": declarations}] if tools else []


def camel_case(key: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), key)


def _with_camel_keys(value: Any) -> Any:
    """The SDK's objects dump as snake_case unless told otherwise. Keys in arguments stay as they are."""
    if isinstance(value, list):
        return [_with_camel_keys(item) for item in value]
    if isinstance(value, dict):
        return {camel_case(k): v if k == "args" else _with_camel_keys(v) for k, v in value.items()}
    return value


def read_reply(message: dict[str, Any] | list[Any], tools: tuple[Definition, ...]) -> Assistant:
    """Read a response, a candidate, a content or its parts. Only the first two show a cut-off reply."""
    expected = "Expected a Gemini response, candidate, content or list of parts"
    found = {"parts": message} if isinstance(message, list) else message
    if not isinstance(found, dict):
        raise UsageError(f"{expected}, not {type(message).__name__}.")
    try:
        found = _with_camel_keys(found)
    except (TypeError, RecursionError) as error:
        raise UsageError(f"{expected}. {error!s:.300}") from None
    if "parts" in found or found.get("role") == "model":
        found = {"content": found, "finishReason": "STOP"}
    if not found.keys() & {"candidates", "promptFeedback"}:
        found = {"candidates": [found]}
    reader = GeminiReader(original_names(tools), "", None)
    # `str` is for the bytes of a signature, which stays in the caller's own history.
    reader.read_data(found, expected, default=str)
    # Only the calls that were really made: the caller's history could pair no other with a result.
    return reader.message(reader.calls, reader.stop)


def file_part(file: Attachment) -> dict[str, Any]:
    if file.media_type == _UNREADABLE_IMAGE:  # Sending it would fail this request and every later one.
        return {"text": "[A GIF image was left out, because this model cannot read that format.]"}
    return {"inlineData": {"mimeType": file.media_type, "data": file.base64}}


def result_contents(
    ids: Sequence[str], results: Sequence[Result], images_inside: bool
) -> list[dict[str, Any]]:
    """One content with every response, then one with the files that could not go inside them."""
    responses, after = [], list[dict[str, Any]]()
    for position, (call_id, result) in enumerate(zip(ids, results, strict=True), 1):
        name = portable_name(result.name)
        # Always as text: Gemini takes a `$ref` key in an object for a reference, and rounds long numbers.
        response: dict[str, Any] = {
            "name": name,
            "response": {"error" if result.is_error else "output": result.content},
        }
        if call_id:
            response["id"] = call_id
        if files := [*map(file_part, result.attachments)]:
            if images_inside and all("inlineData" in part for part in files):
                response["parts"] = files
            else:
                kind = "Files" if result.documents else "Images"
                after += {"text": f"{kind} returned by {name} (result {position} above):"}, *files
        responses.append({"functionResponse": response})
    return [{"role": "user", "parts": parts} for parts in (responses, after) if parts]


def result_messages(calls: Sequence[Call], results: Sequence[Result]) -> list[dict[str, Any]]:
    """The model is not known here, so files go where every model takes them."""
    return result_contents([call.id for call in calls], results, images_inside=False)
