"""The `Files` toolset: read, list, search and, if allowed, change the text files in one folder."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from fnmatch import fnmatchcase
from io import BytesIO
from itertools import islice
from typing import Any, BinaryIO

from tukang.core.context import Context
from tukang.errors import ToolError, UsageError
from tukang.messages import Image
from tukang.support.options import check_switches
from tukang.toolkit.files.changes import Changes
from tukang.toolkit.files.diff import diff
from tukang.toolkit.files.documents import document_kind, document_text, picture, refuse_document
from tukang.toolkit.files.root import Root
from tukang.toolkit.files.text import (
    Document,
    check_writable,
    chunks,
    find_lines,
    folded,
    noted,
    read_lines,
    without_private_keys,
)
from tukang.tools import Preview, Tool, tool

_READING = ("read_file", "list_files", "search_files")
_WRITING = ("write_file", "edit_file")
_SECONDS = 10.0  # a thread cannot be stopped from outside, so each tool watches the clock
_MAX_LISTED = 200
_MAX_MATCHES = 50
_MAX_QUERY = 500
_MAX_NAMED = 20
_NO_RUN = Context()
# A description is trusted and file names are not, so it gets only names too short and plain to give orders.
_PLAIN_NAME = re.compile(r"(?=.{1,32}$)[A-Za-z0-9]+(?:[._-][A-Za-z0-9]+){0,3}/?")


class Files:
    """Tools for the text files in `root`. Nothing outside it can be reached.

    Args:
        root: The folder.
        write: Also offer `write_file` and `edit_file`.
        allow_secrets: Also reach files such as `.env`, private keys and `.git`.
        encoding: That of the files which are not Unicode, such as "cp1250". Without it, it is guessed.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        write: bool = False,
        allow_secrets: bool = False,
        encoding: str | None = None,
    ) -> None:
        check_switches(write=write, allow_secrets=allow_secrets)
        if encoding is not None and not _extends_ascii(encoding):
            raise UsageError(f'encoding must be one that extends ASCII, such as "cp1252", not {encoding!r}.')
        self._legacy = encoding
        self.root = Root(root, allow_secrets=allow_secrets)
        self._changes = Changes(self.root, encoding)
        self._write, self._allow_secrets = write, allow_secrets
        self._first_entries: list[str] = []
        with suppress(ToolError, TimeoutError):
            self._first_entries += islice(self.root.walk(".", time.monotonic() + 0.5), _MAX_LISTED)
        # The methods become tools, so that one given alone, as in tools=[files.read_file], keeps its guards.
        for name in (*_READING, *_WRITING):
            setattr(self, name, self._tool(name))

    def tools(self) -> Sequence[Tool[..., Any]]:
        """Offers the tools that read, and those that write if that is allowed."""
        about = (
            "Read a text, PDF, docx, xlsx or image file. Use it for questions about what a file says."
            + self._contents()
        )
        others = _READING[1:] + (_WRITING if self._write else ())
        return [self._tool("read_file", description=about), *(getattr(self, name) for name in others)]

    def read_file(self, path: str, start_line: int = 1, end_line: int | None = None) -> str | Image:
        """Read a file.

        Args:
            path: The file's name in the folder.
            start_line: The first line to read, from 1.
            end_line: The last line to read. Leave it out to read to the end.
        """
        if start_line < 1 or (end_line is not None and end_line < start_line):
            raise ToolError(
                "Lines count from 1, and end_line cannot be before start_line.",
                "Leave both out to read the whole file.",
            )
        notes: list[str] = []
        try:
            with self.root.open(path) as file:
                if image := picture(file):
                    return image
                with self._text_of(file, time.monotonic() + _SECONDS, notes) as source:
                    text = read_lines(source, start_line, end_line)
        except TimeoutError:
            raise ToolError(f"Line {start_line} was not reached in {_SECONDS:g} seconds.") from None
        if "\ufffd" in text:
            notes.append("Each \ufffd stands for bytes that are not valid text.")
        return noted(text or "[The file is empty.]", notes)

    def list_files(self, path: str = ".", pattern: str = "*") -> str:
        """List the names of files. Use it when you do not know which files exist.

        Args:
            path: The subfolder to list. Leave it out to list everything.
            pattern: Only names like this, such as *.csv.
        """
        if len(pattern) > _MAX_QUERY:
            raise ToolError(f"The pattern is over {_MAX_QUERY} characters.")
        glob = folded(pattern).replace("**/", "") or "*"
        names = (
            name
            for name in self._below(path, time.monotonic() + _SECONDS)
            if fnmatchcase(f"/{folded(name).rstrip('/')}", f"*/{glob}")
        )
        return _capped(names, _MAX_LISTED, "Give a subfolder or a pattern.") or "[No files found.]"

    def search_files(self, query: str, path: str = ".", context: Context = _NO_RUN) -> str:
        """Find the lines that contain a word. Use it when you do not know which file to read.

        Args:
            query: A word or exact phrase, in any letter case. Not a regular expression.
            path: The file or subfolder to search. Leave it out to search everything.
        """
        if not query.strip() or len(query) > _MAX_QUERY or "\n" in query:
            raise ToolError(f"The query must be one line of 1 to {_MAX_QUERY} characters.")
        skipped: list[str] = []
        withheld: list[str] = []
        matches = self._matches(query, path, context, skipped, withheld)
        found = _capped(matches, _MAX_MATCHES, "Give a path or a longer query.")
        found = found or "[No line contains exactly that text. Try one short word.]"
        if skipped:
            names = ", ".join(skipped[:5]) + (f" and {len(skipped) - 5} more" if skipped[5:] else "")
            found += f"\n[Not searched (binary, or not readable): {names}]"
        if withheld:
            found += f"\n[Files not searched, since the policy restricts reading them: {len(withheld)}]"
        return found

    def write_file(self, path: str, content: str, context: Context = _NO_RUN) -> str:
        """Create a text file, or replace all of one. To change a part of a file, use edit_file.

        Args:
            path: The file's name in the folder.
            content: The whole text of the file.
        """
        check_writable(content)
        refuse_document(self.root.locate(path))
        if path.endswith("/"):
            raise ToolError(f"{path!r} names a folder.", "Give a file's name. Its folders are made for you.")
        encoding = self._changes.make(
            path,
            lambda document: document.overwritten(content),
            context,
            create=True,
            may_read=lambda real: may_read(real, context),
        )
        return noted(f"Wrote {path}.", encoding.notes())

    def edit_file(self, path: str, old: str, new: str, context: Context = _NO_RUN) -> str:
        """Replace one piece of text in a file. To create a file, use write_file.

        Args:
            path: The file's name in the folder.
            old: The exact text to replace. It must appear exactly once.
            new: The text to put in its place.
        """
        check_writable(new)
        refuse_document(self.root.locate(path))
        if not old:
            raise ToolError("The old text is empty.", "To add text, put a nearby line in both old and new.")
        # What an edit replaces stands in its arguments, so keeping it shows nothing new.
        encoding = self._changes.make(
            path, lambda document: document.edited(old, new), context, create=False, may_read=lambda _: True
        )
        return noted(f"Edited {path}.", encoding.notes())

    def _tool(self, name: str, **options: Any) -> Tool[..., Any]:
        writing: dict[str, Any] = {"risk": "medium", "preview": self._preview, "state": self._state}
        writing |= {"reconcile": self._changes.reconcile, "reconcile_after": 0, "undo": self._changes.undo}
        options |= {"risk": "low", "untrusted": True} if name in _READING else writing
        method: Callable[..., Any] = getattr(type(self), name).__get__(self)
        return tool(method, resource=self.root.path, resolve=self._resolve, **options)

    def _resolve(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {"path": self.root.locate(arguments.get("path", ".")).as_posix()}

    @contextmanager
    def _text_of(self, file: BinaryIO, deadline: float, notes: list[str]) -> Iterator[Iterator[bytes]]:
        kind = document_kind(file, file.name)
        plain = chunks(file, deadline, self._legacy, notes)
        with document_text(file, kind, deadline) if kind else nullcontext(plain) as source:
            yield source if self._allow_secrets else without_private_keys(source)

    def _state(self, arguments: dict[str, Any]) -> str:
        try:
            return self.root.state(arguments["path"])
        except ToolError:  # The call will say why. If it can write by then, this matches no file.
            return "unreadable"

    def _preview(self, arguments: dict[str, Any], context: Context) -> Preview:
        path, is_edit = self.root.locate(arguments["path"]), "old" in arguments
        refuse_document(path)
        check_writable(arguments["new" if is_edit else "content"])
        before, is_new = Document(None), not (is_edit or os.path.lexists(self.root.path / path))
        if not is_new:
            if not may_read(path.as_posix(), context):
                raise ToolError("This changes an existing file, and the policy restricts reading it.")
            with self.root.open(arguments["path"]) as file:
                before = Document(file, self._legacy)
        if is_edit:
            after = before.edited(arguments["old"], arguments["new"])
        else:
            after = before.overwritten(arguments["content"])
        changed = Document(BytesIO(after), known=before.encoding if before.encoding.name != "utf-8" else None)
        fields = {"New file" if is_new else "File": path.as_posix()}
        if before.encoding.is_guess:
            fields["Encoding"] = f"{before.encoding.name} (a guess)"
        if not is_new and before.line_ends() != changed.line_ends():
            fields["Line ends"] = f"from {before.line_ends()} to {changed.line_ends()}"
        return Preview(diff(before.lines(), changed.lines()), "diff", fields)

    def _contents(self) -> str:
        names = []
        for name in self._first_entries:
            with suppress(ToolError):
                self.root.locate(name)  # a journal may have been opened here since
                names.append(name)
        shown = [name for name in names if _PLAIN_NAME.fullmatch(name)][:_MAX_NAMED]
        more = " and more" if len(shown) < len(names) else ""
        return f" The folder has: {', '.join(shown)}{more}." if shown else ""

    def _below(self, path: str, deadline: float) -> Iterator[str]:
        if self.root.is_folder(path):
            return self.root.walk(path, deadline)
        with self.root.open(path):
            return iter([self.root.locate(path).as_posix()])

    def _matches(
        self, query: str, path: str, context: Context, skipped: list[str], withheld: list[str]
    ) -> Iterator[str]:
        deadline = time.monotonic() + _SECONDS
        for name in self._below(path, deadline):
            if time.monotonic() > deadline:
                raise TimeoutError
            if name.endswith("/"):
                continue
            try:
                if not may_read(self.root.locate(name).as_posix(), context):
                    withheld.append(name)
                    continue
                notes: list[str] = []
                with self.root.open(name) as file, self._text_of(file, deadline, notes) as source:
                    for number, line in find_lines(source, query):
                        yield f"{name}:{number}: {line}" + (f" [{notes.pop()}]" if notes else "")
            except ToolError:
                skipped.append(name)


def _extends_ascii(encoding: str) -> bool:
    try:
        return "a\n".encode(encoding) == b"a\n"
    except LookupError, TypeError, ValueError:
        return False


def may_read(path: str, context: Context) -> bool:
    """The rules on `read_file` hold for any other way to see a file. `path` is as `Root.locate` gives it."""
    whole_file = {"path": path, "start_line": 1, "end_line": None}
    return context.host is None or context.host.permits("read_file", whole_file)


def _capped(lines: Iterator[str], limit: int, advice: str) -> str:
    kept: list[str] = []
    try:
        for line in lines:
            if len(kept) == limit:
                kept.append(f"[Only the first {limit} are shown. {advice}]")
                break
            kept.append(line)
    except TimeoutError:
        kept.append(f"[Stopped after {_SECONDS:g} seconds, so there may be more. {advice}]")
    return "\n".join(kept)
