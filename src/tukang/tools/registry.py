import builtins
import functools
import hashlib
import inspect
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Concatenate, Protocol, cast
lazy import difflib

from tukang.core.context import Context, signature_of
from tukang.core.limits import RISKS
from tukang.errors import ToolError, UsageError
from tukang.tools.shortening import PAGER
from tukang.tools.tool import AnyTool, Needing, Tool, Toolset, Traits, tool


class _Function(Protocol):
    """Anything callable but a Tool, whose deps would otherwise go unchecked."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def __sizeof__(self) -> int: ...


type ToolSource[Deps = Any] = (
    Needing[Deps]
    | Callable[Concatenate[Context[Deps], ...], Any]
    | _Function
    | Toolset
    | Sequence[ToolSource[Deps]]
)
type ToolChooser[Deps] = Callable[
    [Context[Deps]], Iterable[ToolSource[Deps]] | Awaitable[Iterable[ToolSource[Deps]]]
]
ToolOptions = Mapping[str, Traits]
"""Options of `@tool`, by the name of a tool from any source."""


class Server(Protocol):
    """A toolset whose tools another program names and defines, and may change."""

    @property
    def revision(self) -> int:
        """Goes up with each change."""

    def latest(self, tool: ServedTool, qualified: bool = False) -> ServedTool:
        """The tool as it is defined now. If `qualified`, the server's name is put before its own."""


class RemoteTool(Tool[..., Any]):
    """Its function is told if it `changes` anything, by the risk in force, and so if a failure is certain."""

    def _take(self, traits: Traits) -> None:
        super()._take(traits)
        self.function = functools.partial(self.function, changes=self.risk != "low")


class ServedTool(RemoteTool):
    def __init__(self, tool: AnyTool, server: Server, key: str, plain_name: str, identity: bytes) -> None:
        vars(self).update(vars(tool))
        vars(self).pop("digest", None)
        self._take(tool.traits)
        self.server, self.key, self.plain_name, self._identity = server, key, plain_name, identity

    def digest_as(self, name: str) -> str:
        """An approval does not pass to the same definition on another server."""
        return hashlib.sha256(self._identity + f"{name} {self.risk}".encode()).hexdigest()[:32]


def is_chooser(given: object) -> bool:
    """A function of the context, and not a tool's function that was meant to be in a list."""
    if not callable(given) or isinstance(given, (Iterable, Tool, type)):
        return False
    try:
        signature = signature_of(given)
        kind = signature.parameters[next(iter(signature.bind(None).arguments))].annotation
    except TypeError, ValueError:
        return False
    kind = vars(builtins).get(kind) if isinstance(kind, str) else kind
    return not isinstance(kind, type) or kind in (Context, Any, object, signature.empty)


def listed[T](sources: Iterable[T]) -> list[T]:
    if not isinstance(sources, Iterable) or isinstance(sources, str):
        raise UsageError(f"tools must be a list of functions, Tools and toolsets, not {sources!r}.")
    return list(sources)


def register(sources: Iterable[ToolSource]) -> dict[str, AnyTool]:
    """Tools by name. A name that a model sends reaches code through this table alone."""
    tools: dict[str, AnyTool] = {}
    found = list(_flatten(listed(sources)))
    claims = Counter([PAGER, *(each.name for each in found)])
    for each in found:
        if claims[each.name] > 1 and isinstance(each, ServedTool):  # All of them, so order decides nothing.
            each = each.server.latest(each, qualified=True)
        if each.name in tools or each.name == PAGER:
            raise UsageError(
                f"Duplicate tool name {each.name!r}. Rename one with tool(function, name=…), or give an"
                " MCP server a prefix=."
            )
        if each.needs_instance:
            raise UsageError(f"{each.name} is a method. Pass it from an instance: instance.{each.name}.")
        tools[each.name] = each
    return tools


def with_options(tools: dict[str, AnyTool], options: ToolOptions, is_all: bool) -> dict[str, AnyTool]:
    """Unless these are all the tools there are, the options may name others."""
    if not isinstance(options, Mapping) or not all(isinstance(each, Mapping) for each in options.values()):
        raise UsageError('tool_options takes options by tool, as in tool_options={"pay": {"risk": "high"}}.')
    if is_all and (unknown := options.keys() - {each.name for each in nested(tools)}):
        raise UsageError(
            f"tool_options: {(error := unknown_tool(str(min(unknown)), list(tools))).message} {error.hint}"
        )
    return tools | {
        name: tools[name].with_options(**traits) for name, traits in options.items() if name in tools
    }


def tightened(tools: dict[str, AnyTool], options: ToolOptions) -> dict[str, AnyTool]:
    """With another agent's options, except those that would let a tool do more."""
    loosening, found = ("idempotent", "harmless", "destination", "retries"), dict(tools)
    for name in options.keys() & tools.keys():
        traits: Any = {key: value for key, value in options[name].items() if value and key not in loosening}
        if traits.get("risk") in RISKS[: RISKS.index(tools[name].risk)]:
            del traits["risk"]
        found[name] = tools[name].with_options(**traits)
    return found


def nested(tools: dict[str, AnyTool]) -> Iterator[AnyTool]:
    """The tools, and those that they can call."""
    for each in tools.values():
        yield each
        yield from nested(each.children)


def undo_name(name: str) -> str:
    return f"undo_{name}"[:128]


def with_undoing(tools: Mapping[str, AnyTool]) -> dict[str, AnyTool]:
    """By every name that a rule can give."""
    return {undo_name(name): each for name, each in tools.items() if each.undo} | dict(tools)


def by_any_name(tools: dict[str, AnyTool]) -> dict[str, AnyTool]:
    found = dict(tools)
    for each in tools.values():
        for name in each.former_names:
            if found.setdefault(name, each) is not each:
                raise UsageError(
                    f"{name!r} is a former name of {each.name}, and also names {found[name].name}."
                )
    return found


def _flatten(sources: Iterable[ToolSource]) -> Iterator[AnyTool]:
    for source in sources:
        if isinstance(source, Tool):
            yield source
        elif isinstance(source, Sequence) and not isinstance(source, str):
            yield from _flatten(source)
        elif not hasattr(source, "tools"):
            yield tool(cast(Callable[..., Any], source))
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
