"""Docstrings, and annotations as Python evaluates them: lazily."""

import functools
import re
from typing import TYPE_CHECKING, Annotated, Optional

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field
from support import call_once

from tukang import Context, UsageError, tool
from tukang.tools.docstrings import split_docstring

if TYPE_CHECKING:
    from shop import Deps, Order

    import tukang


def returns(n: int) -> list[Order]: ...
def subscripted(context: Context[Deps], n: int): ...
def optional(n: int, context: Context[Deps] | None = None) -> Order: ...
def spelled_out(n: int, context: Optional[Context[Deps]] = None): ...  # noqa: UP045
def qualified(context: tukang.Context, n: int): ...
def quoted(context: "Context[dict[str, Deps]]", n: "int") -> "Order": ...  # noqa: UP037
def faulty(n: int) -> re.Missing: ...
def fixed(deps: Deps, n: int, order: Order): ...


class Shop:
    def method(self: Order, n: int) -> Order: ...


@pytest.mark.parametrize(
    "function",
    [
        *(returns, subscripted, optional, spelled_out, qualified, quoted, faulty),
        *(functools.partial(fixed, 1, order=2), Shop().method),
    ],
)
def test_an_annotation_that_the_model_never_sees_may_name_anything(function):
    made = tool(function)
    assert made.parameters["properties"] == {"n": {"type": "integer"}}
    assert call_once(made, {"n": 1}).outcome == "ok"


def test_one_that_it_sees_must_resolve():
    def ship(orders: list[Order]): ...

    with pytest.raises(UsageError, match=r"'orders'.*Order"):
        tool(ship)


@pytest.mark.parametrize(
    ("entries", "rest"),
    [
        (
            "Args:\n    user (str): The login.\n    context: Ours.",
            "Never admins.\n\nRaises:\n    Oops: If so.",
        ),
        ("Args:\n    user: The\n\n        login.", "Warning: never admins."),
        ("Parameters\n----------\nuser : str\n    The login.", "Notes\n-----\nuser\n    Never admins."),
        (
            ":param str user: The login.\n:type user: str",
            ":raises Oops: If so.\n\n.. warning:: Never admins.",
        ),
        ("@param user: The login.", "@note: Never admins."),
    ],
)
def test_the_whole_docstring_reaches_the_model(entries, rest):
    def delete(context: Context, user: str): ...

    delete.__doc__ = f"Delete a user.\n\n{entries}\n\n{rest}"
    made = tool(delete)
    assert made.description == f"Delete a user.\n\n{rest}"
    assert made.parameters["properties"]["user"]["description"] == "The login."


def test_units_stray_entries_and_a_second_description_are_kept():
    def weigh(mass: Annotated[float, Field(description="Net.")]):
        """Weigh.

        Args:
            mass (float, in grams): Without the box.
            mas: Never over 5.
        """

    made = tool(weigh)
    assert made.description == "Weigh.\n\nArgs:\n    mas: Never over 5."
    assert made.parameters["properties"]["mass"]["description"] == "Net. Without the box. (float, in grams)"


LINES = [
    "",
    "Args:",
    "Parameters",
    "-----",
    "a: W x y",
    "b: W",
    "a",
    "a : W x y",
    ":param a: W",
    "Notes:",
    "W",
]


@given(st.lists(st.tuples(st.sampled_from(["", "  ", "    "]), st.sampled_from(LINES)), max_size=12))
def test_no_word_is_lost(lines):
    text = "\n".join(indent + line for indent, line in lines)
    description, described = split_docstring(text, {"a"})
    assert (description + described.get("a", "")).count("W") == text.count("W")
