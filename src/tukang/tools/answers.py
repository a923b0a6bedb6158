"""Typed answers, checked as a tool's arguments are."""

from typing import Any, TypedDict

lazy from pydantic import PydanticUserError, TypeAdapter

from tukang.errors import RunError, ToolError, UsageError
from tukang.messages import Definition
from tukang.support.argument_text import unfenced
from tukang.tools.validation import Validator
lazy from tukang.tools.type_schema import schema_of

_WRAPPED = "result"


class AnswerType:
    """Providers want an object at the root of a schema, so any other type is wrapped in one."""

    def __init__(self, definition: Definition, adapter: Any = None) -> None:
        """With no adapter, as for a run resumed without its type, answers are plain JSON data."""
        self.definition = definition
        self._validator = Validator("the answer", definition.parameters, adapter)

    @classmethod
    def of(cls, kind: Any) -> AnswerType:
        try:
            name, adapter = "answer", TypeAdapter(kind)
            if "properties" not in schema_of(adapter):
                name, adapter = _WRAPPED, TypeAdapter(TypedDict("Answer", {_WRAPPED: kind}))  # type: ignore[operator]
            return cls(Definition(name, "The final answer.", schema_of(adapter)), adapter)
        except PydanticUserError as error:
            raise UsageError(f"output={kind!r} cannot be read from JSON: {error.message}") from None

    def read(self, text: str) -> Any:
        """Raises a ToolError that lists all that is wrong."""
        if self.definition.name != _WRAPPED:
            return self._validator.validate(text).values
        try:
            return self._validator.validate(text).values[_WRAPPED]
        except ToolError as error:
            try:  # The value without its wrapper means the same.
                return self._validator.validate(f'{{"{_WRAPPED}":{unfenced(text)}}}').values[_WRAPPED]
            except ToolError:
                raise error from None

    def objection(self, text: str) -> str:
        try:
            self.read(text)
        except ToolError as error:
            problems = error.message.replace(
                "Invalid arguments for the answer.", "It does not fit its schema."
            )
            problems = problems.replace("The arguments are", "It is").replace("The arguments", "It")
            return f"The answer cannot be used. {problems}\nSend it again, as JSON alone."
        return ""


class AnswerTypes:
    """The types that an agent was asked for. A journal keeps only their schemas."""

    def __init__(self) -> None:
        self._known: dict[Any, AnswerType] = {}

    def of(self, kind: Any) -> AnswerType | None:
        if kind is None or kind is str:
            return None
        if isinstance(kind, Definition):  # As a journal kept it.
            return AnswerType(kind)
        if (found := self._known.get(kind)) is None:
            if len(self._known) >= 256:
                self._known.clear()
            found = self._known[kind] = AnswerType.of(kind)
        return found

    def matching(self, stored: Definition | None, kind: Any = None) -> AnswerType | None:
        """For a run that has begun: the type given again, or one that is known, or the bare schema."""
        given = self.of(kind)
        if given and given.definition != stored:
            raise RunError("The run was started with another output type.")
        if given or not stored:
            return given
        known = (each for each in list(self._known.values()) if each.definition == stored)
        return next(known, None) or AnswerType(stored)
