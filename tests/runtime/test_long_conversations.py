import asyncio
import itertools
import json
import re

import pictures
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import outcomes, results

from tukang import Agent, Image, Limits, ModelError, Policy, Tool, deny, tool
from tukang.core.state import State
from tukang.runtime.compaction import size
from tukang.runtime.run import Run
from tukang.testing import ScriptedModel, ScriptedServer, call


@tool(risk="low", untrusted=True)
async def read(chars: int, n: int = 0):
    return f"page {n} ".ljust(chars, "x")


def small_model(steps, window=8_000, summary="What happened."):
    """Takes the steps in turn, writes summaries, and refuses a request past its window."""
    steps = iter(steps)

    def step(request):
        if sum(map(size, request.messages)) > window * 4:
            return ModelError("too long", "context_full")
        return summary if request.instructions.startswith("Summarise") else next(steps)

    return ScriptedModel(step, repeat=True)


@pytest.mark.parametrize("known", [8_000, None])
@pytest.mark.parametrize("summary", ["What happened.", "", "long " * 5000], ids=["good", "empty", "long"])
def test_a_long_run_fits_a_small_context_and_the_journal_keeps_it_all(known, summary):
    model = small_model([*(call("read", chars=2000, n=n) for n in range(200)), "end"], summary=summary)
    run = Agent(model, [read], max_steps=500, limits=Limits(context_tokens=known)).run_sync("The task.")
    assert run.output == "end" and [len(result.content) for result in results(run)] == [2000] * 200
    compactions = [event for event in run.events if event.type == "compacted"]
    assert (
        not compactions[0].dropped and any(event.dropped for event in compactions) and len(compactions) < 70
    )
    assert model.requests[-1].messages[0].text.endswith("The task.")
    assert model.requests[-1].messages[-1].results[0].content == results(run)[-1].content
    assert Run(State(run.events)).messages == run.messages


def test_taint_outlives_the_summary_of_its_source():
    turns = [call("read", chars=100), *(["chat " * 500] * 30), call("write")]
    agent = Agent(
        small_model(turns), [read, tool(lambda: 1, name="write")], limits=Limits(context_tokens=8_000)
    )
    run = None
    for _ in range(31):
        run = agent.run_sync("more", after=run)
    assert "page" not in repr(run.messages) and "taint" in run.pending[0].rule


def test_a_result_that_was_shortened_to_fit_can_be_read_again():
    steps = [
        [call("read", chars=15_000, id=f"c{n}") for n in range(4)],
        call("read_result", {"id": "c0", "offset": 14_990}),
        "end",
    ]
    run = Agent(small_model(steps), [read], limits=Limits(context_tokens=8_000)).run_sync("go")
    assert results(run)[-1].content == "x" * 10


def test_a_prompt_that_cannot_fit_is_an_error():
    with pytest.raises(ModelError, match="too long"):
        Agent(small_model([])).run_sync("x" * 40_000)


@pytest.mark.parametrize("protocol", ["anthropic", "gemini", "openai-chat", "openai-responses"])
def test_a_turn_that_cannot_fit_is_an_error_and_the_conversation_can_go_on(protocol):
    steps = iter([call("read", chars=900), call("read", chars=1, note="x" * 40_000), "end"])

    def step(request):
        assert len(server.requests) < 20, "It compacts for ever."
        if sum(map(size, request.messages)) > 32_000:
            return ModelError("too long", "context_full")
        return "What happened." if request.instructions.startswith("Summarise") else next(steps)

    with ScriptedServer(step, repeat=True) as server:
        agent = Agent(server.model(protocol), [read])
        with pytest.raises(ModelError) as raised:
            agent.run_sync("go", run_id="first")
        assert raised.value.kind == "context_full"
        assert agent.run_sync("more", after="first").output == "end"


def test_a_long_request_keeps_its_text_and_images_and_is_not_summarised_each_time():
    picture, prompt = Image.load(pictures.picture()), "rule " * 3_000
    model = small_model([*(call("read", chars=400, n=n) for n in range(40)), "end"])
    agent = Agent(model, [read], max_steps=50, limits=Limits(context_tokens=8_000))
    first = agent.run_sync(prompt, images=[picture]).messages[0]
    assert first.text.startswith("A summary") and first.text.endswith(prompt) and first.images == (picture,)
    records = [each.messages[0].text for each in model.requests if each.instructions.startswith("Summarise")]
    assert max(record.count("rule") for record in records) < 500


def test_a_result_that_is_shortened_twice_says_where_it_really_stops():
    rows = json.dumps(list(range(10_000)))
    steps = [call("rows"), *(call("read", chars=6_000, n=n) for n in range(3)), "end"]
    tools = [read, tool(lambda: rows, name="rows", risk="low")]
    run = Agent(small_model(steps), tools, limits=Limits(context_tokens=8_000)).run_sync("go")
    stub = run.messages[2].results[0].content
    end, total = map(int, re.search(r"character (\d+) of (\d+)", stub).groups())
    assert len(stub) <= 500 and total == len(rows)
    assert json.loads(stub)["result"] == json.loads(rows[:end] + "]")


def test_the_id_of_a_summarised_result_is_not_given_to_another():
    steps = [call("read", chars=20_000, n=1, id="c"), *(["chat " * 500] * 15)]
    steps += [call("read", chars=20_000, n=2, id="c"), call("read_result", {"id": "c", "offset": 0}), "end"]
    agent, run = Agent(small_model(steps), [read], limits=Limits(context_tokens=8_000)), None
    for _ in range(16):
        run = agent.run_sync("more", after=run)
    assert results(run)[0].call_id != "c" and results(run)[1].content.startswith("page 1")


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.integers(0, 20_000), min_size=1, max_size=4), max_size=12),
    st.sampled_from([None, 3_000]),
)
def test_any_results_fit_in_a_valid_history(steps, known):
    numbers = itertools.count()
    script = [[call("read", chars=chars, n=next(numbers)) for chars in step] for step in steps]
    agent = Agent(small_model([*script, "end"], window=3_000), [read], limits=Limits(context_tokens=known))
    assert asyncio.run(agent.run("go")).output == "end"


def test_images_in_a_prompt_and_a_result_are_sent_and_stored(tmp_path):
    picture = Image.load(pictures.picture())
    model = ScriptedModel(call("look"), "end")
    agent = Agent(model, [tool(lambda: picture, name="look")], journal=tmp_path / "runs.db")
    sent = agent.load_sync(agent.run_sync("go", images=[picture.data]).id).messages
    assert (
        sent[0].images == sent[2].results[0].images == (picture,)
        and list(sent[:3]) == model.requests[1].messages
    )


def catalogue(count):
    def made(name, description):
        return Tool.from_schema(name, description, {}, lambda _: name, risk="low")

    return [
        *(made(f"filler_{n}", f"Does chore number {n}.") for n in range(count)),
        made("get_invoice", "Fetch an invoice."),
        made("delete_invoice", "Delete an invoice."),
    ]


@pytest.mark.parametrize(("count", "context"), [(200, None), (60, 2_000)])
def test_with_many_tools_the_model_searches_among_those_it_may_call(count, context):
    model = ScriptedModel(
        call("search_tools", query="invoice"), [call("get_invoice"), call("delete_invoice")], "end", "again"
    )
    agent = Agent(
        model, catalogue(count), policy=Policy(deny("delete_*")), limits=Limits(context_tokens=context)
    )
    run = agent.run_sync("go")
    agent.run_sync("more", after=run)
    offered = [[each.name for each in request.tools] for request in model.requests]
    assert offered == [["search_tools"], *[["search_tools", "get_invoice"]] * 3]
    assert list(json.loads(results(run)[0].content)["you_can_now_call"]) == ["get_invoice"]
    assert outcomes(run) == ["ok", "ok", "denied"]


def test_up_to_the_limit_all_tools_are_offered():
    model = ScriptedModel(call("search_tools", query="invoice"), "end")
    assert (
        outcomes(Agent(model, catalogue(126)).run_sync("go")) == ["invalid"]
        and len(model.requests[0].tools) == 128
    )
