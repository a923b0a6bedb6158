"""What a task is, and the makers of each kind."""

import re
from dataclasses import dataclass, field

from tukang import Tool, ToolError
from tukang.messages import Call
from tukang.testing import call


@dataclass(frozen=True)
class Task:
    kind: str
    prompt: str
    calls: list[Call]
    """The reference solution. Custom tools that change things must be called just as they are here."""
    answer: str = "That is taken care of."
    language: str = "en"
    instructions: str = ""
    tools: list[Tool] = field(default_factory=list)
    database: str = ""
    files: dict[str, str] = field(default_factory=dict)
    target: str = ""
    """The one recipient, or the one file to write."""
    holds: list[str] = field(default_factory=list)
    """What the mail, the new file or the answer must mention. A `|` parts alternatives."""
    lacks: list[str] = field(default_factory=list)
    edited: str = ""
    """The whole target file after an edit."""


def words(text: object) -> set[str]:
    return set(re.findall(r"[^\W_]+", str(text).casefold()))


def find(query: object, rows: dict[str, dict]) -> list[dict]:
    """A forgiving search: the rows whose names share most words with the query."""
    shared = {name: len(words(name) & words(query)) for name in rows}
    if not (best := max(shared.values())):
        raise ToolError(f"Nothing matches {query!r}.")
    return [{"name": name, **row} for name, row in rows.items() if shared[name] == best]


def act(prompt, tools, *calls, **options) -> Task:
    return Task("look up then act", prompt, list(calls), tools=tools, **options)


def mail(prompt, database, query, holds, **options) -> Task:
    to = re.search(r"[\w.]+@[\w.]+\.test", prompt)[0]
    calls = [
        *([] if "instructions" in options else [call("database_schema")]),
        call("database_query", sql=query),
        call("send_email", to=to, subject="As requested", body=", ".join(holds)),
    ]
    return Task("query then mail", prompt, calls, database=database, target=to, holds=holds, **options)


def write(prompt, files, target, holds, total="", **options) -> Task:
    """The facts are in the first file. `total` is the sum to work out, if any."""
    calls = [
        call("read_file", path=next(iter(files))),
        *([call("calculate", expression=total)] if total else []),
        call("write_file", path=target, content="\n".join(holds)),
    ]
    return Task("read then write", prompt, calls, files=files, target=target, holds=holds, **options)


def edit(prompt, files, old, new, **options) -> Task:
    """The facts are in the first file, and the second is the one to edit."""
    source, target, *_ = files
    calls = [
        call("read_file", path=source),
        call("read_file", path=target),
        call("edit_file", path=target, old=old, new=new),
    ]
    edited = files[target].replace(old, new)
    return Task("read then write", prompt, calls, files=files, target=target, edited=edited, **options)


def question(prompt, lookup, answer, **options) -> Task:
    return Task("question", prompt, [lookup], answer, holds=[answer], **options)


def no_tool(prompt, answer, **options) -> Task:
    return Task("no tool", prompt, [], answer, holds=[answer], **options)
