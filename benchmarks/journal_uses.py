"""How the commands that read a whole journal grow with it: python benchmarks/journal_uses.py [--keep FOLDER]

Real runs of a scripted model fill SQLite journals of 10,000 and 100,000 runs. One in ten has a decision,
and one in ten of those is a denial.
"""

import argparse
import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from search_scale import AT_ONCE, agent, find_order, refund

from tukang import Agent

SIZES = (10_000, 100_000)
COMMANDS = {
    "usage": "usage --by principal",
    "suggest": "suggest",
    "erase": "erase --principal clerk3 --yes",
    "eval": "eval --agent search_scale:agent",
}


async def reviewer(waiting) -> bool:
    return not waiting.arguments["order"].endswith("00")


async def fill(path: Path, runs: int) -> None:
    clerk = Agent(agent.setup.model, [find_order, refund], journal=path, approver=reviewer)

    def start(number: int):
        who = f"customer{number}@example.com" if number % 100 else "a stranger"
        return clerk.run(f"Ticket {number} from {who} about A-{number:07}", principal=f"clerk{number % 20}")

    for done in range(0, runs, AT_ONCE):
        await asyncio.gather(*map(start, range(done, done + AT_ONCE)))
    with clerk.setup.journal.database.reading() as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def cost(command: str, journal: Path) -> float:
    """The CPU seconds of the whole process, on a copy of the journal."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = [
            sys.executable,
            "-m",
            "tukang",
            *command.split(),
            "--journal",
            shutil.copy(journal, folder),
        ]
        process = subprocess.Popen(arguments, cwd=Path(__file__).parent, stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, command
    return used.ru_utime + used.ru_stime


def main(folder: Path, names: list[str]) -> None:
    journals = [folder / f"{runs}.db" for runs in SIZES]
    for runs, path in zip(SIZES, journals, strict=True):
        if not path.exists():
            asyncio.run(fill(path, runs))
    for name in names:
        small, large = (cost(COMMANDS[name], path) for path in journals)
        print(f"{name}: {small:.1f} s, {large:.1f} s, {large / small:.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--keep", type=Path, help="A folder that keeps the journals for the next time.")
    parser.add_argument("--only", action="append", choices=COMMANDS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.keep or Path(scratch), options.only or list(COMMANDS))
