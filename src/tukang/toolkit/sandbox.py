"""What `Code` and `Command` share: limits, a vetted folder, and bubblewrap."""

import asyncio
import math
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from tukang import confidential
from tukang.errors import ToolError, UnknownOutcomeError, UsageError
from tukang.threads import in_thread
from tukang.toolkit.process import output, started
from tukang.toolkit.root import Root

MOUNT = "/data"
PATH = "/usr/local/bin:/usr/bin:/bin"
_ENVIRONMENT = {"PATH": PATH, "LANG": "C.UTF-8", "OPENBLAS_NUM_THREADS": "1"}
_MAX_ENTRIES = 20_000
_MAX_HIDDEN = 500
_MAX_PROCESSES = 128
_ISOLATION = "--unshare-all --unshare-user --disable-userns --die-with-parent --new-session --cap-drop ALL"
# Not all of /usr, since applications and their secrets often live in /usr/src.
_SYSTEM = """
    /bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/share /usr/local/bin /usr/local/lib
    /etc/alternatives /etc/ld.so.cache
"""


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
        if write and folder is None:
            raise UsageError("write=True needs a folder.")
        if not all(0 < limit < math.inf for limit in (timeout, memory_mb, max_output)):
            raise UsageError("timeout, memory_mb and max_output must be above 0, and finite.")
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

    def timed_out(self, printed: Printed) -> ToolError:
        message = f"Stopped at the time limit of {self.timeout:g} seconds."
        if self.write or self._unconfined:
            return UnknownOutcomeError(f"{message} Files may have been changed.\n{printed}".strip())
        return ToolError(f"{message}\n{printed}".strip(), "Do less work in one call.")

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

    async def run(self, argv: list[str], stdin: bytes = b"", needs: Sequence[str] = ()) -> tuple[int, str]:
        """The exit status and output of a program. `needs` are further host paths that it may read."""
        stop = threading.Event()
        running = in_thread(self._run, argv, stdin, needs, stop)
        try:
            return await asyncio.shield(running)
        finally:
            stop.set()
            await asyncio.gather(running, return_exceptions=True)  # so that a cancel ends after the program

    def _run(
        self, argv: list[str], stdin: bytes, needs: Sequence[str], stop: threading.Event
    ) -> tuple[int, str]:
        printed = Printed(self.max_output)
        limits = [f"--as={self.memory}", f"--fsize={self.memory}", "--core=0"]
        with ExitStack() as stack:
            if self.confined():
                limits.append(f"--nproc={_MAX_PROCESSES}")
                argv = [*self._bubblewrap(needs), _find("prlimit"), *limits, "--", *argv]
                cwd, home = "/", "/tmp"
            else:
                self.require_nothing_to_hide()
                if prlimit := shutil.which("prlimit", path=PATH):
                    argv = [prlimit, *limits, "--", *argv]
                home = stack.enter_context(tempfile.TemporaryDirectory())
                cwd = str(self.root.path) if self.root else home
            source = stack.enter_context(tempfile.TemporaryFile())
            source.write(stdin)
            source.seek(0)
            if stop.is_set():
                raise self.timed_out(printed)
            environment = _ENVIRONMENT | {"HOME": home}
            with started(argv, stdin=source, stderr=subprocess.STDOUT, env=environment, cwd=cwd) as process:
                try:
                    for chunk in output(process, time.monotonic() + self.timeout, stop.is_set):
                        printed.add(chunk)
                except TimeoutError:
                    raise self.timed_out(printed) from None
        return process.returncode, str(printed)

    def _bubblewrap(self, needs: Sequence[str]) -> list[str]:
        argv = [*_base(_find("bwrap")), "--size", str(self.memory), "--tmpfs", "/tmp"]
        for path in needs:
            argv += ["--ro-bind-try", path, path]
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
    binds = [word for path in _SYSTEM.split() for word in ("--ro-bind-try", path, path)]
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
