import difflib
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from tukang.errors import ToolError, UsageError
from tukang.tools.shortening import PAGER
from tukang.tools.tool import AnyTool, Tool, Toolset, tool

ToolSource = AnyTool | Toolset | Callable[..., Any]


def register(sources: Iterable[ToolSource]) -> dict[str, AnyTool]:
    """Tools by name. A name that a model sends reaches code through this table alone."""
    if not isinstance(sources, Iterable) or isinstance(sources, str):
        raise UsageError(f"tools must be a list of functions, Tools and toolsets, not {sources!r}.")
    tools: dict[str, AnyTool] = {}
    for each in _flatten(sources):
        if each.name in tools or each.name == PAGER:
            raise UsageError(f"Duplicate tool name {each.name!r}. Rename one with tool(function, name=…).")
        if each.needs_instance:
            raise UsageError(f"{each.name} is a method. Pass it from an instance: instance.{each.name}.")
        tools[each.name] = each
    return tools


def _flatten(sources: Iterable[ToolSource]) -> Iterator[AnyTool]:
    for source in sources:
        if isinstance(source, Tool):
            yield source
        elif not hasattr(source, "tools"):
            yield tool(source)
        elif inspect.isclass(source):
            raise UsageError(f"{source.__name__} is a class. Pass an instance: {source.__name__}(…).")
        else:
            yield from _flatten(source.tools())


def unknown_tool(name: str, offered: Sequence[str]) -> ToolError:
    near = difflib.get_close_matches(name[:128], offered, 3)
    hint = f"Did you mean {' or '.join(near)}? " if near else ""
    if len(offered) <= 30:
        hint += f"The tools: {', '.join(offered)}." if offered else "There are no tools; answer directly."
    return ToolError(f"There is no tool named {name[:128]!r}.", hint or "Use a tool that you were given.")
