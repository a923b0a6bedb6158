"""Server-sent events. Only their data is kept, since every protocol names an event's kind there too."""

from typing import ClassVar, Protocol


class Parser(Protocol):
    """Any framing of a stream of events."""

    content_type: ClassVar[str]

    def feed(self, chunk: bytes) -> list[bytes]: ...

    def finish(self) -> list[bytes]: ...


class EventParser:
    """Gives the same events wherever the bytes are split, in time that is linear in their length."""

    content_type: ClassVar[str] = "text/event-stream"

    def __init__(self) -> None:
        self._unfinished_line: list[bytes] = []
        self._data: list[bytes] = []
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that this chunk completes."""
        events = []
        data = self._data
        for line in self._lines(chunk):
            if not line:
                if data:
                    events.append(b"\n".join(data))
                    data.clear()
            elif line.startswith(b"data: "):
                data.append(line[6:])
            elif line.startswith((b"data:", b"\xef\xbb\xbfdata:")):
                data.append(line.partition(b":")[2].removeprefix(b" "))
        return events

    def finish(self) -> list[bytes]:
        """A last event that no blank line follows. It may have been cut off."""
        self._after_cr = False
        return self.feed(b"\n\n")

    def _lines(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines = chunk.split(b"\n")
        self._unfinished_line.append(lines[0])
        if len(lines) == 1:
            return []
        lines[0] = b"".join(self._unfinished_line)
        self._unfinished_line = [lines.pop()]
        return lines
