from __future__ import annotations

import dataclasses
import datetime
import enum
import functools
import socket
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Literal, NotRequired, TypedDict

import pytest
from pydantic import BaseModel, Field
from support import call_once, error_of

from tukang import Agent, Tool, UsageError, tool
from tukang.testing import ScriptedModel

if TYPE_CHECKING:
    from fractions import Fraction

    from tukang import Context


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: int
    y: int = 0


class Address(TypedDict):
    city: str
    zip: NotRequired[str]


class Dir(BaseModel):
    name: str
    kids: list[Annotated[Dir, Field(description="child")]] = []


def test_every_kind_of_type_arrives_as_that_type():
    got = {}

    def take(
        size: Literal["s", "m"],
        colour: Colour,
        either: int | str,
        day: datetime.date,
        price: Decimal,
        point: Point,
        address: Address,
        tree: Dir,
        pair: tuple[int, str],
        count: Annotated[int, Field(ge=1)] = 3,
    ):
        got.update(locals())

    result = call_once(
        take,
        '{"size":"m","colour":"red","either":"7","day":"2027-01-02","price":0.12345678901234567890120,'
        '"point":{"x":1},"address":{"city":"Solo"},"tree":{"name":"a","kids":[{"name":"b"}]},"pair":[1,"a"]}',
    )
    assert result.outcome == "ok"
    assert (got["colour"], got["either"], got["day"]) == (Colour.RED, "7", datetime.date(2027, 1, 2))
    assert str(got["price"]) == "0.12345678901234567890120"
    assert (got["point"], got["address"], got["pair"], got["count"]) == (
        Point(1),
        {"city": "Solo"},
        (1, "a"),
        3,
    )
    assert got["tree"].kids == [Dir(name="b")]


def test_parameters_named_like_keywords_stay():
    def post(title: str, properties: int, model_config: int, _private: int, type: str = "note"):
        return [title, properties, model_config, _private, type]

    assert list(tool(post).parameters["properties"]) == [
        "title",
        "properties",
        "model_config",
        "_private",
        "type",
    ]
    arguments = {"title": "a", "properties": 1, "model_config": 2, "_private": 3}
    assert call_once(post, arguments).content == '["a",1,2,3,"note"]'


def test_only_recursive_types_keep_a_reference():
    def walk(tree: Dir, colour: Colour): ...

    schema = tool(walk).parameters
    assert list(schema["$defs"]) == ["Dir"]
    assert schema["$defs"]["Dir"]["properties"]["kids"]["items"] == {
        "$ref": "#/$defs/Dir",
        "description": "child",
    }
    assert schema["properties"]["colour"] == {"enum": ["red"], "type": "string"}


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    sku: The item's\n        code.",
        "Parameters\n----------\nsku : str\n    The item's code.",
        ":param sku: The item's code.",
    ],
)
def test_docstring_styles(section):
    def stock(sku: str): ...

    stock.__doc__ = f"Units in stock.\n\nNot for prices.\n\n{section}\n"
    made = tool(stock)
    assert made.description == "Units in stock.\n\nNot for prices."
    assert made.parameters["properties"]["sku"]["description"] == "The item's code."


def passing_through(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def test_context_is_injected_and_hidden_through_a_decorator():
    @passing_through
    async def who(ctx: Context, n: int, /):
        return [n, len(ctx.idempotency_key)]

    assert list(tool(who).parameters["properties"]) == ["n"]
    assert call_once(who, {"n": 1}).content == "[1,32]"
    assert "ctx: is unknown" in error_of(call_once(who, {"n": 1, "ctx": {}}))


def test_methods_partials_and_local_types():
    class Unit(enum.Enum):
        KG = "kg"

    class Shop:
        factor = 2

        @tool(risk="low")
        def weigh(self, n: int, unit: Unit = Unit.KG):
            return f"{n * self.factor} {unit.value}"

        def plain(self, n: int):
            return n * self.factor

    def scoped(tenant: str, n: int):
        return tenant

    assert call_once(Shop().weigh, {"n": 2}).content == "4 kg" == Shop().weigh(2)
    assert call_once(Shop().plain, {"n": 3}).content == "6"
    fixed = tool(functools.partial(scoped, tenant="ours"))
    assert call_once(fixed, {"n": 1}).content == "ours"
    assert call_once(fixed, {"n": 1, "tenant": "theirs"}).outcome == "invalid"
    with pytest.raises(UsageError, match="is a method"):
        Agent(ScriptedModel(), [Shop.weigh])


def unresolved(a: int, share: Fraction): ...
def untyped(a: int, b): ...
def starred(*names: str): ...
def opaque(a: int, link: socket.socket): ...
def fine(a: int): ...
def generator(a: int):
    yield a


@pytest.mark.parametrize(
    ("define", "cause"),
    [
        (lambda: [unresolved], "'share'.*Fraction"),
        (lambda: [untyped], "'b' of untyped has no type"),
        (lambda: [starred], "'names'"),
        (lambda: [opaque], "parameter 'link' of opaque"),
        (lambda: [generator], "generator"),
        (lambda: [fine, fine], "Duplicate tool name 'fine'"),
        (lambda: [lambda: 1], "'<lambda>' cannot name"),
        (lambda: ["fine"], "not a function"),
        (lambda: fine, "must be a list"),
        (lambda: [tool(fine, risk="severe")], "'severe'"),
        (lambda: [tool(fine, timeout=0)], "timeout"),
        (lambda: [tool(fine, rate_limit="often")], "not a rate"),
        (lambda: [tool(fine, rsik="low")], "'rsik'"),
        (lambda: [Tool.from_schema("f", "", {"type": "array"}, print)], '"type": "object"'),
        (
            lambda: [Tool.from_schema("f", "", {"properties": {"a": {"type": "int"}}}, print)],
            "not a valid JSON Schema",
        ),
        (
            lambda: [Tool.from_schema("f", "", {"properties": {"a": {"$ref": "file:///a.json"}}}, print)],
            "not a valid",
        ),
    ],
)
def test_a_bad_definition_fails_at_registration(define, cause):
    with pytest.raises(UsageError, match=cause):
        Agent(ScriptedModel(), define())


def test_a_raw_schema_is_checked_whole():
    schema = {
        "type": "object",
        "properties": {"id": {"type": "integer"}, "slug": {"type": "string"}},
        "anyOf": [{"required": ["id"]}, {"required": ["slug"]}],
    }
    find = Tool.from_schema(
        "pages.find", "Find a page.", schema, lambda arguments: repr(arguments), risk="low"
    )
    assert call_once(find, {"id": "5"}).content == call_once(find, {"id": 5.0}).content == "{'id': 5}"
    assert "is a required property, or" in error_of(call_once(find, {}))
    assert "sulg: is unknown; did you mean 'slug'" in error_of(call_once(find, {"id": 1, "sulg": "a"}))


def test_unknown_arguments_are_refused_beside_a_union_in_an_older_draft():
    branches = [{"properties": {name: {"type": "integer"}}, "required": [name]} for name in "ab"]
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "anyOf": branches}
    either = Tool.from_schema("either", "", schema, lambda arguments: arguments)
    assert call_once(either, {"b": "1"}).content == '{"b":1}'
    assert call_once(either, {"b": 1, "wher": 2}).outcome == "invalid"


def test_a_raw_function_that_expects_arguments_by_name_is_refused():
    with pytest.raises(UsageError, match="one dict"):
        Tool.from_schema("send", "", {"properties": {"to": {}, "body": {}}}, lambda to, body: None)
