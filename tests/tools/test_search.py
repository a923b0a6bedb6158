import pytest
from hypothesis import given
from hypothesis import strategies as st

from tukang.messages import Definition
from tukang.tools.search import Index

NESTED = {"properties": {"order": {"properties": {"drink": {"enum": ["espresso", 7], "description": "Hot"}}}}}
TOOLS = [
    Definition("listHTTPProxies", "", {}),
    Definition("tax.compute", "Calculate what is owed on an invoice.", {}),
    Definition("send_invoice", "Mail a bill to a customer.", {}),
    Definition("cafe", "Buy at the counter.", NESTED),
    Definition("tianqi", "查询城市的天气", {"properties": {"anything": True}}),
]
INDEX = Index(TOOLS)


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("http proxy", "listHTTPProxies"),
        ("calculation", "tax.compute"),
        ("Could you please send the invoices?", "send_invoice"),
        ("ESPRESSO", "cafe"),
        ("drinks", "cafe"),
        ("hot", "cafe"),
        ("上海天气怎么样", "tianqi"),
        *((each.name, each.name) for each in TOOLS),
    ],
)
def test_the_best_tool_comes_first(query, name):
    assert INDEX.search(query)[0] == name


def test_a_tool_is_found_by_its_exact_name_among_near_copies():
    names = ["do", "a", *(f"get_user{'_' * n}" for n in range(9)), *(f"report_{n}" for n in range(50))]
    index = Index([Definition(name, "Get a user's report.", {}) for name in names])
    assert [index.search(name)[0] for name in names] == names
    assert index.search("do", among=["a"]) == []


def test_a_day_in_the_query_favours_a_tool_that_takes_a_date():
    index = Index(
        [Definition(n, "Trains.", {"properties": {p: {}}}) for n, p in [("x", "id"), ("y", "date")]]
    )
    assert [index.search(query)[0] for query in ("trains", "trains on Friday")] == ["x", "y"]


def test_hidden_tools_take_up_no_places():
    assert INDEX.search("invoice", 1) == ["send_invoice"]
    assert INDEX.search("invoice", 1, among={"tax.compute", "cafe"}) == ["tax.compute"]
    assert INDEX.search("invoice", among=()) == []


def test_nothing_fits():
    assert INDEX.search("zebra") == INDEX.search("") == Index([]).search("invoice") == []
    assert INDEX.search("x" * 10**7) == []


@given(st.lists(st.text(st.characters()) | st.sampled_from(["invoice", "hot", '"', "NEAR(", "*"])))
def test_any_text_is_a_query(parts):
    found = INDEX.search(" ".join(parts), 2)
    assert len(set(found)) == len(found) <= 2 and set(found) <= {each.name for each in TOOLS}
