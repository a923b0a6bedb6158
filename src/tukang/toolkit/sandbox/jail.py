"""What `Code` and `Command` share: limits, a vetted folder, and bubblewrap."""

import asyncio
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import IO, Any

from tukang import confidential
from tukang.errors import ToolError, UnknownOutcomeError, UsageError
from tukang.support.options import check_positive, check_switches
from tukang.support.threads import in_thread
from tukang.toolkit.conversion.process import output, started
from tukang.toolkit.files.root import Root

MOUNT = "/data"
PATH = "/usr/local/bin:/usr/bin:/bin"
_ENVIRONMENT = {"PATH": PATH, "LANG": "C.UTF-8", "OPENBLAS_NUM_THREADS": "1"}
_MAX_ENTRIES = 20_000
_MAX_HIDDEN = 500
_MAX_PROCESSES = 128
_ISOLATION = "--unshare-all --unshare-user --disable-userns --die-with-parent --new-session --cap-drop ALL"
# Not all of /usr, since applications and their secrets often live in /usr/src.
SYSTEM = """
    /bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/share /usr/local/bin /usr/local/lib
    /etc/alternatives /etc/ld.so.cache
""".split()  # noqa: SIM905


class Printed:
    """The start of what a program prints."""

    def __init__(self, limit: int) -> None:
        self._limit, self._kept, self._total = limit, bytearray(), 0

    def add(self, chunk: bytes) -> None:
        self._kept += chunk[: self._limit - len(self._kept)]
        self._total += len(chunk)

    def __str__(self) -> str:
        text = self._kept.decode(errors="backslashreplace")
        if self._total > self._limit:
            return f"[Only the first {self._limit:,} of {self._total:,} bytes of output are kept.]\n{text}"
        return text


class Sandbox:
    def __init__(
        self,
        folder: str | os.PathLike[str] | None,
        write: bool,
        timeout: float,
        memory_mb: int,
        max_output: int,
        unconfined: bool = False,
    ) -> None:
        check_switches(write=write, unconfined=unconfined)
        check_positive(timeout=timeout, memory_mb=memory_mb, max_output=max_output)
        if write and folder is None:
            raise UsageError("write=True needs a folder.")
        self.root = None if folder is None else Root(folder)
        self.write, self.timeout, self.max_output = write, timeout, int(max_output)
        self.memory = int(memory_mb * 2**20)
        self._unconfined = unconfined

    def tool_options(self) -> dict[str, Any]:
        return {
            "risk": "high",
            "timeout": self.timeout + 30,
            "untrusted": self.root is not None or self._unconfined,
            "resource": self.root.path if self.root else None,
        }

    def about_files(self) -> str:
        if self.root is None:
            return "It has none of the user's files."
        return f"The user's files are in the current folder{'' if self.write else ', read-only'}."

    def failed(self, message: str, printed: object, hint: str, confined: bool = True) -> ToolError:
        """The error for a program that began and did not finish. What it wrote until then stays."""
        if self.write or not confined:
            return UnknownOutcomeError(
                f"{message} Files may have been changed.\n{printed}".strip(),
                f"Look at what was changed first. {hint}",
            )
        return ToolError(f"{message}\n{printed}".strip(), hint)

    def timed_out(self, printed: Printed, confined: bool = True) -> ToolError:
        message = f"Stopped at the time limit of {self.timeout:g} seconds."
        return self.failed(message, printed, "Do less work in one call.", confined)

    def confined(self) -> bool:
        """Whether bubblewrap will be used. Refuses if it cannot be, unless the user chose otherwise."""
        try:
            _probe(_find("bwrap"), _find("prlimit"))
        except ToolError:
            if not self._unconfined:
                raise
            return False
        return True

    def off_limits(self) -> list[str]:
        """What in the folder `Files` would not open, and so must be hidden."""
        if (root := self.root) is None:
            return []
        # These cannot be hidden, since a journal's companion files come and go.
        if confidential.holds_protected(root.path):
            raise _refused("it holds a journal or configuration file of tukang")
        hidden: list[str] = []
        waiting, seen = [Path()], 0
        while waiting:
            for child in _children(root, waiting.pop()):
                if (seen := seen + 1) > _MAX_ENTRIES or len(hidden) > _MAX_HIDDEN:
                    raise _refused(f"it has over {_MAX_ENTRIES:,} entries, or over {_MAX_HIDDEN} to hide")
                if (root.path / child).is_symlink():  # Its target is judged by itself, or is not there.
                    if self.write and root.is_off_limits(child):
                        raise _refused(f"the link {str(child)!r} has a secret's name, and could be replaced")
                elif not _reachable(root, str(child)):
                    hidden.append(str(child))
                elif (root.path / child).is_dir():
                    waiting.append(child)
        return hidden

    def require_nothing_to_hide(self) -> None:
        if hidden := self.off_limits():
            raise _refused(
                f"{hidden[0]!r} is a secret, a hard link or a special file, which only bubblewrap can hide"
            )

    async def run(
        self,
        argv: list[str],
        stdin: bytes = b"",
        needs: Sequence[str] = (),
        replaced: Mapping[str, bytes] | None = None,
    ) -> tuple[int, str]:
        """The exit status and output of a program.

        `needs` are further host paths that it may read. It sees the files in `replaced` with that content.
        """
        stop = threading.Event()
        running = in_thread(self._run, argv, stdin, needs, replaced or {}, stop)
        try:
            return await asyncio.shield(running)
        finally:
            stop.set()
            await asyncio.gather(running, return_exceptions=True)  # so that a cancel ends after the program

    def _run(
        self,
        argv: list[str],
        stdin: bytes,
        needs: Sequence[str],
        replaced: Mapping[str, bytes],
        stop: threading.Event,
    ) -> tuple[int, str]:
        printed, confined = Printed(self.max_output), self.confined()
        with ExitStack() as stack:
            try:
                mounts = {path: path for path in needs}
                mounts |= {path: _file_with(content, stack).name for path, content in replaced.items()}
                argv, cwd, home = self._launcher(argv, mounts, confined, stack)
                source = stack.enter_context(tempfile.TemporaryFile())
                source.write(stdin)
                source.seek(0)
                if stop.is_set():
                    raise ToolError("Not run. The call was cancelled.")
                environment = _ENVIRONMENT | {"HOME": home}
                process = stack.enter_context(
                    started(argv, stdin=source, stderr=subprocess.STDOUT, env=environment, cwd=cwd)
                )
            except OSError as error:
                raise ToolError(f"Not run. The program could not start: {error}") from None
            try:
                for chunk in output(process, time.monotonic() + self.timeout, stop.is_set):
                    printed.add(chunk)
            except TimeoutError:
                raise self.timed_out(printed, confined) from None
        return process.returncode, str(printed)

    def _launcher(
        self, argv: list[str], mounts: Mapping[str, str], confined: bool, stack: ExitStack
    ) -> tuple[list[str], str, str]:
        """The command that runs `argv` within the limits, its current folder and its home."""
        limits = [f"--as={self.memory}", f"--fsize={self.memory}", "--core=0"]
        if confined:
            limits.append(f"--nproc={_MAX_PROCESSES}")
            return [*self._bubblewrap(mounts), _find("prlimit"), *limits, "--", *argv], "/", "/tmp"
        self.require_nothing_to_hide()
        if prlimit := shutil.which("prlimit", path=PATH):
            argv = [prlimit, *limits, "--", *argv]
        home = stack.enter_context(tempfile.TemporaryDirectory())
        return argv, str(self.root.path) if self.root else home, home

    def _bubblewrap(self, mounts: Mapping[str, str]) -> list[str]:
        argv = [*_base(_find("bwrap")), "--size", str(self.memory), "--tmpfs", "/tmp"]
        for path, source in mounts.items():
            argv += ["--ro-bind-try", source, path]
        if self.root:
            hidden = self.off_limits()
            # The folders above a hidden file are mounts too, so that it cannot be moved by renaming them.
            for folder in sorted({Path(), *(above for name in hidden for above in Path(name).parents)}):
                argv += ["--bind" if self.write else "--ro-bind", str(self.root.path / folder)]
                argv.append(str(MOUNT / folder))
            for name in hidden:
                if (self.root.path / name).is_dir():
                    argv += ["--perms", "000", "--tmpfs", f"{MOUNT}/{name}"]
                    argv += ["--remount-ro", f"{MOUNT}/{name}"]
                else:  # A device on such a mount cannot be opened.
                    argv += ["--ro-bind", "/dev/null", f"{MOUNT}/{name}"]
        return [*argv, "--remount-ro", "/", "--chdir", MOUNT if self.root else "/tmp", "--"]


def _file_with(content: bytes, stack: ExitStack) -> IO[bytes]:
    file = stack.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
    file.write(content)
    file.seek(0)
    return file


def _children(root: Root, folder: Path) -> list[Path]:
    try:
        return [folder / name for name in os.listdir(root.path / folder)]
    except OSError as error:
        raise _refused(f"{str(folder)!r} cannot be checked for secrets ({error.strerror})") from None


def _reachable(root: Root, name: str) -> bool:
    try:
        if (root.path / name).is_dir():
            return root.is_folder(name)
        with root.open(name):
            return True
    except ToolError:
        return False


def _refused(why: str) -> ToolError:
    return ToolError(f"Not run. The folder cannot be mounted: {why}.", "Ask the user to give another folder.")


def _unavailable(why: str) -> ToolError:
    return ToolError(f"Not run. The bubblewrap sandbox cannot start: {why}", "Tell the user. Do not retry.")


def _find(program: str) -> str:
    if found := shutil.which(program, path=PATH):
        return found
    raise _unavailable(f"{program} is not installed. It needs Linux, with bubblewrap and util-linux.")


def _base(bwrap: str) -> list[str]:
    binds = [word for path in SYSTEM for word in ("--ro-bind-try", path, path)]
    kernel = ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev", "--remount-ro", "/dev"]
    return [bwrap, *_ISOLATION.split(), *binds, *kernel]


@cache  # Only a success is remembered.
def _probe(bwrap: str, prlimit: str) -> None:
    try:
        done = subprocess.run([*_base(bwrap), prlimit, "--version"], capture_output=True, env={}, timeout=10)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _unavailable(type(error).__name__) from None
    if done.returncode:
        raise _unavailable(done.stderr.decode(errors="replace").strip())
