"""The download of a model's files, from a stand-in for Hugging Face."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

pytest.importorskip("mistralrs")

COMMIT = "a" * 40
FILE = {"type": "file", "path": "config.json", "size": 2, "oid": "b" * 40}
# It ends as the engine's process does, with no cleaning up.
DOWNLOAD = """
import os
from tukang.models.local.files import _download

print((_download("some/model", print) / "config.json").read_text(), flush=True)
os._exit(0)
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        about = {"id": "some/model", "sha": COMMIT, "siblings": [{"rfilename": FILE["path"]}]}
        body = json.dumps({} if "/resolve/" in self.path else [FILE] if "/tree/" in self.path else about)
        self.send_response(200)
        for name, value in {
            "Content-Length": len(body),
            "ETag": FILE["oid"],
            "X-Repo-Commit": COMMIT,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body.encode())

    do_GET = do_HEAD


def test_a_download_reports_progress_and_leaks_no_semaphore(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        env = {
            "PATH": os.environ["PATH"],
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        done = subprocess.run(
            [sys.executable, "-c", DOWNLOAD], env=env, capture_output=True, text=True, timeout=60
        )
        hub.shutdown()
    assert done.stdout.splitlines() == ["Downloading some/model: 0.0 GB so far.", "{}"], done.stderr
    assert "leaked semaphore" not in done.stderr
