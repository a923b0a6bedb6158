"""Which encoding a text is in."""

import re
from typing import NamedTuple

lazy import chardet

from tukang.errors import ToolError
from tukang.messages import PDF_START

HEAD = 8192
SAMPLE = 1 << 18
_MARKS = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")  # UTF-32's mark starts with UTF-16's
_LEGACY = """
    cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp874 cp932 cp949 gb18030 big5 euc-jp
    iso8859-2 koi8-r mac-roman
"""
_LEAD = 0.03  # On a few words the library's scores are noise, which would turn £5 into Ł5.


class Encoding(NamedTuple):
    name: str
    mark: bytes = b""
    is_guess: bool = False

    def notes(self) -> list[str]:
        return [f"It is not UTF-8, and was taken as {self.name}, which is a guess."] * self.is_guess


def marked(head: bytes) -> Encoding | None:
    """The encoding that a byte order mark names. Refuses what is not text."""
    for name in _MARKS:
        if head.startswith(mark := "\ufeff".encode(name)):
            return Encoding(name, mark)
    # One run of NULs is what a crash leaves in a log.
    is_binary = b"\0" in head and (len(head) < 4 or len(re.findall(rb"\0+|[\1-\6\x0e-\x1a]", head)) > 1)
    if is_binary or head.startswith(PDF_START):
        raise ToolError(
            "The file is binary (or UTF-16 without a byte order mark), so it is not read as text.",
            "Text, PDF, docx, xlsx, PNG, JPEG, GIF and WebP can be read. Ask the user for one of these.",
        )
    return None


def unmarked(data: bytes, legacy: str | None = None) -> Encoding:
    """Judged from the first byte that is not ASCII onwards. `legacy` is what the user says it would be."""
    if not (first := re.search(rb"[\x80-\xff]", data)):
        return Encoding("utf-8")
    sample = data[first.start() : first.start() + SAMPLE]
    text = sample.decode(errors="replace")
    bad = text.count("\ufffd") - sample.count("\ufffd".encode())
    if 2 * bad <= len(text) - len(text.encode("ascii", "ignore")):  # UTF-8, with stray bytes at most
        return Encoding("utf-8")
    if legacy:
        return Encoding(legacy)
    is_cut = len(sample) == SAMPLE  # perhaps within a character
    sample = data[max(0, first.start() - 40) : first.start()] + sample
    runs = [run for run in re.split(rb"[\0-/:-?]", sample) if not run.isascii()]
    words = b" ".join([*dict.fromkeys(runs[: -1 if is_cut and runs[1:] else None])][:2000]) + b"\n"
    found = chardet.detect_all(
        words, ignore_threshold=True, include_encodings=_LEGACY.split(), compat_names=False
    )
    scores = {each["encoding"] or "cp1252": each["confidence"] for each in found}
    if (usual := "mac-roman" if b"\r" in sample and b"\n" not in sample else "cp1252") in scores:
        scores[usual] += _LEAD / len(words.split()) ** 0.5
    return Encoding(max(scores, key=scores.__getitem__), is_guess=True)
