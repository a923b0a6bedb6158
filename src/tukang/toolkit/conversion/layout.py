"""Sets the words of a page as lines of text, so that what stands in one column is printed in one."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_MAX_INDENT = 400


class Piece(NamedTuple):
    text: str
    left: float
    right: float
    baseline: float
    height: float
    position: int
    """Where it comes in the order of reading."""


class Cell(NamedTuple):
    text: str
    left: int
    right: int


type Line = list[Cell]


def laid_out(pieces: list[Piece]) -> str:
    lines = list(_prose_in_order([list(_cells(line)) for line in _lines(pieces)]))
    places = _places(lines, unit=sorted(piece.height for piece in pieces)[len(pieces) // 2] * 0.45)
    lefts = Counter(cell.left for line in lines for cell in line)
    rights = Counter(cell.right for line in lines for cell in line)
    printed = []
    for line in lines:
        text, reached = "", 0
        for cell in line:
            start, width = places[cell.left], _width(cell.text)
            if rights[cell.right] > lefts[cell.left] and (len(line) > 1 or width < 20):
                start = max(start, places[cell.right] - width)
            gap = max(start - reached, 2 if text else 0)
            text, reached = text + " " * gap + cell.text, reached + gap + width
        printed.append(text)
    return "\n".join(printed)


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _lines(pieces: list[Piece]) -> Iterator[list[Piece]]:
    """From the top down. A raised or lowered piece stays in its line."""
    ordered = sorted(pieces, key=lambda piece: -piece.baseline)
    line: list[Piece] = []
    tallest = ordered[0]
    for piece in ordered:
        drop = tallest.baseline - piece.baseline
        if drop > 0.5 * max(piece.height, tallest.height) or drop > min(piece.height, tallest.height):
            yield line
            line, tallest = [], piece
        elif piece.height > tallest.height:
            tallest = piece
        line.append(piece)
    yield line


def _cells(line: list[Piece]) -> Iterator[Cell]:
    """A wide gap ends a cell. Texts that are printed over each other stay whole, each in its own."""
    phrases: list[list[Piece]] = []
    for piece in sorted(line, key=lambda piece: piece.position):
        if phrases and (_follows(phrases[-1][-1], piece) or _same_phrase_backwards(phrases[-1][-1], piece)):
            phrases[-1].append(piece)
        else:
            phrases.append([piece])
    cells: list[list[Piece]] = []
    for phrase in sorted(phrases, key=lambda phrase: min(piece.left for piece in phrase)):
        if cells and _follows(cells[-1][-1], phrase[0]):
            cells[-1] += phrase
        else:
            cells.append(phrase)
    for cell in cells:
        left, right = round(min(piece.left for piece in cell)), round(max(piece.right for piece in cell))
        yield Cell(_joined(cell), left, max(right, left + 1))


def _follows(before: Piece, piece: Piece) -> bool:
    gap = (piece.left - before.right) / max(before.height, piece.height)
    if piece.position == before.position + 1 and piece.left >= before.left and gap < 0:
        return True  # a ligature's letters share one box
    if not 0 <= piece.position - before.position - len(before.text) <= 2:
        return -0.3 < gap < 0.4  # drawn apart, as two columns are
    return (
        -0.3 < gap < (0.6 if re.fullmatch(r"[\d)%][\d(+\u2212-]", before.text[-1] + piece.text[0]) else 0.9)
    )


def _same_phrase_backwards(before: Piece, piece: Piece) -> bool:
    near = -piece.height < before.left - piece.right < piece.height * (1 + 4 * before.text.isdigit())
    return near and _RIGHT_TO_LEFT.search(before.text + piece.text) is not None


def _joined(cell: list[Piece]) -> str:
    text, base, mark = cell[0].text, cell[0], ""
    gaps = [b.left - a.right for a, b in pairwise(cell) if (a.text + b.text).isdigit()]
    tracking = max(min(gaps, default=0), 0)
    for before, piece in pairwise(cell):
        height = max(base.height, piece.height)
        rise = (piece.baseline - base.baseline) / height
        was, mark = mark, "^" if rise > 0.15 else "_" if rise < -0.08 else ""
        if piece.text == "*":  # set lower than the line in some fonts
            mark = was
        if _is_spaced(before, piece, height, tracking):
            text += " "
            if piece.height > 0.9 * base.height:
                base, mark = piece, ""
            text += mark if mark != was else ""
        elif mark and piece.height > 1.1 * base.height:  # the small piece came first, as a footnote's does
            text, base, mark = text + " ", piece, ""
        elif mark != was:
            text += mark or " " * piece.text[0].isalnum()
        text += piece.text
    return text


def _is_spaced(before: Piece, piece: Piece, height: float, tracking: float) -> bool:
    """PDFium puts spaces around a raised digit and between digits set wide, and none between tight cells."""
    gap = abs(piece.left - before.right)
    touches = piece.position == before.position + len(before.text)
    if (before.text + piece.text).isdigit() and piece.left > before.right:
        return gap - tracking > 0.09 * height or (not touches and gap > 0.19 * height)
    return not touches and (gap > 0.12 * height or min(len(before.text), len(piece.text)) > 1)


def _prose_in_order(lines: list[Line]) -> Iterator[Line]:
    """Two columns of running text are given one after the other."""
    margin = min(line[0].left for line in lines)
    middle = (margin + max(line[-1].right for line in lines)) / 2

    def is_halved(line: Line) -> bool:
        sides = [cell.left > middle for cell in line]
        return len(set(sides)) == len(sides) and not any(cell.left <= middle < cell.right for cell in line)

    for halved, group in groupby(lines, is_halved):
        run = list(group)
        halves = [[c for line in run for c in line if (c.left > middle) == side] for side in (False, True)]
        if halved and all(map(_is_prose, halves)):
            yield from ([Cell(cell.text, margin, margin + 1)] for half in halves for cell in half)
        else:
            yield from run


def _is_prose(cells: list[Cell]) -> bool:
    """Full lines, many of which go on with a sentence. The cells of a table start anew."""
    full = sum(cell.text.count(" ") >= 4 for cell in cells)
    return full >= max(4, 0.7 * len(cells)) and sum(cell.text[0].islower() for cell in cells) > 0.4 * full


def _places(lines: list[Line], unit: float) -> dict[int, int]:
    """The column of text for each edge of a cell: to scale, but further right where a text needs room."""
    room: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for line in lines:
        for before, cell in pairwise(line):
            room[cell.left].append((before.right, 2))
        for cell in line if len(line) > 1 else ():
            room[cell.right].append((cell.left, _width(cell.text)))
    edges = sorted({edge for line in lines for cell in line for edge in (cell.left, cell.right)})
    places: dict[int, int] = {}
    place = 0
    for edge in edges:
        needed = (places[other] + size for other, size in room[edge] if other in places)
        places[edge] = place = max(place, min(round((edge - edges[0]) / unit), _MAX_INDENT), *needed)
    return places
