import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tukang import Agent, Policy, deny
from tukang.testing import ScriptedModel, call
from tukang.toolkit import Files
from tukang.toolkit.files.changes import MAX_KEPT, _patch

KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
WRITE = call("write_file", path="a", content="new\n")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a"


def done(folder, *steps, policy=None, **options):
    """What the run kept, and a function that undoes it."""
    agent = Agent(ScriptedModel(*steps, "end"), [Files(folder, write=True, **options)], policy=policy)
    run = agent.run_sync("go")
    assert {each.status for each in run.effects} == {"done"}
    return "".join(each.text for each in run.events if each.type == "kept"), lambda: agent.undo_sync(run.id)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_bytes_and_mode_come_back_through_several_changes(tmp_path, file, encoding):
    file.write_bytes(before := "one\r\ncafé 😀\nthree\rend".encode(encoding))
    file.chmod(0o2750)
    _, undo = done(tmp_path, call("edit_file", path="a", old="😀\nthree", new="😁"), WRITE, WRITE)
    assert undo().status == "undone"
    assert (file.read_bytes(), file.stat().st_mode & 0o7777, os.listdir(tmp_path)) == (before, 0o2750, ["a"])


@given(st.text("ab\r\né😀\ufeff"), st.text("ab\r\né😀\ufeff"), st.sampled_from([0, 65_535, 65_536]))
def test_a_patch_gives_back_the_old_bytes(old, new, padding):
    before, after = (("a" * padding + text + "b" * padding).encode() for text in (old, new))
    patch = _patch(before, after, "utf-8")
    assert patch.applied_to(after) == before and len(patch.text) <= len(old)


def test_a_new_file_goes_with_the_folders_made_for_it_and_an_empty_one_stays(tmp_path, file):
    file.touch()
    (tmp_path / "old").mkdir()
    _, undo = done(tmp_path, WRITE, call("write_file", path="old/x/y/b", content="b"))
    assert undo().status == "undone"
    assert (sorted(each.name for each in tmp_path.rglob("*")), file.read_bytes()) == (["a", "old"], b"")


def swap_for_a_link(file):
    file.symlink_to(file.rename(file.with_name("b")))


@pytest.mark.parametrize("is_new", [True, False])
@pytest.mark.parametrize(
    ("since", "reason"),
    [
        (lambda file: file.write_text("theirs"), "has changed since"),
        (lambda file: file.chmod(0o700), "has changed since"),
        (lambda file: os.link(file, file.with_name("b")), "hard link"),
        (swap_for_a_link, "another file"),
    ],
)
def test_a_file_that_has_changed_since_is_left(tmp_path, file, is_new, since, reason):
    if not is_new:
        file.write_text("old\n")
    _, undo = done(tmp_path, WRITE)
    since(file)
    left = file.read_bytes()
    assert reason in undo().error and file.read_bytes() == left


def test_an_edit_keeps_only_what_it_replaced_even_beside_a_secret(tmp_path, file):
    file.write_text(before := "filler\n" * 300_000 + f"token {KEY}\nport 80\n" + "filler\n" * 1000)
    kept, undo = done(tmp_path, call("edit_file", path="a", old="port 80", new="port 443"))
    assert len(kept) < 400 and undo().status == "undone" and file.read_text() == before


@pytest.mark.parametrize(
    ("name", "before", "after", "options", "reason"),
    [
        ("a", f"token {KEY}\n".encode(), "new", {}, "secret"),
        ("a", f"token {KEY}\n".encode("utf-16"), "new", {}, "secret"),
        ("a", f"token {KEY}\n".encode(), "token ghp_\n", {}, "secret"),
        (".env", f"PIN={KEY[4:12]}".encode(), "new", {"allow_secrets": True}, "secret"),
        ("a", KEY[4:12].encode(), "new", {"policy": Policy(deny("read_file", path="a"))}, "restricts"),
        ("a", b"x" * (MAX_KEPT + 1), "new", {}, "is over"),
        ("a", b"\1" * (MAX_KEPT // 2), "new", {}, "is over"),
    ],
    ids=["key", "utf-16", "part of a key", "name", "policy", "large", "large when escaped"],
)
def test_what_must_not_be_kept_is_written_but_not_undone(tmp_path, name, before, after, options, reason):
    (file := tmp_path / name).write_bytes(before)
    kept, undo = done(tmp_path, call("write_file", path=name, content=after), **options)
    written = file.read_bytes()
    assert KEY[4:12] not in kept and len(kept) < 400
    assert reason in undo().error and file.read_bytes() == written != before
