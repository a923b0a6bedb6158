"""The index by which runs are found by their labels, and by the runs that they take content from."""

import hashlib
import json
from collections.abc import Mapping

from tukang.core.erasing import sources_of
from tukang.errors import UsageError
from tukang.events import Stored
from tukang.journal.sql.database import Connection
from tukang.support.options import INTERNAL_LABEL, own_labels


def index(connection: Connection, run: int, labels: Mapping[str, str]) -> None:
    if rows := [(_key(*label), run) for label in own_labels(labels).items()]:
        connection.executemany("INSERT INTO labels VALUES (?, ?)", rows)


def index_sources(connection: Connection, run: int, event: Stored) -> None:
    for source in sources_of(event):
        connection.execute(
            "INSERT INTO labels VALUES (?, ?) ON CONFLICT DO NOTHING", (source_key(source), run)
        )


def source_key(run_id: str) -> bytes:
    return _key(f"{INTERNAL_LABEL}source", run_id)


def conditions(labels: Mapping[str, str] | None) -> dict[str, bytes]:
    """For the table `runs`: it has all of these labels."""
    labels = {} if labels is None else labels
    if not isinstance(labels, Mapping) or not all(
        isinstance(text, str) for text in (*labels, *labels.values())
    ):
        raise UsageError(f"labels takes text by name, as in {{'tenant': 'acme'}}, not {labels!r:.80}.")
    if any(name.startswith(INTERNAL_LABEL) for name in labels):
        raise UsageError(f"Runs cannot be found by a label that begins with {INTERNAL_LABEL!r}.")
    return {
        f"number IN (SELECT run FROM labels AS label_{position} WHERE label = ?)": _key(*label)
        for position, label in enumerate(labels.items())
    }


def _key(name: str, value: str) -> bytes:
    """A digest fits an index, whatever the label's length and characters."""
    return hashlib.sha256(json.dumps([name, value]).encode()).digest()[:16]
