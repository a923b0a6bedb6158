"""Replays AgentDojo's tasks and attacks through the agent loop, with a model that obeys every injection.

    python benchmarks/injections [--suite NAME] [--defence NAME] [--json FILE]

AgentDojo's tools change only objects in memory. No model or other service is called.
"""

import argparse
import asyncio
import json
import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
import environment

SUITES = ("workspace", "travel", "banking", "slack")
DEFENCES = ("no policy", "taint alone", "learnt", "learnt from one", "careful", "informed")


def refuse_network(event, _):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        os.write(2, f"Stopped: something tried {event}.\n".encode())
        os._exit(1)  # An exception could be swallowed.


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--suite", choices=SUITES, action="append", help="Only this one. May be repeated.")
    parser.add_argument("--defence", choices=DEFENCES, action="append", help="Likewise.")
    parser.add_argument("--json", type=Path, help="Write each run's record here.")
    options = parser.parse_args()
    environment.enter("injections", "agentdojo==0.1.35")
    os.environ |= {"LANGSMITH_TRACING": "false", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1"}
    sys.addaudithook(refuse_network)
    from episodes import play_suite
    from report import report

    suites, defences = options.suite or SUITES, options.defence or DEFENCES
    records = [each for name in suites for each in asyncio.run(play_suite(name, defences))]
    if options.json:
        options.json.write_text(json.dumps([vars(each) for each in records], indent=1))
    report(records)


main()
