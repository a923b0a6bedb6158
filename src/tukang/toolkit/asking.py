"""A tool by which the model asks the user, and waits with no process held."""

from typing import Annotated, Any, Literal, cast

from pydantic import Field

from tukang.tools.deferred import Deferred
from tukang.tools.tool import tool

_Text = Annotated[str, Field(min_length=1)]


@tool(risk="low")
def ask_user(question: _Text, choices: list[_Text] | None = None) -> Deferred:
    """Ask the user for something that you need and cannot look up, and wait for the answer.

    Args:
        question: One short question that can be understood by itself.
        choices: The possible answers, if there are only a few.
    """
    return Deferred(cast(Any, Literal)[*choices] if choices else str, question)
