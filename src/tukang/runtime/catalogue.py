"""Which tools a model is offered, and the two that the loop adds: paging and search."""

import functools
from collections.abc import Sequence
from typing import Any

import msgspec

from tukang.core.context import Context
from tukang.core.limits import CHARS_PER_TOKEN, Limits
from tukang.errors import ToolError
from tukang.messages import Definition
from tukang.policy import Policy
from tukang.support.argument_text import excerpt
from tukang.tools.registry import nested
from tukang.tools.shortening import PAGER, page
from tukang.tools.tool import AnyTool, Tool, ToolResult
lazy from tukang.tools.search import Index

Names = tuple[str, ...]


class Catalogue:
    def __init__(self, tools: dict[str, AnyTool], policy: Policy, limits: Limits) -> None:
        self._tools, self._policy, self._limits = tools, policy, limits
        self.changing = frozenset(name for name, tool in tools.items() if tool.risk != "low")
        self.can_change = any(tool.risk != "low" for tool in nested(tools))
        self.visible = functools.lru_cache(256)(self._visible)
        self.definitions = functools.lru_cache(64)(self._definitions)
        self._tokens = functools.cache(self._tokens_of)

    def _visible(self, principal: str | None, roles: frozenset[str]) -> Names:
        may_call = self._policy.may_ever_call
        return tuple(
            name for name, tool in self._tools.items() if may_call(name, tool.risk, principal, roles)
        )

    def _definitions(self, names: Names, paging: bool, searching: bool = False) -> tuple[Definition, ...]:
        """One tuple for all who see the same tools, so that a model encodes it once."""
        tools = [*([self.searcher] if searching else []), *(self._tools[name] for name in names)]
        return tuple(tool.definition for tool in (*tools, *([self.pager] if paging else [])))

    def _tokens_of(self, name: str) -> int:
        return len(msgspec.json.encode(self._tools[name].definition)) // CHARS_PER_TOKEN

    def fitting(self, names: Sequence[str], context_tokens: int | None, at_least: int = 0) -> Names:
        """As many of the last names as may be offered at once."""
        names = names[-self._limits.tools :]
        room = (context_tokens or 0) // 4
        for count, name in enumerate(reversed(names) if context_tokens else ()):
            if (room := room - self._tokens(name)) < 0 and count >= at_least:
                return tuple(names[len(names) - count :])
        return tuple(names)

    @functools.cached_property
    def pager(self) -> AnyTool:
        """Offered only once a result has been shortened, so that it costs nothing until then."""

        async def read(arguments: dict[str, Any], context: Context) -> str:
            assert context.host is not None
            offset, most = arguments["offset"], self._limits.result_chars
            size = min(most, max(500, context.host.context_tokens or most))
            text, total = await context.host.read_result(arguments["id"], offset, offset + size)
            if offset >= total:
                raise ToolError(f"That result has only {total} characters.", "You have read to its end.")
            return page(text, offset, total, size, arguments["id"])

        properties = {"id": {"type": "string"}, "offset": {"type": "integer", "minimum": 0}}
        description = "Read more of a result that was shortened. Use the id and offset that it gave."
        schema = {"properties": properties, "required": ["id", "offset"]}
        return Tool.from_schema(PAGER, description, schema, read, risk="low", computed=True)

    @functools.cached_property
    def searcher(self) -> AnyTool:
        def search(arguments: dict[str, Any], context: Context) -> ToolResult:
            names = self._index.search(
                arguments["query"], among=set(self.visible(context.principal, context.roles))
            )
            if not names:
                raise ToolError("No tool matches those words.", "Try other words for what you need to do.")
            found = {name: excerpt(self._tools[name].description, 200) for name in names}
            return ToolResult({"you_can_now_call": found}, tools=names[::-1])  # The best is the last to go.

        name = "search_tools"
        while name in self._tools:
            name += "_"
        description = (
            "You have many more tools than are shown. Search them by what you need to do,"
            " and the best matches can then be called. Search before saying that you cannot do something."
        )
        schema = {"properties": {"query": {"type": "string", "maxLength": 1000}}, "required": ["query"]}
        return Tool.from_schema(name, description, schema, search, risk="low")

    @functools.cached_property
    def _index(self) -> Index:
        return Index([tool.definition for tool in self._tools.values()])
