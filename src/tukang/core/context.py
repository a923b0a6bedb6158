from typing import Any, Protocol

from msgspec import Struct


class Host(Protocol):
    """What a tool may ask of the run that called it."""

    @property
    def context_tokens(self) -> int | None:
        """The size of the model's context, where it is known."""

    async def ask_model(self, prompt: str, instructions: str = "") -> str:
        """One request to the run's model, apart from the conversation. It counts toward the run's usage."""
        ...

    async def earlier_result(self, reference: str) -> str:
        """The whole text of a result: by its call's id, a tool's latest by name, or with "" the latest."""
        ...

    def permits(self, tool: str, arguments: dict[str, Any], *, vouched: bool = False) -> bool:
        """Whether the policy would let this run make that call unasked, given resolved arguments.

        With `vouched`, the model did not compose the destination, so the call does not count as outward.
        """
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
    approved_state: str | None = None
    """What the tool's `state=` gave when the person was asked, if this call runs on their approval."""
