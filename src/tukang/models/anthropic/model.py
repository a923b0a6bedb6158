"""Anthropic's Messages."""

import copy
import os
import re
from collections.abc import Mapping
from functools import cache, cached_property, partial
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from yarl import URL

from tukang.errors import ModelError, UsageError
from tukang.messages import Assistant, Call, Message, Reply, Request, Results, User
from tukang.models.anthropic.format import MessagesReader, content, result_block
from tukang.models.anthropic.tools import USUAL, Allowance, definitions, output_format, wire_key
from tukang.models.base import OnText, Reasoning, cannot_reason
from tukang.models.transport.http import Prepared, Provider
from tukang.models.transport.protocol import ProtocolModel
from tukang.models.transport.wire import (
    Catalogues,
    accepted_id,
    body_parts,
    encode,
    encoded_history,
    portable_name,
)

_VERSION, _VERSION_WITH_SAMPLING = "2026-10-21", "2023-06-01"
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_MOST_PAUSES = 10
_MOST_UNSTREAMED = 21_333  # As in the SDK: more tokens could take over ten minutes.
_BUDGETS = {"low": 2_048, "medium": 8_192, "high": 16_384}
_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_STRICT_REFUSED = re.compile(
    r"too complex|grammar|too many (strict|optional|parameters)|\bstrict\b|output_config\.format|_schema"
    r"|\.custom: (for|invalid|unsupported)",
    re.IGNORECASE,
)

RULES_BY_NAME: dict[str, dict[str, Any]] = {
    r"claude-(3|4-|(opus|sonnet)-4($|@|-0|-2\d{7}))": {"strict_tools": 0, "max_tokens": 4096},
    r"claude-(3-7|4-|[a-z]+-4($|@|-[015]\b|-2\d{7}))": {"thinking": "budget"},
    r"claude-3-(?!7)": {"thinking": "never"},
    r"claude-(fable|mythos)": {"thinking": "always"},
    r"claude-opus-4-1": {"max_tokens": 8192},
    r"claude-((opus|sonnet)-5-[5-9]|(fable|mythos)-5-[1-9]|[a-z]+-[6-9])\b": {"forced_choice": False},
    r"claude-(opus|sonnet)-5-6\b": {"strict_tools": 256, "strict_optionals": 9999, "strict_unions": 9999},
}


class Rules(Struct, frozen=True, forbid_unknown_fields=True):
    """What a model accepts. The limits on strict schemas are for a whole request."""

    max_tokens: int = 16_384
    forced_choice: bool = True
    thinking: Literal["never", "budget", "adaptive", "always"] = "adaptive"
    strict_tools: int = USUAL.tools
    strict_optionals: int = USUAL.optionals
    strict_unions: int = USUAL.unions


@cache
def _catalogues(allowance: Allowance) -> Catalogues:
    return Catalogues(partial(definitions, allowance=allowance))


class Anthropic(ProtocolModel):
    """A Claude model. `rules` overrides what its name implies; the other options are `HttpModel`'s."""

    protocol = "anthropic"
    takes_documents = True
    provider = Provider("https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY")
    reserved_settings = frozenset({"model", "messages", "system", "tools", "tool_choice", "stream"})

    def __init__(
        self,
        name: str,
        *,
        rules: Mapping[str, Any] | None = None,
        reasoning: Reasoning | None = None,
        **options: Any,
    ) -> None:
        has_token = self.provider is Anthropic.provider and os.environ.get("ANTHROPIC_AUTH_TOKEN")
        if has_token and not os.environ.get(self.provider.key_variable):
            self.provider = replace(self.provider, key_variable="ANTHROPIC_AUTH_TOKEN")
        super().__init__(name, **options)
        self.rules = _rules(name, rules or {})
        sampling = any(self.settings.get(each) is not None for each in ("temperature", "top_p", "top_k"))
        self._headers.setdefault("anthropic-version", _VERSION_WITH_SAMPLING if sampling else _VERSION)
        self._reason(reasoning)

    def _reasoning_settings(self, level: Reasoning) -> dict[str, Any]:
        way = self.rules.thinking
        if way == ("always" if level == "none" else "never"):
            raise cannot_reason(self, level, "it always reasons" if level == "none" else "it does not reason")
        if level == "none":
            return {} if way == "never" else {"thinking": {"type": "disabled"}}
        if way != "budget":
            return {"thinking": {"type": "adaptive"}, "output_config": {"effort": level}}
        if 0 < (self.settings.get("max_tokens") or 0) <= _BUDGETS[level]:
            raise cannot_reason(self, level, f"max_tokens must be over its budget of {_BUDGETS[level]:,}")
        return {"thinking": {"type": "enabled", "budget_tokens": _BUDGETS[level]}}

    def _offers_provider_tools(self, request: Request) -> bool:
        """Beside other tools they stay listed, as the cache needs, and `tool_choice` turns them off."""
        return bool(self._provider_tools and request.tools) or super()._offers_provider_tools(request)

    @cached_property
    def _url(self) -> URL:
        root = self.base_url.path.rstrip("/").removesuffix("/v1")
        return self.base_url.with_path(f"{root}/v1/messages", keep_query=True)

    async def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        """A turn that the server pauses is sent back until it ends, and comes out as one message."""
        reply = await self._accepted_reply(request, on_text)
        for _ in range(_MOST_PAUSES):
            if not _is_paused(reply.message):
                return reply
            resumed = replace(request, messages=[*request.messages, reply.message])
            reply = _joined(reply, await self._accepted_reply(resumed, on_text))
        return (
            replace(reply, message=replace(reply.message, stop="cut")) if _is_paused(reply.message) else reply
        )

    async def _accepted_reply(self, request: Request, on_text: OnText | None) -> Reply:
        while True:
            model: Anthropic = request.memo.get(self, self)
            try:
                return await ProtocolModel.reply(model, request, on_text)
            except ModelError as error:
                if error.status != 400 or (conceding := model._conceding(str(error))) is None:
                    raise
                request.memo[self] = conceding

    def _conceding(self, problem: str) -> Anthropic | None:
        """A copy for the rest of the run, which gives up what the server objects to."""
        model = copy.copy(self)
        thinking = self.settings.get("thinking") or {}
        if "bound to a different conversation" in problem and "block_binding" not in thinking:
            if thinking.get("type") not in ("adaptive", "enabled"):
                thinking = {"type": "adaptive"}
            binding = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
            model.settings = self.settings | {"thinking": thinking | binding}
            model._headers = self._headers.copy()
            betas = [*self._headers.getall("anthropic-beta", ()), _BINDING_BETA]
            model._headers["anthropic-beta"] = ",".join(betas)
        elif "tool_choice" in problem and self.rules.forced_choice:
            model.rules = replace(self.rules, forced_choice=False)
        elif _STRICT_REFUSED.search(problem) and self.rules.strict_tools:
            model.rules = replace(self.rules, strict_tools=0)
        else:
            return None
        return model

    def prepare(self, request: Request, on_text: OnText | None) -> Prepared:
        options = self._options(request, stream=on_text is not None)
        allowance = Allowance(self.rules.strict_tools, self.rules.strict_optionals, self.rules.strict_unions)
        if request.output:
            known = request.memo.get((output_format, allowance))
            if known is None or known[0] is not request.output:
                known = request.output, *output_format(request.output, allowance)
                request.memo[output_format, allowance] = known
            _, answer_format, allowance = known
            if answer_format:
                options["output_config"] = {"format": answer_format, **(options.get("output_config") or {})}
        tools, names = _catalogues(allowance).get(request.tools)
        # The marker in the options follows the conversation. This one lets runs share what precedes it.
        marker = {"cache_control": options["cache_control"]} if options["cache_control"] else {}
        if request.instructions.strip():
            options["system"] = [{"type": "text", "text": request.instructions, **marker}]
        elif marker and request.tools:
            tools = b"%b,%b]" % (tools[:-2], encode(marker)[1:])
        history = list(filter(None, encoded_history(request, self._to_wire)))
        body = body_parts(options, self._all_tools(request, tools), b"messages", history)
        reader = partial(MessagesReader, request.tools, names, self.origin, on_text)
        return Prepared(self._url, body, reader)

    def _options(self, request: Request, stream: bool) -> dict[str, Any]:
        budget = (self.settings.get("thinking") or {}).get("budget_tokens") or 0
        options = {
            "model": self.name,
            "max_tokens": self.rules.max_tokens + budget,
            "cache_control": {"type": "ephemeral"},
            **self.settings,
        }
        options["stream"] = stream or (options["max_tokens"] or 0) > _MOST_UNSTREAMED or None
        if request.tools and request.tool_choice == "none":
            options["tool_choice"] = {"type": "none"}
        elif request.tools and request.tool_choice == "required" and self.rules.forced_choice and not budget:
            only = request.only_tool
            options["tool_choice"] = (
                {"type": "tool", "name": portable_name(only)} if only else {"type": "any"}
            )
        return options

    def _to_wire(self, message: Message) -> list[dict[str, Any]]:
        if isinstance(message, Results):
            results = [result_block(accepted_id(result.call_id, _ID), result) for result in message.results]
            return [{"role": "user", "content": results}]
        if isinstance(message, User):
            return [{"role": "user", "content": content(message.text, message.attachments)}]
        calls = map(_wire_call, message.calls)
        blocks = [
            block | next(calls) if block["type"] == "tool_use" else block
            for block in _blocks(message, own=message.origin == self.origin)
            if block["type"] != "text" or block.get("text", "").strip()
        ]
        return [{"role": "assistant", "content": blocks}] if blocks else []


def _rules(name: str, given: Mapping[str, Any]) -> Rules:
    matching = (rules for pattern, rules in RULES_BY_NAME.items() if re.search(pattern, name))
    try:
        return msgspec.convert({k: v for rules in (*matching, given) for k, v in rules.items()}, Rules)
    except msgspec.ValidationError as error:
        raise UsageError(f"rules takes {', '.join(Rules.__struct_fields__)}. {error}.") from None


def _blocks(message: Assistant, own: bool = True) -> list[dict[str, Any]]:
    if own and message.native:
        return list(message.native["blocks"])
    return [{"type": "text", "text": message.text}, *({"type": "tool_use"} for _ in message.calls)]


def _is_paused(message: Assistant) -> bool:
    return bool(message.native and message.native.get("paused"))


def _joined(first: Reply, second: Reply) -> Reply:
    start, rest = first.message, second.message
    native = (rest.native or {}) | {"blocks": _blocks(start) + _blocks(rest)}
    message = replace(rest, text=start.text + rest.text, origin=start.origin, native=native)
    message = replace(message, tainted_by=start.tainted_by or rest.tainted_by)
    return Reply(message, first.usage + second.usage)


def _wire_call(call: Call) -> dict[str, Any]:
    arguments = {wire_key(key): value for key, value in call.replayable_object().items()}
    return {"id": accepted_id(call.id, _ID), "name": portable_name(call.name), "input": arguments}
