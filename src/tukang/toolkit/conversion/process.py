"""Child processes that end when their caller is done with them."""

import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from tukang.errors import ToolError

_POLL_SECONDS = 0.05
_CONVERTER = (sys.executable, "-P", "-Wignore", str(Path(__file__).with_name("converter.py")))


@contextmanager
def started(argv: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A process in a group of its own. The group is killed on leaving."""
    with subprocess.Popen(argv, stdout=subprocess.PIPE, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def output(
    process: subprocess.Popen[bytes], deadline: float, stopped: Callable[[], bool] = lambda: False
) -> Iterator[bytes]:
    """What the process prints until it exits. Raises TimeoutError at the deadline, or once `stopped`."""
    assert process.stdout
    with selectors.DefaultSelector() as pipe:
        pipe.register(process.stdout, selectors.EVENT_READ)
        while time.monotonic() < deadline and not stopped():
            if not pipe.select(_POLL_SECONDS):
                continue
            if chunk := os.read(process.stdout.fileno(), 1 << 16):
                yield chunk
                continue
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
                return
    raise TimeoutError


def converted(file: IO[bytes], what: str, arguments: Sequence[str], deadline: float) -> Generator[bytes]:
    """What `converter` prints for the file. Closing the generator stops the process."""
    with started([*_CONVERTER, *arguments], stdin=file, stderr=subprocess.PIPE) as process:
        yield from output(process, deadline)
        if process.returncode:
            assert process.stderr
            why = process.stderr.read().decode(errors="replace").strip() if process.returncode == 3 else ""
            raise ToolError(f"The {what} cannot be read: {why or 'it is damaged, or needs too much memory'}.")
