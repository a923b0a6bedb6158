"""A value reaches the tool as it was written, or is refused."""

import json
from decimal import Decimal
from typing import Any

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Secret, SecretStr

from tukang import Tool, ToolError, tool
from tukang.models.transport import verbatim_json
from tukang.support.argument_text import parse_json
from tukang.tools.signature import Signature
from tukang.tools.validation import Validator


def typed(kind):
    def take(x: kind): ...

    return tool(take)


def raw(**schema):
    return Tool.from_schema("take", "", {"properties": {"x": schema}}, lambda arguments: None)


def received(taker, text):
    return taker.validate(f'{{"x": {text}}}').values["x"]


@pytest.mark.parametrize(
    ("taker", "text", "value"),
    [
        (typed(float), "0.1", 0.1),
        (typed(float), "3.14159265358979323", 3.141592653589793),
        (typed(float), "6.02214076e23", 6.02214076e23),
        (typed(int), "1e23", 10**23),
        (typed(int | float), "9007199254740993", 9007199254740993),
        (typed(Decimal), "9" * 40, Decimal("9" * 40)),
        (typed(Any), "9007199254740993.0", 9007199254740993),
        (typed(dict[int, str]), '{"1":"a","2":"b"}', {1: "a", 2: "b"}),
        (raw(type="number"), "9007199254740993", 9007199254740993),
        (raw(type="number"), "0.30000000000000004", 0.30000000000000004),
        (raw(type="number", format="decimal"), "1.5", 1.5),
    ],
)
def test_kept(taker, text, value):
    assert repr(received(taker, text)) == repr(value)


@pytest.mark.parametrize(
    ("taker", "text"),
    [
        *((typed(float), text) for text in ("9007199254740993", '"9007199254740993"', "1e-400", "9" * 400)),
        (typed(list[float]), "[1234567890123456.78]"),
        (typed(dict[str, Any]), '{"a": [1.123456789012345678]}'),
        (typed(int), "1.00000000000000000001"),
        (raw(type="number"), "12345678901234567.89"),
        (raw(type="number"), '"1.123456789012345678"'),
        (raw(), "0.10000000000000000001"),
    ],
)
def test_a_number_that_would_change_is_refused(taker, text):
    with pytest.raises(ToolError, match="would reach the tool as"):
        received(taker, text)


@given(st.from_regex(r"-?(0|[1-9][0-9]{0,25})(\.[0-9]{1,25})?(e-?[0-9]{1,3})?", fullmatch=True))
def test_a_raw_tool_gets_any_number_exactly_or_not_at_all(text):
    try:
        value = received(raw(type="number"), text)
    except ToolError:
        assert Decimal(repr(float(text))) != Decimal(text)
    else:
        assert Decimal(repr(value)) == Decimal(text)


def test_keys_that_become_one_are_refused():
    with pytest.raises(ToolError, match="two of its keys"):
        received(typed(list[dict[int, str]]), '[{"1": "a", "01": "b"}]')


@given(st.sampled_from(["", "-"]), st.integers(3990, 4400))
def test_an_integer_that_is_accepted_can_be_read_back(sign, length):
    try:
        value = parse_json(sign + "9" * length)
    except ValueError as error:
        assert "more than 4000 digits" in str(error)
    else:
        assert msgspec.json.decode(msgspec.json.encode(value)) == value


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    )
)
def test_json_is_written_as_it_was_read(value):
    text = json.dumps(value, ensure_ascii=False)
    assert verbatim_json.written(verbatim_json.read(text.encode())) == text


def test_a_lenient_validator_leaves_formats_and_digits_to_the_tool():
    schema = {"properties": {"id": {"format": "uuid"}, "x": {"type": "number"}}}
    lenient = Validator("f", schema, lenient=True)
    assert lenient.validate('{"id": "0f", "x": 3.14159265358979323}').shown["id"] == "0f"
    with pytest.raises(ToolError, match="number"):
        lenient.validate('{"x": "many"}')


class Login(BaseModel):
    user: str
    key: SecretStr | None = None


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ('{"logins": [{"user": "u", "key": "a\\nb"}], "pin": 1234}', ("a\nb", "1234")),
        ('{"pin": 1, "pin": 2}', ("1", "2")),
        ('{"logins": "[{\\"key\\": \\"quoted\\"}]"}', ("quoted",)),
        ('{"logins": [{"user": "u", "key": "cut of', ("cut of",)),
        ('{"logins": [{"user": "u"}]}', ()),
    ],
)
def test_secrets_are_found_by_their_place(text, found):
    def connect(logins: list[Login], pin: Secret[int]): ...

    assert Validator("connect", Signature(connect).schema).secrets_in(text) == found
