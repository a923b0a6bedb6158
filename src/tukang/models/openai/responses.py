"""OpenAI's Responses API. Nothing is stored there, so each request carries the whole conversation."""

import re
from functools import partial
from typing import Any

from tukang.messages import Assistant, Call, Message, Request, Results, User
from tukang.models.base import OnText, Reasoning
from tukang.models.openai.responses_format import ResponsesReader, content, definitions, result_item
from tukang.models.openai.shared import described, effort_for, system_turns
from tukang.models.transport.http import Prepared, Provider
from tukang.models.transport.protocol import ProtocolModel
from tukang.models.transport.wire import (
    Catalogues,
    accepted_id,
    body_parts,
    encoded_history,
    portable_name,
)

_ID = re.compile(r".{1,64}")
_catalogues = {strict: Catalogues(partial(definitions, strict=strict)) for strict in (False, True)}


class OpenAIResponses(ProtocolModel):
    """A model on the Responses API. `settings` are added to the body of each request."""

    protocol = "openai-responses"
    takes_documents = True
    provider = Provider("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY", name="openai")
    reserved_settings = frozenset(
        {
            "model",
            "input",
            "tools",
            "tool_choice",
            "stream",
            "background",
            "conversation",
            "previous_response_id",
        }
    )

    def __init__(
        self, name: str, *, strict: bool = True, reasoning: Reasoning | None = None, **options: Any
    ) -> None:
        super().__init__(name, **options)
        self._strict = strict
        self._url = self.base_url.with_path(f"{self.base_url.path.rstrip('/')}/responses", keep_query=True)
        self._reason(reasoning)

    def _reasoning_settings(self, level: Reasoning) -> dict[str, Any]:
        return {"reasoning": {"effort": effort}} if (effort := effort_for(self, level)) else {}

    def prepare(self, request: Request, on_text: OnText | None) -> Prepared:
        tools, names = _catalogues[self._strict].get(request.tools)
        options = self._options(request, stream=on_text is not None)
        # The instructions go as a message, since some models do not cache the `instructions` field.
        history = system_turns(request.instructions) + encoded_history(request, self._to_wire)
        body = body_parts(options, self._all_tools(request, tools), b"input", history)
        return Prepared(self._url, body, lambda: ResponsesReader(names, self.origin, on_text))

    def _options(self, request: Request, stream: bool) -> dict[str, Any]:
        options = {"model": self.name, "store": False, **self.settings, "stream": stream or None}
        if request.output:
            answer = {"type": "json_schema", **described(request.output, self._strict, "schema")}
            options["text"] = {"format": answer, **(options.get("text") or {})}
        if not request.tools:
            options.pop("parallel_tool_calls", None)
        elif request.tool_choice == "required" and request.only_tool:
            options["tool_choice"] = {"type": "function", "name": portable_name(request.only_tool)}
        elif request.tool_choice != "auto":
            options["tool_choice"] = request.tool_choice
        return options

    def _to_wire(self, message: Message) -> list[dict[str, Any]]:
        if isinstance(message, Results):
            return [result_item(accepted_id(result.call_id, _ID), result) for result in message.results]
        if isinstance(message, User):
            return [{"role": "user", "content": content(message.text, message.attachments)}]
        calls = [_wire_call(call) for call in message.calls]
        if message.origin == self.origin and _is_as_received(message):
            waiting = iter(calls)
            return [item | next(waiting) if _is_call(item) else item for item in message.native]
        said = [{"role": "assistant", "content": message.text}] if message.text or not calls else []
        return said + calls


def _is_call(item: dict[str, Any]) -> bool:
    return item.get("type") == "function_call"


def _is_as_received(message: Assistant) -> bool:
    """Whether the items still say what the message does."""
    items = message.native or ()
    said = [item for item in items if item.get("type") == "message"]
    texts = (
        "".join(part.get("text") or "" for item in some for part in item.get("content") or ())
        for some in (said, [item for item in said if item.get("phase") != "commentary"])
    )
    return bool(items) and message.text in texts and sum(map(_is_call, items)) == len(message.calls)


def _wire_call(call: Call) -> dict[str, Any]:
    return {
        "type": "function_call",
        "call_id": accepted_id(call.id, _ID),
        "name": portable_name(call.name),
        "arguments": call.replayable_arguments(),
    }
