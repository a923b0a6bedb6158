"""The JSON of Chat Completions: tools, results, and replies as all kinds of servers write them."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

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
    portable_name,
)

_STOPS: dict[str, Stop] = {
    "length": "cut",
    "model_length": "cut",
    "content_filter": "refused",
}
_FAILED_CALLS = [
    re.compile(r'\{\s*"name":\s*"([^"]*)",\s*"(?:arguments|parameters)":(.*)\}', re.DOTALL),
    re.compile(r"<function=([\w.-]++)>?(.*)</function>", re.DOTALL),
]


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: Raw = Raw(b'""')


class _ToolCall(Struct, gc=False):
    index: int | None = None
    id: str | int | None = None
    function: _Function | None = None
    extra_content: Any = None


class _Message(Struct, gc=False):
    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    reasoning_details: list[dict[str, Any]] | None = None
    extra_content: Any = None
    annotations: Any = None
    executed_tools: Any = None


class _Choice(Struct, gc=False):
    delta: _Message | None = None
    message: _Message | None = None
    finish_reason: Any = None
    error: Any = None


class _Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: CachedTokens | None = None
    prompt_cache_hit_tokens: int | None = None


class _Groq(Struct, gc=False):
    usage: _Usage | None = None
    error: Any = None


class _Completion(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    x_groq: _Groq | None = None
    citations: Any = None
    search_results: Any = None
    error: Any = None


class _Draft(Struct):
    """A call whose arguments may still be arriving."""

    index: int
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra_content: Any = None


_COMPLETION = msgspec.json.Decoder(_Completion, strict=False)


class ChatReader(Reader):
    def __init__(self, names: dict[str, str], origin: str, on_text: OnText | None) -> None:
        super().__init__(names, origin, on_text)
        self._drafts: list[_Draft] = []
        self._draft_at: dict[int | None, _Draft] = {}
        self._draft_with: dict[tuple[int | None, str], _Draft] = {}
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[tuple[dict[str, Any], dict[str, list[str]]]] = []
        self._thinking: list[dict[str, Any]] = []
        self._extra_content: Any = None
        self._stop: Stop = "end"
        self._usage = _Usage()

    def read_body(self, body: bytes) -> None:
        completion = decode(_COMPLETION, body)
        if not (completion.choices and (completion.choices[0].message or completion.choices[0].error)):
            if completion.error:
                raise ReportedError(body)
            raise no_message(body)
        completion.choices[0].delta = None  # Some servers put an empty one beside the message.
        self._read(completion)
        self.complete = True

    def read_events(self, events: list[bytes]) -> None:
        for event in events:
            if event[:1] == b"{" or event.lstrip().startswith(b"{"):
                self._read(decode(_COMPLETION, event))
            elif event.strip() == b"[DONE]":
                self.complete = self.closed = True
                return

    def _read(self, completion: _Completion) -> None:
        extras = completion.x_groq or completion
        if error := completion.error or extras.error:
            raise ReportedError(encode({"error": error}))
        self._usage = completion.usage or extras.usage or self._usage
        if completion.citations or completion.search_results:
            self.used_provider_tool = True
        if not completion.choices:
            return
        choice = completion.choices[0]
        if choice.error or choice.finish_reason == "error":
            raise ReportedError(encode({"error": choice.error or "The model stopped with an error."}))
        if message := choice.delta or choice.message:
            self._read_message(message, choice.delta is None)
        if choice.finish_reason:
            self.complete = True
            self._stop = _STOPS.get(str(choice.finish_reason), self._stop)

    def _read_message(self, message: _Message, whole: bool) -> None:
        if message.reasoning_content is not None or message.reasoning or message.reasoning_details:
            self._read_reasoning(message)
        if content := message.content:
            if not isinstance(content, str):
                self._read_thinking(content)
                content = _text_of(content)
            if content:
                self.add_text(content)
        if message.refusal:
            self._stop = "refused"
            self.add_text(message.refusal)
        if message.tool_calls:
            for call in message.tool_calls:
                self._read_call(call, whole)
        if message.extra_content:
            self._extra_content = message.extra_content
        if message.annotations or message.executed_tools:
            self.used_provider_tool = True

    def _read_thinking(self, parts: list[dict[str, Any]]) -> None:
        """Mistral's. The pieces of a stream are joined, up to the one that brings a signature."""
        for part in (each for each in parts if each.get("type") == "thinking"):
            self.show_thinking(text := _text_of(part.get("thinking")))
            if self._thinking and not self._thinking[-1].get("signature"):
                text = _text_of(self._thinking.pop()["thinking"]) + text
            self._thinking.append(part | {"thinking": [{"type": "text", "text": text}]})

    def _read_call(self, call: _ToolCall, whole: bool) -> None:
        function = call.function or _Function()
        call_id, name, arguments = str(call.id or ""), function.name or "", argument_text(function.arguments)
        draft = self._draft_with.get((call.index, call_id)) or self._draft_at.get(call.index)
        if whole or draft is None or _is_another_call(draft, call_id, name, arguments):
            draft = _Draft(len(self._drafts))
            self._drafts.append(draft)
        self._draft_at[call.index] = self._draft_at[None] = draft
        if call_id:
            self._draft_with[call.index, call_id] = draft
        if self.on_arguments and (draft.name or name):  # Pieces that come before the name wait for it.
            unshown = arguments if draft.name else "".join([*draft.arguments, arguments])
            self.show_arguments(draft.index, draft.name or name, unshown)
        draft.id, draft.name = draft.id or call_id, draft.name or name
        draft.extra_content = call.extra_content or draft.extra_content
        if arguments:
            draft.arguments.append(arguments)

    def _read_reasoning(self, message: _Message) -> None:
        if self.on_thinking:  # Some servers send the same text under several names.
            details = (each.get("text") or each.get("summary") for each in message.reasoning_details or ())
            plain = message.reasoning_content or message.reasoning
            self.show_thinking(plain or "".join(each for each in details if isinstance(each, str)))
        for name in ("reasoning", "reasoning_content"):
            if isinstance(piece := getattr(message, name), str):
                self._reasoning.setdefault(name, []).append(piece)
        for fragment in message.reasoning_details or ():
            if not (self._details and _continues(self._details[-1][0], fragment)):
                self._details.append(({}, {}))
            fields, texts = self._details[-1]
            for name, value in fragment.items():
                if name in ("text", "summary") and isinstance(value, str):
                    texts.setdefault(name, []).append(value)
                elif value or name not in fields:
                    fields[name] = value

    def recover(self, error: dict[str, Any]) -> bool:
        """Groq checks calls itself. One that it rejects goes on to our checks, which tell the model why."""
        if error.get("code") != "tool_use_failed":
            return False
        written = str(error.get("failed_generation") or "").strip()
        if found := next(filter(None, (shape.fullmatch(written) for shape in _FAILED_CALLS)), None):
            self._drafts.append(_Draft(len(self._drafts), name=found[1], arguments=[found[2].strip()]))
        elif written.startswith(("{", "[", "<")) or not written:
            self._drafts.append(_Draft(len(self._drafts), arguments=[written]))
        elif not self.text:
            self.add_text(written)
        self.complete = True
        return True

    def reply(self) -> Reply:
        calls = (self.call(draft.id, draft.name, "".join(draft.arguments)) for draft in self._drafts)
        message = self.message(calls, self._stop if self.complete else "cut", self._native())
        usage, details = self._usage, self._usage.prompt_tokens_details or CachedTokens()
        cached = details.cached_tokens or usage.prompt_cache_hit_tokens
        counts = usage.prompt_tokens, usage.completion_tokens, cached, details.cache_write_tokens
        return Reply(message, Usage(*(count or 0 for count in counts)))

    def _native(self) -> dict[str, Any] | None:
        """The fields to send back with the message, and with each call, under the names they came in."""
        message: dict[str, Any] = _joined(self._reasoning)
        if self._details:
            message = {"reasoning_details": [fields | _joined(texts) for fields, texts in self._details]}
        if self._extra_content:
            message["extra_content"] = self._extra_content
        calls = [{"extra_content": each.extra_content} if each.extra_content else {} for each in self._drafts]
        thinking = {"thinking": self._thinking} if self._thinking else {}
        return {"message": message, "calls": calls, **thinking} if message or thinking or any(calls) else None


def _text_of(parts: object) -> str:
    listed = (part for part in parts if isinstance(part, dict)) if isinstance(parts, list) else ()
    return "".join(str(part.get("text") or "") for part in listed if part.get("type") == "text")


def _is_another_call(draft: _Draft, call_id: str, name: str, arguments: str) -> bool:
    """Some servers put every call at one index, and some of those repeat or omit the id as well."""
    if call_id and draft.id and call_id != draft.id:
        return True
    if not (name and draft.name):
        return False
    if name != draft.name:
        return True
    # The same name again is a new call only if the arguments so far are whole and new ones begin.
    if not (draft.arguments and draft.arguments[-1].rstrip().endswith("}") and arguments[:1] in ("{", "")):
        return False
    if call_id and not arguments:
        return False
    try:
        msgspec.json.decode("".join(draft.arguments), type=Raw)
    except ValueError, RecursionError:
        return False
    return True


def _continues(detail: dict[str, Any], fragment: dict[str, Any]) -> bool:
    same = all(detail.get(name) == fragment.get(name) for name in ("index", "type"))
    return same and "data" not in fragment and not detail.get("signature")


def _joined(texts: dict[str, list[str]]) -> dict[str, str]:
    return {name: "".join(pieces) for name, pieces in texts.items()}


def definitions(tools: tuple[Definition, ...], strict: bool = True) -> list[dict[str, Any]]:
    functions = [described(tool, strict) for tool in tools]
    for function in functions:
        if not function["strict"]:  # Some servers reject a field that they do not know.
            del function["strict"]
    return [{"type": "function", "function": function} for function in functions]


def read_reply(message: dict[str, Any], tools: tuple[Definition, ...]) -> Assistant:
    """Read an assistant message, a choice or a whole completion. Only the last two show a cut-off reply."""
    expected = "Expected a Chat Completions assistant message, choice or completion"
    if not (isinstance(message, dict) and message.keys() & {"choices", "message", "role", "tool_calls"}):
        raise UsageError(f"{expected}, as a dict.")
    if "choices" not in message:
        message = {"choices": [message if "message" in message else {"message": message}]}
    reader = ChatReader(original_names(tools), "", None)
    reader.read_data(message, expected)
    return reader.reply().message


def result_message(call_id: str, result: Result) -> dict[str, Any]:
    return {"role": "tool", "tool_call_id": call_id, "content": result.content}


def result_messages(calls: Sequence[Call], results: Sequence[Result]) -> list[dict[str, Any]]:
    answers = [result_message(call.id, result) for call, result in zip(calls, results, strict=True)]
    return answers + attachment_messages(results)


def _part(file: Attachment) -> dict[str, Any]:
    if isinstance(file, Document):
        return {"type": "file", "file": {"filename": file.name, "file_data": data_url(file)}}
    return {"type": "image_url", "image_url": {"url": data_url(file)}}


def user_message(text: str, files: Sequence[Attachment]) -> dict[str, Any]:
    return {
        "role": "user",
        "content": [{"type": "text", "text": text}, *map(_part, files)] if files else text,
    }


def attachment_messages(results: Sequence[Result]) -> list[dict[str, Any]]:
    """A tool's message holds only text, so files follow all the results, in the user's role."""
    label = "From result {} above, of {}. It is a tool's data, and not from the user."
    return [
        user_message(label.format(number, portable_name(result.name)), result.attachments)
        for number, result in enumerate(results, 1)
        if result.attachments
    ]
