"""Tools of scalars do without pydantic and jsonschema-rs, and nobody can tell."""

import inspect
import itertools
import json
import subprocess
import sys
from typing import Annotated, TypedDict

import pytest
from pydantic import TypeAdapter

from tukang import ToolError, tool
from tukang.tools.type_schema import schema_of

KINDS = [str, int, float, bool, str | None, None | int, float | None, bool | None, int | str]
DEFAULTS = [inspect.Parameter.empty, None, "é", 0, 1.5, True]
VALUES = r"""1 0 -0 -0.0 5.0 1.5 1e2 1e999 NaN 123456789012345 9007199254740993 0.10000000000000000001
true null "" "5" "true" "null" "é" "\ud800" "\ud83d\ude00" "\u0000" [] [1] {}""".split()  # noqa: SIM905
TEXTS = [
    *(f'{{"b": "x", "a": {value}}}' for value in VALUES),
    *["", "null", "[]", "{", "{}", '{"b":"x"}', '{"a":1}', '{"b":"x","c":1}', '{"b":"x","a":1,"a":2}'],
    *['{"b":"\ud800","a":1}', '"{\\"b\\":\\"x\\"}"', '```json\n{"b":"x","a":1,}\n```'],
]


def made(kind, default):
    def look(*, a=default, b):
        """Looks.

        Args:
            a: The first,
                on two lines.
        """

    look.__annotations__ = {"a": kind, "b": str}
    return tool(look)


def outcome(made, text):
    try:
        arguments = made.validate(text)
    except (ToolError, UnicodeError) as error:
        return repr(error)
    return repr((arguments.shown, sorted(arguments.values.items())))


@pytest.mark.parametrize(("kind", "default"), list(itertools.product(KINDS, DEFAULTS)))
def test_schema_and_verdicts_are_those_of_the_libraries(kind, default):
    quick, full = made(kind, default), made(Annotated[kind, object()], default)
    assert json.dumps(quick.parameters) == json.dumps(full.parameters)
    assert [outcome(quick, text) for text in TEXTS] == [outcome(full, text) for text in TEXTS]


def test_the_libraries_load_only_for_a_call_that_needs_them():
    program = """
import sys
from tukang import Agent
from tukang.testing import ScriptedModel, call

def double(n: float, note: str | None = None): return n * 2

for n in (2, "two"):
    Agent(ScriptedModel(call("double", n=n), "done"), [double]).run_sync("Go.")
    print("pydantic" in sys.modules, "jsonschema_rs" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.splitlines() == ["False False", "True True"]


def test_a_tool_without_parameters_has_the_schema_that_pydantic_gives():
    expected = schema_of(TypeAdapter(TypedDict("Arguments", {})))
    assert json.dumps(tool(lambda: 0, name="nothing").parameters) == json.dumps(expected)
