"""Confinement to one folder. Every file that a built-in tool touches is reached through a `Root`.

A path is resolved and checked by name, then opened one part at a time without following links,
so a link that appears after the check leads nowhere.
"""

import fcntl
import fnmatch
import os
import re
import stat
import time
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple
lazy import hashlib

from tukang import confidential
from tukang.errors import ToolError, UnknownOutcomeError, UsageError
from tukang.toolkit.files.text import MAX_WRITE, MAX_WRITTEN, as_typed

_MAX_PATH = 1024
_LOCK_SECONDS = 20
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY  # a pipe swapped in must not block

_SECRET_NAMES = """
    .env* *.env .git .hg .svn .ssh .gnupg .aws .azure .kube .docker gcloud .password-store .secrets
    .netrc _netrc .npmrc .pypirc .pgpass .my.cnf .s3cfg .htpasswd .git-credentials .gitconfig .vault-token
    .*_history id_rsa* id_dsa* id_ecdsa* id_ed25519* *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore
    *.kdbx *.tfstate *.tfstate.* *.tfvars kubeconfig credentials credentials.json credentials.toml
    client_secret*.json secrets.json secrets.toml secrets.yaml secrets.yml .tukang-*.tmp
"""
_SECRET_NAME = re.compile("|".join(map(fnmatch.translate, _SECRET_NAMES.split())))
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n)+(?:[\w+/]{40}|Proc-Type|Version|Comment)")


class Draft(NamedTuple):
    """A file's new content, on the disk under another name, just before it takes the file's place."""

    path: Path
    name: str
    before: bytes | None
    after: bytes
    old_mode: int | None
    mode: int
    new_folders: int


class Root:
    """Paths given to the methods are untrusted text. Each refusal is a `ToolError` without host paths."""

    def __init__(self, folder: str | os.PathLike[str], *, allow_secrets: bool = False) -> None:
        self.path = Path(os.path.realpath(os.path.expanduser(folder)))
        self._allow_secrets = allow_secrets
        if not os.fspath(folder) or not self.path.is_dir():
            raise UsageError(f"{os.fspath(folder)!r} is not a folder. Give one that exists.")

    def locate(self, path: str) -> Path:
        """Where `path` really leads, relative to the root. The file need not exist."""
        if not _is_spellable(path):
            raise ToolError(f"A path has at most {_MAX_PATH} characters, and no control characters.")
        with _explained(path):
            real = self._real(path)
        if not real.is_relative_to(self.path) or path.partition("/")[0] == "~":
            raise ToolError("That path is outside the folder.", "Use a relative path from list_files.")
        relative = real.relative_to(self.path)
        spelled = Path(os.path.relpath(self.path / path, self.path))  # .env stays secret if it is a link
        if any(map(self.is_off_limits, {relative, *relative.parents, spelled, *spelled.parents})):
            raise _off_limits(path)
        return relative

    def _real(self, path: str) -> Path:
        """A name that is not there stands for the one that is typed the same."""
        real = Path(os.path.realpath(self.path / path))
        if not real.is_relative_to(self.path) or os.path.lexists(real):
            return real
        parts, real = real.relative_to(self.path).parts, self.path
        for part in parts:
            may_differ = (" " in part or not part.isascii()) and real.is_relative_to(self.path)
            if may_differ and not os.path.lexists(real / part):
                typed, alike = as_typed(part), []
                with suppress(OSError):
                    alike = [name for name in os.listdir(real) if as_typed(name) == typed]
                if alike[1:]:
                    raise ToolError(f"Several names look like {part!r}.", "Copy one exactly from list_files.")
                part = alike[0] if alike else part
            real = Path(os.path.realpath(real / part))
        return real

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self.path / self.locate(path))

    @contextmanager
    def open(self, path: str) -> Iterator[BinaryIO]:
        """A regular file, open for reading."""
        relative = self.locate(path)
        with _explained(path), self._enter(relative.parent) as folder:  # noqa: SIM117
            with self._open_in(folder, relative.name, path) as file:
                yield file

    def state(self, path: str) -> str:
        """A digest of where `path` leads, and of what is there now."""
        relative = self.locate(path)
        if not os.path.lexists(self.path / relative):
            return _state(relative, None)
        with self.open(path) as file:
            return _state(relative, file)

    def rewrite(
        self,
        path: str,
        change: Callable[[BinaryIO | None], bytes],
        *,
        create: bool,
        state: str | None,
        when_ready: Callable[[Draft], None],
    ) -> None:
        """Replace a file, atomically and durably, with what `change` makes of it (None if it is new).

        Writers in other threads and processes wait their turn, so no change is lost. With a `state`, the
        file must still be in it.
        """
        relative = self.locate(path)
        new_folders = sum(not os.path.lexists(self.path / each) for each in relative.parents)
        if create and new_folders:  # a refusal must leave no folders
            _require_state(state, relative, None)
            change(None)
        with _explained(path), self._enter(relative.parent, create=create) as folder, ExitStack() as stack:
            _lock(folder)
            try:
                file = stack.enter_context(self._open_in(folder, relative.name, path))
            except FileNotFoundError:
                if not create:
                    raise
                file = None
            _require_state(state, relative, file)
            old = _writable(folder, relative.name, file, path) if file else None
            before = file.read(MAX_WRITE + 1) if file else None
            after = change(None if before is None else BytesIO(before))
            with _replacing(folder, relative.name, after, old) as (name, new):
                modes = old and _mode_for(new, old, old.st_mode), stat.S_IMODE(new.st_mode)
                when_ready(Draft(relative, name, before, after, *modes, new_folders))

    def restore(
        self, path: str, change: Callable[[bytes, int], bytes | None], mode: int | None, new_folders: int
    ) -> None:
        """Replace a file with what `change` makes of its content and mode. For None, remove it.

        So many folders above it go too, if they are empty. `path` must be real, and not have become a link.
        """
        if (relative := self.locate(path)) != Path(path):
            raise ToolError(f"{path!r} now leads to another file, so it is left as it is.")
        with _explained(path), self._enter(relative.parent) as folder:
            _lock(folder)
            with self._open_in(folder, relative.name, path) as file:
                old = _writable(folder, relative.name, file, path)
                content = change(file.read(MAX_WRITTEN + 1), stat.S_IMODE(old.st_mode))
            if content is not None:
                with _replacing(folder, relative.name, content, old, mode):
                    return
            os.unlink(relative.name, dir_fd=folder)
            _sync(folder)
        with suppress(OSError):
            for each in relative.parents[:new_folders]:
                with self._enter(each.parent) as folder:
                    os.rmdir(each.name, dir_fd=folder)

    def discard(self, path: str, draft: str) -> bool:
        """Remove a draft of `path`, which then can never take its place. False if it is gone already."""
        with _explained(path), self._enter(self.locate(path).parent) as folder:
            try:
                os.unlink(Path(draft).name, dir_fd=folder)
            except FileNotFoundError:
                os.fsync(folder)  # Its writer may have died between the rename and this.
                return False
            return True

    def walk(self, path: str, deadline: float) -> Iterator[str]:
        """What may be reached below a folder, nearest first. Folders end in "/"; linked ones are not entered.

        Raises TimeoutError once `time.monotonic()` passes the deadline.
        """
        start = self.locate(path)
        with _explained(path):
            waiting = deque(self._entries(start, deadline))
        while waiting:
            name, enter = waiting.popleft()
            yield name
            if enter:
                with suppress(ToolError), _explained(name):
                    waiting.extend(self._entries(Path(name), deadline))

    def _entries(self, relative: Path, deadline: float) -> list[tuple[str, bool]]:
        found = []
        with self._enter(relative) as folder, os.scandir(folder) as entries:
            for entry in entries:
                if time.monotonic() > deadline:
                    raise TimeoutError
                child = relative / entry.name
                if not _is_spellable(str(child)) or self.is_off_limits(child):
                    continue
                if entry.is_symlink():
                    with suppress(ToolError):
                        found.append((str(child) + "/" * self.is_folder(str(child)), False))
                else:
                    is_folder = entry.is_dir(follow_symlinks=False)
                    found.append((str(child) + "/" * is_folder, is_folder))
        return sorted(found)

    def is_off_limits(self, relative: Path) -> bool:
        secret = not self._allow_secrets and is_secret(relative.name)
        return secret or confidential.is_protected(self.path / relative)

    @contextmanager
    def _enter(self, relative: Path, *, create: bool = False) -> Iterator[int]:
        folder = os.open(self.path, _FOLDER)
        try:
            for part in relative.parts:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(part, dir_fd=folder)
                        os.fsync(folder)
                parent, folder = folder, os.open(part, _FOLDER, dir_fd=folder)
                os.close(parent)
            yield folder
        finally:
            os.close(folder)

    @contextmanager
    def _open_in(self, folder: int, name: str, path: str) -> Iterator[BinaryIO]:
        # Looked at before opening as well as after, since opening a device can itself have an effect.
        _require_plain_file(os.stat(name or ".", dir_fd=folder, follow_symlinks=False), path)
        with open(name, "rb", opener=lambda name, _: os.open(name, _FILE, dir_fd=folder)) as file:
            _require_plain_file(os.fstat(file.fileno()), path)
            if not self._allow_secrets and _PRIVATE_KEY.search(os.pread(file.fileno(), 4096, 0)):
                raise _off_limits(path)
            yield file


def is_secret(name: str) -> bool:
    return _SECRET_NAME.match(unicodedata.normalize("NFKC", name).casefold().rstrip(". ~")) is not None


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _is_spellable(path: str) -> bool:
    return len(path) <= _MAX_PATH and not re.search("[\0-\x1f\ud800-\udfff]", path)


def _off_limits(path: str) -> ToolError:
    return ToolError(f"{path!r} is off limits: it may hold secrets.", "Go on without it.")


def _require_plain_file(status: os.stat_result, path: str) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f"{path!r} is a folder, not a file.", "Call list_files to see what is in it.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{path!r} is not a regular file.")
    if status.st_nlink > 1:
        raise ToolError(f"{path!r} is a hard link, so it may be a file from outside the folder.")


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise ToolError(f"{path!r} does not exist.", "Call list_files to see what does.") from None
    except RecursionError:
        raise ToolError(f"{path!r} leads through too many links.") from None
    except OSError as error:
        if error.errno is None:  # a deadline, which the caller reports
            raise
        raise ToolError(f"Cannot use {path!r}: {error.strerror}.") from None


def _state(relative: Path, file: BinaryIO | None) -> str:
    state = hashlib.sha256(os.fsencode(relative) + (b"\0" if file else b""))
    if file:
        state.update(file.read(MAX_WRITE + 1))  # a larger file is never changed
        file.seek(0)
    return state.hexdigest()


def _require_state(state: str | None, relative: Path, file: BinaryIO | None) -> None:
    if state is not None and _state(relative, file) != state:
        raise ToolError(
            f"{relative.as_posix()!r} has changed since this call was approved. Nothing was written.",
            "Read it again, and make the change to what it holds now.",
        )


def _lock(folder: int) -> None:
    """Lock the folder, since a write replaces the file. Closing the folder unlocks it."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.002)
    raise ToolError("Another program keeps the folder locked. Nothing was written.", "Try again later.")


def _writable(folder: int, name: str, file: BinaryIO, path: str) -> os.stat_result:
    """A rename asks only the folder's permission, so the file's own is checked here."""
    status = os.fstat(file.fileno())
    if not (status.st_mode & 0o222 and os.access(name, os.W_OK, dir_fd=folder)):
        raise ToolError(f"{path!r} is read-only.")
    return status


def _mode_for(new: os.stat_result, old: os.stat_result, mode: int) -> int:
    """Set-id bits must not pass to another owner."""
    return mode & (0o7777 if (new.st_uid, new.st_gid) == (old.st_uid, old.st_gid) else 0o777)


@contextmanager
def _replacing(
    folder: int, name: str, content: bytes, old: os.stat_result | None, mode: int | None = None
) -> Iterator[tuple[str, os.stat_result]]:
    """Gives a finished draft's name and status. On the way out, the draft takes the file's place."""
    draft = f".tukang-{os.urandom(8).hex()}.tmp"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666, dir_fd=folder)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            if old:
                with suppress(PermissionError):  # only root can give a file away
                    os.fchown(descriptor, -1, old.st_gid)
                    os.fchown(descriptor, old.st_uid, -1)
                wanted = old.st_mode & 0o777 if mode is None else mode
                os.fchmod(descriptor, _mode_for(os.fstat(descriptor), old, wanted))
            os.fsync(descriptor)
            status = os.fstat(descriptor)
        yield draft, status
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        os.unlink(draft, dir_fd=folder)
        raise
    _sync(folder)


def _sync(folder: int) -> None:
    try:
        os.fsync(folder)
    except OSError as error:
        raise UnknownOutcomeError(
            f"The file was changed, but the disk may not keep it: {error.strerror}."
        ) from None
