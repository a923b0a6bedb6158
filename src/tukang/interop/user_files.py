"""Reads the files in which users keep settings: the config, MCP servers and OpenAPI documents."""

import json
import os
from pathlib import Path

from tukang.confidential import protect
from tukang.errors import UsageError


def protected(path: str | os.PathLike[str]) -> Path:
    """Puts the file out of the tools' reach. Gives one spelling of it, since approvals are tied to paths."""
    file = Path(os.path.expanduser(path))
    protect(file := file.parent.resolve() / file.name)
    return file


def read_text(path: str | os.PathLike[str], max_bytes: int = 1_000_000) -> str:
    try:
        with open(os.fspath(path), "rb") as file:
            data = file.read(max_bytes + 1)
    except (OSError, TypeError, ValueError) as error:
        raise UsageError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from None
    if len(data) > max_bytes:
        raise UsageError(f"{path} is over the limit of {max_bytes:,} bytes.")
    return decoded(data, str(path))


def decoded(data: bytes, source: str) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise UsageError(f"{source} is not valid {error.encoding.upper()}. Save it as UTF-8.") from None
