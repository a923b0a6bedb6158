"""Child processes that end when their caller is done with them."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

_POLL_SECONDS = 0.05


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
