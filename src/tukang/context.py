from typing import Any

from msgspec import Struct


class Context(Struct, frozen=True):
    """Given to a tool's parameter of this type, which the model never sees."""

    run_id: str = ""
    call_id: str = ""
    idempotency_key: str = ""
    """The same each time that this call runs, after a crash too."""
    deps: Any = None
    principal: str | None = None
    roles: frozenset[str] = frozenset()
