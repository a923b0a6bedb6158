from tukang import Agent, Policy, Tool, allow, ask, deny
from tukang.policy.policy import Subject
from tukang.policy.rules import Rule
from tukang.testing import ScriptedModel


def test_a_rule_for_each_tool_is_not_tried_on_the_others(monkeypatch):
    tried, covers = [], Rule.covers
    monkeypatch.setattr(Rule, "covers", lambda *given: tried.append(given) or covers(*given))
    names = [f"report_{number}" for number in range(200)]
    tools = [Tool.from_schema(name, "Sales.", {}, lambda _: 0, risk="high") for name in names]
    Agent(ScriptedModel("end"), tools, policy=Policy(*map(allow, names))).run_sync("Go.")
    assert len(names) <= len(tried) < 5 * len(names)


def test_patterns_and_names_keep_their_order():
    for pattern in ("p*", "p?y", "p[a]y"):
        rules = [ask(pattern), ask("pay"), deny("other")]
        assert Policy(*rules).decide(Subject("pay", "low", {})).rule == rules[0].name
        assert Policy(*rules[::-1]).decide(Subject("pay", "low", {})).rule == rules[1].name
