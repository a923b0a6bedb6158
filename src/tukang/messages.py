"""A conversation as models see it, in no vendor's format."""

import os
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct, field, json

from tukang.confidential import scrub_keys
from tukang.errors import ToolError, UsageError
from tukang.support.argument_text import parse_arguments
from tukang.support.pictures import MOST_IMAGES, fitted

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
_MAX_BYTES = 20_000_000
PDF_START = b"%PDF-"
FileSource = bytes | str | os.PathLike[str]


def _read(source: FileSource, kind: str) -> bytes:
    """At most one byte over the limit."""
    if isinstance(source, bytes):
        return source
    if not isinstance(source, str | os.PathLike) or (isinstance(source, str) and "\0" in source):
        raise UsageError(f"The {kind} must be a file's path or its bytes, not {source!r:.80}.")
    try:
        with open(source, "rb") as file:
            return file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"The {kind} {error.filename} cannot be read: {error.strerror}.") from None


class Attachment(Struct, frozen=True, gc=False):
    media_type: str
    data: bytes

    @property
    def base64(self) -> str:
        """The data, as Base64 text."""
        return b64encode(self.data).decode()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.media_type}, {len(self.data)} bytes>"


class Image(Attachment, frozen=True):
    """A picture, for a prompt or as a tool's result. Make one with `Image.load`."""

    def __post_init__(self) -> None:
        if not (isinstance(self.data, bytes) and isinstance(self.media_type, str)):
            raise UsageError("An Image holds a media type and bytes. Make one with Image.load.")

    @classmethod
    def load(cls, source: Image | FileSource) -> Image:
        """From a file, or from its bytes."""
        if isinstance(source, Image):
            return source
        data = _read(source, "image")
        kind = next((kind for start, kind in _IMAGE_TYPES.items() if data.startswith(start)), None)
        if not kind or (kind == "webp" and data[8:12] != b"WEBP") or len(data) > _MAX_BYTES:
            raise UsageError("An image must be a PNG, JPEG, GIF or WebP file of at most 20 MB.")
        return cls(f"image/{kind}", data)

    @classmethod
    def admit(cls, source: Image | FileSource) -> Image:
        """As it may enter a history: whole, small enough for providers, and under its true type."""
        return cls.load(fitted(cls.load(source.data if isinstance(source, Image) else source).data))


def admitted_images(sources: Iterable[Image | FileSource]) -> tuple[Image, ...]:
    """Those of a prompt, where one that will not do is the caller's error."""
    if len(given := list(sources)) > MOST_IMAGES:
        raise UsageError(f"A message holds at most {MOST_IMAGES} images, not {len(given)}.")
    return tuple(map(Image.admit, given))


def shown_images(sources: Iterable[Image | FileSource]) -> tuple[tuple[Image, ...], str]:
    """Those of a result, which is worth having without them, and a note on any that are left out."""
    images, notes, given = [], "", list(sources)
    for number, source in enumerate(given[:MOST_IMAGES], 1):
        try:
            images.append(Image.admit(source))
        except UsageError as error:
            notes += f"[Image {number} was left out. {error}]\n"
    if len(given) > MOST_IMAGES:
        notes += f"[Only the first {MOST_IMAGES} of {len(given)} images are shown.]\n"
    return tuple(images), notes


class Document(Attachment, frozen=True):
    """A PDF, for a prompt or as a tool's result. Make one with `Document.load`."""

    name: str

    def __post_init__(self) -> None:
        is_pdf = isinstance(self.data, bytes) and self.data.startswith(PDF_START)
        if not is_pdf or self.media_type != "application/pdf" or len(self.data) > _MAX_BYTES:
            raise UsageError("A document must be a PDF file of at most 20 MB.")
        if not (isinstance(self.name, str) and self.name.isprintable() and 0 < len(self.name) <= 255):
            raise UsageError(f"A document's name is a line of up to 255 characters, not {self.name!r:.80}.")

    @classmethod
    def load(cls, source: Document | FileSource, name: str | None = None) -> Document:
        """From a file, whose name it takes without the folder, or from its bytes."""
        if isinstance(source, Document):
            data, own = source.data, source.name
        else:
            data, own = (
                _read(source, "document"),
                "" if isinstance(source, bytes) else os.path.basename(source),
            )
        tidy = "".join(filter(str.isprintable, scrub_keys(str(name or own))))[-255:]
        return cls("application/pdf", data, tidy or "document.pdf")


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
        return json.encode(self.replayable_object()).decode()


class Result(Struct, frozen=True, omit_defaults=True):
    call_id: str
    name: str
    content: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    documents: tuple[Document, ...] = ()

    @property
    def attachments(self) -> tuple[Attachment, ...]:
        return self.images + self.documents


class User(Struct, frozen=True, omit_defaults=True, tag="user", tag_field="role"):
    text: str
    images: tuple[Image, ...] = ()
    documents: tuple[Document, ...] = ()
    is_relayed: bool = False
    """The user did not write it: it is a summary, a notice, or a stranger's text."""

    @property
    def attachments(self) -> tuple[Attachment, ...]:
        return self.images + self.documents


class Assistant(Struct, frozen=True, omit_defaults=True, tag="assistant", tag_field="role"):
    text: str = ""
    calls: tuple[Call, ...] = ()
    stop: Stop = "end"
    """After "cut" (out of tokens, or a stream that ended early) and "refused", no call runs."""
    origin: str = ""
    """The model that `native` came from, and the only one that it is sent back to."""
    native: Any = None
    """Reasoning state and the like, as plain JSON data."""
    tainted_by: str = ""
    """Set if the provider ran a tool for this reply, so that the model has read a stranger's text."""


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
