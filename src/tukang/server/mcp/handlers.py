"""Answers an MCP client's requests, on either protocol revision."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from importlib.metadata import version
from typing import Any
from urllib.parse import quote
from weakref import WeakValueDictionary

import mcp_types as types
import msgspec
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from tukang.confidential import scrub, scrub_error
from tukang.core.erasing import IN_MCP_CLIENT
from tukang.core.masking import masked
from tukang.core.refusals import UNKNOWN_HINT, failure
from tukang.errors import RunError, TukangError, UsageError
from tukang.events import CallEnded, Pending
from tukang.interop.mcp.client import MCP
from tukang.interop.mcp.data import Hints, Listed
from tukang.interop.mcp.library import Library, Shelf
from tukang.interop.mcp.relay import originals
from tukang.runtime.admitting import call_key
from tukang.runtime.decisions import decide
from tukang.server.mcp import questions
from tukang.server.mcp.arguments import argument_text
from tukang.server.mcp.calls import Gateway
from tukang.server.mcp.progress import reported
from tukang.server.mcp.shelves import Shelves
from tukang.support.argument_text import fits_float, map_leaves, parse_json
from tukang.tools.encoding import encode
from tukang.tools.registry import ServedTool
from tukang.tools.tool import AnyTool

Request = ServerRequestContext[Any, Any]


class _Sent(dict[str, Any]):
    """Shared by requests that overlap, since they can be for one call."""


class Handlers:
    """`wait` bounds how long a call waits for a decision in the journal, in seconds."""

    def __init__(
        self,
        gateway: Gateway,
        libraries: Sequence[Library],
        describe: Callable[[Pending], str],
        wait: float,
        elicit: bool,
    ) -> None:
        self._gateway, self._describe, self._wait, self._elicit = gateway, describe, wait, elicit
        self._libraries, self._shelves = libraries, Shelves(gateway, libraries)
        self._sent = WeakValueDictionary[str, _Sent]()

    def _offered(self) -> dict[str, AnyTool]:
        """Clients keep the list, so the pager is on it before any result is long."""
        gateway = self._gateway
        tools, catalogue = gateway.setup.tools, gateway.setup.catalogue
        names = [
            name
            for name in catalogue.visible(gateway.principal, gateway.roles)
            if name not in self._shelves.tools
        ]
        return {name: tools[name] for name in names} | {catalogue.pager.name: catalogue.pager}

    def server(self, instructions: str) -> Server[Any]:
        more: dict[str, Any] = {}
        if self._shelves.holding("resources") or self._shelves.holding("resource_templates"):
            more["on_list_resources"] = partial(self._list, types.ListResourcesResult, "resources")
            more["on_list_resource_templates"] = partial(
                self._list, types.ListResourceTemplatesResult, "resource_templates"
            )
            more["on_read_resource"] = self._read_resource
        if self._shelves.holding("prompts"):
            more["on_list_prompts"] = partial(self._list, types.ListPromptsResult, "prompts")
            more["on_get_prompt"] = self._get_prompt
        theirs = [
            f"From the server {each.name}:\n{scrub(each.instructions)}"
            for each in self._libraries
            if each.instructions
        ]
        server: Server[Any] = Server(
            "tukang",
            version=version("tukang"),
            instructions="\n\n".join(filter(None, [instructions, *theirs])) or None,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            get_tool_input_schema=lambda name: getattr(self._offered().get(name), "parameters", None),
            **more,
        )
        server.middleware.clear()  # The SDK's spans: ours come from the events.
        return server

    async def _list(self, page: Callable[..., types.Result], shelf: Shelf, *_: object) -> types.Result:
        return page(**{shelf: await self._shelves.listed(shelf)})

    async def _list_tools(self, request: Request, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[self._listed(tool) for tool in self._offered().values()])

    def _listed(self, tool: AnyTool) -> types.Tool:
        theirs = _definition(tool)
        said = (theirs and tool.risk == "medium" and theirs.annotations) or Hints()
        only_reads = tool.risk == "low" or bool(said.read_only_hint)
        hints = types.ToolAnnotations(
            read_only_hint=only_reads,
            # False promises that it only adds, which a server can say and no risk does.
            destructive_hint=not only_reads and said.destructive_hint is not False,
            idempotent_hint=tool.repeatable,
            open_world_hint=tool.outward or tool.untrusted,
        )
        return types.Tool(
            name=tool.name,
            description=tool.description,
            input_schema=tool.parameters,
            output_schema=self._output_schema(tool),
            annotations=hints,
        )

    def _output_schema(self, tool: AnyTool | None) -> Any:
        """A dry run has no result that could fit one."""
        theirs = None if self._gateway.setup.policy.dry_run else _definition(tool)
        return theirs and theirs.output_schema

    async def _read_resource(self, request: Request, params: types.ReadResourceRequestParams) -> types.Result:
        tool = await self._shelves.reader_of(params.uri)
        return await self._read(request, params, tool, {"uri": params.uri}, types.ReadResourceResult)

    async def _get_prompt(self, request: Request, params: types.GetPromptRequestParams) -> types.Result:
        tool, name = await self._shelves.prompt_named(params.name)
        arguments = {"name": name, "arguments": params.arguments or {}}
        return await self._read(request, params, tool, arguments, types.GetPromptResult)

    async def _read(
        self, request: Request, params: Any, tool: str, arguments: dict[str, Any], kind: type[types.Result]
    ) -> types.Result:
        step, original = await self._settle(request, tool, encode(arguments), params.input_responses)
        if isinstance(step, types.InputRequiredResult):
            return step
        if original is not None:
            return kind.model_validate(original)
        told: Any = (_result(step) if isinstance(step, CallEnded) else step).content[0]
        raise MCPError(types.INTERNAL_ERROR, told.text)

    async def _call_tool(
        self, request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        name, arguments = params.name, await argument_text(request, params)
        step, original = await self._settle(request, name, arguments, params.input_responses)
        if not isinstance(step, CallEnded):
            return step
        if step.outcome == "invalid" and name not in self._offered():
            raise MCPError(
                types.INVALID_PARAMS, "{message} {hint}".format(**msgspec.json.decode(step.content))
            )
        result = _result(step)
        if self._output_schema(self._gateway.setup.tool(name)):
            # A client throws away, unread, a success that does not fit the schema.
            if original is None and not result.is_error:
                note = "Marked as an error only because it has no structured content. Do not repeat the call."
                result.content.append(types.TextContent(text=note))
            result.structured_content, result.is_error = original, original is None
        return result

    async def _settle(
        self, request: Request, name: str, arguments: str, answers: types.InputResponses | None
    ) -> tuple[CallEnded | types.CallToolResult | types.InputRequiredResult, Any]:
        """The call's end or what to tell the client meanwhile, and what its server sent, if it went well."""
        sent = self._sent.setdefault(call_key(name, arguments), _Sent())
        try:
            async with reported(request.session):
                with originals.set(sent):
                    step = await self._gateway.call(name, arguments)
                    while isinstance(step, Pending):
                        if unanswered := await self._ask(request, step, answers or {}):
                            return unanswered, None
                        step = await self._gateway.call(name, arguments, step)
        except TukangError as error:
            return _failure(scrub_error(f"This call could not be seen through: {error}"), UNKNOWN_HINT), None
        return step, sent.get(step.call_id) if step.outcome == "ok" else None

    async def _ask(
        self, request: Request, question: Pending, answers: types.InputResponses
    ) -> types.CallToolResult | types.InputRequiredResult | None:
        """None once the question is decided; else what to tell the client."""
        if not (self._elicit and questions.can_ask(request.session.client_capabilities)):
            return await self._await_journal(question)
        form = questions.form(question, self._describe(masked(question)))
        if request.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            try:
                answer: object = await request.session.elicit_form(
                    form.message, form.requested_schema, request.request_id
                )
            except MCPError, ValueError:
                return await self._await_journal(question)
        # The arguments lead to the question, and its id to the answer: no other call can use that answer.
        elif (answer := answers.get(question.id)) is None:
            return types.InputRequiredResult(input_requests={question.id: types.ElicitRequest(params=form)})
        if not (decision := questions.decision(question, answer)):
            return _still_waiting(question)
        setup = self._gateway.setup
        by = f"{self._gateway.principal or 'the user'}{IN_MCP_CLIENT}"
        try:
            await decide(setup.journal, question.run_id, {question.id: decision}, by, setup=setup)
        except RunError:  # Somebody else decided first, and that stands.
            return None
        except UsageError as error:
            return _failure(str(error), "Send the same call again, and the user is asked again.")
        return None

    async def _await_journal(self, question: Pending) -> types.CallToolResult | None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._wait):
                await self._gateway.decision_on(question)
            return None
        return _still_waiting(question)


def _definition(tool: AnyTool | None) -> Listed | None:
    if isinstance(tool, ServedTool) and isinstance(tool.server, MCP):
        return tool.server.definition(tool)
    return None


def _result(ended: CallEnded) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(text=ended.content)]
    content += [types.ImageContent(data=image.base64, mime_type=image.media_type) for image in ended.images]
    for each in ended.documents:
        uri = f"attachment:///{quote(each.name)}"
        blob = types.BlobResourceContents(uri=uri, mime_type=each.media_type, blob=each.base64)
        content.append(types.EmbeddedResource(resource=blob))
    result = types.CallToolResult(content=content, is_error=ended.for_model().is_error)
    if ended.outcome == "ok" and ended.content.startswith("{"):
        with contextlib.suppress(ValueError, ArithmeticError):  # The text alone then says it.
            result.structured_content = map_leaves(parse_json(ended.content, exact=True), _unrounded)
    return result


def _unrounded(value: Any) -> Any:
    if not isinstance(value, Decimal):
        return value
    if not fits_float(value):
        raise ValueError("The SDK would round this number.")
    return float(value)


def _failure(message: str, hint: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=failure(message, hint))], is_error=True)


def _still_waiting(question: Pending) -> types.CallToolResult:
    message = "Not run yet: this call waits for a person's approval"
    if question.reason == "unknown_outcome":
        message = "Not run again: the same call may have taken effect earlier, so a person must decide"
    if question.reason == "input":
        message = "No result yet: this call has started, and waits for a person's input"
    hint = "Tell the user. Once they have decided, send the same call again, with the same arguments."
    return _failure(f"{message} (id {question.id}).", hint)
