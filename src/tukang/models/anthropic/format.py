"""The JSON of Anthropic's Messages: results, and replies whole or streamed."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from tukang.errors import UsageError
from tukang.messages import Assistant, Attachment, Call, Definition, Document, Reply, Result, Stop, Usage
from tukang.models.anthropic.tools import definitions, strict_obstacle, with_original_keys
from tukang.models.base import OnText
from tukang.models.transport.wire import (
    Reader,
    ReportedError,
    argument_text,
    decode,
    encode,
    no_message,
    original_names,
)

__all__ = ["definitions", "read_reply", "result_messages", "strict_obstacle"]

# Every other kind of block is taken for the work of a tool.
_MODELS_OWN = ("text", "tool_use", "thinking", "redacted_thinking", "compaction", "fallback")
_STOPS: dict[str, Stop] = {
    "max_tokens": "cut",
    "model_context_window_exceeded": "cut",
    "schema_enforcement_failed": "cut",
    "refusal": "refused",
}


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    type: str | None = None
    iterations: list[_Usage] | None = None

    def counted(self) -> Usage:
        """The top-level counts leave out the passes that compact or advise."""
        read, written = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        own = Usage((self.input_tokens or 0) + read + written, self.output_tokens or 0, read, written)
        apart = (each for each in self.iterations or () if each.type in ("compaction", "advisor_message"))
        return sum((each.counted() for each in apart), own)


class _Message(Struct, gc=False):
    content: list[Raw] | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None
    error: Any = None


class _Delta(Struct, gc=False):
    text: str | None = None
    partial_json: str | None = None
    thinking: str | None = None
    signature: str | None = None
    citation: Any = None
    content: Any = None
    encrypted_content: Any = None
    stop_reason: str | None = None


class _Event(Struct, gc=False):
    type: str = ""
    index: int = 0
    message: _Message | None = None
    content_block: Raw = Raw(b"{}")
    delta: _Delta | None = None
    usage: _Usage | None = None
    error: Any = None


class _Head(Struct, gc=False):
    """Loosely typed, since a block of an unknown type may use these names for anything."""

    type: str
    id: Any = ""
    name: Any = ""
    text: Any = ""
    thinking: Any = ""
    input: Raw = Raw(b"{}")


class _Draft(Struct):
    """A block that may still be arriving."""

    head: _Head
    start: Raw
    closed: bool
    calls_before: int
    pieces: dict[str, list[str]] = field(default_factory=dict)
    citations: list[Any] = field(default_factory=list)

    def add(self, name: str, piece: str) -> None:
        self.pieces.setdefault(name, []).append(piece)

    def arguments(self) -> str:
        return "".join(self.pieces.get("input", ())) or argument_text(self.head.input)

    def block(self) -> dict[str, Any]:
        """What to send back. A call's id, name and input are left to the `Call`, whose id may change."""
        block = decode(_OBJECT, bytes(self.start))
        if self.head.type == "tool_use":
            return {name: value for name, value in block.items() if name not in ("id", "name", "input")}
        for name, pieces in self.pieces.items():
            if name == "input":
                block[name] = Call("", "", self.arguments()).replayable_object()
            else:
                block[name] = (block.get(name) or "") + "".join(pieces)
        return block | {"citations": self.citations} if self.citations else block


_MESSAGE = msgspec.json.Decoder(_Message)
_EVENT = msgspec.json.Decoder(_Event)
_HEAD = msgspec.json.Decoder(_Head)
_OBJECT = msgspec.json.Decoder(dict[str, Any])


class MessagesReader(Reader):
    def __init__(
        self, tools: tuple[Definition, ...], names: dict[str, str], origin: str, on_text: OnText | None
    ) -> None:
        super().__init__(names, origin, on_text)
        self._tools = tools
        self._drafts: list[_Draft] = []
        self._draft_at: dict[int, _Draft] = {}
        self._calls_begun = 0
        self._stop_reason = ""
        self._usage = _Usage()

    def read_body(self, body: bytes) -> None:
        message = decode(_MESSAGE, body)
        if message.error:
            raise ReportedError(body)
        if message.content is None:
            raise no_message(body)
        self._read_message(message)
        self.complete = True

    def read_events(self, events: list[bytes]) -> None:
        for data in events:
            if not data.lstrip().startswith(b"{"):
                continue
            event = decode(_EVENT, data)
            draft = self._draft_at.get(event.index)
            if event.type == "content_block_delta" and draft and event.delta:
                self._extend(draft, event.delta)
            elif event.type == "content_block_start":
                self._draft_at[event.index] = self._begin(event.content_block, closed=False)
            elif event.type == "content_block_stop" and draft:
                draft.closed = True
            elif event.type == "message_start" and event.message:
                self._read_message(event.message)
            elif event.type == "message_delta":
                self._count(event.usage)
                if event.delta and event.delta.stop_reason:
                    self._stop_reason, self.complete = event.delta.stop_reason, True
            elif event.type == "message_stop":
                self.complete = self.closed = True
                return
            elif event.error or event.type == "error":
                raise ReportedError(data)

    def _read_message(self, message: _Message) -> None:
        for block in message.content or ():
            self._begin(block, closed=True)
        self._stop_reason = message.stop_reason or ""
        self._count(message.usage)

    def _begin(self, block: Raw, closed: bool) -> _Draft:
        draft = _Draft(decode(_HEAD, bytes(block)), block, closed, self._calls_begun)
        self._drafts.append(draft)
        self._calls_begun += draft.head.type == "tool_use"
        self.used_provider_tool |= draft.head.type not in _MODELS_OWN
        self.show_thinking(draft.head.thinking)
        if draft.head.type == "text" and draft.head.text:
            self.add_text(str(draft.head.text))
        return draft

    def _extend(self, draft: _Draft, delta: _Delta) -> None:
        if delta.text:
            draft.add("text", delta.text)
            if draft.head.type == "text":
                self.add_text(delta.text)
        elif delta.partial_json:
            draft.add("input", delta.partial_json)
            if self.on_arguments and draft.head.type == "tool_use":
                self.show_arguments(draft.calls_before, str(draft.head.name), delta.partial_json)
        elif delta.thinking:
            draft.add("thinking", delta.thinking)
            self.show_thinking(delta.thinking)
        elif delta.signature:
            draft.add("signature", delta.signature)
        elif delta.citation:
            draft.citations.append(delta.citation)
        elif draft.head.type == "compaction":  # Its delta holds whole values.
            whole = {"content": delta.content, "encrypted_content": delta.encrypted_content}
            draft.start = Raw(
                encode(decode(_OBJECT, bytes(draft.start)) | {k: v for k, v in whole.items() if v})
            )

    def _count(self, usage: _Usage | None) -> None:
        """Counts are running totals, and an event may leave some out."""
        for name in _Usage.__struct_fields__:
            if count := getattr(usage, name, None):
                setattr(self._usage, name, count)

    def reply(self) -> Reply:
        calls = tuple(self._call(draft) for draft in self._drafts if draft.head.type == "tool_use")
        stop = _STOPS.get(self._stop_reason, "end")
        if not self.complete or any(not each.closed for each in self._drafts if each.head.type == "tool_use"):
            stop = "refused" if stop == "refused" else "cut"
        native = self._native(paused=self._stop_reason == "pause_turn" and not calls)
        return Reply(self.message(calls, stop, native), self._usage.counted())

    def _call(self, draft: _Draft) -> Call:
        name = str(draft.head.name)
        name = self.names.get(name, name)
        return Call(str(draft.head.id or ""), name, with_original_keys(draft.arguments(), name, self._tools))

    def _native(self, paused: bool) -> dict[str, Any] | None:
        """The blocks in their order, if the text and the calls alone would not rebuild the turn."""
        kept = [each for each in self._drafts if each.closed or each.head.type in ("text", "tool_use")]
        if not paused and all(each.head.type in ("text", "tool_use") for each in kept):
            return None
        blocks = [each.block() for each in kept]
        return {"blocks": blocks, "paused": True} if paused else {"blocks": blocks}


def read_reply(message: dict[str, Any] | list[Any], tools: tuple[Definition, ...]) -> Assistant:
    """Read a response, an assistant message or its content. Only the first shows a cut-off reply."""
    expected = "Expected an Anthropic response, an assistant message or its content list"
    if isinstance(message, list):
        message = {"content": message}
    if not (isinstance(message, dict) and message.get("content") is not None) or message.get("tool_calls"):
        raise UsageError(f"{expected}.")
    if isinstance(message["content"], str):
        return Assistant(message["content"])
    reader = MessagesReader(tools, original_names(tools), "", None)
    reader.read_data(message, expected)
    return reader.reply().message


def _block(file: Attachment) -> dict[str, Any]:
    source = {"type": "base64", "media_type": file.media_type, "data": file.base64}
    if isinstance(file, Document):
        return {"type": "document", "source": source, "title": file.name}
    return {"type": "image", "source": source}


def content(text: str, files: Sequence[Attachment]) -> list[dict[str, Any]]:
    """Never empty, and with no blank text: the protocol rejects both."""
    blocks = [*map(_block, files)]
    if text.strip() or not blocks:
        blocks.append({"type": "text", "text": text if text.strip() else "(empty)"})
    return blocks


def result_block(call_id: str, result: Result) -> dict[str, Any]:
    block: dict[str, Any] = {"type": "tool_result", "tool_use_id": call_id}
    if result.attachments or result.is_error or result.content.strip():
        block["content"] = content(result.content, result.attachments)
    return block | {"is_error": True} if result.is_error else block


def result_messages(calls: Sequence[Call], results: Sequence[Result]) -> list[dict[str, Any]]:
    blocks = [result_block(call.id, result) for call, result in zip(calls, results, strict=True)]
    return [{"role": "user", "content": blocks}]
