"""What changes between two versions of a text, for a person to read."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tukang.confidential import REMOVED, scrub
from tukang.toolkit.files.matching_lines import matching_lines

_CONTEXT = 3


class _Change(NamedTuple):
    old: range
    new: range


def diff(before: list[str], after: list[str]) -> str:
    """The hunks of a unified diff, without secrets. A line in which only a secret changes is among them."""
    hunks: list[list[_Change]] = []
    for change in _changes(before, after):
        if not hunks or change.old.start - hunks[-1][-1].old.stop > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1].append(change)
    old, new = _scrubbed(before), _scrubbed(after)
    return "\n".join(line for hunk in hunks for line in _written(hunk, old, new))


def _changes(old: list[str], new: list[str]) -> Iterator[_Change]:
    for (x, y), (next_x, next_y) in pairwise([(-1, -1), *matching_lines(old, new), (len(old), len(new))]):
        if next_x - x > 1 or next_y - y > 1:
            yield _Change(range(x + 1, next_x), range(y + 1, next_y))


def _scrubbed(lines: list[str]) -> list[str]:
    """Line for line. The text is scrubbed whole, since a hunk may hold only the middle of a private key."""
    clean = scrub("\n".join(lines)).split("\n")
    if len(clean) == len(lines):
        return clean
    shown = list(lines)
    for change in _changes(lines, clean):
        left = [clean[at] for at in change.new]
        for place, at in enumerate(change.old):
            shown[at] = left[place] if place < len(left) else REMOVED
    return shown


def _written(hunk: list[_Change], old: list[str], new: list[str]) -> Iterator[str]:
    lead, trail = min(_CONTEXT, hunk[0].old.start), min(_CONTEXT, len(old) - hunk[-1].old.stop)
    at, end = hunk[0].old.start - lead, hunk[-1].old.stop + trail
    yield f"@@ -{_span(at, end)} +{_span(hunk[0].new.start - lead, hunk[-1].new.stop + trail)} @@"
    for change in hunk:
        yield from (f" {line}" for line in old[at : change.old.start])
        yield from (f"-{old[place]}" for place in change.old)
        yield from (f"+{new[place]}" for place in change.new)
        at = change.old.stop
    yield from (f" {line}" for line in old[at:end])


def _span(start: int, stop: int) -> str:
    return f"{start + (stop > start)},{stop - start}"
