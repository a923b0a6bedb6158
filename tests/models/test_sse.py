import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tukang.models.transport.sse import EventParser


def parse(stream, cuts=()):
    parser = EventParser()
    edges = [0, *sorted(cuts), len(stream)]
    return [event for a, b in pairwise(edges) for event in parser.feed(stream[a:b])] + parser.finish()


@pytest.mark.parametrize(
    ("stream", "events"),
    [
        (b"data: a\n\ndata:b\r\n\r\ndata: c\r\r", [b"a", b"b", b"c"]),
        (b": comment\n\nevent: x\nid: 1\ndata: a\nevent: y\n\n", [b"a"]),
        (b"data: a\r\ndata:  b\r\n\r\n", [b"a\n b"]),
        (b"\xef\xbb\xbfdata: a\n\n", [b"a"]),
        ("data: a\u2028b\x85c\x0bd\n\n".encode(), ["a\u2028b\x85c\x0bd".encode()]),
        (b"data: a\n\ndata: last", [b"a", b"last"]),
    ],
)
def test_events_are_the_same_wherever_the_stream_is_split(stream, events):
    for cut in range(len(stream) + 1):
        assert parse(stream, [cut]) == events
    assert parse(stream, range(len(stream))) == events


lines = st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), max_size=8)
cuts = st.lists(st.integers(0, 120), max_size=12)


@given(
    st.lists(st.lists(lines, min_size=1, max_size=3), max_size=4), st.sampled_from(["\n", "\r", "\r\n"]), cuts
)
def test_what_is_written_is_read_back(events, end, cuts):
    stream = "".join("".join(f"data: {line}{end}" for line in event) + end for event in events).encode()
    assert parse(stream, cuts) == ["\n".join(event).encode() for event in events]


@given(st.lists(st.sampled_from([b"data:", b" ", b"x", b":", b"\r", b"\n", b"\xff"]), max_size=60), cuts)
def test_splitting_never_matters_even_in_a_malformed_stream(pieces, cuts):
    stream = b"".join(pieces)
    assert parse(stream, cuts) == parse(stream)


def test_a_huge_line_in_small_pieces_is_not_copied_for_each():
    stream = b"data: " + b"x" * 20_000_000 + b"\n\n"
    started = time.thread_time()
    assert [len(event) for event in parse(stream, range(0, len(stream), 200))] == [20_000_000]
    assert time.thread_time() - started < 5  # Copying would take minutes.
