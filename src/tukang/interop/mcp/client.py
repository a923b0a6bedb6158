"""An MCP server as a toolset."""

import asyncio
import hashlib
import logging
import os
import re
import weakref
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from importlib.util import find_spec
from typing import Annotated, Any, Self

import msgspec

from tukang.confidential import holds_secrets
from tukang.core.context import Context
from tukang.core.limits import RISKS
from tukang.errors import MissingExtraError, ToolError, UsageError
from tukang.interop.mcp.asking import Round
from tukang.interop.mcp.data import Address, Hints, Listed, presented, valid_name
from tukang.interop.mcp.editor_files import read_servers
from tukang.interop.mcp.relay import pass_on
from tukang.interop.variables import note_secrets
from tukang.tools.deferred import Deferred
from tukang.tools.registry import ServedTool
from tukang.tools.tool import Risk, Tool, ToolResult, Traits
lazy from tukang.interop.mcp.connection import Connection, submit
lazy from tukang.interop.mcp.library import Library
lazy from tukang.interop.mcp.oauth import auth_of


class _Choices(msgspec.Struct):
    tools: list[str] | None
    prefix: Annotated[str, msgspec.Meta(pattern=r"^(\w[\w.-]{0,63})?\Z")]
    trust: bool
    risk: dict[str, Risk]
    timeout: Annotated[float, msgspec.Meta(gt=0)]


class MCP:
    """The tools of one MCP server: a program to start (`command`), or a streamable HTTP `url`."""

    @holds_secrets
    def __init__(
        self,
        name: str,
        *,
        command: str | os.PathLike[str] | None = None,
        args: Sequence[str | os.PathLike[str]] = (),
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        url: str | None = None,
        headers: Mapping[str, str] | None = None,
        tools: Sequence[str] | None = None,
        prefix: str = "",
        trust: bool = False,
        risk: Mapping[str, Risk] | None = None,
        timeout: float = 60,
        auth: Any = None,
        elicit: bool = True,
    ) -> None:
        given: dict[str, Any] = {
            "name": name,
            "command": command or "",
            "args": args,
            "env": env or {},
            "cwd": cwd,
        }
        given |= {"url": url or "", "headers": headers or {}, "elicit": elicit}
        chosen = {"tools": tools, "prefix": prefix, "trust": trust, "risk": risk or {}, "timeout": timeout}
        try:
            self._address = msgspec.convert(msgspec.to_builtins(given, enc_hook=_plain), Address)
            self._choices = msgspec.convert(chosen, _Choices)
        except (msgspec.ValidationError, TypeError) as error:
            raise UsageError(f"MCP server {name!r}: {error}".replace("$.", "")) from None
        _check(self._address, auth)
        if not find_spec("mcp"):
            raise MissingExtraError("MCP", "mcp")
        note_secrets(self._address.env)
        note_secrets(self._address.headers)
        self.name = name
        self._connection = Connection(self._address, timeout, None if auth is None else auth_of(name, auth))
        self._made_from: weakref.WeakKeyDictionary[ServedTool, Listed] = weakref.WeakKeyDictionary()
        weakref.finalize(self, self._connection.abandon).atexit = False

    @classmethod
    def from_json(cls, path: str | os.PathLike[str], cwd: str | os.PathLike[str] | None = None) -> list[Self]:
        """The servers in an editor's `mcpServers` or `servers` file. Their paths start from `cwd`."""
        servers = read_servers(path)
        for options in servers.values():
            if cwd and "command" in options and isinstance(own := options.get("cwd", ""), str):
                options["cwd"] = os.path.join(cwd, own)
        return [cls(name, **options) for name, options in servers.items()]

    @holds_secrets
    def tools(self) -> list[ServedTool]:
        """Connects if need be, and blocks until the server has listed its tools."""
        try:
            submit(self._connection.ready()).result()
        except ToolError as error:
            raise UsageError(error.message) from None
        listing = self._connection.listing
        for pattern in [*(self._choices.tools or ()), *self._choices.risk]:
            if not pattern.startswith("!") and not any(_fits(key, pattern) for key in listing):
                known = ", ".join(map(repr, list(listing)[:50]))
                raise UsageError(f"{pattern!r} fits no tool of MCP server {self.name!r}. Its tools: {known}.")
        names = {key: valid_name(self._choices.prefix + key) for key in listing}
        claims = Counter(names.values())
        made = []
        for key in filter(self._is_offered, listing):
            name = names[key]
            if claims[name] > 1 and name != self._choices.prefix + key:
                name = f"{name[:119]}_{hashlib.sha256(key.encode()).hexdigest()[:8]}"
            try:
                made.append(self._tool(listing[key], name, name))
            except UsageError as error:
                logging.getLogger("tukang").warning(
                    "MCP server %r: %r is left out: %r", self.name, key, str(error)
                )
        return made

    @property
    def revision(self) -> int:
        return self._connection.revision

    def latest(self, tool: ServedTool, qualified: bool = False) -> ServedTool:
        before = self._made_from[tool]
        listed = self._connection.listing.get(tool.key, before)
        if listed == before and not qualified:
            return tool
        name = valid_name(f"{self.name}_{tool.name}") if qualified else tool.name
        return self._tool(listed, name, tool.plain_name)

    def definition(self, tool: ServedTool) -> Listed:
        """As the server lists it, less the hints that `risk=` has overruled."""
        listed = self._connection.listing.get(tool.key) or Listed(tool.key, {})
        is_overruled = tool.risk != "low" and any(_fits(tool.key, each) for each in self._choices.risk)
        return msgspec.structs.replace(listed, annotations=None) if is_overruled else listed

    @holds_secrets
    def library(self) -> Library:
        """For a gateway. A server that is narrowed by `tools=` offers nothing besides those."""
        return Library(self.name, self._choices.prefix, self._connection, self._choices.tools is None)

    def close(self) -> None:
        """Ends the connection, and the server if it was started here."""
        submit(self._connection.close()).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<MCP {self.name}>"

    def _is_offered(self, key: str) -> bool:
        patterns = self._choices.tools
        if not patterns:
            return patterns is None
        wanted = [each for each in patterns if not each.startswith("!")] or ["*"]
        unwanted = [each[1:] for each in patterns if each.startswith("!")]
        return any(_fits(key, each) for each in wanted) and not any(_fits(key, each) for each in unwanted)

    @holds_secrets
    def _tool(self, listed: Listed, name: str, plain_name: str) -> ServedTool:
        traits, connection, address = self._traits(listed), self._connection, self._address

        async def call(
            arguments: dict[str, Any], context: Context, changes: bool = True
        ) -> ToolResult | Deferred:
            return await _called(connection, listed, arguments, context, harmless=not changes)

        def resolve(_: dict[str, Any]) -> dict[str, Any]:
            connection.check(listed)
            return {}

        traits["resolve"] = resolve
        tool = Tool.from_schema(name, listed.description or "", listed.input_schema, call, **traits)
        tool.invoke = lambda function, values, context: function(values, context)
        where = address.name, address.args, address.cwd, address.url
        identity = msgspec.json.encode(
            (where, msgspec.structs.replace(listed, output_schema=None)), order="sorted"
        )
        made = ServedTool(tool, self, listed.name, plain_name, identity)
        self._made_from[made] = listed
        return made

    def _traits(self, listed: Listed) -> Traits:
        hints, choices = listed.annotations or Hints(), self._choices
        fitting = [level for pattern, level in choices.risk.items() if _fits(listed.name, pattern)]
        declared = choices.risk.get(listed.name) or max(fitting, key=RISKS.index, default=None)
        hinted: Risk = "medium"
        if choices.trust and hints.read_only_hint:
            hinted = "low"
        elif hints.destructive_hint or (hints.destructive_hint is None and not hints.read_only_hint):
            hinted = "high"
        return Traits(
            risk=declared or hinted,
            untrusted=True,
            outward=hints.open_world_hint
            or not (declared or (choices.trust and hints.open_world_hint is False)),
            idempotent=bool(choices.trust and hints.idempotent_hint),
            resource=self,
            timeout=self._connection.longest_call,
        )


async def _called(
    connection: Connection, listed: Listed, arguments: dict[str, Any], context: Context, harmless: bool
) -> ToolResult | Deferred:
    step: Any = Round.after(context.answer)
    while isinstance(step, Round):
        if step.questions:
            step = step.deferred()
            continue
        step = await asyncio.wrap_future(
            submit(connection.call(listed, arguments, harmless, step, context.progress))
        )
        if isinstance(step, Round) and not step.questions:  # It only wants to be asked again.
            await asyncio.sleep(0.2)
    if isinstance(step, Deferred):
        return step
    if step is None:
        lost = (
            "The call ran up to its question. Its session ended before the answer came, so it never got that."
        )
        return ToolResult(lost, incomplete=True)
    pass_on(context.call_id, step.structured_content)
    return presented(step, harmless)


def _check(address: Address, auth: object) -> None:
    if bool(address.command) == bool(address.url):
        problem = "give either command or url"
    elif address.url and not re.match(r"https?://[^/\s]", address.url):
        problem = "url must start with http:// or https://"
    elif address.url and (address.args or address.env or address.cwd):
        problem = "args, env and cwd go with command, not with url"
    elif address.command and address.headers:
        problem = "headers go with url, not with command"
    elif auth is not None and (address.command or "authorization" in map(str.lower, address.headers)):
        problem = "auth goes with url, and takes the place of an Authorization header"
    elif not all(text.isascii() and text.isprintable() for pair in address.headers.items() for text in pair):
        problem = "a header holds a line break, or a character that is not ASCII"
    else:
        return
    raise UsageError(f"MCP server {address.name!r}: {problem}.")


def _plain(value: Any) -> Any:
    return dict(value) if isinstance(value, Mapping) else os.fspath(value)


def _fits(key: str, pattern: str) -> bool:
    return key == pattern or fnmatchcase(key, pattern)
