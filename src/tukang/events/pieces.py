"""What is shown as it happens, and not stored."""

from typing import ClassVar, Literal

from tukang.events.base import BaseEvent


class Text(BaseEvent, frozen=True, gc=False, tag="text"):
    """A piece of the model's text as it arrives."""

    type: ClassVar[Literal["text"]] = "text"
    text: str


class Thinking(BaseEvent, frozen=True, gc=False, tag="thinking"):
    """A piece of the model's thinking as it arrives."""

    type: ClassVar[Literal["thinking"]] = "thinking"
    text: str


class Arguments(BaseEvent, frozen=True, gc=False, tag="arguments"):
    """A piece of a call's arguments as the model writes them, not yet checked."""

    type: ClassVar[Literal["arguments"]] = "arguments"
    text: str
    tool: str
    index: int
    """The call's place in the reply."""


class RequestFailed(BaseEvent, frozen=True, gc=False, tag="request_failed"):
    """A request to the model failed, after its retries."""

    type: ClassVar[Literal["request_failed"]] = "request_failed"
    model: str
    kind: str
    """That of a `ModelError`, or the name of another exception."""
    seconds: float


class Progress(BaseEvent, frozen=True, gc=False, tag="progress"):
    """A tool's word on how far it is or, with no `call_id`, a model's on a long wait."""

    type: ClassVar[Literal["progress"]] = "progress"
    text: str
    call_id: str = ""
    done: float | None = None
    total: float | None = None
