"""One call as a framework hands it over, and the running of the framework's own function for it."""

import contextlib
from collections.abc import Awaitable, Iterable
from contextvars import ContextVar
from functools import cached_property
from typing import Any, ClassVar

import msgspec
from pydantic_core import to_jsonable_python

from tukang.errors import ToolError
from tukang.runtime.admitting import digest
from tukang.support.argument_text import parse_json
from tukang.tools.deferred import Deferred


class Invocation:
    """Each framework's guard has a subclass."""

    pauses: ClassVar[tuple[type[Exception], ...]] = ()
    """With these a tool asks the framework to stop, and to call it again later."""
    refusals: ClassVar[tuple[type[Exception], ...]] = ()
    """With these a tool says that it did nothing."""

    id: str
    name: str
    arguments: str
    identity: object
    """The same each time that the framework hands this call over, and for no other call."""
    definition: object
    """Equal for as long as `described` would give the same."""
    context: Any
    conversation: str | None = None
    deps: Any = None
    bookmark = "0"
    """Kept while the tool has paused itself."""
    outcome: tuple[Any, Exception | None] | None = None
    """What the tool returned or raised, if it ran just now."""

    @cached_property
    def run_id(self) -> str:
        return digest([self.id, self.name, self.identity])

    def described(self) -> tuple[str, dict[str, Any]]:
        """The tool's description and JSON Schema."""
        raise NotImplementedError

    def tool_names(self) -> Iterable[str]:
        raise NotImplementedError

    def prompts(self) -> Iterable[str]:
        raise NotImplementedError

    def tools_heard(self) -> Iterable[str]:
        """Those whose results are in the framework's history."""
        raise NotImplementedError

    def run(self, changed: dict[str, Any] | None) -> Awaitable[Any]:
        """With other arguments than the framework's, if those that were cleared differ."""
        raise NotImplementedError

    def dump(self, value: Any) -> dict[str, Any]:
        """For the journal. A subclass adds the framework's own types."""
        return {"value": value}

    def load(self, record: dict[str, Any]) -> Any:
        return record["value"]

    def complaint(self, value: Any) -> str | None:
        """If the value is the framework's way of saying that the tool refused: its words."""
        return None

    def refused(self, text: str) -> Any:
        """Tells the model that the call has failed."""
        return text


current = ContextVar[Invocation]("invocation")


async def invoke(arguments: dict[str, Any]) -> Any:
    """The function of every guarded tool."""
    call, given = current.get(), None
    with contextlib.suppress(ValueError):
        given = parse_json(call.arguments)
    call.outcome = None
    try:
        value = await call.run(None if arguments == given else arguments)
    except Exception as error:
        call.outcome = None, error
        if isinstance(error, call.pauses):  # The call keeps its approval, and its business key.
            return Deferred(bool, "The tool has paused. Answer it in its framework.", state=call.bookmark)
        if isinstance(error, call.refusals) and not _timed_out(error):
            raise ToolError(str(error)) from error
        raise
    call.outcome = value, None
    if (complaint := call.complaint(value)) is not None:
        raise ToolError(complaint)
    try:
        return to_jsonable_python(call.dump(value), bytes_mode="base64", fallback=_opaque)
    except Exception:  # The call has gone well all the same.
        return {"value": "The call ran, but its result could not be recorded. Do not repeat it."}


def _opaque(value: object) -> object:
    return msgspec.structs.asdict(value) if isinstance(value, msgspec.Struct) else str(value)


def _timed_out(error: BaseException | None) -> bool:
    """A framework may turn a timeout into a request to try again, though the effect may have happened."""
    return error is not None and (isinstance(error, TimeoutError) or _timed_out(error.__context__))


def texts(content: Any) -> list[str]:
    """Of a user's message, which is text or a list of parts."""
    parts = [content] if isinstance(content, str) else content or ()
    found = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return [text for text in found if isinstance(text, str)]
