"""Google's Gemini API."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from msgspec.structs import asdict, replace
from yarl import URL

from tukang.errors import UsageError
from tukang.messages import Assistant, Message, Reply, Request, Results, User
from tukang.models.base import OnText, Reasoning, cannot_reason
from tukang.models.gemini.format import (
    adapted_schema,
    camel_case,
    definitions,
    file_part,
    result_contents,
)
from tukang.models.gemini.reader import CONTINUATION, GeminiReader
from tukang.models.transport.http import Prepared, Provider
from tukang.models.transport.protocol import ProtocolModel
from tukang.models.transport.wire import Catalogues, encode, encoded_history, portable_name

_UNSIGNED = "skip_thought_signature_validator"
_MOST_CONTINUATIONS = 10
_BUDGETS = {"none": 0, "low": 2_048, "medium": 8_192, "high": 24_576}
_catalogues = Catalogues(definitions)


class _Continued(Request):
    token: str = ""


class Gemini(ProtocolModel):
    """A Gemini model. `settings` are added to the body of each request."""

    takes_documents = True
    protocol = "gemini"
    provider = Provider(
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        "GEMINI_API_KEY",
        key_header="x-goog-api-key",
        key_prefix="",
    )
    reserved_settings = frozenset({"contents", "tools", "systemInstruction", "system_instruction"})
    lacking: Mapping[str, str] = {
        "validated_calls": r"gemini-(1|2\.0)\b|gemma",
        "images_in_results": r"gemini-[12]\b|gemma",
        "output_with_tools": r"gemini-[12]\b|gemma",
        "mixed_tools": r"gemini-[12]\b|gemma",
        "thinking": r"gemini-(1|2\.0)\b|gemma-[123]",
        "thinking_levels": r"gemini-2\b",
        "thinking_off": r"gemini-(2\.5-pro|[3-9])",
    }
    """For each ability, a pattern for the names of the models that lack it."""

    def __init__(self, name: str, *, reasoning: Reasoning | None = None, **options: Any) -> None:
        if self.provider is Gemini.provider and os.environ.get("GOOGLE_API_KEY"):
            self.provider = replace(self.provider, key_variable="GOOGLE_API_KEY")
        super().__init__(name, **options)
        self.settings = {camel_case(key): value for key, value in self.settings.items() if value is not None}
        self._reason(reasoning)

    def _reasoning_settings(self, level: Reasoning) -> dict[str, Any]:
        if re.search(r"thinking_config|thinking_?(budget|level)", str(self.settings), re.IGNORECASE):
            raise UsageError("reasoning= sets thinkingConfig, and so do the settings. Give only one of them.")
        if not self._has("thinking"):
            if level != "none":
                raise cannot_reason(self, level, "it does not reason")
            return {}
        if level == "none" and not self._has("thinking_off"):
            raise cannot_reason(self, level, "it always reasons")
        by_level = level != "none" and self._has("thinking_levels")
        config = {"thinkingLevel": level.upper()} if by_level else {"thinkingBudget": _BUDGETS[level]}
        return {"generationConfig": {"thinkingConfig": config}}

    async def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        """A reply that the server breaks off with a token is continued, and comes out as one message."""
        reply, token = _without_token(await super().reply(request, on_text))
        for _ in range(_MOST_CONTINUATIONS):
            if not token:
                break
            continued = _continued(request, token, len(reply.message.calls))
            rest, token = _without_token(await super().reply(continued, on_text))
            reply = _joined(reply, rest, self.origin)
        return reply

    @cached_property
    def _urls(self) -> tuple[URL, URL]:
        """For a whole reply, and for a stream."""
        root = self.base_url.path.rstrip("/")
        version = "" if re.search(r"/v\d(alpha|beta)?\d?(/|$)", root) else "/v1beta"
        model = self.name if self.name.startswith(("models/", "tunedModels/")) else f"models/{self.name}"
        whole, streamed = (
            self.base_url.with_path(f"{root}{version}/{model}:{method}", keep_query=True)
            for method in ("generateContent", "streamGenerateContent")
        )
        return whole, streamed.update_query(alt="sse")

    def prepare(self, request: Request, on_text: OnText | None) -> Prepared:
        tools, names = _catalogues.get(request.tools)
        if self not in request.memo:
            request.memo[self] = _History(self.origin, self._has("images_in_results"))
        body = [b"{"]
        if request.instructions:
            body += b'"systemInstruction":', encode({"parts": [{"text": request.instructions}]}), b","
        if offered := self._all_tools(request, tools):
            body += b'"tools":', offered, b","
        body += b'"contents":[', b",".join(encoded_history(request, request.memo[self].contents)), b"]"
        options = self._options(request)
        body.append(b"," + encode(options)[1:] if options else b"}")
        url = self._urls[on_text is not None]
        return Prepared(url, body, lambda: GeminiReader(names, self.origin, on_text))

    def _has(self, ability: str) -> bool:
        return not (ability in self.lacking and re.search(self.lacking[ability], self.name))

    def _options(self, request: Request) -> dict[str, Any]:
        options = dict(self.settings)
        config = {camel_case(key): value for key, value in options.pop("toolConfig", {}).items()}
        if isinstance(request, _Continued):
            options[CONTINUATION] = request.token
        if request.tools and self._provider_tools and self._has("mixed_tools"):
            config.setdefault("includeServerSideToolInvocations", True)
        if request.tools:
            usual = {"mode": "VALIDATED" if self._has("validated_calls") else "AUTO"}
            chosen = _forced_choice(request) or config.get("functionCallingConfig") or usual
            options["toolConfig"] = config | {"functionCallingConfig": chosen}
        may_answer = request.tool_choice != "required" and self._has("output_with_tools")
        if request.output and (may_answer or not (request.tools or self._offers_provider_tools(request))):
            options["generationConfig"] = {
                **options.get("generationConfig", {}),
                "responseMimeType": "application/json",
                "responseJsonSchema": adapted_schema(request.output.parameters),
            }
        return options


def _continued(request: Request, token: str, calls_before: int) -> Request:
    continued = _Continued(**asdict(request), token=token)
    if show := request.on_arguments:
        continued.on_arguments = lambda index, name, piece: show(calls_before + index, name, piece)
    return continued


def _without_token(reply: Reply) -> tuple[Reply, str]:
    parts = reply.message.native or []
    if not (tokens := [part[CONTINUATION] for part in parts if CONTINUATION in part]):
        return reply, ""
    native = [part for part in parts if CONTINUATION not in part]
    return replace(reply, message=replace(reply.message, native=native)), tokens[-1]


def _plain_parts(message: Assistant) -> list[dict[str, Any]]:
    said: list[dict[str, Any]] = [{"text": message.text}] if message.text else []
    return said + [{"functionCall": {}} for _ in message.calls]


def _joined(first: Reply, second: Reply, origin: str) -> Reply:
    start, rest = first.message, second.message
    parts = [part for each in (start, rest) for part in each.native or _plain_parts(each)]
    taint = start.tainted_by or rest.tainted_by
    message = Assistant(start.text + rest.text, start.calls + rest.calls, rest.stop, origin, parts, taint)
    return Reply(message, first.usage + second.usage)


def _forced_choice(request: Request) -> dict[str, Any] | None:
    if request.tool_choice == "required" and request.only_tool:
        return {"mode": "ANY", "allowedFunctionNames": [portable_name(request.only_tool)]}
    return {"required": {"mode": "ANY"}, "none": {"mode": "NONE"}}.get(request.tool_choice)


class _History:
    """Takes one run's messages in order, since a result repeats the id that Gemini gave its call, if any."""

    def __init__(self, origin: str, images_inside: bool) -> None:
        self._origin = origin
        self._images_inside = images_inside
        self._given_ids: dict[str, str] = {}

    def contents(self, message: Message) -> list[dict[str, Any]]:
        if isinstance(message, Results):
            ids = [self._given_ids.get(result.call_id, "") for result in message.results]
            return result_contents(ids, message.results, self._images_inside)
        if isinstance(message, User):
            parts = [*map(file_part, message.attachments)]
            if message.text or not parts:
                parts.append({"text": message.text or " "})  # Empty text is rejected.
            return [{"role": "user", "parts": parts}]
        return [{"role": "model", "parts": self._model_parts(message)}]

    def _model_parts(self, message: Assistant) -> list[dict[str, Any]]:
        is_own = message.native and message.origin == self._origin
        parts = [dict(part) for part in message.native] if is_own else _plain_parts(message)
        calling = [part for part in parts if "functionCall" in part]
        self._given_ids = {}
        for part, call in zip(calling, message.calls, strict=True):
            self._given_ids[call.id] = part["functionCall"].get("id", "")
            written = {"name": portable_name(call.name), "args": call.replayable_object()}
            part["functionCall"] = part["functionCall"] | written
        if calling:
            calling[0].setdefault("thoughtSignature", _UNSIGNED)
        return parts or [{"text": " "}]
