"""Sixty everyday tasks for a small local model, judged by their effects: python benchmarks/local_tasks

The tasks are model-written. They were written in pairs, and a seeded coin put one of each pair in each
half. Tune on `--tune` only: whoever tunes must not read the unseen half, nor run it with `--verbose`.
"""

import argparse
from importlib import import_module

from running import check, score


def numbers(text: str) -> list[int]:
    return [int(each) for each in text.split(",")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", action="store_true", help="run the tuning half, not the unseen one")
    parser.add_argument("--model", default="local", metavar="SPEC")
    parser.add_argument("--only", type=numbers, metavar="N,N,…", help="run only these tasks")
    parser.add_argument("--verbose", action="store_true", help="show each run, and why it failed")
    parser.add_argument("--check", action="store_true", help="test the tasks on scripted models")
    options = parser.parse_args()
    tasks = dict(enumerate(import_module("tuning" if options.tune else "unseen").TASKS, 1))
    if options.only:
        if not set(options.only) <= tasks.keys():
            parser.error(f"tasks are numbered from 1 to {len(tasks)}")
        tasks = {number: tasks[number] for number in options.only}
    if options.check:
        check(tasks)
    else:
        score(options.model, tasks, options.verbose)


if __name__ == "__main__":
    main()
