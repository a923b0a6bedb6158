"""Takes to a gateway's client what a call's text cannot hold."""

from contextvars import ContextVar
from typing import Any

from tukang.confidential import scrub
from tukang.support.argument_text import map_texts

originals: ContextVar[dict[str, Any]] = ContextVar("originals")
"""JSON data by call id, as the server sent it. A gateway sets it for each request."""


def pass_on(call_id: str, data: Any) -> None:
    if data is not None and (wanted := originals.get(None)) is not None:
        wanted[call_id] = map_texts(data, scrub)
