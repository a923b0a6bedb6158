import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tukang.confidential import REMOVED, add_secret
from tukang.toolkit.files import matching_lines
from tukang.toolkit.files.diff import diff

LINES = st.lists(st.sampled_from("aabbcdefgh"), max_size=25)


def patched(before, changes):
    after, used = [], 0
    for line in changes.splitlines():
        if hunk := re.match(r"@@ -(\d+),(\d+) \+(\d+),(\d+) ", line):
            first = int(hunk[1]) - (hunk[2] != "0")
            after, used = after + before[used:first], first
            assert len(after) == int(hunk[3]) - (hunk[4] != "0")
            continue
        if line[0] != "+":
            assert before[used] == line[1:]
            used += 1
        if line[0] != "-":
            after.append(line[1:])
    return after + before[used:]


def changed(changes):
    return [line for line in changes.splitlines() if line[0] in "+-"]


def fewest_changes(old, new):
    row = list(range(len(new) + 1))
    for line in old:
        last, row = row, [row[0] + 1]
        for at, other in enumerate(new):
            row.append(last[at] if line == other else 1 + min(last[at + 1], row[-1]))
    return row[-1]


@settings(derandomize=True, max_examples=300)
@given(LINES, LINES)
def test_a_diff_leads_from_one_version_to_the_other_by_the_fewest_changes(old, new):
    assert patched(old, changes := diff(old, new)) == new
    assert len(changed(changes)) == fewest_changes(old, new)


@settings(derandomize=True, max_examples=300)
@given(LINES, LINES, st.integers(0, 20))
def test_a_diff_is_right_when_the_search_gives_up(old, new, steps):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching_lines, "_STEPS", steps)
        assert patched(old, diff(old, new)) == new


@pytest.mark.parametrize("length", [1_200, 100_000])
@pytest.mark.parametrize("kinds", [1, 2, 7, 10**6])
def test_two_changed_lines_far_apart_show_as_two(length, kinds):
    before = [f"line {number % kinds}" for number in range(length)]
    after = [*before[:5], "first", *before[6:-6], "last", *before[-5:]]
    assert patched(before, changes := diff(before, after)) == after
    assert sorted(changed(changes)) == ["+first", "+last", *sorted([f"-{before[5]}", f"-{before[-6]}"])]
    assert changes.count("@@ -") == 2


def test_thousands_of_scattered_changes_and_a_moved_block_show_as_themselves():
    before = [f"line {number}" if number % 3 else "}" for number in range(60_000)]
    after = [line for number, line in enumerate(before[3000:] + before[:3000]) if number % 30]
    assert patched(before, changes := diff(before, after)) == after
    assert len(changed(changes)) <= 2 * 3000 + 2000


def test_a_diff_too_large_to_match_is_still_right():
    before, after = (random.Random(seed).choices("abcdefg", k=50_000) for seed in (1, 2))
    assert patched(before, diff(before, after)) == after


def test_a_change_inside_a_secret_of_many_lines_is_shown_and_the_secret_is_not():
    body = [f"s3cret-line-{number}" for number in range(20)]
    other = [*body[:10], "s3cret-other", *body[11:]]
    for lines in (body, other):
        add_secret("\n".join(lines))
    changes = diff(["a", *body, "b"], ["a", *other, "c"])
    assert changed(changes) == [f"-{REMOVED}", f"+{REMOVED}", "-b", "+c"] and "s3cret" not in changes
