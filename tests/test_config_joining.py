"""A config file on top of an agent from code."""

import pytest

from tukang import Agent, Config, Limits, Policy, UsageError, allow, ask, deny, limit, tool
from tukang.testing import ScriptedModel, call
from tukang.toolkit import CodeMode

ALLOW = '[[policy.rules]]\nallow = "pay"\n'


@pytest.fixture
def joined(tmp_path):
    def make(text, **options):
        def pay(to: str): ...

        (tmp_path / "c.toml").write_text(text)
        model = ScriptedModel(call("pay", to="bob"), call("pay", to="ann"), "end")
        return Config(tmp_path / "c.toml").added_to(Agent(model, [tool(pay, risk="high")], **options))

    return make


@pytest.mark.parametrize(
    ("own", "file", "fate"),
    [
        (Policy(), "", "waiting"),
        (Policy(), ALLOW, "done"),
        (Policy(allow("pay")), "", "done"),
        (Policy(deny("pay", to="bob")), ALLOW, "refused"),
        (Policy(ask("pay")), ALLOW, "waiting"),
        (Policy(allow("pay", to="ann")), ALLOW, "waiting"),
        (Policy(allow("pay")), ALLOW + 'arguments.to = "ann"', "waiting"),
        (Policy(allow("pay")), ALLOW.replace("allow", "ask"), "waiting"),
        (Policy(allow("pay", to="ann"), default_deny=True), ALLOW, "refused"),
        (
            Policy(allow("pay", to="bob")),
            "policy.default_deny = true\n" + ALLOW + 'arguments.to = "x"',
            "refused",
        ),
        (Policy(dry_run=True), ALLOW, "dry_run"),
        (Policy(allow("pay")), "policy.dry_run = true", "dry_run"),
    ],
)
def test_neither_policy_loosens_the_other(joined, own, file, fate):
    assert joined(file, policy=own).run_sync("go").effects[0].status == fate


def test_the_stricter_bound_holds_and_instructions_are_joined(joined):
    agent = joined(
        'instructions = "B"\nmax_steps = 50\nlimits = { calls = 9, timeout = 1, tokens = 99999 }\n' + ALLOW,
        instructions=lambda _: "A",
        limits=Limits(calls=5),
        policy=Policy(limit("pay", "1/day")),
    )
    assert (agent.max_steps, agent.setup.limits) == (20, Limits(calls=5, timeout=1, tokens=99999))
    assert [each.status for each in agent.run_sync("go").effects] == ["done", "refused"]
    assert agent.model.requests[0].instructions == "A\n\nB"


def test_a_risk_can_be_raised_but_no_option_replaced(joined):
    assert joined('tool_options.pay.risk = "critical"').setup.tool("pay").risk == "critical"
    for text in ('risk = "low"', 'once = "other:{to}"'):
        with pytest.raises(UsageError, match="set by the agent"):
            joined(f"tool_options.pay.{text}", tool_options={"pay": {"once": "pay:{to}"}})


def test_the_files_tools_can_be_a_scripts_functions_under_the_files_rules(tmp_path):
    rule = '[[policy.rules]]\nask = "calculate"'
    (tmp_path / "c.toml").write_text(f"code_mode.max_calls = 3\ntools.calculate = true\n{rule}")
    model = ScriptedModel(call("run_code", code='await calculate(expression="6*7")'))
    [question] = Config(tmp_path / "c.toml").added_to(Agent(model)).run_sync("go").pending
    assert (question.path, question.tool) == (("run_code",), "calculate")
    assert [each.name for each in model.requests[0].tools] == ["run_code"]


def test_nor_can_the_risk_of_a_scripts_function_or_a_chosen_tool_be_lowered(tmp_path):
    pay = tool(lambda: 1, name="pay", risk="high")
    (tmp_path / "c.toml").write_text('tool_options.pay.risk = "low"')
    for tools in ([CodeMode([pay])], lambda _: [pay]):
        with pytest.raises(UsageError, match=r"tool_options\.pay"):
            Config(tmp_path / "c.toml").added_to(Agent(ScriptedModel(), tools))
