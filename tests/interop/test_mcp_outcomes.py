"""Which failures of a server over HTTP prove that nothing happened."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import call_once

from tukang.interop import MCP

RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "s", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "pay", "inputSchema": {"properties": {"n": {"type": "number"}}}}]},
}


def error(code):
    return {"error": {"code": code, "message": "No."}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method = request["method"]
        status, fields = 200, {"result": RESULTS[method]} if method in RESULTS else error(-32601)
        if method == "tools/call":
            self.server.seen.append(request["params"]["arguments"])
            status, fields = self.server.reply
        if status == "drop":
            return
        body = json.dumps({"jsonrpc": "2.0", "id": request.get("id"), **fields}).encode()
        self.send_response(status if "id" in request else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def served():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.seen, http.reply = [], (200, {"result": {"content": []}})
        threading.Thread(target=http.serve_forever, args=(0.005,), daemon=True).start()
        with MCP("s", url=f"http://127.0.0.1:{http.server_port}", risk={"pay": "medium"}) as server:
            yield http, server.tools()[0]
        http.shutdown()


@pytest.mark.parametrize(
    ("status", "fields", "outcome"),
    [
        *((status, {}, "error") for status in (401, 404, 429)),
        (200, error(-32602), "error"),
        *((status, {}, "unknown") for status in (500, 502, 504, "drop", 200)),
        *((200, error(code), "unknown") for code in (-32603, 0, 1234)),
        (504, error(-32602), "unknown"),
        (200, {"result": {"content": [], "isError": True}}, "unknown"),
    ],
)
def test_outcomes(served, status, fields, outcome):
    http, pay = served
    http.reply = status, fields
    assert call_once(pay).outcome == outcome and len(http.seen) == 1


def test_a_server_that_is_gone_did_nothing(served):
    http, pay = served
    http.shutdown()
    http.server_close()
    assert call_once(pay).outcome == "error"


def test_a_number_goes_out_exactly_or_not_at_all(served):
    http, pay = served
    assert call_once(pay, '{"n": 12345678901234567.89}').outcome == "invalid"
    assert call_once(pay, {"n": 10**30 + 1}).outcome == "ok"
    assert http.seen == [{"n": 10**30 + 1}]
