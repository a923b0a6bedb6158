"""An agent, its tools and its policy from one TOML file."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any

from tukang import interop, toolkit
from tukang.config.tables import Table
from tukang.core.limits import Limits
from tukang.errors import UsageError
from tukang.interop.user_files import protected
lazy from tukang.agent import Agent
lazy from tukang.config.rules import check_coverage, read_policy
lazy from tukang.config.tool_options import read_tool_options
lazy from tukang.models import Model, recipe
lazy from tukang.policy import Policy
lazy from tukang.toolbox import Toolbox
lazy from tukang.tools.registry import ToolOptions, ToolSource, nested

_KEYS = (
    *("model", "instructions", "max_steps", "journal", "mcp_file"),
    *("limits", "tools", "tool_options", "mcp", "policy", "tracing"),
)
_READY_TOOLS = ("calculate", "summarize")
_TOOLSETS = {
    name.lower(): name for name in ("Files", "Database", "Email", "Web", "Weather", "Code", "Command")
}


class Config:
    """Reading the file starts nothing. `agent` and `toolbox` start the MCP servers that it names."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        try:
            self.path = protected(path)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            raise UsageError(f"{path!r:.200} cannot be the path of a config file: {error}") from None
        self._top = Table.read(self.path).only(_KEYS)

    @property
    def journal(self) -> str | None:
        path: str | None = self._top.get("journal", str)
        return path

    @cached_property
    def policy(self) -> Policy:
        return read_policy(self._top.table("policy"))

    @cached_property
    def tool_options(self) -> ToolOptions:
        return read_tool_options(self._top.table("tool_options"))

    def agent(self, tools: Iterable[ToolSource] = (), **changes: Any) -> Agent:
        """`tools` are added to the file's, and other arguments of `Agent` replace the file's."""
        options = {key: self._top.get(key, kind) for key, kind in [("instructions", str), ("max_steps", int)]}
        options["model"] = changes.pop("model", None) or self._model() or os.environ.get("TUKANG_MODEL")
        agent: Agent = self._made(Agent, tools, {k: v for k, v in options.items() if v is not None} | changes)
        return agent

    def toolbox(self, tools: Iterable[ToolSource] = (), **changes: Any) -> Toolbox:
        box: Toolbox = self._made(Toolbox, tools, changes)
        return box

    def _made(self, face: Any, tools: Iterable[ToolSource], changes: dict[str, Any]) -> Any:
        options: dict[str, Any] = {"policy": self.policy, "limits": self._top.table("limits").make(Limits)}
        options["tool_options"] = self.tool_options
        for table in self._top.tables("tracing"):
            options["on_event"] = table.make(interop.Tracing, tracer_provider=None)
        if "journal" not in changes:
            options["journal"] = self.journal
        made = face(tools=[*self._tools(), *tools], **options | changes)
        check_coverage(self._top.table("policy"), {each.name: each for each in nested(made.setup.tools)})
        return made

    def _model(self) -> str | list[str] | Model | None:
        if not self._top.is_table("model"):
            names: str | list[str] | None = self._top.get("model", str | list[str])
            return names
        table = self._top.table("model")
        if not (spec := table.get("name", str)):
            raise table.error("name", "is required")
        kind, arguments = recipe(spec)
        return table.make(kind, ["name"], **arguments)

    def _tools(self) -> Iterator[ToolSource]:
        tools = self._top.table("tools").only([*_READY_TOOLS, *_TOOLSETS, "openapi"])
        for key in tools:
            if key not in _READY_TOOLS:
                maker = interop.OpenAPI if key == "openapi" else getattr(toolkit, _TOOLSETS[key])
                yield from (table.make(maker) for table in tools.tables(key))
            elif tools.get(key, bool):
                yield getattr(toolkit, key)
        servers = self._top.table("mcp")
        for name in servers:
            table = servers.table(name)
            cwd = self.path.parent if "command" in table else None
            yield table.make(partial(interop.MCP, cwd=cwd), name=name)
        if path := self._top.get("mcp_file", str):
            yield from interop.MCP.from_json(path, cwd=self.path.parent)
