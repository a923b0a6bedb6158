"""What a file holds: text, a picture, or a document, parsed in a child process that can be stopped."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from tukang.errors import MissingExtraError, ToolError, UsageError
from tukang.messages import PDF_START, Image
from tukang.toolkit.conversion.process import converted

_MAX_BYTES = 200_000_000
_KINDS = {".pdf": "PDF", ".xlsx": "xlsx", ".xlsm": "xlsx", ".docx": "docx", ".docm": "docx"}
_LIBRARIES = {"PDF": "pypdfium2", "xlsx": "openpyxl"}
_PARTS = {b"word/document": "docx", b"xl/workbook": "xlsx"}
_PICTURE = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)
_NOT_TEXT = """
    .doc .dotx .xls .xlsb .xltx .ppt .pptx .pptm .ppsx .odt .ods .odp .pages .numbers .epub
    .png .jpg .jpeg .gif .webp .bmp .tif .tiff .heic .avif .ico .zip .gz .tgz .bz2 .xz .zst .7z .rar .tar
    .mp3 .mp4 .m4a .mov .wav .parquet .sqlite .sqlite3
"""


def refuse_document(path: Path) -> None:
    """Plain text under such a name is a file that its program cannot open."""
    if (suffix := path.suffix.lower()) in (*_KINDS, *_NOT_TEXT.split()):
        raise ToolError(
            f"{suffix} files cannot be written as text.", "Write a .txt, .md or .csv file instead."
        )


def picture(file: IO[bytes]) -> Image | None:
    if not _PICTURE.match(os.pread(file.fileno(), 12, 0)):
        return None
    try:
        return Image.load(file.read(_MAX_BYTES))
    except UsageError as error:
        raise ToolError(str(error), "Tell the user.") from None


def document_kind(file: IO[bytes], name: str = "") -> str | None:
    head, named = os.pread(file.fileno(), 1024, 0), _KINDS.get(Path(name).suffix.lower())
    if head.startswith(PDF_START) or (named == "PDF" and PDF_START in head):
        return "PDF"
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise ToolError(
            "The file is encrypted, or in an old Office format such as xls or doc.",
            "Ask for an xlsx or docx without a password.",
        )
    if not head.startswith(b"PK\3\4"):
        return None
    if named in _PARTS.values():
        return named
    listing = os.pread(file.fileno(), 1 << 16, max(0, os.fstat(file.fileno()).st_size - (1 << 16)))
    is_office = b"[Content_Types].xml" in listing  # A zip file lists its names at the end.
    return next((kind for part, kind in _PARTS.items() if is_office and part in listing), None)


@contextmanager
def document_text(file: IO[bytes], kind: str, deadline: float) -> Iterator[Iterator[bytes]]:
    """As UTF-8. It is converted only as far as it is read."""
    if kind in _LIBRARIES and not find_spec(_LIBRARIES[kind]):
        raise ToolError(str(MissingExtraError(f"Reading {kind} files", "documents")), "Tell the user.")
    if os.fstat(file.fileno()).st_size > _MAX_BYTES:
        raise ToolError(f"The {kind} file is too large: the limit is {_MAX_BYTES:,} bytes.")
    with closing(converted(file, f"{kind} file", [kind], deadline)) as text:
        yield text
