import annotationlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Protocol, cast

from msgspec import Struct

from tukang.core.answer import Answer
from tukang.core.calls import CallState
from tukang.events import Started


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

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        """Calls another tool as a child of this call, through the gate. A failure raises ToolError.

        The result is whole: text as it is, and anything else as plain JSON data.

        If the child has to wait, this call stops there, and later starts again from its top. Children are
        then found by their order, and give their recorded results. So the tool must be safe to repeat.
        """
        ...

    async def callable_tools(self) -> Mapping[str, Any]:
        """The tools that `call` can reach, by name."""
        ...

    @property
    def descendants(self) -> Sequence[CallState]:
        """The calls under this one, those of its earlier attempts too."""

    @property
    def first_started(self) -> float:
        """A time that is the same in every attempt."""

    async def allows(self, tool: str, arguments: dict[str, Any], *, vouched: bool = False) -> bool:
        """`permits` for an async tool, since a rule may be async too."""
        ...

    async def keep(self, text: str) -> None: ...

    def keep_sync(self, text: str) -> None: ...

    def report(self, text: str, done: float | None, total: float | None) -> None: ...


class Context[Deps = Any](Struct, frozen=True):
    """Given to a tool's parameter of this type, which the model never sees."""

    run_id: str = ""
    call_id: str = ""
    idempotency_key: str = ""
    """The same each time that this call runs, after a crash too."""
    deps: Deps = cast(Any, None)
    principal: str | None = None
    roles: frozenset[str] = frozenset()
    host: Host | None = None
    approved_state: str | None = None
    """What the tool's `state=` gave when the person was asked, if this call runs on their approval."""
    kept: str | None = None
    """For `reconcile=` and `undo=`: what the attempt kept, "" if nothing, or None if its record is gone."""
    labels: Mapping[str, str] = frozendict()
    """The run's labels: names and values, such as a tenant, by which runs are found and counted."""
    conversation: str | None = None
    answer: Answer | None = None
    """Set when the tool is called to go on from a `Deferred` that has a `state`."""

    @staticmethod
    def of(run: Started, deps: Any = None, call_id: str = "", host: Host | None = None) -> Context[Any]:
        """The context of the run that began with this event."""
        conversation = run.conversation if run.source == "agent" and run.conversation else None
        labels = MappingProxyType(run.labels)
        return Context(
            run.run_id, call_id, "", deps, run.principal, run.roles, host, None, None, labels, conversation
        )

    async def keep(self, text: str) -> None:
        """Puts a text on disk, before the effect, for `reconcile=` or `undo=`. A later one replaces it."""
        if self.host:
            await self.host.keep(text)

    def keep_sync(self, text: str) -> None:
        """`keep`, for code that is not async."""
        if self.host:
            self.host.keep_sync(text)

    def progress(self, text: str = "", *, done: float | None = None, total: float | None = None) -> None:
        """Tells streams and subscribers how far the call is. It is not stored, and any thread may call it."""
        if self.host:
            self.host.report(text, done, total)


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)


def taking_context[R](function: Callable[..., R]) -> Callable[[dict[str, Any], Context], R]:
    """A callback takes `(arguments)`, or `(arguments, context)` if it needs a second parameter."""
    try:
        signature_of(function).bind(None)
    except TypeError:
        return function
    except ValueError:  # Some built-in functions have no signature.
        pass
    return lambda arguments, _: function(arguments)
