"""Shows the model the start of a long result, and the rest page by page."""

import re

import msgspec

PAGER = "read_result"

_NOTE_ROOM = 300
_MAX_DEPTH = 40
_TOKEN = re.compile(r'"(?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\[^u])*+(")?|[\[\]{},]')
_HIGH_SURROGATE_AT_END = re.compile(r"(?<!\\)\\u[dD][89abAB]..\Z")
_CLOSER = {"[": "]", "{": "}"}


def shorten(text: str, limit: int, call_id: str) -> str:
    """At most `limit` characters that say how to get the rest. JSON stays JSON."""
    if len(text) <= limit:
        return text
    room = limit - _NOTE_ROOM
    if not _is_json(text):
        return page(text, 0, len(text), limit, call_id)
    end, closers = _json_cut(text, room)
    note = msgspec.json.encode(_note(end, len(text), call_id)).decode()
    return f'{{"status":"shortened","hint":{note},"result":{text[:end]}{closers}}}'


def page(rest: str, offset: int, total: int, limit: int, call_id: str) -> str:
    """`rest` begins at `offset` of a text of `total` characters."""
    room = limit - _NOTE_ROOM
    if offset + room >= total:
        return rest
    return f"{rest[:room]}\n\n[{_note(offset + room, total, call_id)}]"


def _note(end: int, total: int, call_id: str) -> str:
    return (
        f"This result is shortened: it stops at character {end} of {total}."
        f" For the next part, call {PAGER} with id '{call_id}' and offset {end}."
    )


def _is_json(text: str) -> bool:
    if not text.startswith(("[", "{")):
        return False
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError, RecursionError:
        return False
    return True


def _json_cut(text: str, room: int) -> tuple[int, str]:
    """Where to cut, and the text that closes what is open there. Whole rows are preferred to parts."""
    closers = ""
    cuts: dict[int, tuple[int, str]] = {}  # The last good place at each depth.
    expects_key = False
    for token in _TOKEN.finditer(text, 0, room):
        mark = token[0][0]
        if mark == '"':
            if not token[1]:  # The room ends inside this string.
                if not expects_key:
                    cuts[_MAX_DEPTH + 1] = (
                        token.start() + len(_HIGH_SURROGATE_AT_END.sub("", token[0])),
                        f'"{closers}',
                    )
                break
            expects_key = False
            continue
        if mark in "]}":
            closers = closers[1:]
        elif mark == ",":
            cuts[len(closers)] = token.start(), closers
        elif len(closers) == _MAX_DEPTH:
            break
        else:
            closers = _CLOSER[mark] + closers
            cuts[len(closers)] = token.end(), closers
        expects_key = mark in "{," and closers[0] == "}"
    return next((cuts[depth] for depth in sorted(cuts) if cuts[depth][0] > room * 0.7), max(cuts.values()))
