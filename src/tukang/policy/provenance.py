"""Where a call's values came from: the user, a tool, or the model of its own accord."""

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import takewhile
from typing import Any

from tukang.core.state import State
from tukang.errors import UsageError
from tukang.events import CallEnded, Stored
from tukang.policy.results import FromTool, given, marks_of, spelling
from tukang.policy.words import user_wrote
from tukang.support.schemas import Schema, alternatives


class FromUser:
    """The type of `from_user`, which holds for a value that the user wrote."""

    def __repr__(self) -> str:
        return "from_user"


from_user = FromUser()
"""A condition for allow rules: the user wrote this value in this conversation."""


def from_tool(tool: str, field: str | None = None) -> FromTool:
    """A condition for allow rules: that tool returned this value, in `field` if one is named."""
    if not isinstance(tool, str) or not tool or "*" in tool:
        raise UsageError(f"from_tool() takes the whole name of one tool, not {tool!r}.")
    if field is not None and not (isinstance(field, str) and all(field.split("."))):
        raise UsageError(f'from_tool() takes a field such as "email" or "contacts.email", not {field!r}.')
    return FromTool(tool, field)


class Found:
    """The marks of what the sources have given, by now or before an event. Nothing is read until asked."""

    def __init__(
        self,
        state: State,
        sources: Collection[FromTool],
        before: Stored | None = None,
        earlier: Collection[str] = (),
    ) -> None:
        """`earlier` is what the turns before this one gave, beyond what they recorded."""
        self._state, self._sources, self._before, self._earlier = state, sources, before, earlier

    def __contains__(self, mark: object) -> bool:
        is_recorded = self._before is None and mark in self._state.memory.found
        return is_recorded or mark in self._earlier or mark in self.marks

    @cached_property
    def marks(self) -> set[str]:
        """Results are read again, since the policy of their time may have named other sources."""
        state, inherited = self._state, self._state.inherited.memory
        marks = set(inherited.found if inherited else ())
        for event in _events(state, self._before):
            if isinstance(event, CallEnded):
                marks.update(event.found, marks_of(state, event, self._sources))
        return marks


def sources_of(value: Any, state: State, before: Stored | None = None) -> list[FromUser | FromTool]:
    """The conditions that hold for one text or number, by the prompts and by this run's results."""
    wanted = spelling(value)
    tools = (
        source
        for event in _events(state, before)
        if isinstance(event, CallEnded)
        for source, each in given(state, event)
        if spelling(each) == wanted
    )
    return [*([from_user] if user_wrote(value, state.memory.prompts) else []), *dict.fromkeys(tools)]


def _events(state: State, before: Stored | None) -> Iterator[Stored]:
    return takewhile(lambda event: event is not before, state.events)


def extras(schema: Schema, arguments: dict[str, Any]) -> tuple[str, ...]:
    """The optional arguments, and with dots the optional fields, that are not at their defaults."""
    return tuple(dict.fromkeys(_extras(schema, [schema], arguments, "")))


def _extras(root: Schema, schemas: list[Any], value: Any, prefix: str) -> Iterator[str]:
    if not isinstance(value, (list, dict)):
        return
    places = alternatives(root, schemas)
    if isinstance(value, list):
        for item in value:
            yield from _extras(root, [place.get("items") for place in places], item, prefix)
        return
    for name, item in value.items():
        owners = [place for place in places if name in place.get("properties", ())]
        bodies = [owner["properties"][name] for owner in owners]
        if not (owners and all(name in owner.get("required", ()) for owner in owners)):
            # Which branch of a union applies is not known here, so the value must be the default in each.
            if bodies and all(_is_default(item, body) for body in bodies):
                continue
            yield prefix + name
        yield from _extras(root, bodies, item, f"{prefix}{name}.")


def _is_default(value: Any, schema: Any) -> bool:
    """Where no default is stated, even null or an empty list may mean "clear" or "all"."""
    if not isinstance(schema, dict) or "default" not in schema:
        return False
    return bool(value == schema["default"] or (schema["default"] is None and value == []))
