"""What every wire protocol needs, without any I/O: JSON, names, ids, and encoding only once."""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from tukang.errors import ModelError, UsageError
from tukang.messages import Assistant, Call, Definition, Message, Reply, Request, Result, Results, Stop, User
from tukang.models.base import Model, OnText
from tukang.support.argument_text import escaped, well_formed
lazy from tukang.models.transport import verbatim_json

_PORTABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
PROVIDER_TOOL = "a tool that the provider ran"
_STRING = msgspec.json.Decoder(str | None)


class ReportedError(Exception):
    """A reply holds an error, whatever its status. The argument is the JSON that does."""


class Reader:
    """Builds one reply, from a whole body or from the events of a stream."""

    def __init__(self, names: dict[str, str], origin: str, on_text: OnText | None) -> None:
        self.names = names
        """The tools' own names, by those that were sent."""
        self.origin = origin
        self.on_text = on_text
        self.on_thinking: OnText | None = None
        self.on_arguments: Callable[[int, str, str], None] | None = None
        self.has_thought = False
        self.shown_calls: set[int] = set()
        self.text: list[str] = []
        self.used_provider_tool = False
        self.complete = False
        """The server said why the model stopped, so nothing of the message is missing."""
        self.closed = False
        """The server said that no event follows."""

    def add_text(self, text: str) -> None:
        self.text.append(text)
        if self.on_text:
            self.on_text(text)

    def show_thinking(self, piece: object) -> None:
        if self.on_thinking and piece and isinstance(piece, str):
            self.has_thought = True
            self.on_thinking(piece)

    def show_arguments(self, index: int, name: str, piece: str) -> None:
        if self.on_arguments and piece:
            self.shown_calls.add(index)
            self.on_arguments(index, self.names.get(name, name), piece)

    def call(self, call_id: str, name: str, arguments: str) -> Call:
        return Call(call_id, self.names.get(name, name), arguments)

    def message(self, calls: Iterable[Call], stop: Stop, native: Any = None) -> Assistant:
        origin, taint = self.origin if native else "", PROVIDER_TOOL if self.used_provider_tool else ""
        return Assistant("".join(self.text), tuple(calls), stop, origin, native, taint)

    def read_data(self, data: Any, expected: str, default: Callable[[Any], Any] | None = None) -> None:
        """A body that a loop of the user's own has decoded already, so that a fault in it is theirs."""
        try:
            # Escaped, so that half a surrogate pair in the arguments is refused and not replaced.
            self.read_body(json.dumps(data, default=default).encode())
        except (ModelError, ReportedError, TypeError, RecursionError) as error:
            raise UsageError(f"{expected}. {error!s:.300}") from None

    def read_body(self, body: bytes) -> None:
        raise NotImplementedError

    def read_events(self, events: list[bytes]) -> None:
        raise NotImplementedError

    def recover(self, error: dict[str, Any]) -> bool:
        """Take in an error that is really the model's own mistake. False for any other."""
        return False

    def reply(self) -> Reply:
        raise NotImplementedError


def no_message(body: bytes) -> ModelError:
    return ModelError(f"The reply holds no message: {body[:10_000].decode(errors='replace')}", "bad_reply")


def encode(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return well_formed(json.dumps(value, ensure_ascii=False)).encode()


def decode[T](decoder: msgspec.json.Decoder[T], data: bytes) -> T:
    """Half a surrogate pair, which JSON allows and UTF-8 does not, becomes a replacement character."""
    try:
        return decoder.decode(data)
    except ValueError, RecursionError:
        pass
    try:
        return decoder.decode(encode(_repaired(verbatim_json.read(data))))
    except (ValueError, RecursionError) as error:
        start = data[:10_000].decode("utf-8-sig", errors="replace")
        problem = f"The reply does not follow the protocol ({error}): {start}"
    raise ModelError(problem, "bad_reply")


def _repaired(value: Any, under: str = "") -> Any:
    """Plain data, in which arguments are text: every digit, key and fault of theirs reaches validation."""
    if isinstance(value, list):
        return [_repaired(item) for item in value]
    if not isinstance(value, tuple):
        return json.loads(value) if isinstance(value, verbatim_json.Literal) else value
    holders = {"arguments", "failed_generation", "partial_json"}
    holders |= {"input"} if ("type", "tool_use") in value else {"args"} if under == "functionCall" else set()
    return {name: _as_text(item) if name in holders else _repaired(item, name) for name, item in value}


def _as_text(arguments: Any) -> str | None:
    if arguments is None:
        return None
    return escaped(str(arguments)) if isinstance(arguments, str) else verbatim_json.written(arguments)


def argument_text(raw: msgspec.Raw) -> str:
    """Arguments as written, whether they came as a JSON string or as an object."""
    try:
        return _STRING.decode(raw) or ""
    except ValueError:
        text = bytes(raw).decode(errors="surrogateescape")
    return escaped(json.loads(text, strict=False) if text.startswith('"') else text)


def digest(text: str) -> str:
    """Nine letters and digits that stand for a text. Every protocol accepts them as a call id."""
    hashed = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
    return base64.b64encode(hashed, b"aZ")[:9].decode()


def accepted_id(call_id: str, accepted: re.Pattern[str]) -> str:
    return call_id if accepted.fullmatch(call_id) else digest(call_id)


def portable_name(name: str) -> str:
    """A tool name that every protocol accepts. It depends on no other tool, so history stays the same."""
    if _PORTABLE_NAME.fullmatch(name):
        return name
    return f"{re.sub(r'^[0-9-]|[^A-Za-z0-9_-]', '_', name)[:54]}_{digest(name)}"


def original_names(tools: tuple[Definition, ...]) -> dict[str, str]:
    return {portable_name(tool.name): tool.name for tool in tools}


class Catalogues:
    """Each tuple of tools, encoded once for all the runs that offer it."""

    def __init__(self, definitions: Callable[[tuple[Definition, ...]], Any]) -> None:
        self._definitions = definitions
        self._known: dict[int, tuple[object, bytes, dict[str, str]]] = {}

    def get(self, tools: tuple[Definition, ...]) -> tuple[bytes, dict[str, str]]:
        """The tools as JSON, and their original names."""
        known = self._known.get(id(tools))
        if known is None:
            if len(self._known) >= 64:
                self._known.clear()
            # Holding the tuple keeps its id from passing to another.
            known = self._known[id(tools)] = tools, encode(self._definitions(tools)), original_names(tools)
        return known[1:]


def body_parts(options: dict[str, Any], tools: bytes | None, key: bytes, history: list[bytes]) -> list[bytes]:
    """A request's JSON: the options that are not None, the tools, and under `key` the history."""
    start = encode({name: value for name, value in options.items() if value is not None})[:-1]
    listed = (b',"tools":', tools) if tools else ()
    turns = [b","] * (2 * len(history) - 1)  # Not joined, or a run would hold a copy while it waits.
    turns[::2] = history
    return [start, *listed, b',"%b":[' % key, *turns, b"]}"]


def encoded_history(request: Request, to_wire: Callable[[Message], list[Any]]) -> list[bytes]:
    """Each message as the items of a JSON array, without brackets. Only new messages are encoded."""
    return encoded_turns(request, to_wire, lambda previous, message: to_wire(message))


def encoded_turns(
    request: Request, key: object, to_wire: Callable[[Message | None, Message], list[Any]]
) -> list[bytes]:
    """`encoded_history` for a protocol that must see the message before. `key` names the encoder."""
    messages = request.messages
    known = request.memo.get(key)
    if known is None or known[0] is not messages:
        known = request.memo[key] = messages, []
    parts: list[bytes] = known[1]
    for index in range(len(parts), len(messages)):
        parts.append(encode(to_wire(messages[index - 1] if index else None, messages[index]))[1:-1])
    return parts


def readable[M: Message](message: M, model: Model) -> M:
    """What the model cannot take gives way to a note in a result, and is an error in a prompt."""
    if isinstance(message, Results) and any(each.images or each.documents for each in message.results):
        return replace(message, results=tuple(_readable_result(each, model) for each in message.results))
    if isinstance(message, User):
        for kind, is_taken in (("images", model.takes_images), ("documents", model.takes_documents)):
            if getattr(message, kind) and not is_taken:
                raise ModelError(
                    f"The model {model.spec} cannot see {kind}. Use another model for this prompt.",
                    "bad_request",
                )
    return message


def _readable_result(result: Result, model: Model) -> Result:
    if result.images and not model.takes_images:
        notes = "\n[An image was left out, since this model cannot see images.]" * len(result.images)
        result = replace(result, content=result.content + notes, images=())
    if result.documents and not model.takes_documents:
        note = "\n[The document {} was left out, since this model cannot see documents.]"
        notes = "".join(note.format(each.name) for each in result.documents)
        result = replace(result, content=result.content + notes, documents=())
    return result
