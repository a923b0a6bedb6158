"""Where an MCP server is, what it lists, and what its results become."""

import base64
import json
import re
from typing import Annotated, Any
from urllib.parse import unquote

import msgspec
lazy from mcp.types import CallToolResult

from tukang.errors import ToolError, UnknownOutcomeError
from tukang.messages import PDF_START, Document, Image
from tukang.tools import ToolResult

_ERROR_CHARS = 4000


class Address(msgspec.Struct, frozen=True):
    name: Annotated[str, msgspec.Meta(min_length=1)]
    command: str
    args: list[str]
    env: dict[str, str]
    cwd: str | None
    url: str
    headers: dict[str, str]
    elicit: bool


class Hints(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    read_only_hint: bool | None = None
    destructive_hint: bool | None = None
    idempotent_hint: bool | None = None
    open_world_hint: bool | None = None


class Listed(msgspec.Struct, rename="camel", omit_defaults=True):
    """The parts of a server's definition that bear on a call."""

    name: Annotated[str, msgspec.Meta(min_length=1)]
    input_schema: dict[str, Any]
    description: str | None = None
    annotations: Hints | None = None
    output_schema: Any = None

    def __post_init__(self) -> None:
        if not (isinstance(self.output_schema, dict) and self.output_schema.get("type") == "object"):
            self.output_schema = None  # Older revisions allow no other kind.
        schema = self.input_schema
        if schema.setdefault("type", "object") != "object":
            raise ValueError("its inputSchema is not that of an object")
        msgspec.convert(schema.get("properties", {}), dict[str, dict[str, Any] | bool])
        msgspec.convert(schema.get("required", []), list[str])
        msgspec.convert(schema.get("$schema", ""), str)


def valid_name(name: str) -> str:
    return re.sub(r"^[.-]|[^A-Za-z0-9_.-]", "_", name)[:128]


def presented(result: CallToolResult, harmless: bool) -> ToolResult:
    texts: list[str] = []
    images: list[Image] = []
    documents: list[Document] = []
    for block in result.content:
        part: Any = block.resource if block.type == "resource" else block
        if hasattr(part, "text"):
            texts.append(part.text)
        elif block.type == "resource_link":
            texts.append(f"[Resource {part.name}: {part.uri}]")
        else:
            try:
                data = base64.b64decode(getattr(part, "data", None) or part.blob)
                if data.startswith(PDF_START):
                    name = unquote(str(getattr(part, "uri", "")).partition("?")[0].rpartition("/")[2])
                    documents.append(Document.load(data, name))
                    texts.append(f"[The document {documents[-1].name} is attached.]")
                else:
                    images.append(Image.load(data))
            except ValueError, AttributeError:
                texts.append(f"[Content of type {part.mime_type} that cannot be shown]")
    structured = result.structured_content
    if structured is not None and not _says(texts, structured):
        texts.append(msgspec.json.encode(structured).decode())
    text = "\n".join(texts)
    if result.is_error:
        # Servers report a crash halfway through just as they report a refusal.
        failure = ToolError if harmless else UnknownOutcomeError
        raise failure(text[:_ERROR_CHARS] or "The tool failed, and gave no reason.")
    return ToolResult(text or ("An image." if images else ""), images=images, documents=documents)


def _says(texts: list[str], structured: Any) -> bool:
    """Servers mostly send a structured result as text too, and the model needs it only once."""
    wrapped = [*structured.values()] if isinstance(structured, dict) and len(structured) == 1 else []
    if "\n".join(texts) in wrapped:
        return True
    parts = wrapped[0] if wrapped and isinstance(wrapped[0], list) else []
    if any(map(_is_blob, [structured, *wrapped, *parts])) or any(map(_is_media, parts)):
        return True
    try:
        values = [json.loads(text) for text in texts]
    except ValueError, RecursionError:
        return texts in wrapped
    return values in wrapped or any(value in (structured, *wrapped) for value in values)


def _is_media(block: Any) -> bool:
    return isinstance(block, dict) and {"type", "data", "mimeType"} <= block.keys()


def _is_blob(block: Any) -> bool:
    return isinstance(block, dict) and isinstance(held := block.get("resource"), dict) and "blob" in held
