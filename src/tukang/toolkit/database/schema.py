"""What the engines tell of their tables, and how it is shown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

_MAX_COMMENT = 500


@dataclass
class Table:
    columns: dict[str, str] = field(default_factory=dict)
    """Each one's type and comment."""
    constraints: list[str] = field(default_factory=list)
    comment: str = ""
    source: str = ""
    """The definition as its author wrote it, where only that tells all."""

    def __str__(self) -> str:
        parts = [f"{name} {about}".strip() for name, about in self.columns.items()] + self.constraints
        return self.source or f"({', '.join(parts)}){commented(self.comment)}"


Tables = dict[str, Table]


def commented(text: str | None) -> str:
    text = " ".join((text or "").split()).replace("*/", "* /")
    return text and f" /* {text[:_MAX_COMMENT]}{'…' * (len(text) > _MAX_COMMENT)} */"


def gathered(columns: Iterable[Sequence[Any]], constraints: Iterable[Sequence[Any]]) -> Tables:
    tables: Tables = {}
    for table, about_table, column, kind, about_column in columns:
        tables.setdefault(table, Table(comment=about_table)).columns[column] = kind + commented(about_column)
    for table, constraint in constraints:
        if table in tables:
            tables[table].constraints.append(constraint)
    return tables
