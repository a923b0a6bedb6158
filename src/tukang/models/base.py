from collections.abc import Callable, Container, Sequence
from functools import cached_property
from typing import Literal, Protocol, runtime_checkable

from tukang.confidential import Secrets
from tukang.errors import UsageError
from tukang.messages import Call, Reply, Request

OnText = Callable[[str], None]
Reasoning = Literal["none", "low", "medium", "high"]


@runtime_checkable
class Replier(Protocol):
    """The least that a model of the user's own has. One object serves many runs, threads and event loops."""

    name: str

    async def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Answer, or raise ModelError. Given `on_text`, pass it all of the text, piece by piece."""
        ...


class Model:
    """All that a run reads of a model."""

    name: str
    context_tokens: int | None = None
    """The most that a prompt and its reply can hold, where that is known."""
    takes_images = True
    takes_documents = False

    @cached_property
    def spec(self) -> str:
        """With its provider where it has one, as in "openai:gpt-4o-mini"."""
        return self.name

    @cached_property
    def models(self) -> Sequence[Model]:
        """Those that may answer for it."""
        return (self,)

    @cached_property
    def secrets(self) -> Secrets:
        """The model's own credentials, to keep out of what is recorded."""
        return Secrets()

    def with_reasoning(self, level: Reasoning) -> Model:
        """A copy that reasons so much. One that has a level of its own keeps it."""
        raise cannot_reason(self, level, "it has no such setting")

    async def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        """The model's next message. `on_text` gets its text as it comes."""
        raise NotImplementedError


class _Completed(Model):
    """A `Replier`, with the defaults for what it lacks."""

    def __init__(self, given: Replier) -> None:
        self._given, self.name = given, given.name
        if hasattr(given, "spec"):
            self.spec = str(given.spec)
        if hasattr(given, "takes_images"):
            self.takes_images = given.takes_images
        self.takes_documents = getattr(given, "takes_documents", False)

    @property
    def context_tokens(self) -> int | None:  # type: ignore[override]
        return getattr(self._given, "context_tokens", None)

    @cached_property
    def secrets(self) -> Secrets:
        """Those of the models that it wraps."""
        return Secrets(*vars(self._given).values()) if hasattr(self._given, "__dict__") else Secrets()

    async def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        return await self._given.reply(request, on_text)


def cannot_reason(model: Model, level: str, why: str) -> UsageError:
    return UsageError(f"{model.spec} cannot take reasoning={level!r}: {why}.")


def as_model(given: Replier) -> Model:
    return given if isinstance(given, Model) else _Completed(given)


def show_whole(request: Request, calls: Sequence[Call], apart: Container[int] = ()) -> None:
    """Passes on in one piece the arguments that did not come in pieces."""
    for index, call in enumerate(calls):
        if request.on_arguments and call.arguments and index not in apart:
            request.on_arguments(index, call.name, call.arguments)
