"""Text in files: read as a stream in bounded memory, and changed without touching its form."""

import codecs
import os
import re
import time
import unicodedata
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice, repeat
from typing import BinaryIO

from tukang.confidential import REMOVED, scrub, scrub_private_keys
from tukang.confidential.private_keys import MAX_KEY
from tukang.errors import ToolError
from tukang.support.argument_text import is_plain_text
from tukang.toolkit.files.encoding import HEAD, SAMPLE, Encoding, marked, unmarked

MAX_READ = 256_000
MAX_WRITE = 10_000_000
MAX_WRITTEN = 10 * MAX_WRITE  # bytes, with room for UTF-32 and CRLF
_CHUNK = 1 << 18
_EXCERPT = 200
_LINE_END = re.compile(r"\r\n|\r|\n")


def noted(text: str, notes: list[str]) -> str:
    return "".join(f"[{note}]\n" for note in notes) + text


def chunks(file: BinaryIO, deadline: float, legacy: str | None, notes: list[str]) -> Iterator[bytes]:
    """The text as UTF-8 with lines that end in LF or CRLF. Raises TimeoutError once the deadline has passed.

    Bytes, because lines can be counted in them without decoding. A guess is added to `notes`.
    """
    source = _as_utf8(file, legacy, notes)
    head = next(source, b"")
    bare_returns = b"\r" in head and b"\n" not in head  # as in Excel's "CSV (Macintosh)"
    for chunk in chain([head], source):
        if time.monotonic() > deadline:
            raise TimeoutError
        yield chunk.replace(b"\r", b"\n") if bare_returns else chunk


def _as_utf8(file: BinaryIO, legacy: str | None, notes: list[str]) -> Iterator[bytes]:
    encoding = marked(file.read(HEAD))
    file.seek(len(encoding.mark) if encoding else 0)
    source: Iterator[bytes] = iter(partial(file.read, _CHUNK), b"")
    while not encoding:  # ASCII says nothing of the encoding, however long it goes on.
        if not (chunk := next(source, b"")):
            return
        if chunk.isascii():
            yield chunk
            continue
        start = file.seek(-len(chunk), os.SEEK_CUR)
        file.seek(max(0, start - HEAD))
        encoding = unmarked(file.read(HEAD + _CHUNK + SAMPLE), legacy)
        file.seek(start)
    notes += encoding.notes()
    if encoding.name != "utf-8":
        source = map(str.encode, codecs.iterdecode(source, encoding.name, "replace"))
    yield from source


def without_private_keys(source: Iterator[bytes]) -> Iterator[bytes]:
    """A line from the middle of a key, as a search or a range gives it, could not be recognised later."""
    held = b""
    for chunk in source:
        held += chunk
        if (last := held.rfind(b"PRIVATE KEY")) >= 0:
            if len(held) - last < MAX_KEY and len(held) < MAX_WRITE:
                continue
            held = scrub_private_keys(held.decode("latin-1")).encode("latin-1")
        end = max(held.rfind(b"\n") + 1, len(held) - 100)  # What follows may start a key's first line.
        yield held[:end]
        held = held[end:]
    yield scrub_private_keys(held.decode("latin-1")).encode("latin-1")


def read_lines(source: Iterator[bytes], first: int, last: int | None) -> str:
    """Lines `first` to `last`, counted from 1. If they do not all fit, a note in front says so."""
    data = b""
    for chunk in _from_line(source, first):
        data += chunk
        if len(data) > 2 * MAX_READ + 8:  # still more than fits once each CRLF is one byte
            break
        if last is not None and last - first < data.count(b"\n"):
            break
    data = data.replace(b"\r\n", b"\n")
    if last is not None and last - first < data.count(b"\n"):
        data = data[: len(data) - len(data.split(b"\n", last - first + 1)[-1])]
    if len(data) <= MAX_READ:
        return data.decode(errors="replace")
    if whole := data[: data.rfind(b"\n", 0, MAX_READ) + 1]:
        following = first + whole.count(b"\n")
        note = f"Only lines {first} to {following - 1} fit. For more, use start_line={following}."
        return f"[{note}]\n{whole.decode(errors='replace')}"
    start = scrub(codecs.getincrementaldecoder("utf-8")("replace").decode(data))[:MAX_READ]
    return f"[Line {first} is too long, so it is cut. For the next, use start_line={first + 1}.]\n{start}"


def _from_line(source: Iterator[bytes], first: int) -> Iterator[bytes]:
    passed, unfinished = 0, False
    for chunk in filter(None, source):
        ends = len(chunk) - len(chunk.replace(b"\n", b""))  # Several times quicker than count on usual lines.
        if passed + ends >= first - 1 and (rest := chunk.split(b"\n", first - 1 - passed)[-1]):
            return chain([rest], source)
        passed, unfinished = passed + ends, not chunk.endswith(b"\n")
    if first > 1:
        raise ToolError(
            f"The file ends at line {passed + unfinished}, so there is no more to read.",
            "If you have read it, go on to the next step. To read all of it, leave start_line out.",
        )
    return source


def as_typed(text: str) -> str:
    """A Mac stores é as two characters, and puts a narrow space before AM."""
    return unicodedata.normalize("NFC", text).replace("\u202f", " ").replace("\xa0", " ")


def folded(text: str) -> str:
    return as_typed(text.casefold())


def find_lines(source: Iterable[bytes], query: str) -> Iterator[tuple[int, str]]:
    """The number and an excerpt of each line that holds `query`, in any letter case."""
    needle, number, reported, carried = folded(query), 1, 0, ""
    for text in codecs.iterdecode(chain(source, [b"\n"]), "utf-8", "replace"):
        block = carried + text
        end = block.rfind("\n") + 1
        if len(block) - end > _CHUNK:  # an endless line is searched in overlapping pieces
            carried = block[-4 * len(needle) - _EXCERPT :]
        else:
            block, carried = block[:end], block[end:]
        if needle in folded(block):
            for at, line in enumerate(block.split("\n"), number):
                # Matched when scrubbed too, or searches could spell out a secret letter by letter.
                if at > reported and needle in folded(line) and needle in folded(scrub(line)):
                    reported = at
                    yield at, _excerpt(scrub(line).strip(), needle)
        number += block.count("\n")


def _excerpt(line: str, needle: str) -> str:
    start = max(0, min(folded(line).find(needle) - _EXCERPT // 4, len(line) - _EXCERPT))
    return "…" * (start > 0) + line[start : start + _EXCERPT] + "…" * (start + _EXCERPT < len(line))


class Document:
    """A whole file, or a new one. Its methods give the bytes of a changed version in the same form."""

    def __init__(
        self, file: BinaryIO | None, legacy: str | None = None, known: Encoding | None = None
    ) -> None:
        data = file.read(MAX_WRITE + 1) if file else b""
        if len(data) > MAX_WRITE:
            raise ToolError(f"The file is too large to change: the limit is {MAX_WRITE:,} bytes.")
        self.encoding = known or marked(data[:HEAD]) or unmarked(data, legacy)
        name, self._mark, _ = self.encoding
        self._text = data[len(self._mark) :].decode(name, "replace")
        if self._mark + self._text.encode(name, "replace") != data:
            raise ToolError(
                f"The file is not valid {name.upper()} throughout, so a change could damage it.",
                "Ask the user to save it as UTF-8.",
            )

    def lines(self) -> list[str]:
        return _unified(self._text).removesuffix("\n").split("\n") if self._text else []

    def line_ends(self) -> str:
        """What `lines` leaves out, in words."""
        names = {"\n": "LF", "\r\n": "CRLF", "\r": "CR"}
        kinds = " and ".join(sorted(names[end] for end in set(_LINE_END.findall(self._text)))) or "none"
        return (
            kinds if self._text.endswith(("\n", "\r")) or kinds == "none" else f"{kinds}, but not at the end"
        )

    def overwritten(self, content: str) -> bytes:
        content = content.removeprefix("\ufeff") if self._text or self._mark else content
        usual = self._usual_line_end()
        return self._encoded(_LINE_END.sub(usual, content) if usual else content)

    def edited(self, old: str, new: str) -> bytes:
        text, old = _unified(self._text), _unified(old)
        at = text.find(old)
        if at < 0:
            hint = "Read the file, and copy the text exactly, with its spaces."
            if REMOVED in old:
                hint = f"{REMOVED} stands for a hidden secret. Choose text that leaves it out."
            raise ToolError("The old text is not in the file.", hint)
        if (again := text.find(old, at + 1)) >= 0:
            first, second = (text.count("\n", 0, each) + 1 for each in (at, again))
            raise ToolError(
                f"The old text is in the file {max(2, text.count(old))} times, first on line {first} and"
                f" then on line {second}. Nothing was changed.",
                "Call edit_file again, with the whole line that you mean as old and the changed line as new."
                " If lines are alike, add the line before.",
            )
        start, end = self._position(text, at), self._position(text, at + len(old))
        # The new lines end as the replaced ones did, and any further ones as the line that they are on.
        near = _LINE_END.search(self._text, max(start, end - 2 * old.endswith("\n")))
        further = near[0] if near else self._usual_line_end() or "\n"
        ends = chain(_LINE_END.findall(self._text, start, end), repeat(further))
        return self._encoded(self._text[:start] + _LINE_END.sub(lambda _: next(ends), new) + self._text[end:])

    def _position(self, unified: str, at: int) -> int:
        """Where a position in the text with unified line ends lies in the real text."""
        line = unified.count("\n", 0, at)
        if not line:
            return at
        column = at - unified.rfind("\n", 0, at) - 1
        return next(islice(_LINE_END.finditer(self._text), line - 1, None)).end() + column

    def _usual_line_end(self) -> str:
        pairs = self._text.count("\r\n")
        counts = {"": 0, "\n": self._text.count("\n") - pairs, "\r\n": pairs}
        counts["\r"] = self._text.count("\r") - pairs
        return max(counts, key=counts.__getitem__)

    def _encoded(self, text: str) -> bytes:
        if text.count(REMOVED) > self._text.count(REMOVED):
            raise ToolError(
                f"{REMOVED} stands for a real secret, and is not written to files. Nothing was written.",
                "Use edit_file on the parts around the secret.",
            )
        name = self.encoding.name
        try:
            return self._mark + text.encode(name)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file is in {name}, which has no {text[error.start]!r}. Nothing was written.",
                "Spell it another way, or write a new file, which will be UTF-8.",
            ) from None


def _unified(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def check_writable(text: str) -> None:
    """Refuse bad text before anything on disk changes."""
    if not is_plain_text(text):
        raise ToolError("The text holds a NUL or half of a surrogate pair.", "Write plain text only.")
    if len(text) > MAX_WRITE:
        raise ToolError(f"The text is too large: the limit is {MAX_WRITE:,} characters.")
