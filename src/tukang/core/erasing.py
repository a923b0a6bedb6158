"""What is left of an event once its content is erased: what ran, when, and who decided."""

from typing import Any

import msgspec

from tukang.events import Pending, Stored

# Listed by what stays, so that a field which is added later goes.
_KEPT = {
    *("type", "run_id", "at", "parent", "model", "dry_run", "source", "after", "rests_on", "submitted"),
    *("usage", "input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "seconds", "dropped"),
    *("message", "role", "calls", "name", "stop", "origin", "id", "call_id", "tool", "risk", "outward"),
    *("effect", "tainted_by", "approval", "key", "verdict", "by", "action", "on", "until", "expires"),
    *("outcome", "untrusted", "incomplete", "status", "limit", "proof"),
    *(
        "once",
        "finding",
        "holder",
        "undoes",
        "skip",
        "in_doubt",
        "reserved",
        "memory",
        "path",
        "agent",
        "ended",
    ),
}
_REQUIRED = {"prompt", "text", "content", "arguments"}


def without_content[E: Stored](event: E) -> E:
    data = _emptied(msgspec.to_builtins(event))
    if isinstance(event, Pending):  # Elsewhere a reason is a person's words.
        data["reason"] = event.reason
    return msgspec.convert(data, type(event))


def _emptied(data: Any) -> Any:
    if isinstance(data, (list, tuple)):
        return [_emptied(item) for item in data]
    if not isinstance(data, dict):
        return data
    blanks = {name: "" for name in _REQUIRED & data.keys() if isinstance(data[name], str)}
    return blanks | {name: _emptied(value) for name, value in data.items() if name in _KEPT}
