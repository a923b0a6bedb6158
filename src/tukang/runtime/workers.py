"""Whether an attempt whose outcome is unknown may still be running, here or in another process."""

import functools
import math
import os
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from threading import Lock

from tukang.support.slots import Slots

STOPPED = ""
GRACE_SECONDS = 1.0
"""Past an attempt's timeout, for its end to be recorded."""

_in_flight = Counter[str]()
_lock = Lock()


@functools.cache
def _machine(process: int) -> str:
    """Names the space in which process ids mean the same. Where it cannot be told, no other shares it."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
        return f"{boot}{os.stat('/proc/self/ns/pid').st_ino:x}"
    return os.urandom(8).hex()


def this_worker(seconds: float = math.inf) -> str:
    """For an attempt that this process gives up on after so many seconds."""
    return f"{_machine(process := os.getpid())} {process} {time.time() + seconds:.1f}"


class Watch:
    """Counts an attempt as in flight until all that hold it have let go, long after a timeout if need be."""

    def __init__(self, key: str, slots: Slots | None) -> None:
        self._key, self._slots, self._holds = key, slots, 0

    def hold(self) -> None:
        with _lock:
            self._holds += 1
            _in_flight[self._key] += 1

    def let_go(self) -> None:
        with _lock:
            self._holds -= 1
            _in_flight[self._key] -= 1
            if _in_flight[self._key] <= 0:
                del _in_flight[self._key]
            if self._slots and not self._holds:
                self._slots.give_back()

    def __enter__(self) -> None:
        self.hold()

    def __exit__(self, *_: object) -> None:
        self.let_go()


def is_running_here(key: str) -> bool:
    return key in _in_flight


def deadline(worker: str) -> float:
    return float(worker.rpartition(" ")[2])


def without_deadline(worker: str) -> str:
    return f"{worker.rpartition(' ')[0]} {math.inf}"


def has_died(worker: str) -> bool:
    """Only a process on this machine can be known to have."""
    machine, process, _ = worker.split(" ")
    try:
        is_here = machine == _machine(os.getpid())
        return is_here and Path(f"/proc/{int(process)}/stat").read_text().rpartition(") ")[2][0] in "ZX"
    except FileNotFoundError, ProcessLookupError:
        return True


def may_be_running(worker: str, key: str) -> bool:
    """A process on another machine cannot be looked at, so it has until its timeout."""
    if (is_here := is_running_here(key)) or worker == STOPPED:
        return is_here
    machine, process, _ = worker.split(" ")
    if machine != _machine(os.getpid()):
        return time.time() < deadline(worker)
    return int(process) != os.getpid() and not has_died(worker)


os.register_at_fork(after_in_child=_in_flight.clear)
