"""Finds the lines of private keys in PEM, OpenSSH and PGP form.

A key is long runs of base64 close to its first or last line. What lies between the runs does not matter,
so it is found in JSON, in quoted or numbered lines, and with either end cut off.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from tukang.confidential.keys import is_placeholder

type Span = tuple[int, int]

_MARKER = r"-- ?(BEGIN|END) [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)? ?--"
# Some JSON writers escape "/", "+" and "=". Any other escape is stepped over.
_RUN = r"((?:[A-Za-z0-9+/=]++|\\++(?:/|u00(?:2[bBfF]|3[dD])))++)|\\++(?:u[0-9a-fA-F]{4}|[bfnrt])?"
_LINE_BREAK = r"-*+(?:\s|\\++[nrt])*+"
_NOT_BASE64 = r"[\d+eE]+|/+|true|false|null"
_LINE, _SHORT_LINE = 40, 16
_MAX_GAP = 200  # room for headers such as Proc-Type and Comment
MAX_KEY = 20_000


def private_key_lines(text: str) -> Iterator[Span]:
    if "PRIVATE KEY" not in text:
        return
    for before, after in pairwise(chain([None], re.finditer(_MARKER, text), [None])):
        start, end = before.end() if before else 0, after.start() if after else len(text)
        closed = after is not None and after[1] == "END"
        lines = list(_from_top(text, start, end)) if before and before[1] == "BEGIN" else []
        if closed and not (lines and end - lines[-1][1] <= _MAX_GAP):
            lines += _from_bottom(text, lines[-1][1] if lines else start, end)
        if closed and lines and end - lines[-1][1] <= _MAX_GAP:
            lines += _runs(text, lines[-1][1], end)  # the last line is short, and so is a checksum
        yield from lines


def _runs(text: str, start: int, end: int) -> Iterable[Span]:
    for found in re.compile(_RUN).finditer(text, start, end):
        if found[1] and not re.fullmatch(_NOT_BASE64, found[1]) and not is_placeholder(found[1]):
            yield found.span()


def _from_top(text: str, reached: int, end: int) -> Iterator[Span]:
    for start, stop in _runs(text, reached, end):
        if start - reached > _MAX_GAP:
            return
        size = stop - start
        if size >= _LINE or (size >= _SHORT_LINE and re.fullmatch(_LINE_BREAK, text[reached:start])):
            yield start, stop
            reached = stop


def _from_bottom(text: str, top: int, reached: int) -> list[Span]:
    runs = list(_runs(text, max(top, reached - MAX_KEY), reached))
    if reached - MAX_KEY > top:
        del runs[:1]  # it may start inside an escape
    lines = []
    for start, stop in reversed(runs):
        if reached - stop > _MAX_GAP:
            break
        if stop - start >= _LINE:
            lines.append((start, stop))
            reached = start
    return lines[::-1]
