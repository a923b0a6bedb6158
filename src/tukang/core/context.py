from typing import Any, Protocol

from msgspec import Struct


class Reads(Protocol):
    """A run's model and results."""

    @property
    def context_tokens(self) -> int | None:
        """The size of the model's context, where it is known."""

    async def ask_model(self, prompt: str, instructions: str = "") -> str:
        """One request to the run's model, apart from the conversation. It counts toward the run's usage."""
        ...

    async def earlier_result(self, reference: str) -> str:
        """The whole text of a result: by its call's id, a tool's latest by name, or with "" the latest."""
        ...

    async def read_result(self, reference: str, start: int, end: int) -> tuple[str, int]:
        """A range of that text, and the length of all of it."""
        ...


class Host(Reads, Protocol):
    """What a tool may ask of the run that called it."""

    def permits(self, tool: str, arguments: dict[str, Any], *, vouched: bool = False) -> bool:
        """Whether the policy would let this run make that call unasked, given resolved arguments.

        With `vouched`, the model did not compose the destination, so the call does not count as outward.
        """
        ...

    async def call(self, tool: str, arguments: dict[str, Any]) -> str:
        """Calls another tool as a child of this call, through the gate. A failure raises ToolError.

        If the child has to wait, this call stops there, and later starts again from its top. Children are
        then found by their order, and give their recorded results. So the tool must be safe to repeat.
        """
        ...

    def report(self, text: str, done: float | None, total: float | None) -> None: ...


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

    def progress(self, text: str = "", *, done: float | None = None, total: float | None = None) -> None:
        """Tells streams and subscribers how far the call is. It is not stored, and any thread may call it."""
        if self.host:
            self.host.report(text, done, total)
