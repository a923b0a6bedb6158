"""A guard for the function tools of an agent of the OpenAI Agents SDK."""

import copy
import inspect
import json
import os
from collections.abc import Iterable
from typing import Any, Unpack

from pydantic import TypeAdapter

from tukang.core.decision import Decision
from tukang.errors import MissingExtraError, RunError, UsageError
from tukang.events import Pending
from tukang.interop.frameworks.answers import Said
from tukang.interop.frameworks.guard import GuardOptions, Keeper
from tukang.interop.frameworks.invocation import Invocation, texts
from tukang.support.options import check_switches
from tukang.tools.encoding import encode

try:
    import agents
    from agents import Agent, FunctionTool, RunContextWrapper
    from agents import tool as sdk
    from agents.tool_context import ToolContext
except ModuleNotFoundError as error:
    raise MissingExtraError("This Guard", "openai-agents") from error

__all__ = ["Guard", "StillWaitingError"]

_MEMO = "tukang_guard"
_RICH = (sdk.ToolOutputText, sdk.ToolOutputImage, sdk.ToolOutputFileContent)


class StillWaitingError(RunError, agents.AgentsException):
    """The SDK cannot ask twice about one call. Decide `pending`, and resume the saved state again."""

    def __init__(self, pending: Pending) -> None:
        super().__init__(f"{pending.tool} waits on question {pending.id}: {pending.rule}. {pending.problem}")
        self.pending = pending


class Guard:
    """Call `protect` on an agent of the OpenAI Agents SDK."""

    def __init__(self, **options: Unpack[GuardOptions]) -> None:
        self._keeper = Keeper(**options)

    def protect[A: Agent[Any]](self, agent: A, *, only_functions: bool = False) -> A:
        """Gives the agent, and those in its `handoffs`, guarded copies of their tools."""
        check_switches(only_functions=only_functions)
        team: list[Agent[Any]] = [agent]
        for member in team:
            known = set(map(id, team))
            team += [each for each in member.handoffs if isinstance(each, Agent) and id(each) not in known]
            others = [each.name for each in (*member.tools, *member.mcp_servers) if not _is_function(each)]
            if others and not only_functions:
                raise UsageError(
                    f"A Guard covers only function tools, and {member.name} has {', '.join(others)}."
                    " To leave those unguarded, pass only_functions=True."
                )
        for member in team:
            member.tools = [self._guarded(each, member) for each in member.tools]
        return agent

    async def decided(self, state: agents.RunState[Any, Any]) -> bool:
        """Passes on to the state what has been decided in tukang. True if nothing is left to wait for."""
        asked, left = _asked(state._context) if state._context else {}, 0
        for item in state.get_interruptions():
            if (known := asked.get(item.call_id or "")) and await self._keeper.is_decided(known[3]):
                state.approve(item)  # It only lets the call reach the guard.
            else:
                left += 1
        return not left

    def _guarded(self, tool: Any, agent: Agent[Any]) -> Any:
        if not _is_function(tool) or getattr(tool, _MEMO, None) is self:
            return tool
        wrapper, guarded = _Wrapper(self._keeper, tool, agent), copy.copy(tool)
        guarded.on_invoke_tool, guarded.needs_approval = wrapper.invoke, wrapper.needs_approval
        if tool is next(filter(_is_function, agent.tools)):
            guarded.is_enabled = wrapper.is_enabled
        setattr(guarded, _MEMO, self)
        return guarded


def _is_function(tool: object) -> bool:
    return isinstance(tool, FunctionTool) and not tool._is_agent_tool


async def _setting(given: Any, *arguments: Any) -> bool:
    value = given(*arguments) if callable(given) else given
    return bool(await value if inspect.isawaitable(value) else value)


def _memo(context: RunContextWrapper[Any], key: str) -> str | None:
    return context.get_rejection_message(_MEMO, f"{_MEMO}_{key}")


def _remember(context: RunContextWrapper[Any], agent: Agent[Any], key: str, text: str) -> str:
    """The SDK gives a run no id, and no room for notes. But a rejection's message is saved with its state."""
    call = {"type": "function_call", "name": _MEMO, "call_id": f"{_MEMO}_{key}", "arguments": "{}"}
    context.reject_tool(agents.ToolApprovalItem(agent, call, tool_name=_MEMO), rejection_message=text)
    return text


def _run_id(context: RunContextWrapper[Any], agent: Agent[Any]) -> str:
    return _memo(context, "run") or _remember(context, agent, "run", os.urandom(12).hex())


def _asked(context: RunContextWrapper[Any]) -> dict[str, list[str]]:
    """By call id: the tool, the arguments, and the question for which the run paused, with its run."""
    return dict(json.loads(text)) if (text := _memo(context, "asked")) else {}


class _Wrapper:
    def __init__(self, keeper: Keeper, tool: FunctionTool, agent: Agent[Any]) -> None:
        self.keeper, self.tool, self.agent = keeper, tool, agent
        self.raising = copy.copy(tool)  # The SDK would turn an exception into a result that looks good.
        sdk.set_function_tool_failure_error_function(self.raising, None)

    async def needs_approval(self, context: RunContextWrapper[Any], values: Any, call_id: str) -> bool:
        call = _Call(self, context, call_id, self.tool.name, encode(values))
        asks = await _setting(self.tool.needs_approval, context, values, call_id)
        # If the tool itself asks, the call is recorded now, since it may never get further.
        question = await self.keeper.question(call) if asks or await self.keeper.may_ask(call) else None
        if not (question or asks):
            return False
        about = [question.id, question.run_id] if question else ["the tool's own", ""]
        asked = _asked(context) | {call_id: [call.name, call.arguments, *about]}
        _remember(context, self.agent, "asked", json.dumps(asked))
        return True

    async def invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        call, said = _Call(self, context, context.tool_call_id, self.tool.name, arguments), None
        if (asked := _asked(context).get(call.id)) and context.is_tool_approved(call.name, call.id):
            said = Said(Decision("approve"), asked[2])
        try:
            # Only a run that has paused has a state from which it could go on later.
            value = await self.keeper.answer(call, await self.keeper.state_of(call), said, waits=bool(asked))
        except Exception as error:
            if not (call.outcome and call.outcome[1] is error):
                raise
            told = await sdk.maybe_invoke_function_tool_failure_error_function(
                function_tool=self.tool, context=context, error=error
            )
            if told is None:
                raise
            return told
        if isinstance(value, Pending):
            raise StillWaitingError(value)
        return value

    async def is_enabled(self, context: RunContextWrapper[Any], agent: Any) -> bool:
        """A rejected call never reaches its tool, but this is asked at every turn."""
        for call_id, (name, arguments, *_) in _asked(context).items():
            if context.is_tool_approved(name, call_id) is False:
                said = Said(Decision("deny", context.get_rejection_message(name, call_id) or ""))
                await self.keeper.deny(_Call(self, context, call_id, name, arguments), said)
        return await _setting(self.tool.is_enabled, context, agent)


class _Call(Invocation):
    refusals = (agents.ModelBehaviorError,)

    def __init__(
        self, wrapper: _Wrapper, context: RunContextWrapper[Any], call_id: str, name: str, arguments: str
    ) -> None:
        self._wrapper, self.id, self.name, self.arguments = wrapper, call_id, name, arguments
        self.context, self.deps, self.definition = context, context.context, wrapper
        self.conversation = getattr(agents.get_current_trace(), "group_id", None)
        self.identity = _run_id(context, wrapper.agent)  # Within a run, the SDK lets no id be used twice.

    def described(self) -> tuple[str, dict[str, Any]]:
        return self._wrapper.tool.description, self._wrapper.tool.params_json_schema

    def tool_names(self) -> Iterable[str]:
        return [tool.name for tool in self._wrapper.agent.tools]

    def prompts(self) -> Iterable[str]:
        if isinstance(self.context, ToolContext):  # In an agent that is a tool, a model wrote the prompt.
            return []
        own = (item for item in self.context.turn_input if item.get("role") == "user")
        return [text for item in own for text in texts(item.get("content"))]

    def tools_heard(self) -> Iterable[str]:
        items: list[Any] = self.context.turn_input
        return [item["name"] for item in items if item.get("type") == "function_call"]

    async def run(self, changed: dict[str, Any] | None) -> Any:
        arguments = self.arguments if changed is None else encode(changed)
        return await self._wrapper.raising.on_invoke_tool(self.context, arguments)

    def dump(self, value: Any) -> dict[str, Any]:
        parts = value if isinstance(value, list) and value else [value]
        return {"parts": parts} if all(isinstance(each, _RICH) for each in parts) else {"value": value}

    def load(self, record: dict[str, Any]) -> Any:
        if "parts" in record:
            return TypeAdapter(list[sdk.ValidToolOutputPydanticModels]).validate_python(record["parts"])
        return record["value"]
