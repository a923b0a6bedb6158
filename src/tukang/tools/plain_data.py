"""Turns any result into data that JSON can hold, with its labels, or raises."""

import copy
import dataclasses
import datetime
import enum
import math
import re
import types
from collections import UserString
from collections.abc import Collection, Iterable, Iterator
from contextvars import ContextVar
from itertools import islice
from typing import Any
lazy from decimal import Decimal
lazy from uuid import UUID

import msgspec

from tukang.messages import PDF_START, Document
from tukang.support.argument_text import well_formed

_MAX_ITEMS = 1_000_000
_SCALARS = frozenset({str, int, bool, type(None)})
_TEXT = frozenset({str})
_ADDRESS = re.compile(r" at 0x[0-9A-Fa-f]{6,}>")
_TIMES = (datetime.datetime, datetime.date, datetime.time, datetime.timedelta)
_BINARY = (bytes, bytearray, memoryview, Document)

set_aside = ContextVar[list[Document] | None]("documents", default=None)
"""While it is a list, each PDF in a value goes there, and a note takes its place."""


def plain(value: Any) -> Any:
    """What msgspec would write as it is comes back as it is."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is float:
        return ("Infinity" if value > 0 else "-Infinity") if math.isinf(value) else value
    if kind is list or kind is tuple:
        return value if _SCALARS.issuperset(map(type, value)) else [plain(item) for item in value]
    if kind is dict and _TEXT.issuperset(map(type, value)):
        if _SCALARS.issuperset(map(type, value.values())):
            return value
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, _BINARY) and (found := set_aside.get()) is not None and is_document(value):
        found.append(document := value if isinstance(value, Document) else Document.load(bytes(value)))
        return f"[The document {document.name} is attached.]"
    if kind in _TIMES or isinstance(value, (Decimal, UUID, bytes, bytearray, memoryview, msgspec.Raw)):
        return value
    if isinstance(value, msgspec.Struct):
        return _struct(value)
    if (pairs := _labelled(value)) is not None:
        return _object(pairs)
    return plain(_simpler(value))


def is_document(value: Any) -> bool:
    return isinstance(value, _BINARY) and (
        isinstance(value, Document) or bytes(value[: len(PDF_START)]) == PDF_START
    )


def well_formed_data(value: Any) -> Any:
    """For built-in data in which some text holds a lone surrogate."""
    if isinstance(value, dict):
        return _object((well_formed_data(key), well_formed_data(item)) for key, item in value.items())
    if isinstance(value, (list, tuple)):
        return [well_formed_data(item) for item in value]
    return well_formed(value) if isinstance(value, str) else value


def _object(pairs: Iterable[tuple[Any, Any]]) -> Any:
    """A list of pairs if two keys would read the same, as 1 and "1" do, or two columns of a join."""
    listed = [(plain(key), plain(item)) for key, item in _items(pairs)]
    found = {_key_text(key): item for key, item in listed}
    return found if len(found) == len(listed) else listed


def _key_text(key: Any) -> str:
    key = msgspec.to_builtins(key)
    return key if isinstance(key, str) else msgspec.json.encode(key).decode()


def _struct(value: msgspec.Struct) -> msgspec.Struct:
    """Still a Struct, so that its options for names, tags and defaults hold."""
    made = copy.copy(value)
    for name in value.__struct_fields__:
        if (item := getattr(value, name)) is not msgspec.UNSET:
            msgspec.structs.force_setattr(made, name, plain(item))
    return made


def _labelled(value: Any) -> Iterable[tuple[Any, Any]] | None:
    """The fields of a mapping, a record or a database row."""
    kind = type(value)
    if _library(value) in ("pandas", "polars") or isinstance(value, (type, enum.Enum)):
        return None
    if dataclasses.is_dataclass(kind):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(kind)]
    if fields := getattr(kind, "__attrs_attrs__", None):
        return [(field.name, getattr(value, field.name)) for field in fields if field.name[0] != "_"]
    if isinstance(value, Collection) and hasattr(kind, "_fields"):
        return zip(value._fields, value, strict=True)  # type: ignore[attr-defined]
    if isinstance(value, tuple) and len(names := getattr(kind, "__match_args__", ())) == len(value) > 0:
        return zip(names, value, strict=True)
    if hasattr(kind, "keys") and hasattr(kind, "__getitem__") and not hasattr(kind, "model_dump"):
        if hasattr(kind, "items"):
            return list(value.items())
        is_row = _library(value) == "sqlite3"  # By name, it gives only the first of two like columns.
        return zip(value.keys(), value if is_row else map(value.__getitem__, value.keys()), strict=True)
    return None


def _simpler(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if convert := _BY_LIBRARY.get(_library(value)):
        return convert(value)
    if hasattr(type(value), "fetchall") and (columns := getattr(value, "description", None)):
        return {"columns": [column[0] for column in columns], "rows": _items(value)}  # A database cursor.
    if hasattr(value, "model_dump"):
        if set_aside.get() is not None and any(map(is_document, getattr(value, "__dict__", {}).values())):
            return value.model_dump()
        try:
            return value.model_dump(mode="json")
        except ValueError:  # A lone surrogate, or a type that pydantic cannot write.
            return value.model_dump()
    return _general(value)


def _general(value: Any) -> Any:
    for scalar in (str, int, float):
        if isinstance(value, scalar):
            return str.__str__(value) if scalar is str else scalar(value)
    for method in ("isoformat", "to_pylist", "tolist"):
        if hasattr(type(value), method):
            return getattr(value, method)()
    if isinstance(value, (Collection, Iterator)) and not isinstance(value, UserString):
        return _items(value)
    kind: Any = type(value)
    has_own_text = kind.__str__ is not object.__str__ or kind.__repr__ is not object.__repr__
    if kind is types.SimpleNamespace or not has_own_text:
        if fields := _public_fields(value):
            return fields
    elif not _ADDRESS.search(text := str(value)):
        return text
    raise TypeError(f"{kind.__name__} has neither public fields nor a text of its own")


def _public_fields(value: Any) -> dict[str, Any]:
    """Its attributes, and each property that stands for a private one."""
    state: Any = object.__getstate__(value)
    held = [name for part in (state if isinstance(state, tuple) else [state]) for name in part or ()]
    return {
        public: getattr(value, public)
        for name in held
        if (public := name.lstrip("_")) == name or isinstance(getattr(type(value), public, None), property)
    }


def _items(values: Iterable[Any]) -> list[Any]:
    items = list(islice(values, _MAX_ITEMS + 1))
    if len(items) > _MAX_ITEMS:
        raise OverflowError(f"it has more than {_MAX_ITEMS:,} items")
    return items


def _library(value: Any) -> str:
    """Known by name, so that none of them has to be installed or imported."""
    roots = (str(kind.__module__).partition(".")[0] for kind in type(value).__mro__)
    return next((root for root in roots if root in _BY_LIBRARY or root == "sqlite3"), "")


def _from_pandas(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if not hasattr(type(value), "iloc"):
        return _general(value)
    frame = value if value.ndim == 2 else value.to_frame("value" if value.name is None else value.name)
    index, columns = frame.index, list(frame.columns)
    cells = [frame.iloc[:, position] for position in range(len(columns))]
    only_counts = type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)
    if not (only_counts and index.name is None and columns):
        columns[:0] = ["index" if name is None else name for name in index.names]
        cells[:0] = map(index.get_level_values, range(index.nlevels))
    levels = {"column_levels": list(frame.columns.names)} if any(frame.columns.names) else {}
    return levels | {"columns": columns, "rows": _items(zip(*cells, strict=True))}


def _from_polars(value: Any) -> Any:
    if type(value).__name__ == "LazyFrame":
        raise TypeError("a LazyFrame holds no data until it is collected")
    frame = value.to_frame() if hasattr(type(value), "to_frame") else value
    if not hasattr(type(frame), "iter_rows"):
        return _general(value)
    return {"columns": frame.columns, "rows": _items(frame.iter_rows())}


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "dtype"):
        return _general(value)
    kind, names = value.dtype.kind, value.dtype.names
    if value.ndim and (names or kind in "mM"):
        return _items(value)
    if names:
        return {name: value[name] for name in names}
    # `tolist` would give a time in nanoseconds as a bare integer, and a long double as itself.
    return str(value) if not value.ndim and (kind in "mM" or value.dtype.char in "gG") else value.tolist()


_BY_LIBRARY = {"pandas": _from_pandas, "polars": _from_polars, "numpy": _from_numpy}
