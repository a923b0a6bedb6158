"""Reads the words of a PDF, and where each stands."""

import ctypes
import math
import re
from collections import defaultdict
from typing import Any, BinaryIO

import pypdfium2  # type: ignore[import-untyped]

from tukang.toolkit.conversion import UnreadableError
from tukang.toolkit.conversion.layout import Piece, laid_out

# PDFium marks a hyphen at the end of a line with one of these two characters.
_WORD = re.compile(r"[^\s\0\x02\ufffe]+[\x02\ufffe]?|[\x02\ufffe]")
_DIGIT = re.compile(r"\d")
_HYPHENS = str.maketrans("\x02\ufffe", "--")


def print_pdf(file: BinaryIO) -> None:
    try:
        document = pypdfium2.PdfDocument(file)
    except pypdfium2.PdfiumError as error:
        locked = re.search("password|security", str(error), re.IGNORECASE)
        raise UnreadableError("it is encrypted" if locked else "it is damaged") from None
    if document.get_formtype():
        print("[This PDF is a form. What was typed into its fields is not shown.]")
    any_text = False
    for number, page in enumerate(document, 1):
        text = _text(page.get_textpage())
        page.close()
        any_text |= bool(text)
        print(f"[Page {number} of {len(document)}]\n{text or '[No text: it is blank, or a picture.]'}")
    if not any_text:
        raise UnreadableError("it has no text, so it is probably scanned and needs OCR")


def _text(page: Any) -> str:
    """Text that runs in another direction, such as a watermark, is kept apart."""
    raw, handle = pypdfium2.raw, page.raw
    text = "".join(
        [chr(min(raw.FPDFText_GetUnicode(handle, at), 0x10FFFF)) for at in range(page.count_chars())]
    )
    matrix = raw.FS_MATRIX()
    by_angle: dict[int, list[Piece]] = defaultdict(list)
    slanted = []
    for word in _WORD.finditer(text):
        start, end = word.span()
        raw.FPDFText_GetMatrix(handle, start, matrix)
        angle = round(math.degrees(math.atan2(matrix.b, matrix.a)) / 10) * 10 % 360
        if angle % 90:
            slanted.append(word[0].translate(_HYPHENS))
            continue
        # Measuring is slow, so only a word with a digit, which may be raised, is measured letter by letter.
        spans = [(at, at) for at in range(start, end)] if _DIGIT.search(word[0]) else [(start, end - 1)]
        by_angle[angle] += [_piece(handle, text, first, last, angle) for first, last in spans]
    parts = filter(None, [*map(laid_out, by_angle.values()), " ".join(slanted)])
    return "\n".join(parts).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _piece(handle: Any, text: str, first: int, last: int, angle: int) -> Piece:
    raw = pypdfium2.raw
    box, x, y = raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetCharOrigin(handle, first, x, y)
    raw.FPDFText_GetLooseCharBox(handle, first, box)
    upright = angle in (0, 180)
    height = abs(box.top - box.bottom if upright else box.right - box.left)
    edges = [box.left, box.right] if upright else [box.bottom, box.top]
    if last > first:
        raw.FPDFText_GetLooseCharBox(handle, last, box)
        edges += [box.left, box.right] if upright else [box.bottom, box.top]
    left, right = (min(edges), max(edges)) if angle < 180 else (-max(edges), -min(edges))
    baseline = (y.value if upright else -x.value) * (1 if angle < 180 else -1)
    return Piece(text[first : last + 1].translate(_HYPHENS), left, right, baseline, max(height, 1), first)
