"""Measures tukang's overhead beside its peers, each installed into an environment of its own."""

import argparse
import json
import os
import platform
import subprocess
import sys
import time
import tomllib
from pathlib import Path

from report import Samples, best_framework, chart, cost, table
from workloads import WORKLOADS

sys.path.append(str(Path(__file__).resolve().parents[1]))
import environment

HERE = Path(__file__).resolve().parent
RESULTS = HERE / "results.json"
PEERS = tomllib.loads((HERE / "contenders.toml").read_text())
FRAMEWORKS = [name for name, peer in PEERS.items() if peer.get("framework")]
# Of the user's variables only these are passed on, so that no key or tracing address reaches a peer.
ENVIRONMENT = {
    **{name: os.environ[name] for name in ("PATH", "HOME", "LANG", "LD_LIBRARY_PATH") if name in os.environ},
    **{name: value for peer in PEERS.values() for name, value in peer.get("environment", {}).items()},
    "DO_NOT_TRACK": "1",
}
OWN_PROCESS = ("start", "crowd", "stored")
FAR_BEHIND = 1.5


def python_for(contender: str, stored: bool = False) -> Path:
    more = PEERS[contender].get("store_install", []) if stored else []
    name = f"overhead-{contender}{'-stored' if more else ''}"
    return environment.prepare(name, *PEERS[contender]["install"], *more)


def megabytes(contender: str) -> float:
    files = (python_for(contender).parents[1] / "lib").rglob("*")
    return sum(path.stat().st_size for path in files if path.is_file()) / 1e6


def measure(contender: str, names: list[str], port: str, seconds: float) -> dict[str, dict[str, float]]:
    command = [python_for(contender, "stored" in names), HERE / "worker.py", contender, port, str(seconds)]
    started = time.time()
    worker = subprocess.run([*command, *names], env=ENVIRONMENT, capture_output=True, text=True)
    if worker.returncode:
        sys.exit(f"{contender} failed in {', '.join(names)}:\n{worker.stdout}{worker.stderr}")
    figures: dict[str, dict[str, float]] = json.loads(worker.stdout.splitlines()[-1])
    if "start" in figures:
        figures["start"]["ms"] = (figures["start"]["ended"] - started) * 1e3
    return figures


def takes_part(contender: str, name: str, samples: Samples) -> bool:
    """A framework that is far behind the best one cannot change the lead, so it is measured only once."""
    peer, figure = PEERS[contender], WORKLOADS[name].rows[0].figure
    if (name == "stored" and "store" not in peer) or (name == "parallel" and peer.get("sync_only")):
        return False
    values = samples[name][figure]
    if contender not in FRAMEWORKS or contender not in values or name == "start":
        return True
    best = best_framework(figure, values, FRAMEWORKS)
    return cost(figure, values[contender]) < FAR_BEHIND * cost(figure, values[best])


def collect(contenders: list[str], names: list[str], rounds: int, seconds: float) -> Samples:
    samples: Samples = {name: {row.figure: {} for row in WORKLOADS[name].rows} for name in names}
    if "size" in names:
        samples["size"]["MB"] = {contender: [megabytes(contender)] for contender in contenders}
    groups = [[name] for name in names if name in OWN_PROCESS]
    groups.append([name for name in names if name not in (*OWN_PROCESS, "size")])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([python_for("tukang"), HERE / "server.py"], text=True, **pipes) as server:
        port = server.stdout.readline().strip()
        for number in range(rounds):
            print(f"Round {number + 1} of {rounds}", file=sys.stderr)
            first = number % len(contenders)
            for group in groups:
                for contender in contenders[first:] + contenders[:first]:
                    due = [name for name in group if takes_part(contender, name, samples)]
                    for name, figures in (measure(contender, due, port, seconds) if due else {}).items():
                        for figure, values in samples[name].items():
                            values.setdefault(contender, []).append(figures[figure])
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(prog="python benchmarks/overhead", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1, help="how long each workload is repeated for")
    parser.add_argument("--only", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument("--contenders", nargs="+", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--chart", type=Path, help="where to draw the results, as SVG")
    parser.add_argument("--again", action="store_true", help=f"measure nothing, and report {RESULTS.name}")
    options = parser.parse_args()
    if not options.again:
        environment.install("--python", python_for("tukang"), "--reinstall-package=tukang", ".")
        for contender in options.contenders:  # All are installed before any is timed.
            python_for(contender), python_for(contender, "stored" in options.only)
        samples = collect(options.contenders, options.only, options.rounds, options.seconds)
        machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
        machine += f", Python {platform.python_version()}, load average {os.getloadavg()[1]:.1f}"
        peers = {name: PEERS[name] for name in options.contenders}
        RESULTS.write_text(
            json.dumps({"machine": machine, "contenders": peers, "samples": samples}, indent=1)
        )
    results = json.loads(RESULTS.read_text())
    print(table(results["samples"], list(results["contenders"]), FRAMEWORKS), end="\n\n")
    for values in results["samples"].get("stored", {}).values():
        print(*(f"- {name}: {results['contenders'][name]['store']}." for name in values), "", sep="\n")
    print(results["machine"])
    if options.chart:
        options.chart.write_text(chart(results["samples"]))


main()
