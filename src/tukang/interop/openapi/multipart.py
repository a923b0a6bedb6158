"""Bodies in multipart/form-data. A file's content is an argument: nothing is read from the disk."""

import base64
import mimetypes
import re
import secrets
from collections.abc import Iterable, Iterator
from typing import Any

from tukang.errors import ToolError
from tukang.interop.openapi.styles import CONTROL, text_of
from tukang.support.schemas import COMBINERS, Schema

MULTIPART = "multipart/form-data"
_ONE_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(; ?[\w-]+=[\w-]+)*", re.ASCII)
_FILE: Schema = {
    "type": "object",
    "properties": {
        "filename": {"type": "string"},
        "text": {"type": "string", "description": "The file's content, if it is text."},
        "base64": {"type": "string", "description": "The file's content, if it is not text."},
    },
    "required": ["filename"],
    "additionalProperties": False,
}


def with_files(schema: Schema, files: set[str], name: str | None = None) -> Schema:
    """The body's schema with an object for each file. The names of those fields are added to `files`."""
    if name is not None and schema.get("format") == "binary":
        files.add(name)
        return _FILE | {key: schema[key] for key in schema.keys() & {"description"}}
    out = dict(schema)
    for keyword in out.keys() & COMBINERS:
        out[keyword] = [with_files(branch, files, name) for branch in out[keyword]]
    if name is None and "properties" in out:
        out["properties"] = {key: with_files(each, files, key) for key, each in out["properties"].items()}
    elif "items" in out:
        out["items"] = with_files(out["items"], files, name)
    return out


def parts(name: str, value: Any, media: str = "", is_file: bool = False) -> Iterator[bytes]:
    """A list has a part for each item, unless it is to be JSON as a whole."""
    media = media if _ONE_MEDIA_TYPE.fullmatch(media) else ""
    is_json = "json" in media and not is_file
    items = value if isinstance(value, list) and not is_json else [value]
    if not items or None in items:
        raise ToolError(f"{name} cannot be empty or hold null, which would not be sent.", "Leave it out.")
    for item in items:
        head = f"Content-Disposition: form-data; name={_quoted(name)}"
        if is_file and isinstance(item, dict):
            filename, content = _file(name, item)
            head += f"; filename={_quoted(filename)}"
            kind = media or mimetypes.guess_file_type(filename)[0] or "application/octet-stream"
        else:
            content = text_of(item, is_json).encode()
            kind = media or "application/json" * isinstance(item, dict | list)
        yield f"{head}{kind and f'\r\nContent-Type: {kind}'}\r\n\r\n".encode() + content


def joined(written: Iterable[bytes]) -> tuple[str, bytes]:
    """The content type, and the body."""
    boundary = secrets.token_hex(16)
    line = f"--{boundary}".encode()
    body = b"".join(b"%s\r\n%s\r\n" % (line, part) for part in written)
    return f"{MULTIPART}; boundary={boundary}", body + line + b"--\r\n"


def _file(name: str, given: dict[str, Any]) -> tuple[str, bytes]:
    filename, text, encoded = (given.get(key) for key in _FILE["properties"])
    if not isinstance(filename, str) or not filename.strip(".") or "/" in filename:
        raise ToolError(f"The filename of {name} must be a plain name, with no folder.")
    if isinstance(text, str) and not encoded:
        return filename, text.encode()
    if text or not isinstance(encoded, str):
        raise ToolError(f"{name} needs its content, in either text or base64.")
    try:
        return filename, base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        raise ToolError(f"The base64 of {name} is not valid.") from None


def _quoted(name: str) -> str:
    """Servers do not agree on an escape for these."""
    if not name or CONTROL.search(name) or {'"', "\\"} & set(name):
        raise ToolError(
            f"The name {name!r} cannot be empty, or hold a quote, backslash or control character."
        )
    return f'"{name}"'
