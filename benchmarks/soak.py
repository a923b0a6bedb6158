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
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from crashing import World, check, check_done, exit_code, is_done, processes, start, work


def attempt(world: World, seconds: float) -> tuple[bool, float]:
    """Lets a process work for so long. Returns whether it had to be killed, and how long it worked."""
    receiver, ready = processes.Pipe(duplex=False)
    with receiver:
        with ready:
            process = start(work, world, ready)
        receiver.recv()
    began = time.perf_counter()
    if seconds < 1:
        time.sleep(seconds)  # A timed join counts in whole milliseconds.
    else:
        process.join(seconds)
    worked = time.perf_counter() - began
    process.kill()
    code = exit_code(process)
    assert code in (0, -signal.SIGKILL), f"A process failed with status {code}."
    return code != 0, worked


def torment(world: World, chance: random.Random, span: float, kills: int) -> tuple[list, list[str]]:
    """Takes one run to its end through at most `kills` kills. Returns its events, and where they landed."""
    events, landed = [], []
    while not is_done(events):
        sparing = len(landed) == kills
        killed, _ = attempt(world, 60 if sparing else chance.uniform(0, span))
        assert not (sparing and killed), "The run hangs."
        earlier, events = events, check(world, events)
        if killed and len(events) > len(earlier) and not is_done(events):
            landed.append(events[-1].type)
    check_done(world, events)
    return events, landed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    chance, began = random.Random(options.seed), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        span = attempt(World(folder), 60)[1]
    landed: Counter[str] = Counter()
    verdicts: Counter[str] = Counter()
    runs = 0
    while (left := options.kills - landed.total()) > 0:
        folder = tempfile.mkdtemp(prefix="tukang-soak-")
        try:
            events, kills = torment(World(folder), chance, span * 0.7, left)
        except AssertionError as error:
            sys.exit(f"FAILED after {landed.total()} kills, seed {options.seed}: {error} See {folder}")
        shutil.rmtree(folder)
        runs += 1
        landed.update(kills)
        doubts = {e.id for e in events if e.type == "pending" and e.reason == "unknown_outcome"}
        verdicts.update(e.verdict for e in events if e.type == "decision" and e.id in doubts)
    print(f"{landed.total()} kills in {runs} runs, {time.perf_counter() - began:.0f} s, seed {options.seed}.")
    print("Last stored event:", ", ".join(f"{kind} {count}" for kind, count in landed.most_common()))
    print(f"Unknown outcomes: {verdicts['confirm']} had happened, {verdicts['approve']} had not.")
    print("No side effect was repeated, no stored event was lost, and every history was valid.")


if __name__ == "__main__":
    main()
