"""The JSON of OpenAI's Responses: tools, results and replies."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from tukang.errors import UsageError
from tukang.messages import Assistant, Attachment, Call, Definition, Document, Reply, Result, Stop, Usage
from tukang.models.base import OnText
from tukang.models.openai.shared import CachedTokens, data_url, described
from tukang.models.openai.shared import strict_obstacle as strict_obstacle
from tukang.models.transport.wire import (
    Reader,
    ReportedError,
    argument_text,
    decode,
    encode,
    no_message,
    original_names,
)


class _Part(Struct, gc=False):
    text: str | None = None
    refusal: str | None = None
    annotations: Any = None


class _Item(Struct, gc=False):
    type: str = ""
    id: str | None = None
    status: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Raw = Raw(b'""')
    content: list[_Part] | None = None
    encrypted_content: str | None = None
    phase: str | None = None


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: CachedTokens | None = None


class _Response(Struct, gc=False):
    status: str | None = None
    output: list[Raw] | None = None
    incomplete_details: dict[str, Any] | None = None
    usage: _Usage | None = None
    error: Any = None


class _Event(Struct, gc=False):
    type: str = ""
    delta: Any = None
    output_index: int | None = None
    item: Raw = Raw(b"{}")
    response: _Response | None = None
    error: Any = None


_EVENT = msgspec.json.Decoder(_Event, strict=False)
_RESPONSE = msgspec.json.Decoder(_Response, strict=False)
_ITEM = msgspec.json.Decoder(_Item)
_OBJECT = msgspec.json.Decoder(dict[str, Any])
# Every other kind of item is taken for the work of a tool.
_MODELS_OWN = re.compile(
    r"|message|(function|custom_tool|clock)_call(_output)?|reasoning\w*|compaction|configuration_update"
    r"|current_time_reminder"
)
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesReader(Reader):
    def __init__(self, names: dict[str, str], origin: str, on_text: OnText | None) -> None:
        super().__init__(names, origin, on_text)
        self._items: list[tuple[_Item, bytes]] = []
        self._unfinished: dict[str | None, _Item] = {}
        self._call_at: dict[int | None, tuple[int, str]] = {}
        self._calls_begun = 0
        self._stop: Stop = "cut"
        self._usage = _Usage()

    def read_body(self, body: bytes) -> None:
        response = decode(_RESPONSE, body)
        if response.output is None and not response.error:
            raise no_message(body)
        self._finish(response)

    def read_events(self, events: list[bytes]) -> None:
        for data in events:
            if not self.closed and data.lstrip().startswith(b"{"):
                self._read_event(decode(_EVENT, data), data)

    def _read_event(self, event: _Event, data: bytes) -> None:
        if event.type in ("response.output_text.delta", "response.refusal.delta"):
            self.add_text(str(event.delta or ""))
        elif event.type == "response.function_call_arguments.delta":
            if self.on_arguments and (call := self._call_at.get(event.output_index)):
                self.show_arguments(*call, str(event.delta or ""))
        elif event.type in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
            self.show_thinking(event.delta)
        elif event.type == "response.output_item.added":
            if (item := decode(_ITEM, bytes(event.item))).type == "function_call":
                self._unfinished[item.call_id] = item
                if item.name:
                    self._call_at[event.output_index] = self._calls_begun, item.name
                self._calls_begun += 1
        elif event.type == "response.output_item.done":
            self._add_item(bytes(event.item))
        elif event.type in _LAST_EVENTS:
            response = event.response or _Response()
            response.status = event.type.removeprefix("response.")
            self._finish(response)
        elif event.type == "error" or event.error:
            raise ReportedError(data)

    def _add_item(self, data: bytes) -> None:
        item = decode(_ITEM, data)
        self._items.append((item, data))
        self._unfinished.pop(item.call_id, None)
        if not _MODELS_OWN.fullmatch(item.type) or any(part.annotations for part in item.content or ()):
            self.used_provider_tool = True

    def _finish(self, response: _Response) -> None:
        if response.error or response.status == "failed":
            raise ReportedError(encode({"error": response.error or "The model stopped with an error."}))
        if response.output and len(response.output) > len(self._items):
            self._items.clear()
            for raw in response.output:
                self._add_item(bytes(raw))
        parts = [part for item, _ in self._items if item.type == "message" for part in item.content or ()]
        if not self.text and parts:
            self.add_text("".join(part.text or part.refusal or "" for part in parts))
        said = [item for item, _ in self._items if item.type == "message"]
        if {"commentary", "final_answer"} <= {item.phase for item in said}:
            answer = (part for item in said if item.phase != "commentary" for part in item.content or ())
            self.text = [part.text or part.refusal or "" for part in answer]
        reason = (response.incomplete_details or {}).get("reason")
        statuses = {
            response.status,
            *(item.status for item, _ in self._items if item.type == "function_call"),
        }
        if reason == "content_filter" or any(part.refusal for part in parts):
            self._stop = "refused"
        elif statuses <= {"completed", None} and not self._unfinished:
            self._stop = "end"
        self._usage = response.usage or self._usage
        self.complete = self.closed = True

    def reply(self) -> Reply:
        calls = (
            self.call(item.call_id or "", item.name or "", argument_text(item.arguments))
            for item in [*(item for item, _ in self._items), *self._unfinished.values()]
            if item.type == "function_call"
        )
        message = self.message(calls, self._stop, self._native() if self._stop == "end" else None)
        usage, cache = self._usage, self._usage.input_tokens_details or CachedTokens()
        counts = usage.input_tokens, usage.output_tokens, cache.cached_tokens, cache.cache_write_tokens
        return Reply(message, Usage(*(count or 0 for count in counts)))

    def _native(self) -> list[dict[str, Any]] | None:
        """The items in order. Of a call only its place and item id are kept, as the message has the rest."""
        items = list(self._items)
        while items and items[-1][0].type == "reasoning":  # It is rejected without the item that follows.
            items.pop()
        if any(
            item.type == "reasoning" and not (item.encrypted_content or item.content) for item, _ in items
        ):
            return None  # A mere reference, to something that the server was told not to store.
        return [
            {"type": item.type} | ({"id": item.id} if item.id else {})
            if item.type == "function_call"
            else decode(_OBJECT, data)
            for item, data in items
        ] or None


def definitions(tools: tuple[Definition, ...], strict: bool = True) -> list[dict[str, Any]]:
    """`strict` is always stated: left out, it may be turned on, and the model then invents arguments."""
    return [{"type": "function", **described(tool, strict)} for tool in tools]


def read_reply(message: Any, tools: tuple[Definition, ...]) -> Assistant:
    """Read a whole response, its output list, or one item of that."""
    expected = "Expected a Responses API response, its output list, or one item of it"
    if not (isinstance(message, dict) and "output" in message):
        items = message if isinstance(message, list) else [message]
        if not all(isinstance(item, dict) and "type" in item for item in items):
            raise UsageError(f"{expected}.")
        message = {"output": items}
    reader = ResponsesReader(original_names(tools), "", None)
    reader.read_data(message, expected)
    return reader.reply().message


def _part(file: Attachment) -> dict[str, Any]:
    if isinstance(file, Document):
        return {"type": "input_file", "filename": file.name, "file_data": data_url(file)}
    return {"type": "input_image", "image_url": data_url(file), "detail": "auto"}


def content(text: str, files: Sequence[Attachment]) -> str | list[dict[str, Any]]:
    return [{"type": "input_text", "text": text}, *map(_part, files)] if files else text


def result_item(call_id: str, result: Result) -> dict[str, Any]:
    return {
        "type": "function_call_output",
        "call_id": call_id,
        "output": content(result.content, result.attachments),
    }


def result_messages(calls: Sequence[Call], results: Sequence[Result]) -> list[dict[str, Any]]:
    return [result_item(call.id, result) for call, result in zip(calls, results, strict=True)]
