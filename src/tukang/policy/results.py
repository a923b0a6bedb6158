"""Which values a tool's result vouches for."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from tukang.core.calls import CallState
from tukang.core.refusals import EDITED
from tukang.events import CallEnded
from tukang.policy.words import words_in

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


def marks_of(call: CallState, result: CallEnded, sources: Collection[FromTool]) -> tuple[str, ...]:
    if not any(source.tool == result.tool for source in sources):
        return ()
    return tuple(dict.fromkeys(each.mark(value) for each, value in given(call, result) if each in sources))


def given(call: CallState, result: CallEnded) -> Iterator[tuple[FromTool, Any]]:
    """Each value that the result vouches for, once for every source that it counts under."""
    is_cut = result.size and not result.full  # What is left may end in the middle of a value.
    if result.outcome != "ok" or is_cut or not call.started or call.awaits_input:
        return
    asked = "".join(_pieces(" ".join(str(leaf) for leaf in _all_of(call.started.arguments))))
    for field, leaf in _values(call, result):
        if not spelling(leaf) or all(piece in asked for piece in _pieces(_text(leaf))):
            continue  # An echo, perhaps tidied or joined up, is the model's own word.
        is_amount = isinstance(leaf, str) and _AMOUNT.fullmatch(leaf)
        for value in (leaf, Decimal(leaf)) if is_amount else dict.fromkeys((leaf, str(leaf))):
            if field:
                yield FromTool(result.tool, field), value
            if not result.untrusted:
                yield FromTool(result.tool), value


def _values(call: CallState, result: CallEnded) -> list[tuple[str, Any]]:
    text = result.full or result.content
    if result.untrusted and not result.is_json:  # A stranger can write text that looks like fields.
        return []
    try:
        data = json.loads(text, parse_float=Decimal)
        if call.edit and isinstance(data, dict) and data.get("note") == EDITED:
            data = data.get("result")
        if not isinstance(data, str):
            return list(leaves(data))
        text = data
    except RecursionError, ArithmeticError:
        return []
    except ValueError:
        if result.is_json or text.lstrip().startswith(("{", "[{", '["')) or text.endswith("were not kept.]"):
            return []  # It was too long to be kept whole.
    return [("", word) for word in (text.strip(), *words_in(text))]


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
    return re.sub(r"\.0+$|(?<=\.[0-9])0+$", "", str(leaf))


def _pieces(text: str) -> list[str]:
    bare = unicodedata.normalize("NFKD", text).casefold()
    return _PIECE.findall("".join(each for each in bare if not unicodedata.combining(each)))
