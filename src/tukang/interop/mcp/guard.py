"""Runs an MCP server, and ends all that it started once it or its client is gone.

A script, run as `guard.py CLIENT_PID COMMAND…`. A client that is killed cannot clean up, so this does.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 0.5


def main(client: int, command: list[str]) -> None:
    if sys.platform == "linux":  # Orphans come to us, even those that left the process group.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"{command[0]}: {error.strerror}")
    os.close(0)
    os.close(1)
    threading.Thread(target=_watch, args=(client, stop), daemon=True).start()
    while os.wait()[0] != server.pid:
        pass
    _end_all()


def _watch(client: int, stop: threading.Event) -> None:
    while not stop.wait(0.2) and os.getppid() == client:
        pass
    os.killpg(0, signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    _end_all()


def _end_all() -> None:
    while children := _children():
        for child in children:
            with suppress(OSError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
        time.sleep(0.001)
    os.killpg(0, signal.SIGKILL)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                os.kill(int(name), 0)  # One that we may not signal is passed over.
                found.append(int(name))
    return found


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
