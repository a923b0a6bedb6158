"""Takes to a gateway's client what a call's text cannot hold."""

from contextvars import ContextVar
from typing import Any

from tukang.confidential import scrub

originals: ContextVar[dict[str, Any]] = ContextVar("originals")
"""JSON data by call id, as the server sent it. A gateway sets it for each request."""


def pass_on(call_id: str, data: Any) -> None:
    if data is not None and (wanted := originals.get(None)) is not None:
        wanted[call_id] = _scrubbed(data)


def _scrubbed(data: Any) -> Any:
    if isinstance(data, dict):
        return {scrub(key): _scrubbed(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_scrubbed(each) for each in data]
    return scrub(data) if isinstance(data, str) else data
