"""Which lines two versions of a text share, found in bounded time.

difflib is quadratic on large texts, and ignores lines that come often.
"""

from bisect import bisect_left
from collections import Counter
from itertools import pairwise

type Pairs = list[tuple[int, int]]

_STEPS = 600_000  # Enough to find the shortest of diffs up to 1,000 lines, which is all that a preview shows.
_STRIDE = 64


def matching_lines(old: list[str], new: list[str]) -> Pairs:
    """The positions in each of the lines that stay, in order."""
    start = _run(old, new, 0, 0)
    end = _run(old[start:][::-1], new[start:][::-1], 0, 0)
    old_places, new_places = range(start, len(old) - end), range(start, len(new) - end)
    # A line that only one side has cannot match, so the search need not pay for it.
    shared = {old[at] for at in old_places} & {new[at] for at in new_places}
    olds, news = (
        [at for at in old_places if old[at] in shared],
        [at for at in new_places if new[at] in shared],
    )
    a, b = [old[at] for at in olds], [new[at] for at in news]
    return [
        *((at, at) for at in range(start)),
        *((olds[x], news[y]) for x, y in _shortest(a, b, _STEPS) or _anchored(a, b)),
        *((len(old) - back, len(new) - back) for back in range(end, 0, -1)),
    ]


def _run(a: list[str], b: list[str], x: int, y: int) -> int:
    """How many lines are the same from there on."""
    length, most = 0, min(len(a) - x, len(b) - y)
    while length < most and a[x + length] == b[y + length]:
        length += 1
        while length % _STRIDE == 8 and length + _STRIDE <= most:
            if a[x + length : x + length + _STRIDE] != b[y + length : y + length + _STRIDE]:
                break
            length += _STRIDE
    return length


def _shortest(a: list[str], b: list[str], steps: int) -> Pairs:
    """Myers's algorithm. It gives nothing if it runs out of steps."""
    rounds = [{1: 0}]  # After each number of changes: the furthest x on each diagonal x - y.
    while steps > 0:
        last, reached, changes = rounds[-1], dict[int, int](), len(rounds) - 1
        for diagonal in range(-changes, changes + 1, 2):
            x = max(last.get(diagonal + 1, -1), last.get(diagonal - 1, -2) + 1)
            length = _run(a, b, x, x - diagonal)
            reached[diagonal] = x = x + length
            if x >= len(a) and x - diagonal >= len(b):
                return _traced(rounds, x, diagonal)
            steps -= 1 + length // _STRIDE
        rounds.append(reached)
    return []


def _traced(rounds: list[dict[int, int]], x: int, diagonal: int) -> Pairs:
    pairs: Pairs = []
    for last in reversed(rounds):
        by_adding, by_removing = last.get(diagonal + 1, -1), last.get(diagonal - 1, -2) + 1
        pairs += [(at, at - diagonal) for at in reversed(range(max(by_adding, by_removing), x))]
        diagonal += 1 if by_adding >= by_removing else -1
        x = last.get(diagonal, 0)
    return pairs[::-1]


def _anchored(a: list[str], b: list[str]) -> Pairs:
    """For many changes: matches the lines that each side has once, and then what lies between them."""
    in_a, in_b, places = Counter(a), Counter(b), {line: y for y, line in enumerate(b)}
    anchors = _longest_rising(
        [(x, places[line]) for x, line in enumerate(a) if in_a[line] == in_b[line] == 1]
    )
    pairs: Pairs = []
    for (x, y), (next_x, next_y) in pairwise([(-1, -1), *anchors, (len(a), len(b))]):
        if next_x - x > 1 and next_y - y > 1:
            steps = 1 + _STEPS * (next_x - x) // len(a)
            between = _shortest(a[x + 1 : next_x], b[y + 1 : next_y], steps) if anchors else []
            between = between or _in_step(a[x + 1 : next_x], b[y + 1 : next_y])
            pairs += [(x + 1 + i, y + 1 + j) for i, j in between]
        pairs.append((next_x, next_y))
    return pairs[:-1]


def _in_step(a: list[str], b: list[str]) -> Pairs:
    """The last resort, which is right where lines were only replaced."""
    return [(at, at) for at, (one, other) in enumerate(zip(a, b, strict=False)) if one == other]


def _longest_rising(pairs: Pairs) -> Pairs:
    ends: Pairs = []
    before: dict[tuple[int, int], Pairs] = {}
    for pair in pairs:
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        before[pair] = ends[length - 1 : length] if length else []
        ends[length : length + 1] = [pair]
    chain = ends[-1:]
    while chain and before[chain[-1]]:
        chain += before[chain[-1]]
    return chain[::-1]
