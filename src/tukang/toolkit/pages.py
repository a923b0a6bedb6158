"""Turns a fetched page into text for a model."""

import re

from tukang.errors import MissingExtraError, ToolError

try:
    import html_to_markdown
    from w3lib.encoding import html_to_unicode
except ImportError:
    raise MissingExtraError("Web", "web") from None

_TEXT_TYPE = re.compile(r"text/.*|application/(.*\+)?(json|xml|yaml|toml|javascript|x-ndjson)|")
_HTML_TYPES = ("text/html", "application/xhtml+xml")


def require_text(content_type: str) -> None:
    if not _TEXT_TYPE.fullmatch(kind := _kind(content_type)):
        raise _not_text(kind[:80])


def page_text(body: bytes, content_type: str, url: str) -> str:
    text = html_to_unicode(content_type, body)[1]
    if "\0" in text[:4096]:
        raise _not_text("binary data")
    if _kind(content_type) in _HTML_TYPES:
        text = _markdown(text, url)
    return text if text.strip() else "[The page has no text. It may need JavaScript, which is not run.]"


def _markdown(html: str, url: str) -> str:
    options = html_to_markdown.ConversionOptions(
        extract_metadata=False, compact_tables=True, skip_images=True
    )
    return html_to_markdown.convert(html, options).content or ""


def _kind(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _not_text(kind: str) -> ToolError:
    return ToolError(f"That address holds {kind}, not a web page or text.", "Look for a page about it.")
