"""Google's Gemini API."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from yarl import URL

from tukang.messages import Assistant, Message, Request, Results, User
from tukang.models.base import OnText
from tukang.models.gemini.format import (
    adapted_schema,
    camel_case,
    definitions,
    file_part,
    result_contents,
)
from tukang.models.gemini.reader import GeminiReader
from tukang.models.transport.http import HttpModel, Prepared, Provider
from tukang.models.transport.wire import Catalogues, encode, encoded_history, portable_name

_UNSIGNED = "skip_thought_signature_validator"
_catalogues = Catalogues(definitions)


class Gemini(HttpModel):
    """A Gemini model. `settings` are added to the body of each request."""

    takes_documents = True
    protocol = "gemini"
    reserved_settings = frozenset({"contents", "tools", "systemInstruction", "system_instruction"})
    lacking: Mapping[str, str] = {
        "validated_calls": r"gemini-(1|2\.0)\b|gemma",
        "images_in_results": r"gemini-[12]\b|gemma",
        "output_with_tools": r"gemini-[12]\b|gemma",
    }
    """For each ability, a pattern for the names of the models that lack it."""

    def __init__(self, name: str, **options: Any) -> None:
        variable = "GOOGLE_API_KEY" if os.environ.get("GOOGLE_API_KEY") else "GEMINI_API_KEY"
        self.provider = Provider(
            "https://generativelanguage.googleapis.com",
            "GOOGLE_GEMINI_BASE_URL",
            variable,
            key_header="x-goog-api-key",
            key_prefix="",
        )
        super().__init__(name, **options)
        self.settings = {camel_case(key): value for key, value in self.settings.items() if value is not None}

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
        if request.tools:
            body += b'"tools":', tools, b","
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
        if request.tools:
            usual = {"mode": "VALIDATED" if self._has("validated_calls") else "AUTO"}
            chosen = _forced_choice(request) or config.get("functionCallingConfig") or usual
            options["toolConfig"] = config | {"functionCallingConfig": chosen}
        may_answer = request.tool_choice != "required" and self._has("output_with_tools")
        if request.output and (may_answer or not request.tools):
            options["generationConfig"] = {
                **options.get("generationConfig", {}),
                "responseMimeType": "application/json",
                "responseJsonSchema": adapted_schema(request.output.parameters),
            }
        return options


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
        parts: list[dict[str, Any]]
        if message.native and message.origin == self._origin:
            parts = [dict(part) for part in message.native]
        else:
            parts = [{"text": message.text}] if message.text else []
            parts += ({"functionCall": {}} for _ in message.calls)
        calling = [part for part in parts if "functionCall" in part]
        self._given_ids = {}
        for part, call in zip(calling, message.calls, strict=True):
            self._given_ids[call.id] = part["functionCall"].get("id", "")
            written = {"name": portable_name(call.name), "args": call.replayable_object()}
            part["functionCall"] = part["functionCall"] | written
        if calling:
            calling[0].setdefault("thoughtSignature", _UNSIGNED)
        return parts or [{"text": " "}]
