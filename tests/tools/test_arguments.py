import datetime
import json
from typing import Annotated, Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, field_validator
from support import call_once, error_of

from tukang import Limits, ToolError, tool
from tukang.support.argument_text import parse_arguments


class Line(BaseModel):
    kind: Literal["line"] = "line"
    qty: int

    @field_validator("qty")
    @classmethod
    def even(cls, qty):
        if qty % 2:
            raise ValueError("must be even")
        return qty


def echo(
    n: int = 0,
    x: float = 0.5,
    flag: bool = False,
    text: str = "",
    ids: list[int] | None = None,
    loose: list[int] | str = "",
    line: Line | None = None,
    when: datetime.datetime | None = None,
    anything: Any = None,
):
    return {name: value for name, value in locals().items() if value not in (0, 0.5, "", None)}


@pytest.mark.parametrize(
    ("given_text", "expected"),
    [
        ("", {}),
        ("  ", {}),
        ("null", {}),
        ('{"n": 1,}', {"n": 1}),
        ('{"ids": [1, 2, ], "text": "a,}",\n}', {"text": "a,}", "ids": [1, 2]}),
        ('```json\n{"text": "```x```"}\n```', {"text": "```x```"}),
        ('"{\\"n\\": 1}"', {"n": 1}),
        ('{"n": "5", "x": "2.5", "flag": "true"}', {"n": 5, "x": 2.5, "flag": True}),
        ('{"n": 5.0}', {"n": 5}),
        ('{"n": 123456789012345678901234567890}', {"n": 123456789012345678901234567890}),
        ('{"ids": "[1,\\"2\\"]"}', {"ids": [1, 2]}),
        ('{"line": "{\\"qty\\": \\"2\\"}"}', {"line": {"kind": "line", "qty": 2}}),
        ('{"loose": "[1]", "anything": "5", "n": "1"}', {"n": 1, "loose": "[1]", "anything": "5"}),
        ('{"n": null, "text": "a\nb"}', {"text": "a\nb"}),
    ],
)
def test_fixes_that_cannot_change_a_value(given_text, expected):
    assert json.loads(call_once(echo, given_text).content) == expected


@pytest.mark.parametrize(
    ("given_text", "cause"),
    [
        ('{"text":"bob","n":15', "cut off"),
        ('{"text":"logs","n', "cut off"),
        ('{"ids":[1,2,', "cut off"),
        ('{"n":2*3}', "2*3"),
        ('{"n":01234}', "01234"),
        ('{"n":1}{"n":2}', "Extra data"),
        ('{"n":1,"n":2}', "given twice"),
        ('{"ids":[,]}', "not valid JSON"),
        ('{"ids":[1,,]}', "not valid JSON"),
        ('{"x":NaN}', "NaN"),
        ('{"x":1e999}', "too large"),
        ('{"text":"\\ud83d"}', "surrogate"),
        ('{"text":"\ud83d"}', "surrogate"),
        ("[1]", "must be a JSON object"),
        ('{"n":true}', "n: true is not"),
        ('{"n":1.5}', "n: 1.5 is not"),
        ('{"n":"007"}', "n: "),
        ('{"n":"1_000"}', "n: "),
        ('{"flag":1}', "flag: "),
        ('{"flag":"yes"}', "flag: "),
        ('{"text":1.10}', "text: "),
        ('{"when":"20270102"}', "when: "),
        ('{"txet":"a"}', "did you mean 'text'"),
        ('{"line":{"qty":2,"note":"a"}}', "line.note: is unknown"),
        ('{"anything":' + "[" * 65 + "]" * 65 + "}", "64 levels"),
        pytest.param('{"anything":' + "[" * 400_000, "64 levels", id="very deep"),
        pytest.param('{"text":"' + "é" * 500_001 + '"}', "1000000 bytes", id="large"),
    ],
)
def test_anything_else_is_refused_with_the_reason(given_text, cause):
    result = call_once(echo, given_text)
    assert result.outcome == "invalid"
    assert cause in error_of(result)


def test_all_errors_are_reported_at_once():
    def order(sku: str, size: Literal["s", "m"], count: Annotated[int, Field(le=5)], line: Line): ...

    message = error_of(call_once(order, {"size": "xl", "count": 9, "line": {"qty": 3}, "extra": 1}))
    for problem in (
        "sku: is required",
        '["s","m"]',
        "count: 9 is greater",
        "must be even",
        "extra: is unknown",
    ):
        assert problem in message


def test_a_validator_that_crashes_refuses_the_call():
    class Broken(BaseModel):
        n: int

        @field_validator("n")
        @classmethod
        def crash(cls, n):
            raise KeyError("oops")

    def use(it: Broken): ...

    assert "KeyError" in error_of(call_once(use, {"it": {"n": 1}}))


def test_limits_can_be_set():
    assert "3 levels" in error_of(call_once(echo, {"anything": [[[1]]]}, limits=Limits(argument_depth=3)))


def test_a_mutable_default_is_not_shared():
    @tool
    def grow(items: list[int] = []):  # noqa: B006
        items.append(1)
        return items

    assert [call_once(grow).content for _ in range(2)] == ["[1]", "[1]"]


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(',]}"\\a '),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(st.text(max_size=3), values, min_size=1, max_size=3)


@given(objects)
def test_tidying_never_changes_a_value(value):
    text = json.dumps(value)
    assert parse_arguments(text) == parse_arguments(f"```\n{text[:-1]} , }}\n```") == value


@given(objects)
def test_no_cut_off_text_parses(value):
    text = json.dumps(value)
    for end in range(1, len(text)):
        with pytest.raises(ToolError):
            parse_arguments(text[:end])


def test_a_large_whole_number_keeps_its_digits():
    assert call_once(echo, '{"n":9007199254740993.0}').content == '{"n":9007199254740993}'


class Both(BaseModel):
    of: Both | Either | int
    kind: Literal["both"] = "both"


class Either(BaseModel):
    of: Both | Either | int
    kind: Literal["either"] = "either"


@pytest.mark.parametrize(
    ("depth", "leaf", "outcome"), [(12, "1", "ok"), (12, '"x"', "invalid"), (60, "1", "invalid")]
)
def test_a_recursive_union_cannot_take_for_ever(depth, leaf, outcome):
    def find(of: Both | Either): ...

    assert call_once(find, '{"of":' * depth + leaf + "}" * depth).outcome == outcome
