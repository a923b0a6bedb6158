"""A config file, MCP servers and an OpenAPI document in one job."""

import json

import pytest
from node import npm_server
from support import tukang

from tukang import Config
from tukang.confidential import is_protected, scrub
from tukang.interop import OpenAPI
from tukang.testing import ScriptedServer, call


def test_servers_start_from_the_files_folder_and_approvals_hold_from_any_other(tmp_path, node_folder):
    project, elsewhere = tmp_path / "project", tmp_path / "elsewhere"
    for folder in (project / "one", project / "two", elsewhere / "one", elsewhere / "two"):
        folder.mkdir(parents=True)
    script = npm_server(node_folder, "filesystem")
    entry = {"command": "node", "args": [script, "two", "${workspaceFolder}/two"]}
    (project / "mcp.json").write_text(json.dumps({"mcpServers": {"b": entry}}))
    (project / "agent.toml").write_text(f"""
        model = "openai-chat:scripted"
        journal = "runs.db"
        tracing = true
        mcp_file = "mcp.json"
        mcp.a = {{ command = "node", args = ['{script}', "one"] }}
    """)
    config = ["--config", "../project/agent.toml"]
    writes = [call(f"{name}_write_file", path="note", content=name) for name in "ab"]
    with ScriptedServer(writes, "done") as server:
        assert tukang("run", "go", "--run-id", "r", *config, server=server, cwd=elsewhere).returncode == 3
        waiting = json.loads(tukang("pending", "--json", *config, cwd=elsewhere).stdout)
        assert tukang("approve", *(each["id"] for each in waiting), *config, cwd=elsewhere).returncode == 0
        assert tukang("resume", "r", "--config", "agent.toml", server=server, cwd=project).returncode == 0
    assert [(project / name / "note").read_text() for name in ("one", "two")] == ["a", "b"]


@pytest.mark.parametrize("spelling", ["${SHOP_KEY}", "${env:SHOP_KEY}"])
def test_a_key_given_as_an_argument_stays_out_of_errors(tmp_path, monkeypatch, spelling):
    monkeypatch.setenv("SHOP_KEY", "shop-key-7731")
    (tmp_path / "agent.toml").write_text(
        f"""mcp.a = {{ command = "sh", args = ["-c", 'echo bad $0 >&2; sleep 0.2', "{spelling}"] }}"""
    )
    done = tukang("tools", "--config", tmp_path / "agent.toml")
    assert "bad [secret removed]" in done.stderr


def test_a_variable_that_is_no_secret_stays_readable(tmp_path, monkeypatch):
    monkeypatch.setenv("REGION", "ap-southeast-3")
    (tmp_path / "agent.toml").write_text('journal = "${REGION}.db"')
    assert scrub(Config(tmp_path / "agent.toml").journal).endswith("ap-southeast-3.db")


@pytest.mark.parametrize("base_url", [None, "http://127.0.0.1:9"])
def test_a_document_that_directs_credentials_is_protected(tmp_path, base_url):
    file = tmp_path / "api.json"
    document = {"openapi": "3.1.0", "servers": [{"url": "http://127.0.0.1:9"}], "paths": {"/a": {"get": {}}}}
    file.write_text(json.dumps(document))
    OpenAPI(file, base_url=base_url, headers={"X-Key": "api-key-5512"})
    assert is_protected(file.resolve()) == (base_url is None)
