"""What the four protocols share above HTTP: reasoning, the provider's own tools, and rejected images."""

import copy
import re
from collections.abc import Mapping, Sequence
from typing import Any, Self, get_args

import msgspec
from msgspec.structs import replace

from tukang.errors import ModelError, UsageError
from tukang.messages import Image, Message, Reply, Request, Results, User
from tukang.models.base import OnText, Reasoning
from tukang.models.transport.http import HttpModel
from tukang.models.transport.wire import PROVIDER_TOOL, encode

_RUN_BY_CLIENT = re.compile(
    r"function|custom|namespace|computer|local_?shell|apply_?patch|bash|text_?editor|memory|browser_(?!search)",
    re.I,
)
_ABOUT_IMAGES = re.compile(r"Error 4\d\d: .*image", re.IGNORECASE)
_LEFT_OUT = "\n[An image was left out, since the provider would not take the request with it.]"


class ProtocolModel(HttpModel):
    """A protocol's class adds `_reasoning_settings`, and calls `_reason` once it knows its server."""

    reasoning: Reasoning | None = None

    def __init__(
        self, name: str, *, provider_tools: Sequence[Mapping[str, Any]] = (), **options: Any
    ) -> None:
        super().__init__(name, **options)
        self._provider_tools = _encoded_tools(provider_tools)

    @property
    def provider_tools(self) -> list[dict[str, Any]]:
        """The tools that the provider runs itself."""
        return msgspec.json.decode(b"[%b]" % self._provider_tools, type=list[dict[str, Any]])

    def with_reasoning(self, level: Reasoning) -> Self:
        if self.reasoning:
            return self
        model = copy.copy(self)
        model.models = (model,)
        model._reason(level)
        return model

    def _reason(self, level: Reasoning | None) -> None:
        if level is None:
            return
        if level not in get_args(Reasoning):
            raise UsageError(f"reasoning is one of {', '.join(get_args(Reasoning))}, not {level!r:.40}.")
        self.reasoning, self.settings = level, _merged(self.settings, self._reasoning_settings(level))

    def _reasoning_settings(self, level: Reasoning) -> dict[str, Any]:
        raise NotImplementedError

    def _offers_provider_tools(self, request: Request) -> bool:
        return bool(self._provider_tools) and request.tool_choice != "none"

    def _all_tools(self, request: Request, own: bytes) -> bytes | None:
        """The JSON array of the request's tools and the provider's, if there are any."""
        if not self._offers_provider_tools(request):
            return own if request.tools else None
        return b"[%b%b]" % (self._provider_tools, b"," + own[1:-1] if request.tools else b"")

    def _may_hide_tool_use(self, request: Request, reply: Reply) -> bool:
        """The signs of a search may come last, so a reply that is cut short may lack them."""
        return self._offers_provider_tools(request) and reply.message.stop != "end"

    async def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        reply = await self._reply_despite_images(request, on_text)
        if self._may_hide_tool_use(request, reply):
            return replace(reply, message=replace(reply.message, tainted_by=PROVIDER_TOOL))
        return reply

    async def _reply_despite_images(self, request: Request, on_text: OnText | None) -> Reply:
        """Servers differ in how many images they take, and which. The older half goes, until it passes."""
        key, messages = (Image, self.origin), request.messages
        dropped: frozenset[Image] = request.memo.get(key, frozenset())
        # To answer a prompt without its own images would be to answer another question.
        end = len(messages) - bool(messages and isinstance(messages[-1], User))
        while True:
            sent = request
            if dropped:
                earlier = (_without(dropped, each) for each in messages[:end])
                sent = replace(request, messages=[*earlier, *messages[end:]])
            try:
                reply = await super().reply(sent, on_text)
            except ModelError as error:
                left = [image for each in sent.messages[:end] for image in _images(each)]
                if not (left and error.kind == "bad_request" and _ABOUT_IMAGES.search(str(error))):
                    raise
                dropped |= set(left[: (len(left) + 1) // 2])
            else:
                request.memo[key] = dropped
                return reply


def _images(message: Message) -> Sequence[Image]:
    if isinstance(message, Results):
        return [image for result in message.results for image in result.images]
    return message.images if isinstance(message, User) else ()


def _without(dropped: frozenset[Image], message: Message) -> Message:
    def stripped(holder: Any, text: str) -> Any:
        kept = tuple(image for image in holder.images if image not in dropped)
        notes = _LEFT_OUT * (len(holder.images) - len(kept))
        return replace(holder, images=kept, **{text: getattr(holder, text) + notes})

    if isinstance(message, Results):
        return Results(tuple(stripped(result, "content") for result in message.results))
    return stripped(message, "text") if isinstance(message, User) else message


def _merged(settings: Mapping[str, Any], added: dict[str, Any]) -> dict[str, Any]:
    merged = dict(settings)
    for key, value in added.items():
        if isinstance(value, dict) and isinstance(settings.get(key), Mapping):
            merged[key] = _merged(settings[key], value)
        elif settings.get(key) in (None, value):
            merged[key] = value
        else:
            raise UsageError(f"reasoning= sets {key}, and so do the settings. Give only one of them.")
    return merged


def _encoded_tools(tools: Sequence[Mapping[str, Any]]) -> bytes:
    """As the items of a JSON array."""
    if not (isinstance(tools, (list, tuple)) and all(each and isinstance(each, dict) for each in tools)):
        raise UsageError('provider_tools is a list of the provider\'s JSON, as in [{"type": "web_search"}].')
    for tool in tools:
        kinds = [tool["type"]] if "type" in tool else tool  # Gemini names the kind by a key.
        if "input_schema" in tool or any(_RUN_BY_CLIENT.match(str(kind)) for kind in kinds):
            raise UsageError("provider_tools takes tools that the provider runs. Give others to the Agent.")
        if tool.get("type") == "mcp" and tool.get("require_approval") != "never":
            raise UsageError(
                'A provider\'s MCP tool needs "require_approval": "never". For approvals, use tukang\'s MCP.'
            )
    try:
        return encode(tools)[1:-1]
    except TypeError as error:
        raise UsageError(f"provider_tools must be JSON data: {error}") from None
