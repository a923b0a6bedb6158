"""Finding runs by their text, which is kept in compact rows that a search scans.

A run gets a row whenever it stops running, and now and then on its way, so a step writes nothing more.
What a running run has recorded since its last row is read from its events.
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import Any

from tukang.confidential import scrub
from tukang.core.masking import masked
from tukang.errors import JournalError
from tukang.events import Decided, Delegated, Replied, Requested, Started, Stored
from tukang.journal.queries import Search
from tukang.journal.sql.database import Connection
from tukang.journal.sql.records import decode_event
from tukang.messages import Call
from tukang.support.argument_text import well_formed

STRIDE = 64
"""A run that keeps running gets a row for every so many events."""
_SHORTEST_SECRET = 4  # In other text, a shorter one would be found all over. `masked` hides it as a value.
_UNINDEXED = "position >= (SELECT coalesce(max(reach), 0) FROM search WHERE search.run = {})"
_RUNNING = (
    "SELECT run, body FROM runs CROSS JOIN events WHERE run = number"
    " AND status IN ('submitted', 'running', 'ready') AND status = 'running'"  # As the index spells it.
    f" AND {_UNINDEXED.format('number')} ORDER BY number"
)
_read_json = json.JSONDecoder(parse_int=str, parse_float=str).decode  # Numbers stay as they were written.


def index(connection: Connection, run: int, length: int) -> None:
    """Adds a row for the run's events that have none."""
    query = f"SELECT body FROM events WHERE run = ? AND {_UNINDEXED.format('?')}"
    tools, text = _contents(body for (body,) in connection.execute(query, (run, run)))
    if tools or text:
        connection.execute("INSERT INTO search VALUES (?, ?, ?, ?)", (run, length, tools, text))


def forget(connection: Connection, run: int, secrets: Iterable[str]) -> None:
    """A value may stand in a prompt long before a call shows that it is secret."""
    for secret in _spellings(secrets):
        connection.execute("UPDATE search SET text = replace(text, ?, ?) WHERE run = ?", (secret, "\n", run))


def conditions(connection: Connection, wanted: Search) -> tuple[str, list[Any]]:
    """For the table `runs`, with the values of its parameters."""
    text, tool = _folded(wanted.text or ""), _folded(wanted.tool or "")
    rows = connection.execute(_RUNNING) if text or tool else ()
    running = {run: _contents(body for _, body in own) for run, own in groupby(rows, itemgetter(0))}
    where, values = "", list[Any]()
    if tool:
        where += f" AND number IN ({_holding('tools', running, 0, _lines([tool]))})"
        values.append(_pattern(_lines([tool])))
    if text:
        by_id = "SELECT number FROM runs WHERE substr(id, 1, ?) = ?"
        where += f" AND number IN ({_holding('text', running, 1, text)} UNION ALL {by_id})"
        prefix = _storable(wanted.text or "").strip()
        values += [_pattern(text), len(prefix), prefix]
    return where, values


def _holding(column: str, running: dict[int, tuple[str, str]], place: int, part: str) -> str:
    query = f"SELECT run FROM search WHERE {column} LIKE ? ESCAPE '!'"
    found = ", ".join(str(run) for run, contents in running.items() if part in contents[place])
    return f"{query} UNION ALL SELECT number FROM runs WHERE number IN ({found})" if found else query


def _pattern(part: str) -> str:
    return f"%{re.sub('[!%_]', r'!\g<0>', part)}%"


def _contents(bodies: Iterable[str]) -> tuple[str, str]:
    """The tools and the text in these records, one to a line."""
    tools, texts, secrets = set[str](), list[str](), set[str]()
    for body in bodies:
        with suppress(JournalError, RecursionError):  # A damaged run is reported when it is read.
            event = decode_event(body, "")
            secrets.update(event.secrets)
            tools.update((getattr(event, "tool", ""), *(call.name for call in _calls(event))))
            texts += _texts(masked(event))
    text = _lines(map(_folded, scrub("\n\0".join(dict.fromkeys(texts))).split("\n\0")))
    for secret in _spellings(secrets):
        text = text.replace(secret, "\n")
    return _lines(map(_folded, sorted(tools))), text


def _calls(event: Stored) -> Sequence[Call]:
    if isinstance(event, Replied):
        return event.message.calls
    return event.calls if isinstance(event, Requested) else ()


def _texts(event: Stored) -> Iterator[str]:
    if isinstance(event, (Started, Delegated)):
        yield event.prompt
    elif isinstance(event, Decided) and event.edit:
        yield from _leaves(event.edit)
    for call in _calls(event):
        try:
            yield from _leaves(_read_json(call.arguments))
        except ValueError:
            yield call.arguments


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, (dict, list, tuple)):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value if isinstance(value, str) else json.dumps(value)


def _spellings(secrets: Iterable[str]) -> list[str]:
    folded = (text for text in map(_folded, secrets) if len(text) >= _SHORTEST_SECRET)
    return sorted(folded, key=len, reverse=True)


def _lines(parts: Iterable[str]) -> str:
    joined = "\n".join(filter(None, parts))
    return joined and f"\n{joined}\n"


def _folded(text: str) -> str:
    """Case, width and spacing make no difference. It holds no newline, so no match spans two values."""
    return " ".join(unicodedata.normalize("NFKC", _storable(text)).casefold().split())


def _storable(text: str) -> str:
    return well_formed(text).replace("\0", " ")
