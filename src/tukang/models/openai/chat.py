"""OpenAI's Chat Completions, and the many servers that imitate it."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec

from tukang.errors import UsageError
from tukang.messages import Assistant, Call, Message, Reply, Request, Results, User
from tukang.models.base import OnText, Reasoning
from tukang.models.openai.chat_format import (
    ChatReader,
    attachment_messages,
    definitions,
    result_message,
    user_message,
)
from tukang.models.openai.shared import described, effort_for, system_turns
from tukang.models.presets import PRESETS, quirks_at
from tukang.models.transport.http import Prepared, Provider
from tukang.models.transport.protocol import ProtocolModel
from tukang.models.transport.wire import (
    Catalogues,
    accepted_id,
    body_parts,
    encoded_turns,
    portable_name,
    readable,
)

_MOST_CALLS = 128
_SEARCH_SETTINGS = {"web_search_options", "search_parameters", "data_sources", "plugins"}
_USUAL_ID = re.compile(r".{1,40}")
_NINE_CHARACTER_ID = re.compile(r"[A-Za-z0-9]{9}")
_catalogues = {strict: Catalogues(partial(definitions, strict=strict)) for strict in (False, True)}


class OpenAIChat(ProtocolModel):
    """A model on a Chat Completions server. `settings` are added to the body of each request.

    `preset` names a kind of server, such as "groq", and `quirks` overrides single flags of `Quirks`.
    """

    protocol = "openai-chat"
    provider = Provider("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY")
    reserved_settings = frozenset({"model", "messages", "tools", "tool_choice", "stream", "n"})

    def __init__(
        self,
        name: str,
        *,
        preset: str | None = None,
        quirks: Mapping[str, bool] | None = None,
        reasoning: Reasoning | None = None,
        **options: Any,
    ) -> None:
        if preset is not None and preset not in PRESETS:
            raise UsageError(f"Unknown preset {preset!r}. The presets are: {', '.join(PRESETS)}.")
        known = PRESETS.get(preset or "")
        if known:
            self.provider = known.provider
        super().__init__(name, **options)
        path = self.base_url.path.rstrip("/") or (known.path if known else "")
        self._url = self.base_url.with_path(f"{path}/chat/completions", keep_query=True)
        usual = known.quirks if known else quirks_at(self.base_url.host or "")
        flags = usual.__struct_fields__
        if not all(flag in flags and isinstance(value, bool) for flag, value in (quirks or {}).items()):
            raise UsageError(f"quirks sets any of these to True or False: {', '.join(flags)}.")
        self.quirks = msgspec.structs.replace(usual, **(quirks or {}))
        self.takes_images, self.takes_documents = self.quirks.images, self.quirks.documents
        if self.quirks.max_tokens_only and "max_completion_tokens" in self.settings:
            self.settings["max_tokens"] = self.settings.pop("max_completion_tokens")
        self._reason(reasoning)

    def _reasoning_settings(self, level: Reasoning) -> dict[str, Any]:
        if not (effort := effort_for(self, level)):
            return {}
        server = f"{self.provider.name} {self.base_url.host}"
        if "openrouter" in server:
            return {"reasoning": {"effort": effort}}
        if "deepseek" in server and level == "none":
            return {"thinking": {"type": "disabled"}}
        return {"reasoning_effort": effort} | (
            {"thinking": {"type": "enabled"}} if "deepseek" in server else {}
        )

    def _may_hide_tool_use(self, request: Request, reply: Reply) -> bool:
        """This protocol need not show that a search was made, so the leave to make one counts."""
        given = _SEARCH_SETTINGS.intersection(self.settings)
        may_search = bool(given) and any(self.settings[name] is not None for name in given)
        return may_search or self.name.endswith(":online") or self._offers_provider_tools(request)

    def prepare(self, request: Request, on_text: OnText | None) -> Prepared:
        tools, names = _catalogues[self.quirks.strict].get(request.tools)
        options = self._options(request, stream=on_text is not None)
        history = system_turns(request.instructions) + encoded_turns(request, self, self._to_wire)
        body = body_parts(options, self._all_tools(request, tools), b"messages", history)
        return Prepared(self._url, body, lambda: ChatReader(names, self.origin, on_text))

    def _options(self, request: Request, stream: bool) -> dict[str, Any]:
        usage = {"include_usage": True} if self.quirks.stream_options else None
        options = {"model": self.name, "stream_options": usage, **self.settings}
        if stream:
            options["stream"] = True
        else:
            del options["stream_options"]
        if request.output and self.quirks.native_output:
            answer = described(request.output, self.quirks.strict, "schema")
            options.setdefault("response_format", {"type": "json_schema", "json_schema": answer})
        if request.tools:
            options["tool_choice"] = self._tool_choice(request)
        else:
            options.pop("parallel_tool_calls", None)
        return options

    def _tool_choice(self, request: Request) -> str | dict[str, Any] | None:
        if request.tool_choice == "none":
            return "none"
        if request.tool_choice == "auto" or not self.quirks.forced_choice:
            return None
        if request.only_tool and self.quirks.named_choice:
            return {"type": "function", "function": {"name": portable_name(request.only_tool)}}
        return "required"

    def _to_wire(self, previous: Message | None, message: Message) -> list[dict[str, Any]]:
        message = readable(message, self)
        if isinstance(message, Assistant):
            return [self._assistant(message)]
        if isinstance(message, User):
            turns = [user_message(message.text, message.attachments)]
            return self._after_tool(turns) if isinstance(previous, Results) else turns
        results = message.results
        turns = []
        for start in range(0, len(results), _MOST_CALLS):
            batch = slice(start, start + _MOST_CALLS)
            if start and isinstance(previous, Assistant):  # The calls that did not fit in the turn before.
                turns.append(self._assistant(Assistant(calls=previous.calls[batch])))
            turns += [result_message(self._wire_id(result.call_id), result) for result in results[batch]]
        return turns + self._after_tool(attachment_messages(results))

    def _after_tool(self, turns: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if self.quirks.user_after_tool or not turns:
            return turns
        return [{"role": "assistant", "content": "OK."}, *turns]

    def _assistant(self, message: Assistant) -> dict[str, Any]:
        turn: dict[str, Any] = {"role": "assistant", "content": message.text}
        calls = [self._wire_call(call) for call in message.calls[:_MOST_CALLS]]
        if calls:
            turn.update(content=message.text or None, tool_calls=calls)
            if self.quirks.needs_reasoning_content:
                turn["reasoning_content"] = ""
        if message.native and message.origin == self.origin:
            turn.update(message.native["message"])
            if thinking := message.native.get("thinking"):
                turn["content"] = thinking + [{"type": "text", "text": message.text}] * bool(message.text)
            for call, fields in zip(calls, message.native["calls"], strict=False):
                call.update(fields)
        return turn

    def _wire_id(self, call_id: str) -> str:
        return accepted_id(call_id, _NINE_CHARACTER_ID if self.quirks.nine_character_ids else _USUAL_ID)

    def _wire_call(self, call: Call) -> dict[str, Any]:
        function = {"name": portable_name(call.name), "arguments": call.replayable_arguments()}
        return {"id": self._wire_id(call.id), "type": "function", "function": function}
