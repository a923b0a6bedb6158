"""Turns what was fetched into text or a picture for a model."""

import codecs
import re
import tempfile
import time
from importlib.util import find_spec

lazy from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding

from tukang.errors import MissingExtraError, ToolError
from tukang.messages import Image
from tukang.toolkit.conversion.process import converted
from tukang.toolkit.files.documents import document_kind, document_text, picture
from tukang.toolkit.files.encoding import HEAD, Encoding, marked, unmarked
from tukang.toolkit.files.text import noted

if not all(map(find_spec, ("html_to_markdown", "selectolax", "w3lib"))):
    raise MissingExtraError("Web", "web")

_HTML_TYPES = ("text/html", "application/xhtml+xml")


def require_readable(content_type: str) -> None:
    """Spares a download. Otherwise the content decides, since servers mislabel files."""
    if re.match("(audio|video|font)/", kind := _kind(content_type)):
        raise ToolError(f"That address holds {kind[:80]}, which cannot be read.", "Look for a page about it.")


def page_content(body: bytes, content_type: str, url: str, limit: int, seconds: float) -> str | Image:
    """Blocks for up to `seconds`, then raises TimeoutError."""
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryFile() as file:
        file.write(body)
        file.seek(0)
        if image := picture(file):
            return image
        if kind := document_kind(file, "a.pdf" * (_kind(content_type) == "application/pdf")):
            with document_text(file, kind, deadline) as source:
                data = bytearray()
                for chunk in source:
                    data += chunk
                    if len(data) > limit:
                        whole_lines = data[: data.rfind(b"\n", 0, limit) + 1].decode()
                        return f"{whole_lines}[The rest is left out: it is over {limit} bytes.]"
                return data.decode() or "[The file is empty.]"
    encoding = _encoding(body, content_type)
    text = codecs.decode(body[len(encoding.mark) :], encoding.name, "replace")
    if _kind(content_type) in _HTML_TYPES:
        with tempfile.TemporaryFile() as html:
            html.write(text.encode(errors="replace"))
            html.seek(0)
            text = b"".join(converted(html, "page", ["HTML", url, str(limit)], deadline)).decode()
    if not text.strip():
        return "[The page has no text. It may need JavaScript, which is not run.]"
    return noted(text, encoding.notes())


def _encoding(body: bytes, content_type: str) -> Encoding:
    declared = http_content_type_encoding(content_type) or html_body_declared_encoding(body)
    if declared and declared.startswith(("utf-16", "utf-32")) and b"\0" in body[:HEAD]:
        is_marked = body.lstrip(b"\0").startswith((codecs.BOM_LE, codecs.BOM_BE))
        if not is_marked:
            return Encoding(declared if declared.endswith("e") else f"{declared}-be")
    # Servers say UTF-8 of whatever they serve, so that much is checked.
    return marked(body[:HEAD]) or (
        Encoding(declared) if declared and not declared.startswith("utf") else unmarked(body)
    )


def _kind(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()
