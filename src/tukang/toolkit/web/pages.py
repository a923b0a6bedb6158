"""Turns a fetched page into text for a model."""

import re
import tempfile
import time
from importlib.util import find_spec

lazy from w3lib.encoding import html_to_unicode

from tukang.errors import MissingExtraError, ToolError
from tukang.toolkit.conversion.process import converted

if not all(map(find_spec, ("html_to_markdown", "selectolax", "w3lib"))):
    raise MissingExtraError("Web", "web")

_TEXT_TYPE = re.compile(r"text/.*|application/(.*\+)?(json|xml|yaml|toml|javascript|x-ndjson)|")
_HTML_TYPES = ("text/html", "application/xhtml+xml")


def require_text(content_type: str) -> None:
    if not _TEXT_TYPE.fullmatch(kind := _kind(content_type)):
        raise _not_text(kind[:80])


def page_text(body: bytes, content_type: str, url: str, limit: int, seconds: float) -> str:
    """Blocks for up to `seconds`, then raises TimeoutError."""
    text = html_to_unicode(content_type, body)[1]
    if "\0" in text[:4096]:
        raise _not_text("binary data")
    if _kind(content_type) in _HTML_TYPES:
        with tempfile.TemporaryFile() as html:
            html.write(text.encode(errors="replace"))
            html.seek(0)
            markdown = converted(html, "page", ["HTML", url, str(limit)], time.monotonic() + seconds)
            text = b"".join(markdown).decode()
    return text if text.strip() else "[The page has no text. It may need JavaScript, which is not run.]"


def _kind(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _not_text(kind: str) -> ToolError:
    return ToolError(f"That address holds {kind}, not a web page or text.", "Look for a page about it.")
