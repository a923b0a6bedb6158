"""The `CodeMode` toolset, and its one tool."""

import math
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any, cast

from tukang.confidential import Secrets
from tukang.core.context import Context, Host
from tukang.errors import MissingExtraError, ToolError, UnknownOutcomeError, UsageError
from tukang.support.argument_text import excerpt
from tukang.toolkit.code_mode import receipt
from tukang.toolkit.code_mode.script import Caps, Script
from tukang.toolkit.code_mode.stubs import Stubs
from tukang.toolkit.sandbox.code import SUBSET, check_code, preview_code, printing_last_value
from tukang.tools.registry import ServedTool, ToolSource, register
from tukang.tools.tool import FOR_EVER, AnyTool, Tool

_ABOUT = (
    "Run a Python script that calls the functions below, and get what it prints. Do a whole job in one"
    " script. Await each call, at the top level too; asyncio.gather runs calls together. A call that fails"
    " or is denied raises ToolError. The code is type-checked first, and keeps no variables."
    f"{SUBSET.replace('only:', 'only: asyncio')}"
)
_PARAMETERS = {"properties": {"code": {"type": "string"}}, "required": ["code"]}
_HINT = "Correct the code, and leave out the changes that were made."


class _Still:
    """A server that never changes."""

    revision = 0

    def latest(self, tool: ServedTool, qualified: bool = False) -> ServedTool:
        return tool


class _Held(ServedTool):
    """A server's tool that changes only with its CodeMode, once the agent's rules are found to fit still."""

    def __init__(self, tool: ServedTool) -> None:
        vars(self).update(vars(tool))
        self._served, self.server = tool, _STILL

    def latest(self) -> _Held:
        latest = self._served.server.latest(self._served)
        return self if latest is self._served else _Held(latest)


_STILL = _Still()


class CodeMode:
    """Offers tools as the functions of a script that the model writes. Each call passes the gate.

    Args:
        tools: Functions, Tools and toolsets, as an Agent takes them.
        name: The name of the tool that runs a script.
        timeout: Seconds of a script's own computing. Waits for tools and people do not count.
        memory_mb: The limit on a script's memory.
        max_output: Bytes of output to keep.
        max_calls: Calls that one script may make.
    """

    def __init__(
        self,
        tools: Iterable[ToolSource],
        *,
        name: str = "run_code",
        timeout: float = 30,
        memory_mb: int = 512,
        max_output: int = 100_000,
        max_calls: int = 1_000,
    ) -> None:
        if not find_spec("pydantic_monty"):
            raise MissingExtraError("CodeMode", "code")
        caps = (timeout, memory_mb, max_output, max_calls)
        if not all(type(cap) in (int, float) and 0 < cap < FOR_EVER for cap in caps):
            raise UsageError("timeout, memory_mb, max_output and max_calls must be above 0, and finite.")
        self._name, self._caps = name, Caps(timeout, *map(math.ceil, caps[1:]))
        if not (given := register(tools)):
            raise UsageError("CodeMode needs at least one tool.")
        for each in given.values():
            if unfit := _why_unfit(each):
                raise UsageError(f"{each.name} {unfit}. Give it to the agent beside CodeMode, not inside.")
        self._servers = {each.server for each in given.values() if isinstance(each, ServedTool)}
        self._kept: tuple[dict[str, AnyTool], Stubs] | None = None
        self.run_code = self._tool(
            {name: _Held(each) if isinstance(each, ServedTool) else each for name, each in given.items()}
        )

    def tools(self) -> Sequence[AnyTool]:
        """Offers `run_code`."""
        return [self.run_code]

    @property
    def revision(self) -> int:
        """With `latest`, this lets an MCP server's changed definitions reach the stubs."""
        return sum(server.revision for server in self._servers)

    def latest(self, tool: ServedTool, qualified: bool = False) -> ServedTool:
        """The tool as it is now, since the tools that it holds may have changed."""
        inner = {name: each.latest() if type(each) is _Held else each for name, each in tool.children.items()}
        return tool if inner == tool.children else self._tool(inner).with_options(**tool.traits)

    def _tool(self, inner: dict[str, AnyTool]) -> ServedTool:
        about = f"{_ABOUT}\n\n{self._stubs(inner).text}"
        plain = Tool.from_schema(
            self._name,
            about,
            _PARAMETERS,
            self._run,
            risk="low",
            computed=True,
            timeout=FOR_EVER,
            preview=preview_code,
        )
        plain.children, plain.secrets = inner, Secrets(*inner.values())
        return ServedTool(plain, self, self._name, self._name, about.encode())

    def _stubs(self, tools: Mapping[str, AnyTool]) -> Stubs:
        """A server may have changed a tool so that it is no longer fit."""
        if not (kept := self._kept) or kept[0] != tools:
            fit = {name: each for name, each in tools.items() if not _why_unfit(each)}
            kept = self._kept = dict(tools), Stubs(fit)
        return kept[1]

    async def _run(self, arguments: dict[str, Any], context: Context) -> str:
        check_code(code := arguments["code"])
        host = cast(Host, context.host)
        script = Script(host, self._stubs(await host.callable_tools()), self._caps)
        try:
            await script.run(printing_last_value(code), f"{context.run_id} {context.call_id}")
        except ToolError as error:
            printed = f"\nIt printed:\n{excerpt(text, 700)}" if (text := str(script.printed)) else ""
            message = f"{excerpt(error.message, 1_200)}\n{receipt.changes(host.descendants)}{printed}"
            if isinstance(error, UnknownOutcomeError):
                raise UnknownOutcomeError(message) from None
            raise ToolError(message, error.hint or _HINT) from None
        output = str(script.printed) or "[The script ran and printed nothing.]"
        if "<coroutine object" in output:
            output += "[A call that is not awaited does not run.]"
        return receipt.surprises(host.descendants) + output


def _why_unfit(tool: AnyTool) -> str:
    if tool.takes_secrets:
        return "takes a secret, which could not be hidden in a script's source"
    return "hands the conversation over, which a script cannot" if tool.hands_over else ""
