"""Measures tukang's overhead beside its peers, in an environment of its own.

python benchmarks/overhead [--rounds N] [--only WORKLOAD ...] [--contenders NAME ...]
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import defaultdict
from pathlib import Path

from workloads import WORKLOADS

sys.path.append(str(Path(__file__).resolve().parents[1]))
import environment

HERE = Path(__file__).resolve().parent
PYTHON = sys.executable
PEERS = tomllib.loads((HERE / "contenders.toml").read_text())
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")},
    **{name: value for peer in PEERS.values() for name, value in peer.get("environment", {}).items()},
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}

Samples = dict[tuple[str, str], dict[str, list[float]]]


def install_megabytes(contender: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        environment.install("--python", PYTHON, "--target", folder, *PEERS[contender]["install"])
        return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()) / 1e6


def measure(contender: str, workload: str, port: str) -> dict[str, float]:
    command = [PYTHON, HERE / "worker.py", PEERS[contender]["adapter"], workload, port]
    started = time.time()
    worker = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    if worker.returncode:
        sys.exit(f"{contender} failed the workload {workload}:\n{worker.stdout}{worker.stderr}")
    figures: dict[str, float] = json.loads(worker.stdout.splitlines()[-1])
    if "ended" in figures:
        figures["ms"] = (figures["ended"] - started) * 1e3
    return figures


def collect(contenders: list[str], workloads: list[str], rounds: int) -> Samples:
    samples: Samples = defaultdict(lambda: defaultdict(list))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([PYTHON, HERE / "server.py"], text=True, **pipes) as server:
        port = server.stdout.readline().strip()
        for number in range(rounds):
            print(f"Round {number + 1} of {rounds}", file=sys.stderr)
            first = number % len(contenders)
            for name in workloads:
                for contender in contenders[first:] + contenders[:first]:
                    if WORKLOADS[name].stored and not PEERS[contender].get("stores"):
                        continue
                    figures = measure(contender, name, port)
                    for figure in WORKLOADS[name].figures:
                        samples[WORKLOADS[name].title, figure][contender].append(figures[figure])
    return samples


def report(samples: Samples, contenders: list[str]) -> None:
    print(f"| Workload | Median | {' | '.join(contenders)} | Lead over the best framework |")
    print("|-" * (len(contenders) + 3) + "|")
    for (title, figure), values in samples.items():
        medians = {name: statistics.median(values[name]) for name in contenders if name in values}
        costs = {name: 1 / value if figure == "runs/s" else value for name, value in medians.items()}
        rivals = [cost for name, cost in costs.items() if PEERS[name].get("framework")]
        lead = f"{min(rivals) / costs['tukang']:.1f}x" if rivals and "tukang" in costs else ""
        shown = {name: f"{value:,.{1 if value < 100 else 0}f}" for name, value in medians.items()}
        cells = " | ".join(shown.get(name, "") for name in contenders)
        print(f"| {title} | {figure} | {cells} | {lead} |")
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"\n{machine}, Python {platform.python_version()}, load average {os.getloadavg()[1]:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python benchmarks/overhead", description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=[*WORKLOADS, "size"], default=[*WORKLOADS, "size"])
    parser.add_argument("--contenders", nargs="+", choices=list(PEERS), default=list(PEERS))
    options = parser.parse_args()
    environment.enter(
        "overhead", *sorted({each for peer in PEERS.values() for each in peer["install"]} - {"."})
    )
    samples = collect(options.contenders, [name for name in options.only if name != "size"], options.rounds)
    if "size" in options.only:
        sizes = {name: [install_megabytes(name)] for name in options.contenders}
        samples["Base install, with bytecode", "MB"] = sizes
    report(samples, options.contenders)


main()
