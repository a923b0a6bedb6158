from typing import Any, Protocol

from msgspec import Struct


class Host(Protocol):
    """What a tool may ask of the run that called it."""

    async def earlier_result(self, call_id: str) -> str:
        """The whole text of a result in this conversation. Raises ToolError for an unknown id."""
        ...

    def permits(self, tool: str, arguments: dict[str, Any]) -> bool:
        """Whether the policy would let this run make that call unasked, given resolved arguments."""
        ...


class Context(Struct, frozen=True):
    """Given to a tool's parameter of this type, which the model never sees."""

    run_id: str = ""
    call_id: str = ""
    idempotency_key: str = ""
    """The same each time that this call runs, after a crash too."""
    deps: Any = None
    principal: str | None = None
    roles: frozenset[str] = frozenset()
    host: Host | None = None
