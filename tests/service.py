"""Starts the real `tukang serve`. Import the `serve` fixture, or use `Service` in a `with` block."""

import contextlib
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import httpx2
import pytest
from support import command, environment, eventually

TOKEN = "token-for-the-tests-0123456789"


def token_of(name):
    return f"{name}-{TOKEN}"


def write_tokens(path, **roles):
    """`write_tokens(path, ana=["review"])` gives ana the token `token_of("ana")`."""
    tables = (f'[{name}]\ntoken = "{token_of(name)}"\nroles = {list(of)}\n' for name, of in roles.items())
    path.write_text("\n".join(tables))
    return path


class Service:
    """`server` is a ScriptedServer for the model. `http` is a client that sends `token`."""

    def __init__(self, *arguments, server=None, cwd=None, env=None, token=TOKEN, port=0):
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        self.process = subprocess.Popen(
            command("serve", "--port", port, *arguments),
            env=environment(server) | {"TUKANG_TOKEN": token} | (env or {}),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
        )
        self.token, self._clients = token, []
        try:
            self.url = eventually(self._address, 60)
        except BaseException:
            self.kill()
            raise
        self.http = self.client(token)

    def _address(self):
        assert self.process.poll() is None, self.log
        return (found := re.search(r"Serving at (\S+)\n", self.log)) and found[1]

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._clients.append(httpx2.Client(base_url=self.url, headers=headers, timeout=30, trust_env=False))
        return self._clients[-1]

    def start(self, prompt="go", **body):
        response = self.http.post("/api/runs", json={"prompt": prompt, **body})
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def run(self, run_id):
        return self.http.get(f"/api/runs/{run_id}").raise_for_status().json()

    def wait(self, run_id, status, seconds=20):
        """The run, once it has that status."""
        return eventually(lambda: (run := self.run(run_id))["status"] == status and run, seconds)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
        for each in (*self._clients, self._log):
            each.close()


@pytest.fixture
def serve(tmp_path):
    """Starts services in tmp_path, on the journal runs.db there unless --journal is given."""
    with contextlib.ExitStack() as stack:

        def start(*arguments, **options):
            journal = () if "--journal" in arguments else ("--journal", tmp_path / "runs.db")
            return stack.enter_context(Service(*arguments, *journal, **{"cwd": tmp_path} | options))

        yield start
