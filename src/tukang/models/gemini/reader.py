"""Gemini's replies, whole or streamed."""

import re
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Raw, Struct

from tukang.errors import ModelError
from tukang.messages import Call, Reply, Stop, Usage
from tukang.models.base import OnText
from tukang.models.transport.wire import Reader, ReportedError, argument_text, decode, encode, no_message

CONTINUATION = "continuationToken"
_TOOL_PARTS = {"executableCode", "codeExecutionResult", "toolCall", "toolResponse"}
_BOTCHED = {"MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "TOO_MANY_TOOL_CALLS", "UNEXPECTED_TOOL_CALL"}
# Every other reason is a filter of some kind.
_STOPS: dict[str, Stop] = {
    "STOP": "end",
    **dict.fromkeys(("MAX_TOKENS", "CONTINUATION", *_BOTCHED), "cut"),
}


class _Wire(Struct, rename="camel", gc=False):
    pass


class _FunctionCall(_Wire):
    id: str | None = None
    name: str | None = None
    args: Raw = Raw(b"{}")


class _Part(_Wire):
    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = None
    function_call: _FunctionCall | None = None


class _Content(_Wire):
    parts: list[Raw] | None = None


class _Candidate(_Wire):
    index: int | None = None
    content: _Content | None = None
    finish_reason: str | None = None
    finish_message: str | None = None
    continuation_token: str | None = None
    grounding_metadata: Any = None
    url_context_metadata: Any = None


class _Feedback(_Wire):
    block_reason: str | None = None


class _Usage(_Wire):
    prompt_token_count: int | None = None
    tool_use_prompt_token_count: int | None = None
    cached_content_token_count: int | None = None
    candidates_token_count: int | None = None
    thoughts_token_count: int | None = None


class _Response(_Wire):
    candidates: list[_Candidate] | None = None
    prompt_feedback: _Feedback | None = None
    usage_metadata: _Usage | None = None
    error: Any = None


_RESPONSE = msgspec.json.Decoder(_Response, strict=False)
_BODY = msgspec.json.Decoder(_Response | list[_Response], strict=False)
_PART = msgspec.json.Decoder(_Part)
_OTHER_PART = msgspec.json.Decoder(dict[str, Any])


class GeminiReader(Reader):
    """`native` is the turn's parts in order. A call's part holds only its signature and given id.

    A reply that can be continued has its token as a last part.
    """

    def __init__(self, names: dict[str, str], origin: str, on_text: OnText | None) -> None:
        super().__init__(names, origin, on_text)
        self.calls: list[Call] = []
        self.stop: Stop = "cut"
        self._parts: list[dict[str, Any]] = []
        self._botched: Call | None = None
        self._usage = Usage()
        self._token = ""

    def read_body(self, body: bytes) -> None:
        found = decode(_BODY, body)
        responses = found if isinstance(found, list) else [found]
        for response in responses:
            self._read(response)
        if not (self.complete or self._parts):
            raise no_message(body)
        if not (self.complete or isinstance(found, list)):  # A list is a stream, which must say it ended.
            self.complete, self.stop = True, "end"

    def read_events(self, events: list[bytes]) -> None:
        for event in events:
            if event.lstrip().startswith(b"{"):
                self._read(decode(_RESPONSE, event))

    def _read(self, response: _Response) -> None:
        if response.error:
            raise ReportedError(encode({"error": response.error}))
        if (usage := response.usage_metadata) and usage.prompt_token_count is not None:
            self.used_provider_tool |= bool(usage.tool_use_prompt_token_count)
            self._usage = Usage(
                usage.prompt_token_count + (usage.tool_use_prompt_token_count or 0),
                (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0),
                usage.cached_content_token_count or 0,
            )
        if response.prompt_feedback and (reason := response.prompt_feedback.block_reason):
            self.complete, self.stop = True, "refused"
            self.add_text(f"The prompt was blocked ({reason}).")
        if response.candidates and not (candidate := response.candidates[0]).index:
            self.used_provider_tool |= bool(candidate.grounding_metadata or candidate.url_context_metadata)
            self._token = candidate.continuation_token or self._token
            for part in (candidate.content and candidate.content.parts) or ():
                self._read_part(part)
            if candidate.finish_reason and candidate.finish_reason != "FINISH_REASON_UNSPECIFIED":
                self._finish(candidate.finish_reason, candidate.finish_message or "")

    def _read_part(self, raw: Raw) -> None:
        part = decode(_PART, bytes(raw))
        kept: dict[str, Any]
        if call := part.function_call:
            self.calls.append(self.call(call.id or "", call.name or "", argument_text(call.args)))
            self.show_arguments(len(self.calls) - 1, call.name or "", self.calls[-1].arguments)
            kept = {"functionCall": {"id": call.id} if call.id else {}}
        elif part.text is None:
            kept = decode(_OTHER_PART, bytes(raw))
            self.used_provider_tool |= any(kept.get(name) is not None for name in _TOOL_PARTS)
        else:
            kept = {"text": part.text, "thought": True} if part.thought else {"text": part.text}
            if part.thought:
                self.show_thinking(part.text)
            elif part.text:
                self.add_text(part.text)
        if part.thought_signature:
            kept["thoughtSignature"] = part.thought_signature
        if kept and (part.text != "" or part.thought_signature):
            self._parts.append(kept)

    def _finish(self, reason: str, explanation: str) -> None:
        if reason == "MISSING_THOUGHT_SIGNATURE":
            raise ModelError(f"The request was rejected ({reason}). {explanation}", "bad_request")
        self.complete, self.stop = True, _STOPS.get(reason, "refused")
        if reason == "CONTINUATION" and self._token:
            self._parts.append({CONTINUATION: self._token})
        if reason in _BOTCHED and not self.calls:
            # Gemini withholds the call. This one takes its place, so that the model hears what was wrong.
            # Its arguments are not JSON, so it can never run.
            named = (self.names[word] for word in re.findall(r"[\w-]+", explanation) if word in self.names)
            self._botched = Call("", next(named, reason.lower()), f"{reason}. {explanation}".strip())

    def reply(self) -> Reply:
        if self._botched:
            return Reply(self.message([self._botched], "end"), self._usage)
        parts = _joined(self._parts)
        is_plain = all(part.keys() == {"text"} or part == {"functionCall": {}} for part in parts)
        return Reply(self.message(self.calls, self.stop, None if is_plain else parts), self._usage)


def _joined(parts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A stream's pieces of text become one part. A signed part is never merged."""
    joined = []
    for keys, group in groupby(parts, frozenset):
        alike = list(group)
        if keys <= {"text", "thought"}:
            alike = [alike[0] | {"text": "".join(part.get("text", "") for part in alike)}]
        joined += alike
    return joined
