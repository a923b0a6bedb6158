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
from tukang.support.ages import seconds_in
lazy from tukang.agent import Agent
lazy from tukang.config import joining
lazy from tukang.config.rules import check_coverage, read_policy
lazy from tukang.config.tool_options import read_tool_options
lazy from tukang.models import Model, recipe
lazy from tukang.models.fallback import Fallback
lazy from tukang.policy import Policy
lazy from tukang.runtime.setup import Setup
lazy from tukang.toolbox import Toolbox
lazy from tukang.tools.registry import ToolOptions, ToolSource, nested

_KEYS = (
    *("model", "instructions", "max_steps", "journal", "mcp_file", "make_deps", "erase_after"),
    *("limits", "tools", "tool_options", "mcp", "policy", "tracing", "code_mode"),
)
_READY_TOOLS = ("ask_user", "calculate", "summarize")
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
        """The journal's path or URL, if the file names one."""
        path: str | None = self._top.get("journal", str)
        return path

    @property
    def erase_after(self) -> str | None:
        """The age at which runs are erased, such as "90d", if the file sets one."""
        age: str | None = self._top.get("erase_after", str)
        if age is not None and not seconds_in(age):
            raise self._top.error("erase_after", 'must be an age above zero, such as "90d"')
        return age

    @cached_property
    def policy(self) -> Policy:
        """The policy that the file describes."""
        return read_policy(self._top.table("policy"))

    @cached_property
    def tool_options(self) -> ToolOptions:
        """The options that the file gives to tools, by name."""
        return read_tool_options(self._top.table("tool_options"))

    def agent(self, tools: Iterable[ToolSource] = (), **changes: Any) -> Agent:
        """`tools` are added to the file's, and other arguments of `Agent` replace the file's."""
        options = {key: self._top.get(key, kind) for key, kind in [("instructions", str), ("max_steps", int)]}
        options["model"] = changes.pop("model", None) or self._model() or os.environ.get("TUKANG_MODEL")
        options["make_deps"] = self._make_deps()
        agent: Agent = self._made(Agent, tools, {k: v for k, v in options.items() if v is not None} | changes)
        return agent

    def added_to(self, agent: Agent, tools: Iterable[ToolSource] = (), **changes: Any) -> Agent:
        """The agent with the file's tools and rules too. Where both set a bound, the stricter holds."""
        setup, top = agent.setup, self._top
        if setup.make_deps and "make_deps" in top:
            raise top.error("make_deps", "is set by the agent, so the file cannot replace it")
        steps = top.get("max_steps", int)
        joined = agent.replace(
            model=changes.pop("model", None) or self._model() or agent.model,
            journal=changes.pop("journal", None) or self.journal or setup.journal,
            tools=[*setup.sources, *self._tools(), *tools],
            instructions=joining.more_instructions(setup, top.get("instructions", str)),
            max_steps=agent.max_steps if steps is None else min(agent.max_steps, steps),
            policy=joining.Both(setup.policy, self.policy),
            limits=joining.lower_limits(setup.limits, top.table("limits")),
            tool_options=joining.more_options(setup, self.tool_options, top.table("tool_options")),
            on_event=[*setup.subscribers, *self._tracers()],
            make_deps=setup.make_deps or self._make_deps(),
        )
        self._check_coverage(joined.setup)
        joining.check_options(joined.setup, top.table("tool_options"))
        return joined.replace(**changes) if changes else joined

    def toolbox(self, tools: Iterable[ToolSource] = (), **changes: Any) -> Toolbox:
        """A Toolbox as the file describes it, with more `tools` and other arguments changed."""
        box: Toolbox = self._made(Toolbox, tools, changes)
        return box

    def _made(self, face: Any, tools: Iterable[ToolSource], changes: dict[str, Any]) -> Any:
        options: dict[str, Any] = {"policy": self.policy, "limits": self._top.table("limits").make(Limits)}
        options["tool_options"] = self.tool_options
        options["on_event"] = self._tracers()
        if "journal" not in changes:
            options["journal"] = self.journal
        made = face(tools=[*self._tools(), *tools], **options | changes)
        self._check_coverage(made.setup)
        return made

    def _check_coverage(self, setup: Setup) -> None:
        if not setup.choosers:  # Else a rule may be about a tool that only some runs have.
            check_coverage(self._top.table("policy"), {each.name: each for each in nested(setup.tools)})

    def _tracers(self) -> list[Any]:
        return [table.make(interop.Tracing, tracer_provider=None) for table in self._top.tables("tracing")]

    def _make_deps(self) -> Any:
        reference = self._top.get("make_deps", str)
        return None if reference is None else self._top.code("make_deps", reference)

    def _model(self) -> str | list[str] | Model | None:
        if not self._top.is_table("model"):
            names: str | list[str] | None = self._top.get("model", str | list[str])
            return names
        table = self._top.table("model")
        if not (spec := table.get("name", str | list[str])):
            raise table.error("name", "is required")
        if isinstance(spec, list):
            return table.make(Fallback, ["name"], models=spec)
        kind, arguments = recipe(spec)
        reference = table.get("credential", str)
        credential = {"credential": table.code("credential", reference)} if reference else {}
        return table.make(kind, ["name", *credential], **arguments, **credential)

    def _tools(self) -> list[ToolSource]:
        scripts, tools = self._top.tables("code_mode"), list(self._declared_tools())
        return [table.make(toolkit.CodeMode, tools=tools) for table in scripts] or tools

    def _declared_tools(self) -> Iterator[ToolSource]:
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
