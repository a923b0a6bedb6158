import re

import pytest
from support import error_of, results

from tukang import Agent, Limits, ModelError, tool
from tukang.testing import ScriptedModel, call
from tukang.toolkit import summarize

PAGE = "".join(f"fact{n} {'filler ' * 1000}\n" for n in range(50))


def agent_for(arguments, window=None, **options):
    """Its model summarises by keeping the facts, and refuses a text past its window."""
    steps = iter([call("fetch", id="page"), call("summarize", arguments), "end"])

    def step(request):
        if not request.instructions.startswith("Summarise"):
            return next(steps)
        text = request.messages[0].text
        if window and len(text) > window:
            return ModelError("too long", "context_full")
        return " ".join(re.findall(r"fact\d+", text)) or "nothing"

    return Agent(ScriptedModel(step, repeat=True), [tool(lambda: PAGE, name="fetch"), summarize], **options)


@pytest.mark.parametrize(
    "arguments", [{}, {"result_id": "page"}, {"result_id": "fetch"}, {"text": PAGE}], ids=range(4)
)
@pytest.mark.parametrize("window", [None, 9_000])
def test_all_of_a_long_result_is_summarised_and_counted(arguments, window):
    run = agent_for(arguments, window).run_sync("go")
    assert results(run)[1].content == " ".join(f"fact{n}" for n in range(50))
    consulted = sum(event.usage.input_tokens for event in run.events if event.type == "consulted")
    replied = sum(event.usage.input_tokens for event in run.events if event.type == "reply")
    assert consulted > len(PAGE) / 4 and run.usage.input_tokens == consulted + replied


def test_it_stops_at_the_token_budget():
    run = agent_for({}, limits=Limits(tokens=20_000)).run_sync("go")
    assert "budget of 20000 tokens" in error_of(results(run)[1])


def test_an_unknown_reference_is_named():
    assert "No result 'nope'" in error_of(results(agent_for({"result_id": "nope"}).run_sync("go"))[1])
