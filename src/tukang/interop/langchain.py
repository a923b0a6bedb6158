"""A guard for the tools of a LangChain agent, or of a LangGraph `ToolNode`."""

import contextlib
import functools
import os
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Unpack

from tukang.core.decision import Decision
from tukang.core.refusals import failure
from tukang.errors import MissingExtraError
from tukang.events import Pending
from tukang.interop.frameworks.answers import Said, questions_in, shown
from tukang.interop.frameworks.guard import GuardOptions, Keeper
from tukang.interop.frameworks.invocation import Invocation, texts
from tukang.support.threads import in_thread, wait_for
from tukang.tools.encoding import encode
from tukang.tools.registry import unknown_tool

try:
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.messages import HumanMessage, ToolMessage, convert_to_messages
    from langchain_core.tools import ToolException
    from langchain_core.utils.function_calling import convert_to_openai_function
    from langgraph.errors import GraphInterrupt, ParentCommand
    from langgraph.prebuilt.tool_node import ToolCallRequest, msg_content_output
    from langgraph.types import Command, Send, interrupt
except ModuleNotFoundError as error:
    raise MissingExtraError("This Guard", "langchain") from error

__all__ = ["Guard"]


class Guard(AgentMiddleware[Any, Any]):
    """Give it to `create_agent` as the last of `middleware=`."""

    def __init__(self, **options: Unpack[GuardOptions]) -> None:
        self._keeper = Keeper(**options)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return wait_for(self.awrap_tool_call(request, functools.partial(in_thread, handler)))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        call = _Call(request, handler)
        if request.tool is None:  # Later middleware could supply one, which would then run unjudged.
            error = unknown_tool(call.name, list(call.tool_names()))
            return call.refused(failure(error.message, error.hint))
        state = await self._keeper.state_of(call)
        given: list[Any] = []
        # LangGraph hands out resume values by position, and the tool must not get one of the guard's.
        if paused := [each for each in state.questions.values() if each.goes_on]:
            given = _resume_values(int(paused[-1].goes_on))
        if questions_in(state) and not (paused and paused[-1] is list(state.questions.values())[-1]):
            given += _resume_values()
        call.bookmark = str(len(given))
        is_own_pause = any(each.goes_on for each in state.pending)
        value = await self._keeper.answer(
            call, state, _said(given[-1]) if given and not is_own_pause else None
        )
        while isinstance(value, Pending):
            interrupt(_request(value))  # A value that is left over came before the question, and is void.
        if isinstance(value, ParentCommand):
            raise value
        return value


def _resume_values(most: int | None = None) -> list[Any]:
    found: list[Any] = []
    with contextlib.suppress(GraphInterrupt):
        while len(found) != most:
            found.append(interrupt(None))
    return found


def _request(question: Pending) -> dict[str, Any]:
    """As `HumanInTheLoopMiddleware` asks, so that the same front ends can answer."""
    description = f"{question.rule}. {question.problem}".strip()
    allowed = ["approve", "edit", "reject"] if question.reason == "approval" else ["reject"]
    return {
        "action_requests": [{"name": question.tool, "args": question.arguments, "description": description}],
        "review_configs": [{"action_name": question.tool, "allowed_decisions": allowed}],
        "tukang": shown(question),
    }


def _said(value: Any) -> Said | None:
    """Anything else decides nothing, so the call goes on only if it was decided elsewhere."""
    match value:
        case {"decisions": [{"type": "approve"} as given]}:
            return Said(Decision("approve"), given.get("id"))
        case {"decisions": [{"type": "edit", "edited_action": {"args": dict(edit)}} as given]}:
            return Said(Decision("approve", edit=edit), given.get("id"))
        case {"decisions": [{"type": "reject"} as given]}:
            return Said(Decision("deny", str(given.get("message") or "")))
    return None


class _Call(Invocation):
    pauses = (GraphInterrupt,)
    refusals = (ToolException,)

    def __init__(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> None:
        call, runtime = request.tool_call, request.runtime
        self._request, self._handler = request, handler
        self.id, self.name, self.arguments = call["id"] or "", call["name"], encode(call["args"])
        self.context, self.deps, self.definition = runtime, runtime.context, request.tool
        thread = runtime.config.get("configurable", {}).get("thread_id")
        self.conversation = None if thread is None else str(thread)
        state = request.state
        state = state if isinstance(state, dict | list) else getattr(state, "messages", [])
        self._messages = state.get("messages", []) if isinstance(state, dict) else state
        # The id of its reply tells this call from a later one with the same id.
        replies = (each for each in reversed(self._messages) if getattr(each, "tool_calls", None))
        turn = getattr(next(replies, None), "id", None)
        turn = turn or (runtime.execution_info.task_id if runtime.execution_info else os.urandom(8).hex())
        self.identity = [self.conversation, turn, self.arguments]

    def described(self) -> tuple[str, dict[str, Any]]:
        tool = self._request.tool
        assert tool
        return tool.description, convert_to_openai_function(tool).get("parameters", {})

    def tool_names(self) -> Iterable[str]:
        return [tool.name for tool in self.context.tools]

    def prompts(self) -> Iterable[str]:
        """A summary is a model's work, though it is stored as a user's message."""
        own = (each for each in self._messages if isinstance(each, HumanMessage))
        return [
            text for each in own if "lc_source" not in each.additional_kwargs for text in texts(each.content)
        ]

    def tools_heard(self) -> Iterable[str]:
        return [each.name or "" for each in self._messages if isinstance(each, ToolMessage)]

    async def run(self, changed: dict[str, Any] | None) -> Any:
        request = self._request
        if changed is not None:
            request = request.override(tool_call={**request.tool_call, "args": changed})
        try:
            return await self._handler(request)
        except ParentCommand as signal:  # The call has gone well.
            return signal

    def complaint(self, value: Any) -> str | None:
        return value.text if isinstance(value, ToolMessage) and value.status == "error" else None

    def dump(self, value: Any) -> dict[str, Any]:
        match value:
            case ToolMessage():
                return {"value": value.content} | (
                    {} if value.artifact is None else {"artifact": value.artifact}
                )
            case list():
                return {"each": [self.dump(each) for each in value]}
            case ParentCommand():
                return {"raised": self.dump(value.args[0])}
        targets = [value.goto] if isinstance(value.goto, str | Send) else value.goto
        goto = [[each.node, each.arg] if isinstance(each, Send) else each for each in targets]
        return {"graph": value.graph, "goto": goto, "update": value.update}

    def load(self, record: dict[str, Any]) -> Any:
        match record:
            case {"value": value}:
                content: Any = msg_content_output(value)
                return ToolMessage(
                    content, artifact=record.get("artifact"), name=self.name, tool_call_id=self.id
                )
            case {"each": records}:
                return [self.load(each) for each in records]
            case {"raised": command}:
                return ParentCommand(self.load(command))
        if isinstance(update := record["update"], dict) and "messages" in update:
            update["messages"] = convert_to_messages(update["messages"])
        goto = [Send(*each) if isinstance(each, list) else each for each in record["goto"]]
        return Command(graph=record["graph"], update=update, goto=goto)

    def refused(self, text: str) -> Any:
        return ToolMessage(text, name=self.name, tool_call_id=self.id, status="error")
