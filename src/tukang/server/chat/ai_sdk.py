"""The Vercel AI SDK's stream of UI messages. A turn is one assistant message."""

from typing import Any

import msgspec
from fastapi import Request, Response
from msgspec import Struct

from tukang.core.decision import Decision
from tukang.core.state import State
from tukang.errors import UsageError
from tukang.events import CallEnded, Decided, Pending, Stored
from tukang.messages import Call
from tukang.server.bodies import Json, read_body
from tukang.server.chat.streaming import Asked, Wire, asked_of, stream
from tukang.server.chat.telling import Reply, Teller, Use
from tukang.server.chat.turns import BODY_BYTES, Chat, Chats, ChatUser, message_id
from tukang.server.feed import frame


class _Message(Struct):
    id: str
    role: str
    parts: list[dict[str, Any]]


class _Body(Struct, rename="camel"):
    id: str
    messages: list[_Message]
    message_id: str | None = None


class _Approval(Struct):
    id: str
    approved: bool
    reason: str | None = None


class _Answer(Struct):
    """It names the question, so that an output which is sent again cannot answer the call's next one."""

    question: str
    value: Any


async def answer(request: Request, chats: Chats, user: ChatUser) -> Response:
    body = await read_body(request, _Body, BODY_BYTES)
    chat = Chat(chats, user, body.id)
    for message in [each for each in body.messages if each.id == body.message_id] or body.messages[-1:]:
        if message.role == "user":
            return await stream(_Chunks(chat), (await chat.say(message.id, message.parts))[0])
        if decisions := _decisions(message):
            run_id, seen = await chat.decide(decisions)
            return await stream(_Chunks(chat, seen), run_id)
    raise UsageError("The request holds neither a new message nor a decision.")


async def reconnect(request: Request, chats: Chats, user: ChatUser) -> Response:
    """Also after the turn has ended, since the client may have missed its end."""
    chat = Chat(chats, user, request.path_params["id"])
    wanted = request.query_params.get("message")
    turns = [turn.id for turn in await chat.turns() if wanted in (None, _reply_id(turn.id))]
    return await stream(_Chunks(chat), turns[-1]) if turns else Response(status_code=204)


async def messages(request: Request, chats: Chats, user: ChatUser) -> Response:
    chat, found = Chat(chats, user, request.path_params["id"]), list[_Message]()
    for state in await chat.history():
        view, started = _Parts(chat), state.started
        view.ask(asked_of(chat, Teller(view, state.events)))
        found.append(_Message(message_id(started), "user", [{"type": "text", "text": started.prompt}]))
        found.append(_Message(_reply_id(started.run_id), "assistant", list(view.parts.values())))
    return Json(found, headers={"Cache-Control": "no-store"})


def _reply_id(run_id: str) -> str:
    return f"{run_id}-reply"


def _decisions(message: _Message) -> dict[str, Decision]:
    decisions = {}
    try:
        for part in message.parts:
            if part.get("state") == "approval-responded":
                given = msgspec.convert(part.get("approval"), _Approval)
                decisions[given.id] = Decision("approve" if given.approved else "deny", given.reason or "")
            elif isinstance(part.get("output"), dict):  # The outputs that come from here are text.
                reply = msgspec.convert(part["output"], _Answer)
                decisions[reply.question] = Decision("answer", value=reply.value)
    except msgspec.ValidationError as error:
        raise UsageError(f"An approval or an answer is not well formed: {error}") from None
    return decisions


class _Chunks(Wire):
    """The client finds a call only in the current step, so just the main agent's replies begin one."""

    headers = frozendict({"x-vercel-ai-ui-message-stream": "v1"})

    def __init__(self, chat: Chat, seen: int = 0) -> None:
        super().__init__(chat)
        self._seen, self._span, self._in_step = seen, ("", ""), False

    def _send(self, type: str, **fields: Any) -> None:
        self.frames.append(frame({"type": type, **fields}))

    async def open(self, past: list[Stored]) -> Teller:
        teller = Teller(self, past[: self._seen])
        self.frames.clear()
        self._send("start", messageId=_reply_id(past[0].run_id))
        for event in past[self._seen :]:
            teller.tell(event)
        return teller

    async def close(self, state: State, asked: Asked, error: str) -> None:
        self.ask(asked)
        self._end_step()
        if error:
            self._send("error", errorText=error)
        elif state.standing == "cancelled":
            self._send("abort")
        else:
            self._send("finish", finishReason="tool-calls" if asked else "stop")
        self.frames.append(b"data: [DONE]\n\n")

    def ask(self, asked: Asked) -> None:
        for use, question in asked:
            if question.reason == "approval":
                self._send("tool-approval-request", approvalId=question.id, toolCallId=use.id)

    def _end_step(self) -> None:
        if self._in_step:
            self._send("finish-step")

    def begin(self, reply: Reply) -> None:
        if reply.is_main:
            self._end_step()
            self._send("start-step")
            self._in_step = True

    def text(self, reply: Reply, delta: str) -> None:
        self._say("text", reply, delta)

    def thinking(self, reply: Reply, delta: str) -> None:
        self._say("reasoning", reply, delta)

    def _say(self, kind: str, reply: Reply, delta: str) -> None:
        if reply.by:
            data = {"toolCallId": reply.by.id, "kind": kind, "delta": delta}
            self._send("data-subagent-delta", data=data, transient=True)
            return
        if self._span != (kind, reply.id):
            self._end_span()
            self._span = kind, reply.id
            self._send(f"{kind}-start", id=reply.id)
        self._send(f"{kind}-delta", id=reply.id, delta=delta)

    def _end_span(self) -> None:
        (kind, id), self._span = self._span, ("", "")
        if kind:
            self._send(f"{kind}-end", id=id)

    def arguments(self, reply: Reply, use: Use, delta: str) -> None:
        if not reply.by and use not in reply.calls:
            self._send("tool-input-start", toolCallId=use.id, toolName=use.tool, providerExecuted=True)
        if not reply.by and delta:
            self._send("tool-input-delta", toolCallId=use.id, inputTextDelta=delta)

    def replied(self, reply: Reply) -> None:
        self._end_span()
        if reply.by and reply.text:
            data = {"toolCallId": reply.by.id, "name": reply.by.tool, "text": reply.text}
            self._send("data-subagent", id=reply.id, data=data)
        for use, arguments in reply.calls.items():
            self._input(use, Call("", use.tool, arguments).replayable_object())

    def _input(self, use: Use, arguments: dict[str, Any]) -> None:
        """`providerExecuted` keeps the client from running a tool of its own by that name."""
        above = {"toolMetadata": {"parentToolCallId": use.by.id}} if use.by else {}
        about = {"toolCallId": use.id, "toolName": use.tool, "providerExecuted": True, **above}
        self._send("tool-input-available", input=arguments, **about)

    def retract(self, reply: Reply) -> None:
        if not reply.by:
            self._end_span()
            self._send("reset-step")

    def note(self, kind: str, id: str, use: Use | None, data: dict[str, Any]) -> None:
        self._send(f"data-{kind}", id=id, data=data | {"toolCallId": use and use.id})

    def decided(self, use: Use, call: Call, question: Pending, decision: Decided) -> None:
        if question.reason == "approval":
            reason = {"reason": decision.reason} if decision.reason else {}
            self.ask([(use, question)])
            self._send(
                "tool-approval-response",
                approvalId=question.id,
                approved=decision.verdict != "deny",
                **reason,
            )
        # Or the client would take its decision for unsent, and send it for ever.
        self._input(use, call.replayable_object() if decision.edit is None else decision.edit)

    def result(self, use: Use, event: CallEnded, is_declined: bool) -> None:
        if is_declined:
            self._send("tool-output-denied", toolCallId=use.id)
        elif event.for_model().is_error:
            self._send("tool-output-error", toolCallId=use.id, errorText=event.content)
        else:
            self._send("tool-output-available", toolCallId=use.id, output=event.content)


class _Parts(_Chunks):
    """The parts that a client would make of the chunks of stored events."""

    def __init__(self, chat: Chat) -> None:
        super().__init__(chat)
        self.parts: dict[object, dict[str, Any]] = {}

    def _send(self, type: str, **fields: Any) -> None:
        if type == "start-step":
            self.parts[len(self.parts)] = {"type": "step-start"}
        elif type == "text-delta":
            self.parts[fields["id"]] = {"type": "text", "text": fields["delta"], "state": "done"}
        elif type.startswith("data-") and "id" in fields:
            self.parts[fields["id"]] = {"type": type, **fields}
        elif type == "tool-approval-request":
            self._asked = self.parts[fields["toolCallId"]]
            self._asked |= {"state": "approval-requested", "approval": {"id": fields["approvalId"]}}
        elif type == "tool-approval-response":
            self._asked["approval"] = {"id": fields.pop("approvalId"), **fields}
        elif type.startswith(("tool-input-available", "tool-output-")):
            part = self.parts.setdefault(fields["toolCallId"], {"type": f"tool-{fields.pop('toolName', '')}"})
            part |= {"state": type.removeprefix("tool-"), **fields}
