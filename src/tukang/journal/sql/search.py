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
from tukang.core.calls import calls_in
from tukang.core.masking import masked
from tukang.errors import JournalError
from tukang.events import Decided, Delegated, Started, Stored
from tukang.journal.queries import Search
from tukang.journal.sql.database import Connection
from tukang.journal.sql.records import decode_event
from tukang.support.argument_text import well_formed

STRIDE = 64
"""A run that keeps running gets a row for every so many events."""
_NEWEST = 2_000  # A common word fills a page from these runs, and the others need not be read.
_SHORTEST_SECRET = 4  # In other text, a shorter one would be found all over. `masked` hides it as a value.
_SEARCHED = frozenset({"started", "delegated", "reply", "requested", "decision"})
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


def conditions(connection: Connection, wanted: Search) -> list[tuple[str, list[Any]]]:
    """For the table `runs`, each with its values. The last finds all; one before it, only the newest."""
    text, tool = _folded(wanted.text or ""), _lines([_folded(wanted.tool or "")])
    if not (text or tool):
        return [("", [])]
    rows = connection.execute(_RUNNING)
    running = {run: _contents(body for _, body in own) for run, own in groupby(rows, itemgetter(0))}
    (latest,) = connection.execute("SELECT coalesce(max(number), 0) FROM runs").fetchone()
    prefix = _storable(wanted.text or "").strip()

    def above(floor: int) -> tuple[str, list[Any]]:
        where, values = f" AND number > {floor}", list[Any]()
        if tool:
            having = [run for run, (tools, _) in running.items() if tool in tools]
            where += f" AND number IN ({_holding('tools', floor, having)})"
            values.append(_pattern(tool))
        if text:
            having = [run for run, (_, texts) in running.items() if text in texts]
            by_id = "SELECT number FROM runs WHERE substr(id, 1, ?) = ?" + _past("number", floor)
            where += f" AND number IN ({_holding('text', floor, having)} UNION ALL {by_id})"
            values += [_pattern(text), len(prefix), prefix]
        return where, values

    return [above(latest - _NEWEST), above(0)] if latest > _NEWEST else [above(0)]


def _holding(column: str, floor: int, running: Sequence[int]) -> str:
    query = f"SELECT run FROM search WHERE {column} LIKE ? ESCAPE '!'{_past('run', floor)}"
    also = f" UNION ALL SELECT number FROM runs WHERE number IN ({', '.join(map(str, running))})"
    return query + also if running else query


def _past(column: str, floor: int) -> str:
    """With no bound the table is read straight through, which is quicker than by an index."""
    return f" AND {column} > {floor}" if floor else ""


def _pattern(part: str) -> str:
    return f"%{re.sub('[!%_]', r'!\g<0>', part)}%"


def _contents(bodies: Iterable[str]) -> tuple[str, str]:
    """The tools and the text in these records, one to a line."""
    tools, texts, secrets = set[str](), list[str](), set[str]()
    for body in bodies:
        with suppress(JournalError, RecursionError):  # A damaged run is reported when it is read.
            event = decode_event(body, "")
            secrets.update(event.secrets)
            if tool := getattr(event, "tool", ""):
                tools.add(tool)
            if event.type in _SEARCHED:
                tools.update([call.name for call in calls_in(event)])
                texts += _texts(masked(event))
    # All at once, which is quicker. A null keeps the values apart meanwhile.
    text = _normal(scrub("\n\0".join(dict.fromkeys(texts)))).replace("\0", "\n")
    for secret in _spellings(secrets):
        text = text.replace(secret, "\n")
    return _lines(map(_folded, sorted(tools))), text


def _texts(event: Stored) -> Iterator[str]:
    if isinstance(event, (Started, Delegated)):
        yield event.prompt
    elif isinstance(event, Decided) and event.edit:
        yield from _leaves(event.edit)
    for call in calls_in(event):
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
    folded = [_normal(secret).replace("\0", "\n") for secret in secrets]
    return sorted([text for text in folded if len(text) >= _SHORTEST_SECRET], key=len, reverse=True)


def _lines(parts: Iterable[str]) -> str:
    joined = "\n".join(filter(None, parts))
    return joined and f"\n{joined}\n"


def _folded(text: str) -> str:
    """Case, width and spacing make no difference. It holds no newline, so no match spans two values."""
    return _normal(_storable(text))


def _normal(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", well_formed(text)).casefold().split())


def _storable(text: str) -> str:
    return well_formed(text).replace("\0", " ")
