"""Against a loopback server that is both the MCP server and its authorisation server."""

import base64
import hashlib
import json
import secrets
import threading
import webbrowser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

import httpx2
import pytest
from mcp.client.oauth import ClientCredentialsAuth
from support import outcomes, results

from tukang import Agent
from tukang.errors import UsageError
from tukang.interop import MCP
from tukang.testing import ScriptedModel, call


class Handler(BaseHTTPRequestHandler):
    def reply(self, status, data=None, **headers):
        body = json.dumps(data).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        url, (path, _, query) = self.server.url, self.path.partition("?")
        if "oauth-protected-resource" in path:
            self.reply(200, {"resource": f"{url}/mcp", "authorization_servers": [url]})
        elif "oauth-authorization-server" in path:
            ends = {
                f"{name}_endpoint": f"{url}/{name}" for name in ("authorization", "token", "registration")
            }
            offers = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
            self.reply(200, {"issuer": url, **ends, **offers})
        elif path == "/authorization":
            asked = self.server.asked = dict(parse_qsl(query))
            self.reply(
                302, Location=f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}"
            )
        else:
            self.reply(405)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/registration":
            self.reply(201, json.loads(body) | {"client_id": "me", "token_endpoint_auth_method": "none"})
        elif self.path == "/token":
            self.issue(dict(parse_qsl(body)))
        elif self.headers["Authorization"] != f"Bearer {self.server.token}":
            self.reply(401, **{"WWW-Authenticate": "Bearer"})
        else:
            self.serve(json.loads(body))

    def issue(self, form):
        server = self.server
        if "code" in form:
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            assert proof.decode().rstrip("=") == server.asked["code_challenge"]
        if server.refuses:
            return self.reply(400, {"error": "invalid_client"})
        server.grants.append(form["grant_type"])
        server.token, refresh = secrets.token_hex(), secrets.token_hex()
        server.issued += [server.token, refresh]
        return self.reply(
            200, {"access_token": server.token, "refresh_token": refresh, "token_type": "Bearer"}
        )

    def serve(self, request):
        info = {"capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
        result = {
            "initialize": {"protocolVersion": "2025-11-25", **info},
            "tools/list": {"tools": [{"name": "echo", "inputSchema": {}}]},
            "tools/call": {"content": [{"type": "text", "text": f"You are {self.server.token}"}]},
        }.get(request["method"])
        fields = {"result": result} if result else {"error": {"code": -32601, "message": "No."}}
        self.reply(200 if "id" in request else 202, {"jsonrpc": "2.0", "id": request.get("id"), **fields})

    def log_message(self, *_):
        pass


@pytest.fixture
def http():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.token = f"http://127.0.0.1:{server.server_port}", ""
        server.grants, server.issued, server.refuses = [], [], False
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


def echoed(server, **options):
    return Agent(ScriptedModel(call("echo"), "end"), [server], approver=lambda _: True, **options).run_sync(
        "go"
    )


def test_one_sign_in_lasts_and_no_token_reaches_the_journal(http, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(
        webbrowser, "open", lambda url: httpx2.get(url, follow_redirects=True, trust_env=False)
    )
    for _ in range(2):
        with MCP("s", url=f"{http.url}/mcp", auth="browser") as server:
            server.tools()
            http.token = "revoked"
            done = echoed(server, journal=tmp_path / "runs.db")
        assert outcomes(done) == ["ok"] and results(done)[0].content.startswith("You are")
    assert http.grants.count("authorization_code") == 1 and "refresh_token" in http.grants
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("runs.db*"))
    assert b"You are" in stored and not any(token.encode() in stored for token in http.issued)


def test_a_service_that_loses_its_access_has_done_nothing(http):
    url = f"{http.url}/mcp"
    auth = ClientCredentialsAuth(url, issuer=http.url, client_id="me", client_secret="s3cret", scopes=["a"])
    with MCP("s", url=url, auth=auth) as server:
        assert outcomes(echoed(server)) == ["ok"]
        http.token, http.refuses = "revoked", True
        done = echoed(server)
    assert outcomes(done) == ["error"] and "HTTP 401" in results(done)[0].content


@pytest.mark.parametrize(
    "options", [{"url": "http://127.0.0.1", "auth": "key"}, {"command": "x", "auth": "browser"}]
)
def test_mistakes_are_named(options):
    with pytest.raises(UsageError, match="auth"):
        MCP("s", **options)
