"""Answers an MCP client's requests, on either protocol revision."""

import asyncio
import contextlib
from collections.abc import Callable
from decimal import Decimal
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

import mcp_types as types
import msgspec
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from tukang.confidential import scrub_error
from tukang.core.masking import masked
from tukang.core.refusals import UNKNOWN_HINT, failure
from tukang.errors import RunError, TukangError
from tukang.events import CallEnded, Pending
from tukang.runtime.decisions import decide
from tukang.server.mcp import questions
from tukang.server.mcp.arguments import argument_text
from tukang.server.mcp.calls import Gateway
from tukang.support.argument_text import fits_float, map_leaves, parse_json
from tukang.tools.tool import AnyTool

Request = ServerRequestContext[Any, Any]


class Handlers:
    """`wait` bounds how long a call waits for a decision in the journal, in seconds."""

    def __init__(
        self, gateway: Gateway, describe: Callable[[Pending], str], wait: float, elicit: bool
    ) -> None:
        self._gateway, self._describe, self._wait, self._elicit = gateway, describe, wait, elicit

    def _offered(self) -> dict[str, AnyTool]:
        """Clients keep the list, so the pager is on it before any result is long."""
        gateway = self._gateway
        tools, catalogue = gateway.setup.tools, gateway.setup.catalogue
        names = catalogue.visible(gateway.principal, gateway.roles)
        return {name: tools[name] for name in names} | {catalogue.pager.name: catalogue.pager}

    def server(self, instructions: str) -> Server[Any]:
        server: Server[Any] = Server(
            "tukang",
            version=version("tukang"),
            instructions=instructions or None,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            get_tool_input_schema=lambda name: getattr(self._offered().get(name), "parameters", None),
        )
        server.middleware.clear()  # The SDK's spans: ours come from the events.
        return server

    async def _list_tools(self, request: Request, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(tool) for tool in self._offered().values()])

    async def _call_tool(
        self, request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        name, arguments = params.name, await argument_text(request, params)
        try:
            step = await self._gateway.call(name, arguments)
            while isinstance(step, Pending):
                if unanswered := await self._ask(request, step, params.input_responses or {}):
                    return unanswered
                step = await self._gateway.call(name, arguments, step)
        except TukangError as error:
            return _failure(scrub_error(f"This call could not be seen through: {error}"), UNKNOWN_HINT)
        if step.outcome == "invalid" and name not in self._offered():
            raise MCPError(
                types.INVALID_PARAMS, "{message} {hint}".format(**msgspec.json.decode(step.content))
            )
        return _result(step)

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
        by = f"{self._gateway.principal or 'the user'} in the MCP client"
        try:
            await decide(setup.journal, question.run_id, {question.id: decision}, by, setup=setup)
        except RunError:  # Somebody else decided first, and that stands.
            return None
        return None

    async def _await_journal(self, question: Pending) -> types.CallToolResult | None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._wait):
                await self._gateway.decision_on(question)
            return None
        return _still_waiting(question)


def _listed(tool: AnyTool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.risk == "low",
        destructive_hint=tool.risk != "low",  # False would promise that it only adds, which no risk does.
        idempotent_hint=tool.repeatable,
        open_world_hint=tool.outward or tool.untrusted,
    )
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=tool.parameters, annotations=hints
    )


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
    hint = "Tell the user. Once they have decided, send the same call again, with the same arguments."
    return _failure(f"{message} (id {question.id}).", hint)
