"""What is left of an event once its content is erased: what ran, when, and who decided."""

from collections.abc import Sequence
from typing import Any, cast

import msgspec

from tukang.events import Joined, Pending, Started, Stored

# Listed by what stays, so that a field which is added later goes.
_KEPT = {
    *("type", "run_id", "at", "parent", "model", "dry_run", "source", "after", "rests_on", "submitted"),
    *("usage", "input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "seconds", "dropped"),
    *("message", "role", "calls", "name", "stop", "origin", "id", "call_id", "tool", "risk", "outward"),
    *("effect", "tainted_by", "approval", "key", "verdict", "by", "action", "on", "until", "expires"),
    *("outcome", "untrusted", "incomplete", "status", "limit", "proof", "ended"),
    *("once", "finding", "holder", "undoes", "skip", "in_doubt", "reserved", "memory", "path", "agent"),
}
_REQUIRED = {"prompt", "text", "content", "arguments"}
IN_MCP_CLIENT = " in the MCP client"
"""Follows the name of a principal who decided there."""
_THEMSELVES = "(the principal)"


def erased(events: Sequence[Stored], by: str, person: str | None) -> tuple[list[Stored], str]:
    """What is left of a run, and the name of who erased it. Neither names its principal, or `person`."""
    names = set(filter(None, (cast(Started, events[0]).principal, person)))
    return [_without_content(event, names) for event in events], _THEMSELVES if by in names else by


def _without_content[E: Stored](event: E, names: set[str]) -> E:
    data = _emptied(msgspec.to_builtins(event))
    if data.get("by", "").removesuffix(IN_MCP_CLIENT) in names:
        data["by"] = _THEMSELVES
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


def sources_of(event: Stored) -> list[str]:
    """The runs whose content this event takes on."""
    within = event.within if isinstance(event, Started) else ""
    return list(filter(None, (event.after, within))) if isinstance(event, (Started, Joined)) else []
