"""PDF and xlsx files as text. They are parsed in a child process, which can be limited and stopped."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

from tukang.errors import MissingExtraError, ToolError
from tukang.toolkit.conversion.process import converted
from tukang.toolkit.files.text import chunks

_MAX_BYTES = 200_000_000
_KINDS = {".pdf": "PDF", ".xlsx": "xlsx", ".xlsm": "xlsx"}
_LIBRARIES = {"PDF": "pypdfium2", "xlsx": "openpyxl"}


def refuse_document(path: Path) -> None:
    if kind := _KINDS.get(path.suffix.lower()):
        raise ToolError(f"{kind} files cannot be written as text.", "Write a .txt or .csv file instead.")


@contextmanager
def text_of(file: BinaryIO, deadline: float) -> Iterator[Iterator[bytes]]:
    """Any file's text, as `chunks` gives it. A document is converted only as far as it is read."""
    kind = _kind(file)
    if kind is None:
        yield chunks(file, deadline)
        return
    if not find_spec(_LIBRARIES[kind]):
        raise ToolError(str(MissingExtraError(f"Reading {kind} files", "documents")), "Tell the user.")
    if os.fstat(file.fileno()).st_size > _MAX_BYTES:
        raise ToolError(f"The {kind} file is too large: the limit is {_MAX_BYTES:,} bytes.")
    with closing(converted(file, f"{kind} file", [kind], deadline)) as text:
        yield text


def _kind(file: BinaryIO) -> str | None:
    head, named = os.pread(file.fileno(), 1024, 0), _KINDS.get(Path(file.name).suffix.lower())
    if head.startswith(b"%PDF-") or (named == "PDF" and b"%PDF-" in head):
        return "PDF"
    if named == "xlsx" and head.startswith(b"\xd0\xcf\x11\xe0"):
        raise ToolError(
            "The workbook is encrypted, or in the old xls format.", "Ask for an xlsx without a password."
        )
    return named if named == "xlsx" and head.startswith(b"PK") else None
