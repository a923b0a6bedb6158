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
from pathlib import Path
from typing import BinaryIO
lazy import hashlib

from tukang import confidential
from tukang.errors import ToolError, UnknownOutcomeError, UsageError
from tukang.toolkit.files.text import MAX_WRITE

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
            real = Path(os.path.realpath(self.path / path))
        if not real.is_relative_to(self.path) or path.partition("/")[0] == "~":
            raise ToolError("That path is outside the folder.", "Use a relative path from list_files.")
        relative = real.relative_to(self.path)
        spelled = Path(os.path.relpath(self.path / path, self.path))  # .env stays secret if it is a link
        if any(map(self.is_off_limits, {relative, *relative.parents, spelled, *spelled.parents})):
            raise _off_limits(path)
        return relative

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
        self, path: str, change: Callable[[BinaryIO | None], bytes], *, create: bool, state: str | None = None
    ) -> None:
        """Replace a file, atomically and durably, with what `change` makes of it (None if it is new).

        Writers in other threads and processes wait their turn, so no change is lost. With a `state`, the
        file must still be in it.
        """
        relative = self.locate(path)
        if create and not os.path.lexists(self.path / relative.parent):  # a refusal must leave no folders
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
            old = os.fstat(file.fileno()) if file else None
            # A rename asks only the folder's permission, so the file's own is checked here.
            if old and not (old.st_mode & 0o222 and os.access(relative.name, os.W_OK, dir_fd=folder)):
                raise ToolError(f"{path!r} is read-only.")
            _replace(folder, relative.name, change(file), old)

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
        name = unicodedata.normalize("NFKC", relative.name).casefold().rstrip(". ~")
        secret = not self._allow_secrets and _SECRET_NAME.match(name) is not None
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
    digest = hashlib.sha256(os.fsencode(relative) + (b"\0" if file else b""))
    if file:
        digest.update(file.read(MAX_WRITE + 1))  # a larger file is never changed
        file.seek(0)
    return digest.hexdigest()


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


def _replace(folder: int, name: str, content: bytes, old: os.stat_result | None) -> None:
    draft = f".tukang-{os.urandom(8).hex()}.tmp"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666, dir_fd=folder)
    try:
        with open(descriptor, "wb") as file:
            if old:
                with suppress(PermissionError):  # only root can give a file away
                    os.fchown(descriptor, -1, old.st_gid)
                    os.fchown(descriptor, old.st_uid, -1)
                os.fchmod(descriptor, old.st_mode & 0o777)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        os.unlink(draft, dir_fd=folder)
        raise
    try:
        os.fsync(folder)
    except OSError as error:
        raise UnknownOutcomeError(
            f"The file was replaced, but the disk may not keep it: {error.strerror}."
        ) from None
