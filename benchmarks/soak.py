"""Kills real processes at random moments of a run, and checks what each leaves behind.

python benchmarks/soak.py [--kills N] [--seed N]

The seed fixes the delays, but not the scheduler, so a failure keeps its files.
"""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from crashing import World, check, check_done, exit_code, is_done, processes, start, work

from tukang.core.state import State

MOST_EVENTS, MOST_SECONDS = 20, 0.004
"""Before a kill. By time alone, most kills would land while a script's sandbox starts."""


def attempt(world: World, events: int, seconds: float) -> bool:
    """Lets a process work for so many events, and then so long. Returns whether it had to be killed."""
    receiver, ready = processes.Pipe(duplex=False)
    with receiver:
        with ready:
            process = start(work, world, ready, events)
        assert receiver.poll(60), "The run hangs."
        with suppress(EOFError):  # It has ended first.
            receiver.recv()
            time.sleep(seconds)
            process.kill()
    code = exit_code(process)
    assert code in (0, -signal.SIGKILL), f"A process failed with status {code}."
    return code != 0


def torment(world: World, chance: random.Random, kills: int) -> tuple[list, list[int]]:
    """Takes one run to its end through at most `kills` kills. Returns its events, and their count at each."""
    events, landed = [], []
    while not is_done(events):
        count = chance.randint(1, MOST_EVENTS) if len(landed) < kills else sys.maxsize
        killed = attempt(world, count, chance.uniform(0, MOST_SECONDS))
        earlier, events = events, check(world, events)
        if killed and len(events) > len(earlier) and not is_done(events):
            landed.append(len(events))
    check_done(world, events)
    return events, landed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    chance, began = random.Random(options.seed), time.perf_counter()
    landed: Counter[str] = Counter()
    inside: Counter[str] = Counter()
    verdicts: Counter[str] = Counter()
    runs = 0
    while (left := options.kills - landed.total()) > 0:
        folder = tempfile.mkdtemp(prefix="tukang-soak-")
        try:
            events, kills = torment(World(folder), chance, left)
        except AssertionError as error:
            sys.exit(f"FAILED after {landed.total()} kills, seed {options.seed}: {error} See {folder}")
        shutil.rmtree(folder)
        runs += 1
        landed.update(events[length - 1].type for length in kills)
        inside.update(each.call.name for length in kills for each in State(events[:length]).open.values())
        doubts = {e.id for e in events if e.type == "pending" and e.reason == "unknown_outcome"}
        verdicts.update(e.verdict for e in events if e.type == "decision" and e.id in doubts)
    print(f"{landed.total()} kills in {runs} runs, {time.perf_counter() - began:.0f} s, seed {options.seed}.")
    print("Last stored event:", ", ".join(f"{kind} {count}" for kind, count in landed.most_common()))
    print(f"A script was open at {inside['script']} of them, and a sub-agent at {inside['clerk']}.")
    print(f"Unknown outcomes: {verdicts['confirm']} had happened, {verdicts['approve']} had not.")
    print("No side effect was repeated, no stored event was lost, and every history was valid.")


if __name__ == "__main__":
    main()
