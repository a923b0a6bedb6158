import dataclasses
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import BaseModel, Field

import tukang
from tukang import Agent, Limits, ModelError, RunError, UsageError, tool
from tukang.testing import Response, ScriptedModel, ScriptedServer, call


class Total(BaseModel):
    amount: Decimal = Field(gt=0)
    note: str = "none"


@dataclasses.dataclass
class Point:
    x: int


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (Total, '```json\n{"amount": 19.90, "note": null}\n```', Total(amount=Decimal("19.90"))),
        (Point, '{"x": "1"}', Point(1)),
        (list[Point], '{"result": [{"x": 1}]}', [Point(1)]),
        (list[int], "[1, 2]", [1, 2]),
        (int | None, '{"result": null}', None),
        (dict[str, int], '{"result": 5}', {"result": 5}),
    ],
)
def test_an_answer_is_of_the_type_asked_for(kind, text, value):
    model = ScriptedModel(text)
    assert Agent(model).run_sync("go", output=kind).output == value
    assert model.requests[0].output.parameters["type"] == "object"
    assert "JSON Schema" in model.requests[0].messages[0].text


def test_a_wrong_answer_is_sent_back_with_its_errors_a_bounded_number_of_times():
    model = ScriptedModel("It is five.", '{"amount": -5, "extra": 1}', '{"amount": 5}')
    assert Agent(model).run_sync("go", output=Total).output.amount == 5
    assert all(word in model.requests[2].messages[-1].text for word in ("amount", "extra: is unknown"))
    stubborn = ScriptedModel("{}", repeat=True)
    run = Agent(stubborn).run_sync("go", output=Total)
    assert (run.status, len(stubborn.requests)) == ("failed", 3) and "amount: is required" in run.error


def test_the_type_outlives_a_pause(tmp_path):
    def make():
        model = ScriptedModel(lambda r: call("send") if len(r.messages) == 1 else '{"x": 1}', repeat=True)
        return Agent(model, [tool(lambda: 1, name="send", risk="high")], journal=tmp_path / "runs.db")

    agent = make()
    run = agent.run_sync("go", output=Point)
    assert agent.resume_sync(run.id, approve=[run.pending[0].id]).output == Point(1)
    assert make().resume_sync(run.id).output == {"x": 1}
    assert make().resume_sync(run.id, output=Point).output == Point(1)
    with pytest.raises(RunError, match="another output type"):
        make().resume_sync(run.id, output=Total)


def test_the_checker_knows_the_type(tmp_path):
    (tmp_path / "use.py").write_text(
        "from tukang import Agent\n"
        "reveal_type(Agent().run_sync('a').output)\n"
        "reveal_type(Agent().run_sync('a', output=list[int]).output)\n"
    )
    # Only the modules that carry the type are read, which is many times quicker.
    needed = [Path(tukang.__file__).parent / name for name in ("__init__.py", "agent.py", "runtime/run.py")]
    check = [sys.executable, "-m", "mypy", "--follow-imports=skip", "use.py", *needed]
    said = subprocess.run(check, capture_output=True, text=True, cwd=tmp_path).stdout
    assert re.findall(r'use.py.* is "(?:builtins.)?(\w+)', said) == ["str", "list"], said


def test_a_list_of_models_is_a_chain_and_a_run_stays_with_the_one_that_answers():
    with ScriptedServer(Response({"error": "down"}, status=503), repeat=True) as down:
        agent = Agent(
            [down.model(retries=0), ScriptedModel(call("ping"), "end")], [tool(lambda: 1, name="ping")]
        )
        run = agent.run_sync("go")
    assert (run.output, len(down.requests), run.events[1].model) == ("end", 1, "scripted")
    with pytest.raises(ModelError, match="first second"):
        Agent([ScriptedModel(ModelError("first")), ScriptedModel(ModelError("second"))]).run_sync("go")


def test_cost_and_its_budget():
    model = ScriptedModel(
        lambda r: "end" if r.tool_choice == "none" else call("read", n=len(r.messages)), repeat=True
    )

    def read(n: int):
        return "x" * 8000

    with pytest.raises(UsageError, match="price of scripted is not known"):
        Agent(model, limits=Limits(cost=1))
    assert Agent(model, [read], max_steps=1).run_sync("go").cost is None
    model.spec = "openai:gpt-4o-mini"
    run = Agent(model, [read], limits=Limits(cost=0.001)).run_sync("go")
    assert run.limit == "the budget of $0.001"
    assert (
        run.cost
        == (run.usage.input_tokens * Decimal("0.15") + run.usage.output_tokens * Decimal("0.6")) / 10**6
    )
