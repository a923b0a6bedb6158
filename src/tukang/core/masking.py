"""Hides the values of secret arguments in events that are shown or exported."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from tukang.confidential import REMOVED
from tukang.events import Decided, Event
from tukang.support.argument_text import map_leaves

_CONTENT = {
    *("prompt", "prompts", "text", "arguments", "resolved", "edit", "content", "full", "links", "output"),
    *("error", "summary", "shortened", "problem", "written", "vouched", "rule"),
}


def masked[E: Event](event: E) -> E:
    """The event as it may be shown or exported."""
    if not event.secrets:
        return event
    hide = masker(event.secrets)
    data = _hidden(msgspec.to_builtins(event, builtin_types=(bytes,)), hide)
    if isinstance(event, Decided):  # Elsewhere, a reason is one of a few fixed words.
        data["reason"] = hide(event.reason)
    return msgspec.convert(data, type(event), builtin_types=(bytes,))


def masker(secrets: Sequence[str]) -> Callable[[Any], Any]:
    spellings = {}
    for secret in secrets:
        quote = '"' * (len(secret) < 4)  # So short a text would be found all over.
        quoted = {secret, repr(secret)[1:-1], *_in_json(secret)}  # As an error or a result may hold it.
        for text in quoted.union(*map(_in_json, quoted)):
            spellings[quote + text + quote] = quote + REMOVED + quote
    longest_first = sorted(spellings, key=len, reverse=True)

    def hide(value: Any) -> Any:
        if str(value) in secrets:
            return REMOVED
        for text in longest_first if isinstance(value, str) else ():
            value = value.replace(text, spellings[text])
        return value

    return hide


def _in_json(text: str) -> tuple[str, str]:
    return json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]


def _hidden(data: Any, hide: Callable[[Any], Any]) -> Any:
    if isinstance(data, (list, tuple)):
        return [_hidden(item, hide) for item in data]
    if not isinstance(data, dict):
        return data
    if isinstance(data.get("arguments"), str):  # As the model wrote them, with escapes of its choosing.
        with suppress(ValueError, RecursionError):
            data["arguments"] = msgspec.json.encode(msgspec.json.decode(data["arguments"])).decode()
    return {
        name: map_leaves(_listed(value), hide) if name in _CONTENT else _hidden(value, hide)
        for name, value in data.items()
        if name not in ("secrets", "native")
    }


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value
