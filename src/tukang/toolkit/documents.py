"""PDF and xlsx files as text. They are parsed in a child process, which can be limited and stopped."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

from tukang.errors import MissingExtraError, ToolError
from tukang.toolkit.process import output, started
from tukang.toolkit.text import chunks

_MAX_BYTES = 200_000_000
_KINDS = {".pdf": "PDF", ".xlsx": "xlsx", ".xlsm": "xlsx"}
_LIBRARIES = {"PDF": "pypdfium2", "xlsx": "openpyxl"}
_CONVERTER = str(Path(__file__).with_name("converter.py"))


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
    argv = [sys.executable, "-P", "-Wignore", _CONVERTER, kind]
    with started(argv, stdin=file, stderr=subprocess.PIPE) as process:
        yield _converted(process, kind, deadline)


def _kind(file: BinaryIO) -> str | None:
    head, named = os.pread(file.fileno(), 1024, 0), _KINDS.get(Path(file.name).suffix.lower())
    if head.startswith(b"%PDF-") or (named == "PDF" and b"%PDF-" in head):
        return "PDF"
    if named == "xlsx" and head.startswith(b"\xd0\xcf\x11\xe0"):
        raise ToolError(
            "The workbook is encrypted, or in the old xls format.", "Ask for an xlsx without a password."
        )
    return named if named == "xlsx" and head.startswith(b"PK") else None


def _converted(process: subprocess.Popen[bytes], kind: str, deadline: float) -> Iterator[bytes]:
    yield from output(process, deadline)
    if process.returncode:
        assert process.stderr
        why = process.stderr.read().decode(errors="replace").strip() if process.returncode == 3 else ""
        raise ToolError(
            f"The {kind} file cannot be read: {why or 'it is damaged, or needs too much memory'}."
        )
