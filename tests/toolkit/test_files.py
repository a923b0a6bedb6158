import io
import os
import re
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tukang import Context, UnknownOutcomeError
from tukang.confidential import REMOVED, scrub
from tukang.errors import ToolError
from tukang.toolkit import Files
from tukang.toolkit.files.text import MAX_READ, Document, find_lines, read_lines

FORMS = [
    (mark, encoding, end)
    for mark, encoding in [("", "utf-8"), *(("\ufeff", f"utf-{n}") for n in ("8", "16le", "16be", "32le"))]
    for end in ("\n", "\r\n", "\r")
]


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path, write=True)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a.txt"


@pytest.mark.parametrize(("mark", "encoding", "end"), FORMS)
def test_every_form_reads_the_same_and_is_kept(files, file, mark, encoding, end):
    def saved(text):
        return (mark + text.replace("\n", end)).encode(encoding)

    file.write_bytes(saved("one\ncafé 😀\nthree\n"))
    file.chmod(0o750)
    assert files.read_file("a.txt") == "one\ncafé 😀\nthree\n"
    assert files.read_file("a.txt", 2, 2) == "café 😀\n"
    assert files.search_files("CAFÉ") == "a.txt:2: café 😀"

    files.edit_file("a.txt", "😀\nthree", "\n3\n4")
    assert file.read_bytes() == saved("one\ncafé \n3\n4\n")
    files.write_file("a.txt", "new\r\né\n")
    assert file.read_bytes() == saved("new\né\n")
    assert file.stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("x".encode("utf-16le"), "UTF-16 without"),
        (b"\x7fELF\2\1\0\0x", "binary"),
    ],
)
def test_other_content_is_named_and_left_alone(files, file, data, cause):
    file.write_bytes(data)
    for call in (files.read_file, lambda p: files.edit_file(p, "x", "y"), lambda p: files.write_file(p, "y")):
        with pytest.raises(ToolError, match=cause):
            call("a.txt")
    assert re.search(r"Not searched.*a\.txt", files.search_files("x"))
    assert file.read_bytes() == data


def test_bad_requests_say_what_is_wrong(files, file):
    file.write_text("aaa\nb\nb")
    for cause, call in [
        ("ends at line 3", lambda: files.read_file("a.txt", 10**30)),
        ("count from 1", lambda: files.read_file("a.txt", 0)),
        ("count from 1", lambda: files.read_file("a.txt", 3, 2)),
        ("is a folder", lambda: files.read_file("")),
        ("is a folder", lambda: files.write_file(".", "x")),
        ("names a folder", lambda: files.write_file("new/", "x")),
        ("Not a directory", lambda: files.write_file("a.txt/b", "x")),
        ("does not exist", lambda: files.edit_file("new/b.txt", "a", "b")),
        ("surrogate", lambda: files.write_file("new/b.txt", "\ud800")),
        ("not in the file", lambda: files.edit_file("a.txt", "c", "d")),
        ("2 times", lambda: files.edit_file("a.txt", "b", "d")),
        ("2 times", lambda: files.edit_file("a.txt", "aa", "d")),
        ("empty", lambda: files.edit_file("a.txt", "", "d")),
        ("one line", lambda: files.search_files("")),
    ]:
        with pytest.raises(ToolError, match=cause):
            call()
    assert os.listdir(file.parent) == ["a.txt"]
    assert file.read_text() == "aaa\nb\nb"


lines = st.lists(st.tuples(st.text("abé", max_size=4), st.sampled_from(["\n", "\r\n"])), min_size=1)


@given(lines, st.integers(1, 9), st.data())
def test_ranges_and_matches_do_not_depend_on_chunk_size(lines, size, data):
    raw = "".join(map("".join, lines)).encode()
    pieces = [raw[at : at + size] for at in range(0, len(raw), size)]
    first = data.draw(st.integers(1, len(lines)))
    last = data.draw(st.none() | st.integers(first, len(lines) + 2))

    assert read_lines(iter(pieces), first, last) == "".join(
        f"{text}\n" for text, _ in lines[first - 1 : last]
    )
    assert list(find_lines(pieces, "AÉ")) == [(n, t) for n, (t, _) in enumerate(lines, 1) if "aé" in t]


@given(lines, lines, lines)
def test_an_edit_keeps_mixed_line_ends(before, middle, after):
    head, span, tail = ("".join(map("".join, part)) for part in (before, middle, after))
    old = f"<{span}>".replace("\r\n", "\n")
    assume("a" in old)
    edited = Document(io.BytesIO(f"{head}b<{span}>a{tail}".encode())).edited(old, old.replace("a", "xy"))
    assert edited.decode() == f"{head}b<{span.replace('a', 'xy')}>a{tail}"


def test_added_lines_end_as_their_neighbour():
    assert Document(io.BytesIO(b"a\nb\r\nc\n")).edited("b", "b\nB") == b"a\nb\r\nB\r\nc\n"


def test_a_long_file_is_read_in_pages(files, file):
    text = "".join(f"line {n}\n" for n in range(70_000))
    file.write_text(text, newline="\r\n")
    read, page = "", files.read_file("a.txt")
    while note := re.match(r"\[Only .* start_line=(\d+)\.\]\n", page):
        read, page = read + page[note.end() :], files.read_file("a.txt", int(note[1]))
    assert read
    assert read + page == text


def test_a_huge_line_takes_little_memory(files, file):
    file.write_text("€" * 10_000_000 + "needle" + "€" * 200_000 + "\nlast")
    tracemalloc.start()
    start, last, found = files.read_file("a.txt"), files.read_file("a.txt", 2), files.search_files("needle")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert start.startswith("[Line 1 is too long")
    assert len(start) < MAX_READ + 100
    assert last == "last"
    assert re.fullmatch("a.txt:1: …€+needle€+…", found)
    assert peak < 10_000_000


def test_lists_and_searches_say_when_they_are_cut(files, tmp_path, monkeypatch):
    for n in range(250):
        (tmp_path / f"{n}.txt").write_text("a" * 100)
    assert files.list_files().splitlines()[200:] == [
        "[Only the first 200 are shown. Give a subfolder or a pattern.]"
    ]
    assert files.list_files(pattern="**/24?.TXT").split() == [f"{n}.txt" for n in range(240, 250)]
    assert files.search_files("a").splitlines()[50].startswith("[Only the first 50")
    assert files.search_files("(a+)+b").startswith("[No line")

    monkeypatch.setattr("tukang.toolkit.files.toolset._SECONDS", -1)
    assert files.search_files("a").startswith("[Stopped")
    assert files.list_files().startswith("[Stopped")


def test_a_hidden_secret_is_not_overwritten_or_spelled_out(files, file):
    file.write_text(original := "url = postgres://app:hunter2hunter2@db/x\nport = 1\n")
    seen = scrub(files.read_file("a.txt"))
    with pytest.raises(ToolError, match="real secret"):
        files.write_file("a.txt", seen.replace("1", "2"))
    with pytest.raises(ToolError) as refusal:
        files.edit_file("a.txt", seen, "")
    assert REMOVED in refusal.value.hint
    assert files.search_files("app:hunt").startswith("[No line")

    files.edit_file("a.txt", "port = 1", "port = 2")
    assert file.read_text() == original.replace("= 1", "= 2")


def test_the_mask_is_not_written_to_a_new_file(files, tmp_path):
    with pytest.raises(ToolError, match="real secret"):
        files.write_file("new/b.txt", f"key = {REMOVED}")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("lines_before", [1000, 2**18 // 8 - 1, 2**18 // 8 - 10])
def test_no_line_of_a_private_key_is_read_or_found(files, file, lines_before):
    key = "-----BEGIN PRIVATE KEY-----\n" + f"{'Ab1/' * 16}\n" * 5 + "-----END PRIVATE KEY-----\n"
    file.write_text("padding\n" * lines_before + key + "after\n")
    assert files.read_file("a.txt", lines_before + 4, lines_before + 4) == f"{REMOVED}\n"
    assert files.search_files("Ab1/").startswith("[No line")
    assert files.search_files("after") == f"a.txt:{lines_before + 8}: after"


@pytest.mark.parametrize(("shown", "now"), [("a", "a b"), (None, "a"), (None, ""), ("a", None)])
def test_an_approval_holds_only_for_the_content_that_was_shown(files, file, shown, now):
    def put(text):
        file.unlink(missing_ok=True) if text is None else file.write_text(text)

    put(shown)
    context = Context(approved_state=files.write_file.state({"path": "a.txt"}))
    put(now)
    with pytest.raises(ToolError, match="has changed"):
        files.write_file("a.txt", "new", context)
    with pytest.raises(ToolError, match=r"has changed|does not exist"):
        files.edit_file("a.txt", "a", "new", context)
    assert (file.read_text() if file.exists() else None) == now
    put(shown)
    files.write_file("a.txt", "new", context)
    assert file.read_text() == "new"


def test_a_failure_after_the_rename_is_an_unknown_outcome(files, file, monkeypatch):
    def sync(descriptor):
        if os.path.isdir(descriptor):
            raise OSError(5, "Input/output error")

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(UnknownOutcomeError, match="was changed"):
        files.write_file("a.txt", "new")
    assert file.read_text() == "new"


def test_a_new_file_gets_its_folders(files, tmp_path):
    assert files.write_file("x/y/é.txt", "a\r\nb\n") == "Wrote x/y/é.txt."
    assert (tmp_path / "x/y/é.txt").read_bytes() == b"a\r\nb\n"
    files.write_file("empty.txt", "")
    assert files.read_file("empty.txt") == "[The file is empty.]"


def test_a_read_only_file_is_not_replaced(files, file):
    file.write_text("old")
    file.chmod(0o444)
    with pytest.raises(ToolError, match="read-only"):
        files.write_file("a.txt", "new")


def child(code, *arguments):
    opening = "import sys; from tukang.toolkit import Files; files = Files(sys.argv[1], write=True)\n"
    return subprocess.Popen([sys.executable, "-c", opening + code, *arguments], stdout=subprocess.PIPE)


def test_a_write_that_fails_halfway_leaves_the_old_file(file):
    file.write_text("old")
    code = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try: files.write_file("a.txt", "x" * 5000)
except Exception as error: print(error)
"""
    assert b"File too large" in child(code, file.parent).communicate()[0]
    assert [(path.name, path.read_text()) for path in file.parent.iterdir()] == [("a.txt", "old")]


def test_edits_from_threads_and_processes_lose_nothing(files, file):
    file.write_text("END")
    code = "print(flush=True)\nfor n in range(20): files.edit_file('a.txt', 'END', f'{n + 40} END')"
    with child(code, file.parent) as other, ThreadPoolExecutor(4) as pool:
        other.stdout.readline()
        list(pool.map(lambda n: files.edit_file("a.txt", "END", f"{n} END"), range(40)))
    assert sorted(map(int, file.read_text().split()[:-1])) == list(range(60))
