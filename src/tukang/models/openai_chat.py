"""OpenAI's Chat Completions, and the many servers that imitate it."""

from functools import cached_property
from typing import Any

from yarl import URL

from tukang.messages import Assistant, Call, Message, Request, Results, User
from tukang.models.base import OnText
from tukang.models.http import HttpModel, Prepared, Provider
from tukang.models.openai_chat_format import ChatReader, definitions, result_message
from tukang.models.wire import Catalogues, digest, encode, encoded_history, portable_name

_LONGEST_ID = 40
_catalogues = Catalogues(definitions)


class OpenAIChat(HttpModel):
    """A model on a Chat Completions server. `settings` are added to the body of each request."""

    protocol = "openai-chat"
    provider = Provider("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY")
    reserved_settings = frozenset({"model", "messages", "tools", "tool_choice", "stream", "n"})

    @cached_property
    def _url(self) -> URL:
        return self.base_url.with_path(f"{self.base_url.path.rstrip('/')}/chat/completions", keep_query=True)

    def prepare(self, request: Request, on_text: OnText | None) -> Prepared:
        tools, names = _catalogues.get(request.tools)
        body = [encode(self._options(request, stream=on_text is not None))[:-1]]
        if request.tools:
            body += b',"tools":', tools
        body.append(b',"messages":[')
        if request.instructions:
            body += encode({"role": "system", "content": request.instructions}), b","
        body += b",".join(encoded_history(request, self._to_wire)), b"]}"
        return Prepared(self._url, b"".join(body), lambda: ChatReader(names, self.origin, on_text))

    def _options(self, request: Request, stream: bool) -> dict[str, Any]:
        options = {"model": self.name, "stream_options": {"include_usage": True}, **self.settings}
        if stream:
            options["stream"] = True
        else:
            del options["stream_options"]
        if not request.tools:
            options.pop("parallel_tool_calls", None)
        elif request.tool_choice == "required" and request.only_tool:
            function = {"name": portable_name(request.only_tool)}
            options["tool_choice"] = {"type": "function", "function": function}
        elif request.tool_choice != "auto":
            options["tool_choice"] = request.tool_choice
        return {name: value for name, value in options.items() if value is not None}

    def _to_wire(self, message: Message) -> list[dict[str, Any]]:
        if isinstance(message, Results):
            return [result_message(_wire_id(result.call_id), result) for result in message.results]
        if isinstance(message, User):
            return [{"role": "user", "content": message.text}]
        return [self._assistant(message)]

    def _assistant(self, message: Assistant) -> dict[str, Any]:
        turn: dict[str, Any] = {"role": "assistant", "content": message.text}
        calls = [_wire_call(call) for call in message.calls]
        if calls:
            turn.update(content=message.text or None, tool_calls=calls)
        if message.native and message.origin == self.origin:
            turn.update(message.native["message"])
            for call, fields in zip(calls, message.native["calls"], strict=False):
                call.update(fields)
        return turn


def _wire_id(call_id: str) -> str:
    return call_id if 0 < len(call_id) <= _LONGEST_ID else digest(call_id)


def _wire_call(call: Call) -> dict[str, Any]:
    function = {"name": portable_name(call.name), "arguments": call.replayable_arguments()}
    return {"id": _wire_id(call.id), "type": "function", "function": function}
