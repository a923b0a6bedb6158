import pytest
from hypothesis import given
from hypothesis import strategies as st

from tukang import Tool, tool
from tukang.tools.lint import lint


def made(name, description, **schema):
    return Tool.from_schema(name, description, schema, lambda given: given, risk="low")


def checks(*tools):
    return [(finding.tool, finding.check) for finding in lint(tools, {})]


@pytest.mark.parametrize("text", ["", " \n", "TODO", "Gets the user.", "A helper function that does stuff."])
def test_a_description_must_say_more_than_the_name(text):
    assert checks(made("getUser", text)) == [("getUser", "description")]


def test_parameters_are_checked_at_any_depth_and_through_references():
    properties = {
        "user_id": {"type": "string", "description": "The user ID."},
        "unit": {"enum": ["kg", "g"]},
        "place": {"$ref": "#/$defs/Place"},
        "anything": True,
    }
    place = {"description": "Where to deliver.", "properties": {"zip": {"type": "string"}}}
    shipping = made("ship", "Book a courier.", properties=properties, **{"$defs": {"Place": place}})
    assert {each.message.split()[0] for each in lint([shipping], {})} == {"user_id", "anything", "zip"}


def test_medium_risk_must_be_said():
    def restart():
        """Reboot the staging server."""

    assert checks(tool(restart)) == [("restart", "risk")]
    assert checks(tool(restart, risk="medium")) == []


@pytest.mark.parametrize(
    ("name", "description", "confused"),
    [
        ("getOrders", "List what was bought.", True),
        ("lookup", "Find one purchase by its number, with lines and totals.", True),
        ("fetch_order", "Find one purchase by number, with its lines, totals and tax.", False),
        ("get_one_order", "Find a purchase by number, with its lines, totals and tax.", True),
        ("cancel_order", "Stop one purchase by its number.", False),
    ],
)
def test_tools_that_are_easily_confused(name, description, confused):
    first = made("get_order", "Find one purchase by its number, with lines and totals.")
    assert checks(first, made(name, description)) == [(name, "confusable")] * confused


@given(st.lists(st.sets(st.sampled_from("bcefghjk"), min_size=1), max_size=8))
def test_no_pair_that_is_alike_is_skipped(sets):
    tools = [made("_" * (n + 1), " ".join(sorted(each))) for n, each in enumerate(sets)]
    alike = [any(len(a & b) / len(a | b) >= 0.75 for b in sets[:n]) for n, a in enumerate(sets)]
    assert [(each.name, "confusable") in checks(*tools) for each in tools] == alike


def test_formats_with_the_same_obstacle_share_a_finding():
    obstacles = {"a": lambda _: "it is open", "b": lambda _: "", "c": lambda _: "it is open"}
    (finding,) = lint([made("ship", "Book a courier.")], obstacles)
    assert finding.message == "Not strict for a, c: it is open."
