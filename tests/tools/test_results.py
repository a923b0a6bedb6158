import dataclasses
import datetime
import json
import re
import sqlite3
import sys
from decimal import Decimal
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel
from support import call_once, error_of, results

from tukang import Agent, Limits, ToolError
from tukang.testing import ScriptedModel, call
from tukang.tools.shortening import shorten


@dataclasses.dataclass
class Row:
    name: str


class Model(BaseModel):
    day: datetime.date


def returning(value):
    def give():
        return value

    return give


def sqlite_row():
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    return connection.execute("select 1 as a").fetchone()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ('plain "é"', 'plain "é"'),
        (None, "null"),
        ({"kota": "Yogyakarta é 日本"}, '{"kota":"Yogyakarta é 日本"}'),
        (
            [datetime.datetime(2027, 1, 2, 3), Decimal("19.90"), b"\xff", float("nan")],
            '["2027-01-02T03:00:00","19.90","/w==",null]',
        ),
        ("a\ud800", "a\ufffd"),
        ({"k\ud800": [Row("\udc00")]}, '{"k\ufffd":[{"name":"\ufffd"}]}'),
        ({(1, 2): {3}, None: 1}, '{"[1,2]":[3],"null":1}'),
        ([Model(day="2027-01-02"), PurePosixPath("a/b"), range(2)], '[{"day":"2027-01-02"},"a/b",[0,1]]'),
        (map(str, [1]), '["1"]'),
        (sqlite_row(), '{"a":1}'),
    ],
    ids=range(10),
)
def test_encoding(value, text):
    assert call_once(returning(value)).content == text


def test_a_result_that_cannot_be_encoded_still_counts_as_run():
    circle = []
    circle.append(circle)
    result = call_once(returning(circle))
    assert result.outcome == "ok" and "The call ran" in result.content


@pytest.mark.parametrize(
    "text",
    [
        "cannot reach postgresql://app:hunter2@db/sales",
        "cannot reach postgresql://app:hun/ter2@x@db/sales",
        "host=db password=hunter2 failed",
        "GET /v1?api_key=hunter2&x=1",
        "{'Authorization': 'Bearer hunter2hunter2'}",
    ],
)
def test_secrets_in_an_exception_reach_neither_model_nor_journal_nor_log(text, caplog):
    def connect():
        raise ConnectionError(text)

    result = call_once(connect)
    assert "ConnectionError" in error_of(result) and "Traceback" in caplog.text
    assert "ter2" not in repr(result) + caplog.text


def test_secrets_in_a_result_are_removed_and_it_stays_json(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", 'tok"en-1234')
    value = {
        "url": "mysql://root:pw@db/x",
        "token": 'tok"en-1234',
        "page": "http://db:80/a@b",
        "code": "password = input()",
    }
    assert json.loads(call_once(returning(value)).content) == value | {
        "url": "mysql://root:[secret removed]@db/x",
        "token": "[secret removed]",
    }


def test_a_tool_error_speaks_to_the_model():
    def find():
        raise ToolError("No such order.", "List the orders first.")

    assert error_of(call_once(find)) == "No such order. List the orders first."


@pytest.mark.parametrize("error", [SystemExit(2), StopIteration(), TimeoutError()])
def test_awkward_exceptions_become_results(error):
    def sync():
        raise error

    async def later():
        sys.exit(2)

    assert type(error).__name__ in error_of(call_once(sync))
    assert "SystemExit" in error_of(call_once(later))


def test_five_megabytes_are_shortened_to_whole_rows():
    rows = [{"id": n, "note": "x" * 80} for n in range(50_000)]
    content = call_once(returning({"rows": rows})).content
    shown = json.loads(content)
    assert len(content) <= 16_000 and shown["status"] == "shortened"
    assert shown["result"]["rows"] == rows[: len(shown["result"]["rows"])] != []


def test_the_model_can_page_through_the_rest():
    text = "".join(f"{n}," for n in range(1000))

    def read_on(request):
        more = re.search(r"id '(\S+)' and offset (\d+)", request.messages[-1].results[0].content)
        return call("read_result", id_and(more)) if more else "end"

    def id_and(more):
        return {"id": more[1], "offset": int(more[2])}

    model = ScriptedModel(call("give"), read_on, repeat=True)
    run = Agent(model, [returning(text)], limits=Limits(result_chars=1000)).run_sync("go")
    assert "".join(result.content.partition("\n\n[")[0] for result in results(run)) == text
    assert [[tool.name for tool in request.tools] for request in model.requests[:2]] == [
        ["give"],
        ["give", "read_result"],
    ]


def test_paging_reaches_into_an_earlier_run():
    model = ScriptedModel(
        call("give", id="a"), "one", call("read_result", {"id": "a", "offset": 20_000}), "two"
    )
    agent = Agent(model, [returning("x" * 20_000 + "end")])
    assert results(agent.run_sync("more", after=agent.run_sync("go")))[0].content == "end"


documents = st.recursive(
    st.integers() | st.text('a"\\{],é😀\n', max_size=400),
    lambda inner: (
        st.lists(inner, max_size=6) | st.dictionaries(st.text('k"{,', max_size=300), inner, max_size=4)
    ),
)


@given(documents, st.integers(500, 900), st.booleans())
def test_shortened_json_is_json_and_a_prefix(document, limit, escaped):
    text = json.dumps([document, "x" * 1000], ensure_ascii=escaped)
    short = shorten(text, limit, "c" * 80)
    offset = int(re.search(r"offset (\d+)", json.loads(short)["hint"])[1])
    assert len(short) <= limit and f'"result":{text[:offset]}' in short
    json.dumps(json.loads(short), ensure_ascii=False).encode()


@pytest.mark.parametrize(
    "text",
    [
        "https://acme.test,09:30,bob@acme.test",
        "http://db:8080,amy@acme.test",
        "/sk-learn-tutorial-part-2-regression",
    ],
)
def test_ordinary_text_is_not_mistaken_for_a_secret(text, monkeypatch):
    monkeypatch.setenv("PARTITION_KEY", "acme.test")
    assert call_once(returning(text)).content == text


def test_lazy_results_are_read_once_on_the_tools_thread():
    def query():
        return {"rows": sqlite3.connect(":memory:").execute("select 1 as n"), "by": {True: 1, None: 2}}

    assert call_once(query).content == '{"rows":{"columns":["n"],"rows":[[1]]},"by":{"true":1,"null":2}}'


def test_an_error_caused_by_a_timeout_leaves_the_outcome_unknown():
    def post():
        raise RuntimeError("request failed") from TimeoutError()

    assert call_once(post).outcome == "unknown"
