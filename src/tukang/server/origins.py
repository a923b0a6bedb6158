"""Where each of a call's values first appeared, in all that the model had been given before it asked."""

import heapq
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Struct

from tukang.confidential import REMOVED
from tukang.core.calls import calls_in
from tukang.core.masking import masked
from tukang.errors import RunError
from tukang.events import CallEnded, Joined, Pending, Started, Stored
from tukang.journal import Journal
from tukang.messages import Results, User
from tukang.policy.words import place_of
from tukang.server.previews import hiding

_MOST_RUNS = 200
_MOST_VALUES = 100
_AROUND = 100
_ADDRESS = re.compile(r"""https?://[^\s<>"']*[\w/]|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+""")

Source = Literal["user", "trusted", "untrusted"]


class Passage(Struct):
    """`match` is the value as it is spelled there. `tool` and `call_id` are empty for a prompt."""

    source: Source
    run_id: str
    tool: str
    call_id: str
    before: str
    match: str
    after: str


class ValueOrigin(Struct):
    """The first passage from each kind of source, oldest first. With none, the model made the value up."""

    argument: str
    value: str
    passages: list[Passage]


class Origins(Struct):
    """`cut` says that some values, or some earlier turns, were not searched."""

    origins: list[ValueOrigin]
    cut: bool


class _Text(Struct):
    source: Source
    run_id: str
    text: str
    tool: str = ""
    call_id: str = ""
    given: str = ""
    """The arguments of the call that gave this result."""


async def with_earlier_runs(journal: Journal, events: Sequence[Stored]) -> dict[str, Sequence[Stored]]:
    """A run and those that it continues, by id. One that is not kept, or too far back, has no events."""
    runs, wanted = {events[0].run_id: events}, _continued(events)
    while wanted:
        if (run_id := wanted.pop()) not in runs:
            runs[run_id] = ()
            with suppress(RunError):
                runs[run_id] = await journal.read(run_id) if len(runs) <= _MOST_RUNS else ()
            wanted += _continued(runs[run_id])
    return runs


def _continued(events: Sequence[Stored]) -> list[str]:
    return [event.after for event in events if isinstance(event, (Started, Joined)) and event.after]


def origins(question: Pending, runs: dict[str, Sequence[Stored]]) -> Origins:
    """`runs` comes from `with_earlier_runs`. It blocks."""
    hide = hiding([secret for events in runs.values() for event in events for secret in event.secrets])
    texts = list(_texts(_before(question, runs), runs))
    for each in texts:  # Before any search, so that no excerpt is cut in the middle of a secret.
        each.text = _spaced(hide(each.text))
    arguments = masked(question).arguments
    values = [each for name, value in arguments.items() for each in _values(name, value, hide)]
    found = [ValueOrigin(name, str(value), _passages(value, texts)) for name, value in values[:_MOST_VALUES]]
    is_whole = all(events and events[-1].type != "erased" for events in runs.values())
    return Origins(found, len(values) > _MOST_VALUES or not is_whole)


def _before(question: Pending, runs: dict[str, Sequence[Stored]]) -> list[Stored]:
    """What came after the call was asked for cannot have given it a value."""
    own = runs[question.run_id]
    end = next(
        at for at, event in enumerate(own) if question.call_id in (call.id for call in calls_in(event))
    )
    others = [
        [event for event in events if event.at <= own[end].at]
        for run_id, events in reversed(runs.items())
        if run_id != question.run_id
    ]
    return list(heapq.merge(*others, own[:end], key=lambda event: event.at))


def _texts(events: Sequence[Stored], runs: dict[str, Sequence[Stored]]) -> Iterator[_Text]:
    given: dict[str, str] = {}
    for event in events:
        given |= {call.id: call.arguments for call in calls_in(event)}
        if isinstance(event, (Started, Joined)) and not runs.get(event.after or ""):
            yield from _handed_in(event)
        # A tool's prompt for a run of its own is a model's work, like the arguments.
        if isinstance(event, Started) and (event.tainted_by or not event.by_tool):
            yield _Text("untrusted" if event.tainted_by else "user", event.run_id, event.prompt)
        elif isinstance(event, CallEnded) and (event.untrusted or event.outcome in ("ok", "duplicate")):
            about = event.tool, event.call_id, given.get(event.call_id, "")
            yield _Text("untrusted" if event.untrusted else "trusted", event.run_id, event.content, *about)


def _handed_in(event: Started | Joined) -> Iterator[_Text]:
    """A history with no run to read does not say which of its results were untrusted, so any may be."""
    is_tainted = event.tainted_by or not event.memory or event.memory.tainted_by
    for message in event.history:
        if isinstance(message, User):
            yield _Text("untrusted" if message.is_relayed else "user", event.run_id, message.text)
        for result in message.results if isinstance(message, Results) else ():
            yield _Text("untrusted" if is_tainted else "trusted", event.run_id, result.content, result.name)
    for prompt in event.memory.prompts if event.memory else ():  # As those of the run whose tool began this.
        yield _Text("user", event.run_id, prompt)


def _spaced(text: str) -> str:
    """In compact JSON, no value stands as a whole word."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.format(text, indent=0).replace("\\n", "\n").replace("}", " }")
    return text


def _values(name: str, value: Any, hide: Callable[[str], str]) -> Iterator[tuple[str, Any]]:
    """Each number and text, and each address within a text."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _values(f"{name}.{key}", item, hide)
    elif isinstance(value, list):
        for item in value:
            yield from _values(name, item, hide)
    elif isinstance(value, str):
        parts = dict.fromkeys([text := hide(value).strip(), *_ADDRESS.findall(text)])
        yield from ((name, part) for part in parts if part not in ("", REMOVED))
    elif value is not None and not isinstance(value, bool):
        yield name, value if hide(str(value)) == str(value) else REMOVED


def _passages(value: Any, texts: Sequence[_Text]) -> list[Passage]:
    first: dict[Source, Passage] = {}
    for each in texts:
        if each.source not in first and (place := _place(value, each)):
            (start, end), text = place, each.text
            around = text[max(0, start - _AROUND) : start], text[start:end], text[end : end + _AROUND]
            first[each.source] = Passage(each.source, each.run_id, each.tool, each.call_id, *around)
    return list(first.values())


def _place(value: Any, within: _Text) -> tuple[int, int] | None:
    place = place_of(value, within.text)
    if within.source == "trusted":  # A tool that repeats what it was given does not vouch for it.
        return None if place and place_of(value, _spaced(within.given)) else place
    if place or within.source == "user" or len(str(value)) < 6:
        return place
    # An injection need not be tidy: it may hide an address in markup, or spell it in capitals.
    found = re.search(re.escape(str(value)), within.text, re.IGNORECASE)
    return found.span() if found else None
