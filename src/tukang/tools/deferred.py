from typing import Any, TypedDict, TypeForm

lazy from pydantic import PydanticUserError, TypeAdapter

from tukang.confidential import scrub
from tukang.errors import UsageError
from tukang.support.argument_text import well_formed
from tukang.support.options import checked
lazy from tukang.tools.signature import schema_of

VALUE = "value"
"""The one property of the object in which an answer is checked."""


class Deferred:
    """Returned by a tool whose result is a value that comes later, from a person or another system.

    The tool is not run again when it comes. After `timeout` seconds, the model gets an error instead.
    """

    def __init__(self, kind: TypeForm[Any], text: str = "", *, timeout: float | None = None) -> None:
        self.text = scrub(checked("The text of a Deferred", well_formed(text), str))
        self.timeout = checked("The timeout of a Deferred", timeout, float | None)
        if self.timeout is not None and not self.timeout > 0:
            raise UsageError(f"The timeout of a Deferred must be a positive number, not {timeout!r}.")
        try:
            self.schema = schema_of(TypeAdapter(TypedDict("Answer", {VALUE: kind})))  # type: ignore[operator]
        except PydanticUserError as error:
            raise UsageError(f"Deferred({kind!r}) cannot be read from JSON: {error.message}") from None
