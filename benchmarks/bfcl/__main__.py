"""Benchmarks on the Berkeley Function Calling Leaderboard. docs/benchmarks.md has the methods."""

import argparse
import asyncio
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
import environment


def main():
    parser = argparse.ArgumentParser(prog="python benchmarks/bfcl", description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("tools", help="Tool search, schema adaptation and request size.")
    scored = parts.add_parser("accuracy", help="How often a model makes the right calls.")
    scored.add_argument("--model", default="local", help="Any model that tukang takes.")
    scored.add_argument("--cases", type=int, default=200)
    scored.add_argument("--seed", type=int, default=1)
    scored.add_argument("--tune", action="store_true", help="Draw even-numbered cases, not odd ones.")
    scored.add_argument(
        "--quick", action="store_true", help="Ask the baseline only where tukang is wrong: its upper bound."
    )
    scored.add_argument("--only", choices=["tukang", "baseline"])
    scored.add_argument(
        "--keep", type=Path, help="A folder for the replies. Those in it are not asked again."
    )
    options = parser.parse_args()
    environment.enter("bfcl", extras="local")
    if options.part == "accuracy":
        import accuracy

        asyncio.run(accuracy.main(options))
    else:
        import many_tools

        many_tools.search()
        many_tools.adapt()
        many_tools.size()


main()
