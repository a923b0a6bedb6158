"""A run through `tukang serve`, from its POST to the end of its events. The CPU time is the service's."""

import contextlib
import json
import re
import secrets
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import psutil
from cases import DISK, Case, Cases

APP = """
from cases import Cases
from tukang import Agent

cases = Cases({url!r}, "", {scale})
agent = Agent(cases.model(), cases.tools, max_steps=cases.job.steps)
"""


@contextlib.contextmanager
def served(cases: Cases, folder: str) -> Iterator[Case]:
    Path(folder, "served.py").write_text(APP.format(url=cases.url, scale=cases.scale))
    here, token = Path(__file__).resolve().parent, secrets.token_hex(16)
    variables = {"TUKANG_TOKEN": token, "HOME": folder, "PYTHONPATH": f"{here}:{here.parent}"}
    command = [sys.executable, "-m", "tukang", "serve", "--port=0", "--agent=served.py:agent"]
    command.append(f"--journal=served-{cases.scale}.db")
    client = build_opener(ProxyHandler({}))

    def ask(path: str, body: bytes | None = None) -> bytes:
        with client.open(Request(url[1] + path, body, {"Authorization": f"Bearer {token}"})) as response:
            return response.read()

    def run() -> None:
        started = json.loads(ask("/api/runs", json.dumps({"prompt": json.dumps(cases.job)}).encode()))
        events = ask(f"/api/runs/{started['id']}/events")
        assert b'"status":"done"' in events and f"found {cases.job.steps - 2} ".encode() in events, events

    with subprocess.Popen(command, cwd=folder, env=variables, stderr=subprocess.PIPE, text=True) as service:
        try:
            url = re.search(r"Serving at (\S+)", line := service.stderr.readline())
            assert url, line
            cpu = psutil.Process(service.pid).cpu_times
            yield Case("The HTTP service, on disk", DISK, run, cases.job.steps, clock=lambda: sum(cpu()[:2]))
        finally:
            service.terminate()
