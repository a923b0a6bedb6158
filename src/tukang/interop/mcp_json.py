"""Reads the files in which editors keep their MCP servers."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tukang.confidential import add_secret, protect
from tukang.errors import UsageError

_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(_STRING + r"|,(?=\s*+[\]}])")
_VARIABLE = re.compile(r"\$\{(?:env:)?([^{}]+?)(?::-([^{}]*))?\}")
_SECRET_NAME = re.compile(
    r"(?i)key|token|secret|passw|pwd|authorization|credential|cookie|(\b|_)(pat|pass|auth)$"
)
_KEY_SHAPE = re.compile(r"(?=.*\d)(?=.*[A-Za-z0-9]{16})[\w+=.-][\w+=./-]*")
_SPELLINGS = {"serverUrl": "url", "httpUrl": "url", "includeTools": "tools"}
_OPTIONS = ("command", "args", "env", "cwd", "url", "headers", "tools")


def note_secrets(values: Mapping[str, str]) -> None:
    """Not every value: removing a folder or a region from results would garble them."""
    for name, value in values.items():
        if _SECRET_NAME.search(name) or _KEY_SHAPE.fullmatch(value):
            add_secret(value)
            add_secret(value.rpartition(" ")[2])  # Without "Bearer".


def read_servers(path: str | os.PathLike[str]) -> dict[str, dict[str, Any]]:
    """The options of each server that is not disabled."""
    file = Path(path).expanduser().absolute()
    protect(file)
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
                found[name] = _expanded(_options(entry), variables)
        except UsageError as error:
            raise UsageError(f"{file}, server {name!r}: {error}.") from None
    return found


def _parsed(file: Path) -> Any:
    try:
        data = file.read_bytes()
        text = data.decode(json.detect_encoding(data))
        for extra in (_COMMENT, _LAST_COMMA):  # Blanked, so that an error's line and column stay true.
            text = extra.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)
        return json.loads(text)
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not in UTF-8 or UTF-16. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file} is not valid JSON: {error}") from None


def _options(entry: dict[str, Any]) -> dict[str, Any]:
    if entry.get("type") == "sse":
        raise UsageError("the old SSE transport is not supported. Use its streamable HTTP address")
    if entry.get("envFile"):
        raise UsageError('"envFile" is not read. Put the variables in "env", as ${NAME}')
    entry = {_SPELLINGS.get(key, key): value for key, value in entry.items()}
    options = {key: entry[key] for key in _OPTIONS if entry.get(key) is not None}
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


def _expanded(value: Any, variables: Mapping[str, str]) -> Any:
    def look_up(found: re.Match[str]) -> str:
        name, default = found.groups()
        if name not in variables and default is None:
            raise UsageError(f"{found[0]} has no value. Only environment variables that are set can be used")
        note_secrets({name: variables.get(name, "")})
        return variables.get(name) or default or ""

    if isinstance(value, dict):
        return {key: _expanded(each, variables) for key, each in value.items()}
    if isinstance(value, list):
        return [_expanded(each, variables) for each in value]
    return _VARIABLE.sub(look_up, value) if isinstance(value, str) else value
