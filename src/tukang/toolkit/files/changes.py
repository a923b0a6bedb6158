"""What a write keeps in the journal, so that it can be reconciled after a crash, and undone."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any, BinaryIO

import msgspec
from msgspec.structs import replace

from tukang.confidential import scrub
from tukang.confidential.private_keys import MAX_KEY
from tukang.core.context import Context
from tukang.core.decision import Decision
from tukang.errors import ToolError, UnknownOutcomeError
from tukang.toolkit.files.encoding import Encoding
from tukang.toolkit.files.root import Draft, Root, digest, is_secret
from tukang.toolkit.files.text import MAX_WRITTEN, Document

MAX_KEPT = 1_000_000
_STEP = 1 << 16
_SECRET = "the text that it replaced may hold a secret"
_LARGE = f"the text that it replaced is over {MAX_KEPT:,} characters"


class Patch(msgspec.Struct, frozen=True):
    """The old text was the new one, with `text` between its first `head` and last `tail` characters."""

    encoding: str
    head: int
    tail: int
    text: str
    check: str

    def applied_to(self, content: bytes) -> bytes:
        if digest(self.text.encode()) != self.check:  # The journal scrubs what it stores.
            raise _not_kept(_SECRET)
        text = content.decode(self.encoding)
        return (text[: self.head] + self.text + text[len(text) - self.tail :]).encode(self.encoding)


class Change(msgspec.Struct, frozen=True, omit_defaults=True):
    path: str
    draft: str
    after: str
    mode: int
    old_mode: int | None
    """None if the file is new."""
    new_folders: int = 0
    patch: Patch | None = None
    why_no_patch: str = ""
    disk_failed: bool = False


class Changes:
    """Writes to the files of one root."""

    def __init__(self, root: Root, legacy: str | None) -> None:
        self._root, self._legacy = root, legacy

    def make(
        self,
        path: str,
        change: Callable[[Document], bytes],
        context: Context,
        *,
        create: bool,
        may_read: Callable[[str], bool],
    ) -> Encoding:
        kept: list[Change] = []
        encoding = Encoding("utf-8")

        def changed(file: BinaryIO | None) -> bytes:
            nonlocal encoding
            document = Document(file, self._legacy)
            encoding = document.encoding
            return change(document)

        def keep(draft: Draft) -> None:
            if context.host:
                kept.append(_described(draft, encoding.name, may_read))
                context.keep_sync(_encoded(kept[0]))

        try:
            self._root.rewrite(path, changed, create=create, state=context.approved_state, when_ready=keep)
        except UnknownOutcomeError:
            for each in kept:  # The new content can be read, but that does not prove it is on the disk.
                context.keep_sync(_encoded(replace(each, disk_failed=True)))
            raise
        return encoding

    def reconcile(self, _: dict[str, Any], context: Context) -> Decision | None:
        """The old content proves nothing, since somebody may have put it back. A draft still there does."""
        if context.kept is None:
            return None
        if not context.kept:
            return Decision("approve", reason="It stopped before it wrote.")
        change = msgspec.json.decode(context.kept, type=Change)
        try:
            if change.disk_failed:
                return None
            if self._root.discard(change.path, change.draft):
                return Decision("approve", reason="The new content was never put in place.")
            with self._root.open(change.path) as file:
                is_there = digest(file.read(MAX_WRITTEN + 1)) == change.after
        except ToolError:
            return None
        return Decision("confirm", reason="The file holds the new content.") if is_there else None

    def undo(self, _: dict[str, Any], __: Any, context: Context) -> str:
        if not context.kept:
            raise _not_kept("the call left no record")
        change = msgspec.json.decode(context.kept, type=Change)

        def restored(content: bytes, mode: int) -> bytes | None:
            if (digest(content), mode) != (change.after, change.mode):
                raise ToolError(f"{change.path!r} has changed since, so it is left as it is.")
            if change.why_no_patch:
                raise _not_kept(change.why_no_patch)
            return change.patch.applied_to(content) if change.patch else None

        self._root.restore(change.path, restored, change.old_mode, change.new_folders)
        return f"{'Restored' if change.patch else 'Removed'} {change.path}."


def _not_kept(why: str) -> ToolError:
    return ToolError(
        f"The old content was not kept: {why}.", "Restore the file yourself, and skip this call."
    )


def _encoded(change: Change) -> str:
    return msgspec.json.encode(change).decode()


def _described(draft: Draft, encoding: str, may_read: Callable[[str], bool]) -> Change:
    path = draft.path.as_posix()
    change = Change(path, draft.name, digest(draft.after), draft.mode, draft.old_mode, draft.new_folders)
    if draft.before is None:
        return change
    if any(map(is_secret, draft.path.parts)):
        return replace(change, why_no_patch=_SECRET)
    if not may_read(path):  # Whoever sees the run would see it.
        return replace(change, why_no_patch="the policy restricts reading it")
    patch = _patch(draft.before, draft.after, encoding)
    return replace(change, why_no_patch=patch) if isinstance(patch, str) else replace(change, patch=patch)


def _patch(before: bytes, after: bytes, encoding: str) -> Patch | str:
    """Or why there can be none."""
    old, new = before.decode(encoding), after.decode(encoding)
    most = min(len(old), len(new))
    head = _shared(most, lambda start, end: old[start:end] == new[start:end])
    tail = _shared(most - head, lambda start, end: old[-end : -start or None] == new[-end : -start or None])
    text = old[head : (end := len(old) - tail)]
    if len(text) > MAX_KEPT or len(msgspec.json.encode(text).decode()) > 1.9 * MAX_KEPT:
        return _LARGE
    # A part of a secret is only recognised with what surrounds it.
    left, right = old[max(0, head - MAX_KEY) : head], old[end : end + MAX_KEY]
    whole = left + text + right
    if text and (shown := scrub(whole)) != whole and shown != scrub(left) + text + scrub(right):
        return _SECRET
    return Patch(encoding, head, tail, text, digest(text.encode()))


def _shared(most: int, is_same: Callable[[int, int], bool]) -> int:
    """The length of the run that two texts share. Slices compare far quicker than characters in a loop."""
    for start in range(0, most, _STEP):
        if not is_same(start, end := min(start + _STEP, most)):
            return start + bisect_left(range(start + 1, end), True, key=lambda at: not is_same(start, at))
    return most
