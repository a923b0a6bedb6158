import copy

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tukang.messages import Definition
from tukang.models import wire_format
from tukang.models.transport.strict import Rules, adapt, object_root, obstacle
from tukang.testing.openai_chat import definition

responses = wire_format("openai-responses")
TEXT, NULL = {"type": "string"}, {"type": "null"}


def holding(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def sent(schema):
    return responses.definitions((Definition("f", "", schema),))[0]


def test_a_default_moves_into_the_description_and_the_argument_takes_null():
    schema = holding(["title"], title=TEXT | {"title": "T"}, default={"type": "integer", "default": 5})
    limit = {"anyOf": [{"type": "integer"}, NULL], "description": "(default: 5)"}
    expected = holding(["title", "default"], title=TEXT, default=limit) | {"additionalProperties": False}
    assert sent(schema)["parameters"] == expected


@pytest.mark.parametrize(
    ("value", "why"),
    [
        ({"type": "object", "additionalProperties": TEXT}, "`labels` is a free-form object"),
        ({"type": "array", "items": {"type": "object"}}, "`labels[]` is a free-form object"),
        ({"type": "array"}, "without one type"),
        ({"type": "array", "prefixItems": [TEXT]}, "prefixItems"),
        ({}, "has no type"),
        (True, "has no type"),
        ({"$ref": "#/properties/other"}, "top-level definition"),
        (holding(["missing"], a=TEXT), "does not describe"),
        ({"anyOf": [holding(["a"], a=TEXT), holding(a=TEXT)]}, "only some members"),
        ({"type": ["string", "null"]}, "null may differ"),
        ({"anyOf": [TEXT, NULL], "default": "x"}, "null may differ"),
    ],
)
def test_what_cannot_be_strict_is_named_and_sent_as_it_is(value, why):
    schema = holding(labels=value)
    assert why in responses.strict_obstacle(Definition("f", "", schema))
    assert (sent(schema)["strict"], sent(schema)["parameters"]) == (False, schema)


def test_recursion_is_kept_or_named():
    schema = holding(["kids"], kids={"type": "array", "items": {"$ref": "#", "description": "child"}})
    items = sent(schema)["parameters"]["properties"]["kids"]["items"]
    assert items == {"anyOf": [{"$ref": "#"}], "description": "child"}
    assert obstacle(schema, Rules(recursion=False)) == "it is recursive"


def test_a_root_union_becomes_one_object():
    root = object_root({"oneOf": [holding(["a"], a=TEXT, b=TEXT), holding(["b"], b=NULL)]})
    assert root.keys() == {"type", "properties", "description"}
    assert all(jsonschema_rs.is_valid(root, value) for value in ({"a": "", "b": ""}, {"b": None}))


def test_rules_are_data():
    schema = holding(a={"const": 1, "format": "uri"}, b={"minItems": 2})
    rules = Rules(const_as_enum=True, formats=frozenset(), largest_min_items=1)
    expected = {"a": {"enum": [1], "description": '(format: "uri")'}, "b": {"description": "(minItems: 2)"}}
    assert adapt(schema, rules)["properties"] == expected


def objects(children):
    names = st.sampled_from(["type", "default", "title", "properties"])
    return st.builds(
        lambda p, n: holding(list(p)[:n], **p), st.dictionaries(names, children), st.integers(0, 4)
    )


leaves = st.sampled_from(
    [TEXT, NULL, {}, {"enum": [1], "default": 1}, TEXT | {"maxLength": 3}, {"$ref": "#"}]
)
schemas = st.recursive(
    leaves,
    lambda children: (
        objects(children)
        | children.map(lambda item: {"type": "array", "items": item, "uniqueItems": True})
        | st.lists(children, min_size=1, max_size=2).map(lambda branches: {"oneOf": branches})
    ),
    max_leaves=8,
)


@given(objects(schemas))
def test_any_schema_is_accepted_with_its_arguments_and_left_unchanged(schema):
    before = copy.deepcopy(schema)
    assert definition(sent(schema)).parameters["properties"].keys() == schema["properties"].keys()
    assert schema == before
