"""AG-UI, in the types of its own package."""

from datetime import UTC, datetime
from typing import Any

import msgspec
from fastapi import Request, Response

from tukang.core.decision import Decision
from tukang.core.state import State
from tukang.errors import MissingExtraError, UsageError
from tukang.events import CallEnded, Pending, Stored
from tukang.server.bodies import read_body
from tukang.server.chat.streaming import Asked, Wire, stream
from tukang.server.chat.telling import Reply, Teller, Use, View
from tukang.server.chat.turns import BODY_BYTES, Chat, Chats, ChatUser, message_id

try:
    from ag_ui import core as ag
except ImportError:
    raise MissingExtraError("AG-UI", "chat") from None

_APPROVAL = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}


class _Payload(msgspec.Struct, forbid_unknown_fields=True):
    approved: bool | None = None
    reason: str = ""
    value: Any = msgspec.UNSET


async def answer(request: Request, chats: Chats, user: ChatUser) -> Response:
    body = await read_body(request, dict[str, Any], BODY_BYTES)
    try:
        last = msgspec.convert(body.get("messages"), list[dict[str, Any]])[-1:]
        given = ag.RunAgentInput.model_validate(body | {"messages": last})
        decisions = {each.interrupt_id: _decision(each) for each in given.resume or ()}
    except ValueError as error:
        raise UsageError(f"The body is not AG-UI's input: {error!s:.500}") from None
    chat, run_id, is_new = Chat(chats, user, given.thread_id), None, False
    if decisions:
        run_id, _ = await chat.decide(decisions)
    if last and last[0]["role"] == "user":
        if run_id:  # The stream will follow the new turn, or the message may be refused.
            await chats.wake(run_id)
        content = last[0]["content"]
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        turn, is_new = await chat.say(last[0]["id"], parts)
        run_id = turn if is_new else run_id or turn
    return await stream(
        _Events(chat, given.run_id, is_new, is_stale=is_new and bool(decisions)),
        run_id or await chat.current(),
    )


def _decision(entry: ag.ResumeEntry) -> Decision:
    if entry.status == "cancelled":
        return Decision("deny")
    payload = msgspec.convert(entry.payload, _Payload)
    if (payload.approved is None) == (payload.value is msgspec.UNSET):
        raise ValueError("A payload holds either `approved` or `value`.")
    if payload.approved is None:
        return Decision("answer", value=payload.value)
    return Decision("approve" if payload.approved else "deny", payload.reason)


def _under(by: Use | None) -> dict[str, Any]:
    return {"subagent_run_id": by.id} if by else {}


def _activity(kind: str, use: Use | None, data: dict[str, Any]) -> dict[str, Any]:
    return {"activity_type": kind, "content": data | {"toolCallId": use and use.id}}


class _Messages(View):
    """For a snapshot."""

    def __init__(self) -> None:
        self.by_id: dict[str, Any] = {}

    def add(self, kind: Any, id: str, by: Use | None, **fields: Any) -> None:
        self.by_id[id] = kind(id=id, **_under(by), **fields)

    def replied(self, reply: Reply) -> None:
        calls = [
            ag.ToolCall(id=use.id, function=ag.FunctionCall(name=use.tool, arguments=arguments))
            for use, arguments in reply.calls.items()
        ]
        self.add(
            ag.AssistantMessage, reply.id, reply.by, content=reply.text or None, tool_calls=calls or None
        )

    def note(self, kind: str, id: str, use: Use | None, data: dict[str, Any]) -> None:
        self.add(ag.ActivityMessage, id, use and use.by, **_activity(kind, use, data))

    def result(self, use: Use, event: CallEnded, is_declined: bool) -> None:
        error = event.outcome if event.for_model().is_error else None
        self.add(
            ag.ToolMessage,
            f"{use.id}-result",
            use.by,
            tool_call_id=use.id,
            content=event.content,
            error=error,
        )


class _Events(Wire):
    def __init__(self, chat: Chat, run_id: str, is_new: bool, is_stale: bool) -> None:
        super().__init__(chat)
        self._ids: dict[str, Any] = {"thread_id": chat.name, "run_id": run_id}
        self._is_new, self._retractions = is_new, 0
        self._is_stale = is_stale
        """An earlier turn goes on beside this one."""
        self._agents: list[Use] = []
        self._spans: dict[tuple[str, type], str] = {}
        """The ids of the open messages, by their reply and the event that ends them."""

    def _send(self, kind: Any, by: Use | None = None, **fields: Any) -> None:
        self._enter(by)
        event = kind(**_under(by), **fields)
        self.frames.append(f"data: {event.model_dump_json(by_alias=True)}\n\n".encode())

    def _enter(self, agent: Use | None) -> None:
        """A sub-agent that was suspended starts anew in each of the client's runs."""
        if agent and agent not in self._agents:
            self._enter(agent.by)
            self._agents.append(agent)
            above = {"parent_tool_call_id": agent.id, "parent_subagent_run_id": agent.by and agent.by.id}
            self._send(ag.SubagentStartedEvent, agent, name=agent.tool, **above)

    async def open(self, past: list[Stored]) -> Teller:
        self._send(ag.RunStartedEvent, **self._ids)
        if self._is_new:
            return Teller(self, past)
        teller = Teller(View(), past)
        teller.view = self
        await self._snapshot(teller.state)
        return teller

    async def _snapshot(self, current: State) -> None:
        messages = _Messages()
        for state in await self.chat.history():
            messages.add(ag.UserMessage, message_id(state.started), None, content=state.started.prompt)
            Teller(messages, (current if state.started.run_id == current.started.run_id else state).events)
        self._send(ag.MessagesSnapshotEvent, messages=list(messages.by_id.values()))

    async def close(self, state: State, asked: Asked, error: str) -> None:
        for agent in reversed(self._agents):
            self._send(ag.SubagentFinishedEvent, agent, outcome=ag.SubagentFinishedSuspendedOutcome())
        if self._is_stale or self._retractions:  # Nothing else takes a message back.
            await self._snapshot(state)
        outcome: Any = ag.RunFinishedSuccessOutcome()
        if asked:
            outcome = ag.RunFinishedInterruptOutcome(interrupts=[_interrupt(*each) for each in asked])
        elif state.standing == "cancelled":
            outcome = ag.RunFinishedCancelledOutcome()
        if error:
            self._send(ag.RunErrorEvent, message=error)
        else:
            self._send(ag.RunFinishedEvent, outcome=outcome, **self._ids)

    def text(self, reply: Reply, delta: str) -> None:
        if (span := (reply.id, ag.TextMessageEndEvent)) not in self._spans:
            self._end(reply, ag.ReasoningMessageEndEvent, ag.ReasoningEndEvent)
            self._spans[span] = f"{reply.id}-try{self._retractions}" if self._retractions else reply.id
            self._send(ag.TextMessageStartEvent, reply.by, message_id=self._spans[span], role="assistant")
        self._send(ag.TextMessageContentEvent, reply.by, message_id=self._spans[span], delta=delta)

    def thinking(self, reply: Reply, delta: str) -> None:
        id = f"{reply.id}-thinking"
        if (reply.id, ag.ReasoningEndEvent) not in self._spans:
            self._spans |= {(reply.id, ag.ReasoningMessageEndEvent): id, (reply.id, ag.ReasoningEndEvent): id}
            self._send(ag.ReasoningStartEvent, reply.by, message_id=id)
            self._send(ag.ReasoningMessageStartEvent, reply.by, message_id=id)
        self._send(ag.ReasoningMessageContentEvent, reply.by, message_id=id, delta=delta)

    def arguments(self, reply: Reply, use: Use, delta: str) -> None:
        if use not in reply.calls:
            about = {"tool_call_name": use.tool, "parent_message_id": reply.id}
            self._send(ag.ToolCallStartEvent, use.by, tool_call_id=use.id, **about)
        if delta:
            self._send(ag.ToolCallArgsEvent, use.by, tool_call_id=use.id, delta=delta)

    def _end(self, reply: Reply, *kinds: type) -> None:
        for kind in kinds:
            if id := self._spans.pop((reply.id, kind), None):
                self._send(kind, reply.by, message_id=id)

    def replied(self, reply: Reply) -> None:
        self._end(reply, ag.ReasoningMessageEndEvent, ag.ReasoningEndEvent, ag.TextMessageEndEvent)
        for id in dict.fromkeys(use.id for use in reply.calls):
            self._send(ag.ToolCallEndEvent, reply.by, tool_call_id=id)

    def retract(self, reply: Reply) -> None:
        self.replied(reply)
        self._retractions += 1

    def note(self, kind: str, id: str, use: Use | None, data: dict[str, Any]) -> None:
        self._send(ag.ActivitySnapshotEvent, use and use.by, message_id=id, **_activity(kind, use, data))

    def result(self, use: Use, event: CallEnded, is_declined: bool) -> None:
        if use in self._agents:
            if event.for_model().is_error:
                self._send(ag.SubagentErrorEvent, use, message=event.content)
            else:
                self._send(ag.SubagentFinishedEvent, use, result=event.content)
            self._agents.remove(use)
        about = {"message_id": f"{use.id}-result", "tool_call_id": use.id, "role": "tool"}
        self._send(ag.ToolCallResultEvent, use.by, content=event.content, **about)


def _interrupt(use: Use, question: Pending) -> ag.Interrupt:
    wants_input = question.reason == "input"
    return ag.Interrupt(
        id=question.id,
        reason="input_required" if wants_input else "tool_call",
        message=question.text or f"Approve the call to {question.tool}?",
        tool_call_id=use.id,
        response_schema=question.parameters if wants_input else _APPROVAL,
        expires_at=datetime.fromtimestamp(question.expires, UTC).isoformat() if question.expires else None,
        **_under(use.by),
    )
