"""AWS's binary framing of a stream, around the events that Anthropic would send."""

import struct
from typing import ClassVar

import msgspec
lazy from botocore.eventstream import EventStreamBuffer, EventStreamMessage, ParserError

from tukang.models.transport.failures import Failure, error_object
from tukang.models.transport.wire import encode

_STATUS = {"validationexception": 400, "throttlingexception": 429, "modeltimeoutexception": 408}


class _Chunk(msgspec.Struct):
    data: bytes = msgspec.field(name="bytes")


class FrameParser:
    content_type: ClassVar[str] = "application/vnd.amazon.eventstream"

    def __init__(self) -> None:
        self._buffer = EventStreamBuffer()

    def feed(self, chunk: bytes) -> list[bytes]:
        self._buffer.add_data(chunk)
        try:
            return [event for frame in self._buffer if (event := _event(frame))]
        except (ParserError, struct.error, ValueError, KeyError) as error:
            raise Failure(f"The stream is damaged ({type(error).__name__}).") from None

    def finish(self) -> list[bytes]:
        return []


def _event(frame: EventStreamMessage) -> bytes | None:
    headers = frame.headers
    if headers.get(":message-type") in ("exception", "error"):
        kind = str(headers.get(":exception-type") or headers.get(":error-code"))
        message = headers.get(":error-message") or error_object(frame.payload).get("message")
        error = {"message": f"{kind}: {message}", "code": _STATUS.get(kind.lower(), 500)}
        return encode({"type": "error", "error": error})
    if headers.get(":event-type") == "chunk":
        return msgspec.json.decode(frame.payload, type=_Chunk).data
    return None
