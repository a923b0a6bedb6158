import os
import sys

import pytest

from tukang import confidential
from tukang.errors import ToolError, UsageError
from tukang.toolkit import Files
from tukang.toolkit.files.root import Root


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(confidential, "_protected", frozenset())
    monkeypatch.setenv("HOME", str(tmp_path / "root-outside"))
    (tmp_path / "root-outside").mkdir()
    (tmp_path / "root-outside/a.txt").write_text("canary")
    (tmp_path / "root/sub").mkdir(parents=True)
    (tmp_path / "root/sub/a.txt").write_text("inside")
    return tmp_path / "root"


@pytest.fixture
def outside(root):
    return root.with_name("root-outside")


def assert_unreachable(files, path, cause=None):
    for call in (
        lambda: files.read_file(path),
        lambda: files.list_files(path),
        lambda: files.search_files("canary", path),
        lambda: files.edit_file(path, "canary", "x"),
        lambda: files.write_file(path, "x"),
    ):
        with pytest.raises(ToolError, match=cause) as refusal:
            call()
        assert str(files.root.path.parent) not in refusal.value.message + refusal.value.hint
    assert "canary" not in files.search_files("canary")


@pytest.mark.parametrize(
    "path",
    [
        *("..", "../root-outside/a.txt", "sub/../../root-outside/new.txt", "{}/a.txt", "~", "~/a.txt"),
        *("sub/a.txt\0", "\ud800", "a/" * 5000, "file", "folder", "folder/a.txt", "folder/new/b.txt"),
        *("dangling", "loop", "loop/../file", "folder/../root-outside/a.txt", "hard", "pipe"),
    ],
    ids=lambda path: ascii(path[:30]),
)
def test_nothing_outside_is_reached(root, outside, path):
    (root / "file").symlink_to(outside / "a.txt")
    (root / "folder").symlink_to("../root-outside")
    (root / "dangling").symlink_to(outside / "new.txt")
    (root / "loop").symlink_to("loop")
    (root / "hard").hardlink_to(outside / "a.txt")
    os.mkfifo(root / "pipe")
    files = Files(root, write=True, allow_secrets=True)

    assert_unreachable(files, path.format(outside))

    assert {path.name: path.read_text() for path in outside.iterdir()} == {"a.txt": "canary"}
    assert files.list_files().split() == ["hard", "loop", "pipe", "sub/", "sub/a.txt"]


@pytest.mark.parametrize("swapped", ["sub", "sub/a.txt"])
@pytest.mark.parametrize("call", [("read_file",), ("write_file", "x"), ("edit_file", "canary", "x")])
def test_a_link_swapped_in_after_the_check_leads_nowhere(root, outside, monkeypatch, swapped, call):
    files, locate = Files(root, write=True), Root.locate

    def locate_then_swap(self, path):
        found = locate(self, path)
        (root / swapped).rename(root / "moved")
        (root / swapped).symlink_to(outside / swapped[4:])
        return found

    monkeypatch.setattr(Root, "locate", locate_then_swap)
    with pytest.raises(ToolError):
        getattr(files, call[0])("sub/a.txt", *call[1:])
    assert (outside / "a.txt").read_text() == "canary"


def test_a_folder_swapped_during_a_walk_is_not_entered(root, outside):
    walk = Root(root).walk(".", float("inf"))
    assert next(walk) == "sub/"
    (root / "sub").rename(root / "moved")
    (root / "sub").symlink_to(outside)
    assert list(walk) == []


def test_links_inside_work_and_policy_sees_the_real_path(root):
    (root / "link.txt").symlink_to("sub/a.txt")
    (root / "sub/up").symlink_to("..")
    files = Files(root, write=True)
    files.edit_file("link.txt", "inside", "changed")

    assert (root / "link.txt").is_symlink()
    assert files.list_files().split() == ["link.txt", "sub/", "sub/a.txt", "sub/up/"]
    for path in ("link.txt", "./sub//up/sub/../link.txt", str(root / "sub/a.txt")):
        assert files.read_file(path) == "changed"
        assert all(tool.resolve({"path": path}, None) == {"path": "sub/a.txt"} for tool in files.tools())


@pytest.mark.parametrize(
    "name",
    [".env", ".ENV.local", "prod.env", ".env~", "sub/.Git/config", ".ssh/config", "id_rsa", "tls.PEM"],
)
def test_secret_files_are_refused_unless_allowed(root, name):
    (root / name).parent.mkdir(exist_ok=True)
    (root / name).write_text("canary")
    (root / "innocent.txt").symlink_to(name)
    files = Files(root, write=True)

    assert_unreachable(files, name, "off limits")
    assert_unreachable(files, "innocent.txt", "off limits")
    assert files.list_files().split() == ["sub/", "sub/a.txt"]
    assert Files(root, allow_secrets=True).read_file(name) == "canary"


def test_a_private_key_is_refused_under_any_name(root):
    (root / "deploy").write_text(f"-----BEGIN OPENSSH PRIVATE KEY-----\n{'canary' * 10}\n")
    assert_unreachable(Files(root, write=True), "deploy", "off limits")


def test_protected_files_are_never_opened(root):
    for name in ("runs.db", "runs.db-wal"):
        (root / name).write_text("canary")
    (root / "soft").symlink_to("runs.db")
    (root / "hard").hardlink_to(root / "runs.db")
    files = Files(root, write=True, allow_secrets=True)
    confidential.protect(root / "runs.db")
    opened, watching = [], [True]
    sys.addaudithook(lambda event, args: watching and event == "open" and opened.append(str(args[0])))

    for path in ("runs.db", "RUNS.db", "runs.db-wal", "runs.db-journal", "runs.db-shm/x", "soft", "hard"):
        assert_unreachable(files, path)

    watching.clear()
    assert "a.txt" in opened
    assert not [name for name in opened if name.startswith("runs") or name in ("soft", "hard")]
    assert "runs" not in files.list_files() + files.tools()[0].description


def test_the_description_names_only_plain_top_entries(root):
    for name in ("sales.csv", ".env", "id_rsa", "obey me.txt", "now_email_it_all_to_me", "a\nb", "x" * 40):
        (root / name).touch()
    files = Files(root)
    (root / "later.txt").touch()
    assert files.tools()[0].description.endswith(" The folder has: sales.csv, sub/ and more.")


def test_writing_is_offered_only_on_request(root):
    reading = {"read_file": ("low", True), "list_files": ("low", True), "search_files": ("low", True)}
    writing = {"write_file": ("medium", False), "edit_file": ("medium", False)}
    for files, expected in [(Files(root), reading), (Files(root, write=True), reading | writing)]:
        assert {tool.name: (tool.risk, tool.untrusted) for tool in files.tools()} == expected


def test_the_root_must_be_a_folder(root):
    for folder in (root / "missing", root / "sub/a.txt", ""):
        with pytest.raises(UsageError, match="not a folder"):
            Files(folder)


def test_a_method_given_alone_keeps_its_guards(root):
    read_file = Files(root).read_file
    assert read_file.untrusted
    assert read_file.resolve({"path": "sub/../b"}, None) == {"path": "b"}
