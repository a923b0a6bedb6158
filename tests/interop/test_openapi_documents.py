import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tukang import ToolError, UsageError
from tukang.interop import OpenAPI
from tukang.interop.openapi.document import parse

SHOP = """\
openapi: 3.0.3
servers: [{url: "http://{host}/v1", variables: {host: {default: "127.0.0.1:1"}}}]
paths:
  /orders:
    get:
      operationId: listOrders
      summary: Café orders
      parameters:
        - {in: query, name: country, schema: {type: string, enum: [no, on, 007, 12, 2024-06-20, 12:30]}}
      responses: {200: {description: ok}}
    post: &write
      operationId: addOrder
  /orders/{id}:
    delete:
      <<: *write
      operationId: dropOrder
  /scans:
    post: {requestBody: {required: true, content: {image/png: {}}}}
"""


def shop(**options):
    return OpenAPI(parse(SHOP, "shop"), **options).tools()


def taking(schema, **schemas):
    operation = {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
    document = {"openapi": "3.0.3", "paths": {"/x": {"post": operation}}, "components": {"schemas": schemas}}
    return OpenAPI(document, base_url="http://127.0.0.1:1", operations=["POST /x"]).tools()[0]


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def test_selection_and_risk(caplog):
    assert [(each.name, each.risk, each.outward) for each in shop()] == [("listOrders", "low", True)]
    assert [each.risk for each in shop(operations=["*"])] == ["low", "high", "critical"]
    assert "POST /scans" in caplog.text
    risk = {"dropOrder": "high", "*": "medium"}
    tools = shop(operations=["POST /orders", "drop*"], prefix="shop_", risk=risk, idempotent=["DELETE *"])
    found = [(each.name, each.risk, each.repeatable) for each in tools]
    assert found == [("shop_addOrder", "medium", False), ("shop_dropOrder", "high", True)]


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"operations": ["addOrdr"]}, "Did you mean 'addOrder'"),
        ({"operations": "addOrder"}, "must be a list"),
        ({"operations": []}, "at least one"),
        ({"operations": ["GET *", "POST /scans"]}, "image/png"),
        ({"risk": {"addOrder": "low"}}, "no selected operation"),
        ({"risk": {"*": "none"}}, "must be one of"),
        ({"headers": {"Key": "a\n"}}, "line break"),
        ({"base_url": "shop.test"}, "http://"),
    ],
)
def test_mistaken_options(options, cause):
    with pytest.raises(UsageError, match=cause):
        shop(**options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [SHOP, json.dumps(parse(SHOP, ""), indent=1)], ids=["yaml", "json"])
def test_a_file_as_people_save_it(tmp_path, encoding, text):
    (tmp_path / "api").write_text(text, encoding, newline="\r\n")
    [tool] = OpenAPI(tmp_path / "api").tools()
    assert tool.description == "Café orders\nGET /orders"
    assert tool.parameters["properties"]["country"]["enum"] == [
        "no",
        "on",
        "007",
        "12",
        "2024-06-20",
        "12:30",
    ]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    "text, cause",
    [
        (BOMB, "aliases repeat"),
        ("a: &a [*a]", "no finished anchor"),
        ("[" * 1000, "nests deeper"),
        ('{"a":' * 100_000, "cannot be read"),
        ("a: 1\na: 2", "given twice"),
        ("a: 1\n b: 2", "line 2"),
        ("swagger: '2.0'", "version 2.0"),
        ("<html>", "not an OpenAPI document"),
        ("openapi: 3.1.0\npaths: [1]", "not valid OpenAPI"),
        ("openapi: 3.1.0\npaths: {/x: {get: {}}}", "base_url"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_documents(tmp_path, text, cause):
    (tmp_path / "api").write_text(text)
    with pytest.raises(UsageError, match=cause):
        OpenAPI(tmp_path / "api")


TEXT = st.text("abé :#-\n'<", max_size=6)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=8))
def test_yaml_reads_back_what_was_written(value):
    data = {"first": value, "again": value}
    assert parse(yaml.safe_dump(data), "") == data


@pytest.mark.parametrize("reference", ["other.yaml#/Order", "http://127.0.0.1:1/order", "#/nowhere"])
def test_references_stay_inside_the_document(reference):
    with pytest.raises(UsageError, match="refers to"):
        taking({"$ref": reference})


def test_the_keywords_of_version_3_0():
    base = {"properties": {"id": {"type": "string", "readOnly": True}, "nullable": {"type": "boolean"}}}
    more = {
        "required": ["id", "amount"],
        "properties": {
            "amount": {"type": "number", "minimum": 0, "exclusiveMinimum": True, "exclusiveMaximum": False},
            "kind": {"allOf": [ref("Kind")], "nullable": True, "default": None},
        },
    }
    tool = taking({"allOf": [ref("Base"), more]}, Base=base, Kind={"type": "string", "enum": ["a"]})
    assert tool.parameters["required"] == ["amount"]
    assert tool.parameters["properties"] == {
        "nullable": {"type": "boolean"},
        "amount": {"type": "number", "exclusiveMinimum": 0},
        "kind": {"type": ["string", "null"], "enum": ["a", None]},
    }
    with pytest.raises(ToolError, match="amount"):
        tool.validate('{"amount": 0}')


def test_circular_references_stay_small_and_allow_any_depth():
    links = {f"to{n}": ref(f"S{n}") for n in range(8)}
    schemas = {
        f"S{n}": {"type": "object", "properties": {"n": {"type": "integer"}, **links}} for n in range(8)
    }
    tool = taking(ref("S0"), **schemas)
    assert len(json.dumps(tool.parameters)) < 10_000
    assert tool.validate('{"to1":' * 20 + '{"n": 1}' + "}" * 20)
    with pytest.raises(ToolError, match="integer"):
        tool.validate('{"to1": {"n": "x"}}')


def test_a_parent_that_lists_its_children():
    pet = {"properties": {"name": {"type": "string"}}, "oneOf": [ref("Cat"), ref("Dog")]}
    child = {"allOf": [ref("Pet"), {"required": ["name"]}]}
    tool = taking(ref("Pet"), Pet=pet, Cat=child, Dog=child)
    assert tool.validate('{"body": {"name": "a"}}').values == {"body": {"name": "a"}}
    with pytest.raises(ToolError):
        tool.validate('{"body": {}}')
