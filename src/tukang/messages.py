"""A conversation as models see it, in no vendor's format."""

import json
import os
from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import Any, Literal

from msgspec import Struct, field

from tukang.errors import ToolError, UsageError
from tukang.support.argument_text import parse_arguments

Stop = Literal["end", "cut", "refused"]


class Usage(Struct, frozen=True, omit_defaults=True, gc=False):
    """Tokens. Input includes those read from and written to a cache, and output includes reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )


_IMAGE_TYPES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}
_MAX_IMAGE_BYTES = 20_000_000


class Image(Struct, frozen=True, gc=False):
    """A picture, for a prompt or as a tool's result. Make one with `Image.load`."""

    media_type: str
    data: bytes

    def __post_init__(self) -> None:
        if not (isinstance(self.data, bytes) and isinstance(self.media_type, str)):
            raise UsageError("An Image holds a media type and bytes. Make one with Image.load.")

    @classmethod
    def load(cls, source: Image | bytes | str | os.PathLike[str]) -> Image:
        """From a file, or from its bytes."""
        if isinstance(source, Image):
            return source
        if not isinstance(source, bytes | str | os.PathLike) or (isinstance(source, str) and "\0" in source):
            raise UsageError(f"An image is a file's path or its bytes, not {source!r:.80}.")
        try:
            if not isinstance(source, bytes):
                with open(source, "rb") as file:
                    source = file.read(_MAX_IMAGE_BYTES + 1)
        except OSError as error:
            raise UsageError(f"The image {error.filename} cannot be read: {error.strerror}.") from None
        kind = next((kind for start, kind in _IMAGE_TYPES.items() if source.startswith(start)), None)
        if not kind or (kind == "webp" and source[8:12] != b"WEBP") or len(source) > _MAX_IMAGE_BYTES:
            raise UsageError("An image must be a PNG, JPEG, GIF or WebP file of at most 20 MB.")
        return cls(f"image/{kind}", source)

    @property
    def base64(self) -> str:
        return b64encode(self.data).decode()

    def __repr__(self) -> str:
        return f"<Image {self.media_type}, {len(self.data)} bytes>"


class Call(Struct, frozen=True, omit_defaults=True, gc=False):
    """A call as the model wrote it. The loop replaces an `id` that is empty or already used."""

    id: str
    name: str
    arguments: str
    is_oversize: bool = False
    """The arguments were over the limit, so only their start was kept."""

    def replayable_object(self) -> dict[str, Any]:
        """The arguments, or none if they are not an object, since servers reject any other history."""
        try:
            return parse_arguments(self.arguments)
        except ToolError:
            return {}

    def replayable_arguments(self) -> str:
        return json.dumps(self.replayable_object(), ensure_ascii=False, separators=(",", ":"))


class Result(Struct, frozen=True, omit_defaults=True):
    call_id: str
    name: str
    content: str
    is_error: bool = False
    images: tuple[Image, ...] = ()


class User(Struct, frozen=True, omit_defaults=True, tag="user", tag_field="role"):
    text: str
    images: tuple[Image, ...] = ()


class Assistant(Struct, frozen=True, omit_defaults=True, tag="assistant", tag_field="role"):
    text: str = ""
    calls: tuple[Call, ...] = ()
    stop: Stop = "end"
    """After "cut" (out of tokens, or a stream that ended early) and "refused", no call runs."""
    origin: str = ""
    """The model that `native` came from, and the only one that it is sent back to."""
    native: Any = None
    """Reasoning state and the like, as plain JSON data."""


class Results(Struct, frozen=True, tag="results", tag_field="role"):
    """One result for each call of the message before, in call order."""

    results: tuple[Result, ...]


Message = User | Assistant | Results


class Definition(Struct, frozen=True):
    """What a model is told about a tool."""

    name: str
    description: str
    parameters: dict[str, Any]


class Request(Struct):
    """What a model is asked. Within a run, `messages` only grows, or is replaced by another list."""

    messages: Sequence[Message]
    instructions: str = ""
    tools: tuple[Definition, ...] = ()
    """The same tuple object for as long as the tools are the same, so it can key a cache."""
    tool_choice: Literal["auto", "none", "required"] = "auto"
    only_tool: str | None = None
    """With "required": the one tool that must be called."""
    output: Definition | None = None
    """The schema of the answer, with an object at its root. The prompt states it too."""
    memo: dict[Any, Any] = field(default_factory=dict)
    """Lasts as long as the run, for a model to keep what it has already encoded."""
    changing: frozenset[str] = frozenset()
    """The names of the tools that change something."""
    on_thinking: Callable[[str], None] | None = None
    """In a stream: takes the model's thinking, piece by piece, where it shows any."""
    on_arguments: Callable[[int, str, str], None] | None = None
    """In a stream: takes a call's place in the reply, its tool's name, and a piece of its arguments."""
    on_progress: Callable[[str], None] | None = None
    """In a stream: takes a line about a long wait."""


class Reply(Struct, frozen=True):
    message: Assistant
    usage: Usage = Usage()
    model: str = ""
    """Set by a model that stands for several, to the `spec` of the one that answered."""
