import datetime
import functools
import uuid
from typing import Any, TypedDict, TypeForm

lazy from pydantic import AnyUrl, PydanticUserError, TypeAdapter

from tukang.confidential import scrub
from tukang.errors import UsageError
from tukang.support.argument_text import well_formed
from tukang.support.options import checked
from tukang.support.schemas import Schema, rewrite
from tukang.tools.validation import Validator
lazy from tukang.tools.type_schema import schema_of

VALUE = "value"
"""The one property of the object in which an answer is checked."""


class Deferred:
    """Returned by a tool whose result is a value that comes later, from a person or another system.

    The tool is not run again when it comes, unless there is a `state`: then it is called with that and the
    value in `context.answer`. After `timeout` seconds, the model gets an error instead.
    """

    def __init__(
        self, kind: TypeForm[Any] | Schema, text: str = "", *, timeout: float | None = None, state: str = ""
    ) -> None:
        self.state = checked("The state of a Deferred", well_formed(state), str)
        self.text = scrub(checked("The text of a Deferred", well_formed(text), str))
        self.timeout = checked("The timeout of a Deferred", timeout, float | None)
        if self.timeout is not None and not self.timeout > 0:
            raise UsageError(f"The timeout of a Deferred must be a positive number, not {timeout!r}.")
        if isinstance(kind, dict):
            self.schema: Schema = {"type": "object", "properties": {VALUE: kind}, "required": [VALUE]}
            Validator("the answer", self.schema)
            return
        try:
            self.schema = schema_of(TypeAdapter(TypedDict("Answer", {VALUE: kind})))  # type: ignore[operator]
        except PydanticUserError as error:
            raise UsageError(f"Deferred({kind!r}) cannot be read from JSON: {error.message}") from None


def checked_answer(schema: Schema, written: str) -> Any:
    """The type is not at hand when the answer comes, so what a tool leaves to pydantic is checked here."""
    kinds = {"date-time": datetime.datetime, "time": datetime.time, "duration": datetime.timedelta}
    formats: dict[str, Any] = {
        name: functools.partial(_is_a, kind)
        for name, kind in (*kinds.items(), ("uuid", uuid.UUID), ("uri", AnyUrl))
    }
    validator = functools.partial(Validator, "the answer", lenient=True, formats=formats)
    value = validator(schema).validate(written).shown[VALUE]
    validator(rewrite(schema, _numbers_only)).validate(written)
    return value


def _is_a(kind: type, text: str) -> bool:
    try:
        TypeAdapter(kind).validate_strings(text, strict=True)
    except ValueError:
        return False
    return True


def _numbers_only(node: Schema) -> Schema:
    """A Decimal's bounds are on its number, which its text must therefore pass as."""
    if isinstance(node.get("anyOf"), list):
        node["anyOf"] = [each for each in node["anyOf"] if each != {"type": "string", "format": "decimal"}]
    return node
