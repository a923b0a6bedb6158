"""Temporal's development server, on loopback and in memory."""

import os
import signal
import socket
import subprocess

from servers import Server, find_program
from temporalio.client import Client


class Temporal(Server):
    stop_signal = signal.SIGKILL

    def __init__(self):
        super().__init__()
        self._as = {"cwd": self.folder, "env": os.environ | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}}
        self.address = f"127.0.0.1:{self.port}"

    def install(self):
        self._program = [find_program("temporal"), "--disable-config-env", "--disable-config-file"]

    def start_command(self):
        options = f"server start-dev --headless --ip 127.0.0.1 --port {self.port}".split()
        return [*self._program, *options, "--dynamic-config-value", "frontend.enableServerVersionCheck=false"]

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.port)):
                return False
        asked = [*self._program, "workflow", "count", "--address", self.address]
        return subprocess.run(asked, capture_output=True, **self._as).returncode == 0

    async def history(self):
        """All that Temporal has stored of every workflow, as bytes."""
        client = await Client.connect(self.address)
        handles = [client.get_workflow_handle(w.id, run_id=w.run_id) async for w in client.list_workflows()]
        stored = []
        for handle in handles:
            stored += [event.SerializeToString() for event in (await handle.fetch_history()).events]
        return b"".join(stored)
