"""Reads the files in which editors keep their MCP servers."""

import json
import os
import re
from pathlib import Path
from typing import Any

from tukang.errors import UsageError
from tukang.interop.user_files import protected, read_text
from tukang.interop.variables import expanded

_MAX_BYTES = 64_000_000  # Some editors keep their whole history in the same file.
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(_STRING + r"|,(?=\s*+[\]}])")
_SPELLINGS = {"serverUrl": "url", "httpUrl": "url", "includeTools": "tools"}
_OPTIONS = ("command", "args", "env", "cwd", "url", "headers", "tools")


def read_servers(path: str | os.PathLike[str]) -> dict[str, dict[str, Any]]:
    """The options of each server that is not disabled."""
    file = protected(path)
    document = _parsed(file)
    match document:
        case {"mcpServers": dict(servers)} | {"servers": dict(servers)} | {"mcp": {"servers": dict(servers)}}:
            pass
        case _:
            raise UsageError(f'{file} has no "mcpServers" or "servers" object.')
    workspace = file.parent.parent if file.parent.name.startswith(".") else file.parent
    variables = {**os.environ, "workspaceFolder": str(workspace), "userHome": os.path.expanduser("~")}
    found = {}
    for name, entry in servers.items():
        try:
            if not isinstance(entry, dict):
                raise UsageError("it must be an object")
            if not entry.get("disabled") and entry.get("enabled") is not False:
                found[name] = expanded(_options(entry), variables)
        except UsageError as error:
            raise UsageError(f"{file}, server {name!r}: {error}.") from None
    return found


def _parsed(file: Path) -> Any:
    text = read_text(file, _MAX_BYTES)
    for extra in (_COMMENT, _LAST_COMMA):  # Blanked, so that an error's line and column stay true.
        text = extra.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file} is not valid JSON: {error}") from None


def _options(entry: dict[str, Any]) -> dict[str, Any]:
    if entry.get("type") == "sse":
        raise UsageError("the old SSE transport is not supported. Use its streamable HTTP address")
    if entry.get("envFile"):
        raise UsageError('"envFile" is not read. Put the variables in "env", as ${NAME}')
    entry = {_SPELLINGS.get(key, key): value for key, value in entry.items()}
    options = {key: entry[key] for key in _OPTIONS if entry.get(key) is not None}
    if entry.get("auth") == "browser":  # Editors have other uses for this key.
        options["auth"] = "browser"
    if isinstance(env := options.get("env"), dict):
        options["env"] = {
            k: v if isinstance(v, str) else json.dumps(v) for k, v in env.items() if v is not None
        }
    if isinstance(args := options.get("args"), list):
        options["args"] = [str(each) if type(each) is int else each for each in args]
    if off := entry.get("disabledTools") or entry.get("excludeTools"):
        wanted = options.get("tools", ["*"])
        if not (isinstance(off, list) and isinstance(wanted, list)):
            raise UsageError("the tools to include or leave out must be lists")
        options["tools"] = wanted and [*wanted, *(f"!{name}" for name in off)]
    return options
