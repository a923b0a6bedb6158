"""The built-in tools that the options ask for."""

import os
from collections.abc import Iterator
from typing import Any

from tukang import interop, toolkit
from tukang.cli.options import AgentOptions
from tukang.errors import UsageError
from tukang.tools.registry import ToolSource

_NEEDS = [
    ("write", "files"),
    ("db_write", "db"),
    ("db_read_url", "db"),
    ("email", "sender"),
    ("email", "recipient"),
    ("sender", "email"),
    ("recipient", "email"),
]


def toolsets(options: AgentOptions) -> Iterator[ToolSource]:
    for given, needed in _NEEDS:
        if getattr(options, given) and not getattr(options, needed):
            raise UsageError(f"--{given.replace('_', '-')} needs --{needed}.")
    folder, write = options.files, options.write
    if folder:
        yield toolkit.Files(folder, write=write)
    if options.db:
        yield toolkit.Database(options.db, write=options.db_write, read_url=options.db_read_url)
    if options.email:
        yield toolkit.Email(options.email, options.sender or "", options.recipient, attachments=folder)
    if options.web or options.search or options.allow_host:
        yield toolkit.Web(allow_hosts=options.allow_host, **_search_service(options.search))
    if options.weather:
        yield toolkit.Weather()
    if options.code:
        yield toolkit.Code(folder=folder, write=write)
    if options.command:
        yield toolkit.Command(options.command, folder=folder, write=write)
    if options.mcp:
        yield from interop.MCP.from_json(options.mcp)
    if options.summarize:
        yield toolkit.summarize


def _search_service(service: str | None) -> dict[str, Any]:
    if service not in ("brave", "tavily"):
        return {"searxng": service}
    if not (key := os.environ.get(variable := f"{service.upper()}_API_KEY")):
        raise UsageError(f"--search {service} needs its key in {variable}.")
    return {f"{service}_key": key}
