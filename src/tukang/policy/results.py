"""Which values a tool's result vouches for."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from tukang.core.notes import GUARDED
from tukang.core.state import State
from tukang.events import CallEnded
lazy from tukang.policy.words import words_in

_EXACT = Context(MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)
_AMOUNT = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_PIECE = re.compile(r"[^\W\d_]+|\d+")


class FromTool(Struct, frozen=True):
    tool: str
    field: str | None = None

    def __repr__(self) -> str:
        return f"from_tool({self.tool!r}{f', field={self.field!r}' if self.field else ''})"

    def mark(self, value: Any) -> str:
        """Stands for "this source gave this value". A digest, so that the value is not copied."""
        return hashlib.sha256(json.dumps([self.tool, self.field, spelling(value)]).encode()).hexdigest()[:32]


def spelling(value: Any) -> str:
    """The same for equal numbers. "" for what nothing vouches for."""
    if value is None or isinstance(value, bool):
        return ""
    if isinstance(value, (int, float, Decimal)):
        number = Decimal(str(value))
        return f"#{_EXACT.normalize(number)}" if number.is_finite() else ""
    return f"'{value}" if any(map(str.isalnum, str(value))) else ""


def marks_of(state: State, result: CallEnded, sources: Collection[FromTool]) -> tuple[str, ...]:
    if not any(source.tool == result.tool for source in sources):
        return ()
    return tuple(dict.fromkeys(each.mark(value) for each, value in given(state, result) if each in sources))


def marks_wanted(arguments: str, sources: Collection[FromTool]) -> list[str]:
    """Those that could vouch for a call's values. Few enough for one query: any others count as not given."""
    try:
        values = [value for _, leaf in leaves(_decoded(arguments)) for value in _readings(leaf)]
        return list(dict.fromkeys(source.mark(value) for value in values for source in sources))[:900]
    except ValueError, RecursionError, ArithmeticError:
        return []


def _readings(leaf: Any) -> tuple[Any, ...]:
    """An id or an amount may be a number on one side and text on the other."""
    if isinstance(leaf, str):
        return (leaf, Decimal(leaf)) if _AMOUNT.fullmatch(leaf) else (leaf,)
    return leaf, str(leaf)


def given(state: State, result: CallEnded) -> Iterator[tuple[FromTool, Any]]:
    """Each value that the result vouches for, once for every source that it counts under."""
    call = state.calls[result.call_id]
    if result.outcome != "ok" or not call.started or call.awaits_input or is_a_models(state, result):
        return
    asked = "".join(_pieces(" ".join(_all_of(call.started.arguments))))
    for field, leaf in _values(state, result):
        if not spelling(leaf) or all(piece in asked for piece in _pieces(_text(leaf))):
            continue  # An echo, perhaps tidied or joined up, is the model's own word.
        for value in _readings(leaf):
            if field:
                yield FromTool(result.tool, field), value
            if not result.untrusted:
                yield FromTool(result.tool), value


def is_a_models(state: State, result: CallEnded) -> bool:
    """A model wrote it, or the program behind it, or something that its tool may be passing on."""
    return result.computed or any(
        each.call.id in state.dialogues or (each.result and each.result.computed)
        for each in state.tree(state.calls[result.call_id])
    )


def _values(state: State, result: CallEnded) -> list[tuple[str, Any]]:
    text = result.full or result.content
    if (result.size and not result.full) or text.endswith("characters were not kept.]"):
        return []  # What is left may end in the middle of a value.
    try:
        data = _decoded(text) if result.is_json else text
        if state.calls[result.call_id].edit:  # It stands beside the reviewer's arguments.
            data = _decoded(text)["result"]
        if state.started.source == "client" and state.started.conversation.startswith(GUARDED):
            data = (_decoded(data) if isinstance(data, str) else data)["value"]
        if (
            isinstance(data, str) and not result.untrusted
        ):  # A stranger can write text that looks like fields.
            return _in_text(data)
        return list(leaves(data))
    except ValueError, LookupError, TypeError, AttributeError, RecursionError, ArithmeticError:
        return []


def _in_text(text: str) -> list[tuple[str, Any]]:
    with suppress(ValueError):
        if isinstance(data := _decoded(text), (dict, list)):
            return list(leaves(data))
    return [("", word) for word in (text.strip(), *words_in(text))]


def _decoded(text: str) -> Any:
    return json.loads(text, parse_float=Decimal)


def leaves(data: Any, field: str = "") -> Iterator[tuple[str, Any]]:
    """With the dotted path to each. A list adds nothing to a path."""
    if isinstance(data, dict):
        for name, item in data.items():
            step = str(name).replace(".", "\\.") or "\\"  # A key must not pass for a path.
            yield from leaves(item, f"{field}.{step}" if field else step)
    elif isinstance(data, (list, tuple)):
        for item in data:
            yield from leaves(item, field)
    else:
        yield field, data


def _all_of(arguments: dict[str, Any]) -> Iterator[str]:
    """The keys within an argument are the model's to choose too."""
    for value in arguments.values():
        for field, leaf in leaves(value):
            yield from (field, _text(leaf), unquote(str(leaf)))


def _text(leaf: Any) -> str:
    """Without the zeros that end a fraction, since 10.50 may echo 10.5."""
    text = str(leaf)
    return text.rstrip("0").rstrip(".") if "." in text and _AMOUNT.fullmatch(text) else text


def _pieces(text: str) -> list[str]:
    bare = unicodedata.normalize("NFKD", text).casefold()
    return _PIECE.findall("".join(each for each in bare if not unicodedata.combining(each)))
