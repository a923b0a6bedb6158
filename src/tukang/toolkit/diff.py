"""What changes between two versions of a text, for a person to read."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from tukang.confidential import scrub

_CONTEXT = 3
_MAX_PAIRS = 1_000_000  # Matching lines is quadratic at best, so a larger change shows as one replacement.


def diff(before: list[str], after: list[str]) -> str:
    """The hunks of a unified diff, without secrets."""
    start = _shared(before, after)
    end = _shared(before[start:][::-1], after[start:][::-1])
    start, end = max(0, start - _CONTEXT), max(0, end - _CONTEXT)
    old, new = before[start : len(before) - end], after[start : len(after) - end]
    hunks: Sequence[Sequence[tuple[str, int, int, int, int]]] = [[("replace", 0, len(old), 0, len(new))]]
    if len(old) * len(new) <= _MAX_PAIRS:
        hunks = list(SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT))
    lines = []
    for hunk in hunks:
        (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = hunk[0], hunk[-1]
        old_range = _range(start + old_from, old_to - old_from)
        lines.append(f"@@ -{old_range} +{_range(start + new_from, new_to - new_from)} @@")
        for change, old_from, old_to, new_from, new_to in hunk:
            lines += [(" " if change == "equal" else "-") + line for line in old[old_from:old_to]]
            lines += [f"+{line}" for line in new[new_from:new_to] if change != "equal"]
    return scrub("\n".join(lines))


def _shared(one: list[str], other: list[str]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _range(first: int, count: int) -> str:
    return f"{first + bool(count)},{count}"
