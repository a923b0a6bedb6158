import enum
import posixpath
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import call_once

from tukang import Policy, Tool, UsageError, allow, between, deny
from tukang.policy import Subject

act = Tool.from_schema("act", "Acts.", {"properties": {"x": {}}}, lambda arguments: "done")
Colour = enum.Enum("Colour", {"RED": "red"})
# Whether an allow rule matches, and whether a deny rule does.
YES, DOUBT, NO = (True, True), (False, True), (False, False)


@pytest.mark.parametrize(
    ("condition", "value", "expected"),
    [
        ("reports/*", "reports/2026/a.txt", YES),
        ("reports/*", "./reports//a", YES),
        ("reports/*", "other/a", NO),
        ("reports/*", None, NO),
        ("reports/*", "REPORTS/a", DOUBT),
        ("reports/*", "reports/../x", DOUBT),
        ("reports/*", "x/../reports/a", DOUBT),
        ("reports/*", "reports/%2e%2e/x", DOUBT),
        ("reports/*", "reports/a%2Fb/../../x", DOUBT),
        ("reports/*", "reports/a\\b/../../x", DOUBT),
        ("reports/*", "a\\b/../reports/x", DOUBT),
        ("reports/*", {"path": "other"}, DOUBT),
        ("a[1].txt", "a[1].txt", YES),
        (Path("reports/a"), "reports/a", YES),
        ("https://*.acme.test/*", "https://www.acme.test/a?b=c", YES),
        ("https://*.acme.test/*", "https://other.test/.acme.test/a", DOUBT),
        ("https://acme.test/docs/*", "https://acme.test/docs/../admin?x=/../docs/a", DOUBT),
        ("https://acme.test/docs/*", "https://acme.test/docs/.\t./admin", DOUBT),
        ("https://acme.test/*", "https://acme.test", DOUBT),
        ("https://acme.test/*", "https://me@acme.test.:443/a", DOUBT),
        ("https://acme.test/*", "https://acme.test@other.test/a", NO),
        ("*@acme.test", "a@acme.test, b@acme.test", YES),
        ("*@acme.test", "a@other.test, b@acme.test", DOUBT),
        ("*@acme.test", "b@acme.test; a@other.test", DOUBT),
        ("*@acme.test", "root, b@acme.test", DOUBT),
        ("*@acme.test", ["a@acme.test", "b@other.test"], DOUBT),
        ("*@acme.test", [], NO),
        (["*@acme.test", None], [], YES),
        ({"a", "b"}, "b", YES),
        ({"a", "b"}, "c", NO),
        ({"a": 1}.keys(), "a", YES),
        (Colour.RED, "red", YES),
        (re.compile(r"SKU-\d+"), "SKU-1", YES),
        (re.compile(r"SKU-\d+"), "SKU-1 and more", DOUBT),
        (between(1, 100), 100, YES),
        (between(1, 100), "99.5", YES),
        (between(1, 100), 100.01, NO),
        (between(high=100), "NaN", DOUBT),
        (range(10), 10, NO),
        (5, 5.0, YES),
        (True, False, NO),
        (lambda x: x % 2, 3, YES),
    ],
)
def test_doubt_counts_against_the_call(condition, value, expected):
    allowed = call_once(act, {"x": value}, policy=Policy(allow("act", x=condition), default_deny=True))
    denied = call_once(act, {"x": value}, policy=Policy(deny("act", x=condition)))
    assert (allowed.outcome == "ok", denied.outcome == "denied") == expected


def test_a_dotted_name_reaches_into_objects_and_lists():
    policy = Policy(deny("act", arguments={"x.price": between(100)}))
    assert call_once(act, {"x": [{"price": 1}, {"price": 500}]}, policy=policy).outcome == "denied"
    assert call_once(act, {"x": [{"price": 1}]}, policy=policy).outcome == "ok"


@pytest.mark.parametrize("condition", [["a", str.isupper], range(0, 10, 2), iter("ab"), [["a"]]])
def test_a_condition_that_could_never_match_is_refused(condition):
    with pytest.raises(UsageError, match="cannot be a condition"):
        deny("act", x=condition)


parts = st.sampled_from(["reports", "a", "..", ".", "", "%2e%2e", "a%2Fb", "a\\b", "..\\", "a?b", " "])
paths = st.builds(str.__add__, st.sampled_from(["", "reports/"]), st.lists(parts, max_size=5).map("/".join))


@given(paths)
def test_a_path_pattern_agrees_with_where_the_path_leads(path):
    subject = Subject("act", "medium", {"x": path})
    leads_to = posixpath.normpath(path)
    if Policy(allow(x="reports/*"), default_deny=True).decide(subject).effect == "allow":
        assert f"{leads_to}/".startswith("reports/")
    if leads_to.startswith("reports/"):
        assert Policy(deny(x="reports/*")).decide(subject).effect == "deny"


def test_a_relative_pattern_denies_the_same_path_written_in_full():
    subject = Subject("read", "low", {"path": "/srv/data/private/a"})
    assert Policy(deny("read", path="private/*")).decide(subject).effect == "deny"
    assert Policy(allow("read", path="private/*"), default_deny=True).decide(subject).effect == "deny"
