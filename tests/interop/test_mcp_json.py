"""The files in which editors keep their servers."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tukang.confidential import is_protected, scrub
from tukang.errors import UsageError
from tukang.interop import MCP
from tukang.interop.mcp.editor_files import read_servers


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("key", ["mcpServers", "servers"])
def test_an_editors_file(tmp_path, monkeypatch, encoding, key):
    monkeypatch.setenv("MCP_TEST_PAT", "very-private-1")
    file = tmp_path / "mcp.json"
    text = """{ // Mine
      "KEY": {
        "a": {"command": "x", "args": ["${workspaceFolder}/é", "${NOT_SET:-b}", 8,], /* "url": "" */
              "env": {"T": "${env:MCP_TEST_PAT}", "REGION": "eu-west-1", "N": 1}, "disabledTools": ["rm"]},
        "b": {"type": "http", "url": "http://127.0.0.1:1/${MCP_TEST_PAT}"},
        "c": {"command": "${NOT_SET}", "disabled": true},
    }}"""
    file.write_text(text.replace("KEY", key), encoding, newline="\r\n")
    env = {"T": "very-private-1", "REGION": "eu-west-1", "N": "1"}
    assert read_servers(file) == {
        "a": {"command": "x", "args": [f"{tmp_path}/é", "b", "8"], "env": env, "tools": ["*", "!rm"]},
        "b": {"url": "http://127.0.0.1:1/very-private-1"},
    }
    assert [server.name for server in MCP.from_json(file)] == ["a", "b"] and is_protected(file.resolve())
    assert scrub("very-private-1 eu-west-1") == "[secret removed] eu-west-1"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"servers": {"a": {"command": "${input:key}"}}}', "variable input:key, which is not set"),
        ('{"servers": {"a": {"type": "sse", "url": "http://127.0.0.1:1"}}}', "SSE"),
        ('/*\n*/ {"servers" {}}', "line 2"),
        ("[]", "mcpServers"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, text, cause):
    (tmp_path / "mcp.json").write_text(text)
    with pytest.raises(UsageError, match=cause):
        MCP.from_json(tmp_path / "mcp.json")


@given(st.lists(st.text('/*"\\,]} \na')))
def test_text_that_looks_like_a_comment_is_kept(tmp_path_factory, args):
    file = tmp_path_factory.getbasetemp() / "any.json"
    file.write_text(json.dumps({"servers": {"a": {"args": args}}}) + ' // "')
    assert read_servers(file) == {"a": {"args": args}}
