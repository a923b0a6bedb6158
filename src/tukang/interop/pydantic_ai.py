"""A guard for the tools of a pydantic-ai agent."""

from collections.abc import Iterable
from typing import Any, Unpack

import msgspec
from pydantic import TypeAdapter

from tukang.core.decision import Decision
from tukang.errors import MissingExtraError
from tukang.events import Pending
from tukang.interop.frameworks.answers import Said, shown
from tukang.interop.frameworks.guard import GuardOptions, Keeper
from tukang.interop.frameworks.invocation import Invocation, texts

try:
    from pydantic_ai import (
        CallToolsNode,
        DeferredToolRequests,
        DeferredToolResults,
        ModelRequestNode,
        RunContext,
        ToolDefinition,
        ToolDenied,
        exceptions,
    )
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturn, ToolReturnPart, UserPromptPart
except ModuleNotFoundError as error:
    raise MissingExtraError("This Guard", "pydantic-ai") from error

__all__ = ["Guard"]


class Guard(AbstractCapability[Any]):
    """Give it to an agent as `capabilities=[guard]`."""

    def __init__(self, **options: Unpack[GuardOptions]) -> None:
        self._keeper = Keeper(**options)

    __eq__, __hash__ = object.__eq__, object.__hash__  # The base compares fields, and would find all alike.

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        invocation = _Call(ctx, call, tool_def, args, handler)
        said = None
        if ctx.tool_call_approved:
            edit = None if call.args == invocation.as_sent else call.args_as_dict()
            given = ctx.tool_call_metadata if isinstance(ctx.tool_call_metadata, dict) else {}
            said = Said(Decision("approve", edit=edit), given.get("tukang", {}).get("id"))
        value = await self._keeper.answer(invocation, await self._keeper.state_of(invocation), said)
        if isinstance(value, Pending):
            raise exceptions.ApprovalRequired({"tukang": shown(value)})
        if isinstance(value, exceptions.CallDeferred | exceptions.SkipToolExecution):
            raise value
        return value

    async def decided(self, requests: DeferredToolRequests) -> DeferredToolResults | None:
        """What to resume with once every call has been decided in tukang, and until then None."""
        results = DeferredToolResults()
        for call in (*requests.approvals, *requests.calls):
            question = requests.metadata.get(call.tool_call_id, {}).get("tukang")
            if not (question and await self._keeper.is_decided(question["run_id"])):
                return None
            results.approvals[call.tool_call_id] = True  # It only lets the call reach the guard.
            results.metadata[call.tool_call_id] = {"tukang": question}
        return results

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        """A denied call never reaches the hooks around a tool."""
        denied = {}
        if isinstance(node, CallToolsNode):
            results = (node.tool_call_results or {}).items()
            denied = {call_id: each.message for call_id, each in results if isinstance(each, ToolDenied)}
        elif isinstance(node, ModelRequestNode):  # A handler within the run has denied it.
            parts = (part for part in node.request.parts if isinstance(part, ToolReturnPart))
            denied = {part.tool_call_id: str(part.content) for part in parts if part.outcome == "denied"}
        for call in reply.tool_calls if denied and (reply := _latest_reply(ctx)) else ():
            if (reason := denied.get(call.tool_call_id)) is not None:
                await self._keeper.deny(_Call(ctx, call), Said(Decision("deny", reason)))
        return node


def _latest_reply(ctx: RunContext[Any]) -> ModelResponse | None:
    return next((each for each in reversed(ctx.messages) if isinstance(each, ModelResponse)), None)


class _Call(Invocation):
    pauses = (exceptions.ApprovalRequired,)
    refusals = (
        exceptions.ModelRetry,
        exceptions.ToolRetryError,
        exceptions.ToolFailed,
        exceptions.ToolFailedError,
        exceptions.ToolRetriesExceeded,
    )

    def __init__(
        self,
        ctx: RunContext[Any],
        call: ToolCallPart,
        tool: ToolDefinition | None = None,
        args: Any = None,
        handler: Any = None,
    ) -> None:
        self.id, self.name, self.arguments = call.tool_call_id, call.tool_name, call.args_as_json_str()
        self.context, self.deps, self.conversation = ctx, ctx.deps, ctx.conversation_id
        self.definition = (tool.description or "", tool.parameters_json_schema) if tool else ("", {})
        self._args, self._handler = args, handler
        reply = _latest_reply(ctx)
        sent = (
            next((each for each in reply.tool_calls if each.tool_call_id == self.id), None) if reply else None
        )
        self.as_sent = (sent or call).args
        """As the model wrote them, before any `override_args`."""
        # The time of its reply tells this call from a later one with the same id.
        self.identity = reply.timestamp.timestamp() if reply and sent else [ctx.run_id, ctx.run_step]

    def described(self) -> Any:
        return self.definition

    def tool_names(self) -> Iterable[str]:
        return ((manager := self.context.tool_manager) and manager.tools) or ()

    def prompts(self) -> Iterable[str]:
        parts = (part for message in self.context.messages for part in message.parts)
        return [text for part in parts if isinstance(part, UserPromptPart) for text in texts(part.content)]

    def tools_heard(self) -> Iterable[str]:
        parts = (part for message in self.context.messages for part in message.parts)
        return [part.tool_name for part in parts if isinstance(part, ToolReturnPart)]

    async def run(self, changed: dict[str, Any] | None) -> Any:
        args = self._args
        if changed is not None:
            validator = self.context.tool_manager.tools[self.name].args_validator
            args = validator.validate_json(
                msgspec.json.encode(changed), context=self.context.validation_context
            )
        try:
            return await self._handler(args)
        except (exceptions.CallDeferred, exceptions.SkipToolExecution) as signal:  # The call has gone well.
            return signal

    def dump(self, value: Any) -> dict[str, Any]:
        if isinstance(value, exceptions.CallDeferred):
            return {"deferred": value.metadata}
        value = value.result if isinstance(value, exceptions.SkipToolExecution) else value
        return {"tool_return" if isinstance(value, ToolReturn) else "value": value}

    def load(self, record: dict[str, Any]) -> Any:
        if "deferred" in record:
            return exceptions.CallDeferred(record["deferred"])
        # Either way through the framework's own type, which gives images and files theirs back.
        whole = record.get("tool_return", {"return_value": record.get("value")})
        loaded = TypeAdapter(ToolReturn).validate_json(msgspec.json.encode(whole))
        return loaded if "tool_return" in record else loaded.return_value

    def refused(self, text: str) -> Any:
        raise exceptions.ToolFailed(text)
