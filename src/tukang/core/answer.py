from typing import Any

from msgspec import Struct


class Answer(Struct, frozen=True):
    """What came of a `Deferred` that has a `state`."""

    state: str
    value: Any = None
    declined: bool = False
