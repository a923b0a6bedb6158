import pytest
from support import error_of, outcomes, results

from tukang import Agent, Context, Limits, ModelError, RunError, UsageError, tool
from tukang.messages import Assistant
from tukang.testing import ScriptedModel, ScriptedServer, call


@tool(risk="low")
def add(a: int, b: int) -> int:
    return a + b


@tool
def wipe():
    pytest.fail("It must not run.")


def test_a_run_over_http():
    with ScriptedServer(
        call("add", a=1, b=2), lambda r: f"It is {r.messages[-1].results[0].content}."
    ) as server:
        run = Agent(server.model(), [add], instructions="Be brief.").run_sync("1 + 2?")
    assert (run.status, run.output, run.pending) == ("done", "It is 3.", [])
    assert [event.type for event in run.events] == ["started", "reply", "call", "result", "reply", "finished"]
    assert run.usage.input_tokens > 0 and {event.run_id for event in run.events} == {run.id}


async def test_a_stream_is_the_same_run_with_text_between():
    with ScriptedServer(call("add", a=1, b=2), "It is three.") as server:
        stream = Agent(server.model(), [add]).stream("1 + 2?")
        events = [event async for event in stream]
    assert [event.text for event in events if event.type == "text"] == ["It", " is", " three."]
    assert [event for event in events if event.type not in ("text", "arguments")] == stream.run.events


def test_context_carries_deps_and_principal():
    def who(context: Context):
        return [context.deps, context.principal, sorted(context.roles), context.run_id]

    agent = Agent(ScriptedModel(call("who"), "end"), [who])
    run = agent.run_sync("go", deps=7, principal="p", roles=["r"], run_id="job")
    assert results(run)[0].content == '[7,"p",["r"],"job"]'


@pytest.mark.parametrize("name", ["ad", "__class__", "os.system", "", "read_result"])
def test_an_unknown_tool_is_a_result_with_a_hint(name):
    run = Agent(ScriptedModel(call(name), "end"), [add]).run_sync("go")
    assert run.output == "end" and "The tools: add." in error_of(results(run)[0])


@pytest.mark.parametrize("stop", ["cut", "refused"])
def test_no_call_of_a_broken_off_reply_runs_even_if_it_parses(stop):
    run = Agent(ScriptedModel(Assistant(calls=(call("wipe"),), stop=stop), "end"), [wipe]).run_sync("go")
    assert outcomes(run) == ["invalid"] and run.output == "end"


def test_missing_and_repeated_ids_get_unique_ones():
    calls = [call("add", a=n, b=0, id=each) for n, each in enumerate(["", "", "x", "x", "a b\n"])]
    run = Agent(ScriptedModel(calls, call("add", a=5, b=0, id="x"), "end"), [add]).run_sync("go")
    assert [result.content for result in results(run)] == list("012345")
    assert len({result.call_id for result in results(run)}) == 6


def test_calls_past_the_limit_of_a_reply_are_refused():
    model = ScriptedModel([call("add", a=n, b=0) for n in range(130)], "end")
    assert outcomes(Agent(model, [add]).run_sync("go")) == ["ok"] * 128 + ["invalid"] * 2


def until_told_to_stop(make_call):
    return ScriptedModel(
        lambda r: "my best" if r.tool_choice == "none" else make_call(len(r.messages)), repeat=True
    )


def test_the_step_limit_ends_in_an_answer():
    model = until_told_to_stop(lambda n: call("add", a=n, b=0))
    run = Agent(model, [add]).run_sync("go")
    assert (run.output, len(model.requests), run.limit) == ("my best", 21, "the limit of 20 steps")


@pytest.mark.parametrize("size", [1, 20_000])
def test_repeating_one_call_to_no_effect_ends_in_an_answer(size):
    same = tool(lambda: "x" * size, name="same")
    run = Agent(until_told_to_stop(lambda _: call("same")), [same]).run_sync("go")
    assert (run.output, len(results(run))) == ("my best", 4)


def test_polling_that_makes_progress_is_no_repeat():
    counter = iter(range(100))
    poll = tool(lambda: next(counter), name="poll")
    assert (
        len(results(Agent(until_told_to_stop(lambda _: call("poll")), [poll], max_steps=9).run_sync("go")))
        == 9
    )


def test_a_server_that_ignores_tools_off_is_sent_none_and_then_given_up_on():
    model = ScriptedModel(call("add", a=1, b=1), lambda _: call("wipe"), repeat=True)
    run = Agent(model, [add, wipe], max_steps=1).run_sync("go")
    assert [len(request.tools) for request in model.requests] == [2, 2, 0]
    assert outcomes(run) == ["ok", "invalid", "invalid"]
    with pytest.raises(RunError, match="kept calling tools after the limit of 1 steps"):
        _ = run.output


def test_tool_choice_none_is_enforced_here():
    with ScriptedServer(call("wipe"), "end") as server:
        run = Agent(server.model(), [wipe]).run_sync("go", tool_choice="none")
    assert server.requests[0]["tool_choice"] == "none" and "tools are off" in error_of(results(run)[0])


@pytest.mark.parametrize("choice", ["required", "add"])
def test_a_forced_choice_holds_until_it_is_obeyed(choice):
    model = ScriptedModel("no need", call("add", a="x"), call("add", a=1, b=1), "end")
    assert Agent(model, [add]).run_sync("go", tool_choice=choice).output == "end"
    assert [request.tool_choice for request in model.requests] == ["required"] * 3 + ["auto"]


def test_a_named_choice_refuses_other_tools():
    model = ScriptedModel([call("wipe"), call("add", a=1, b=1)], "end")
    assert outcomes(Agent(model, [add, wipe]).run_sync("go", tool_choice="add")) == ["invalid", "ok"]


@pytest.mark.parametrize(
    ("step", "choice", "cause"),
    [
        ("no", "required", "A tool must be called"),
        (" ", "auto", "empty"),
        (Assistant("The total is 15", stop="cut"), "auto", "cut off"),
        (Assistant("No.", stop="refused"), "auto", "refused"),
    ],
)
def test_an_unusable_answer_fails_the_run(step, choice, cause):
    run = Agent(ScriptedModel(step, repeat=True), [add]).run_sync("go", tool_choice=choice)
    assert run.status == "failed" and cause in run.error


def test_a_failed_run_gets_another_chance_on_resume():
    agent = Agent(ScriptedModel(Assistant("half", stop="cut"), "whole"))
    assert agent.resume_sync(agent.run_sync("go").id).output == "whole"


def test_an_unreachable_model_raises_an_error_that_carries_the_run():
    agent = Agent(ScriptedModel(call("add", a=1, b=2), ModelError("down"), "end"), [add])
    with pytest.raises(ModelError) as raised:
        agent.run_sync("go")
    assert (raised.value.run.status, raised.value.run.error) == ("failed", "down")
    run = agent.resume_sync(raised.value.run.id)
    assert run.output == "end" and outcomes(run) == ["ok"]


def test_after_continues_a_conversation_by_run_or_id():
    model = ScriptedModel(call("add", a=1, b=2, id="x"), "3", call("add", a=3, b=1, id="x"), "4", "bye")
    agent = Agent(model, [add])
    second = agent.run_sync("plus 1", after=agent.run_sync("1 + 2"))
    agent.run_sync("thanks", after=second.id)
    assert len(model.requests[-1].messages) == 9


def test_a_subscriber_that_raises_changes_nothing(caplog):
    assert Agent(ScriptedModel("end"), on_event=lambda event: 1 / 0).run_sync("go").output == "end"
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(
    "misuse",
    [
        lambda agent: agent.run_sync(""),
        lambda agent: agent.run_sync("go", tool_choice="nope"),
        lambda agent: agent.run_sync("go", runid="a"),
        lambda agent: agent.run_sync("go", run_id=""),
        lambda agent: agent.run_sync("go", principal=7),
        lambda agent: Limits(timeout=-1),
    ],
)
def test_wrong_usage_is_named(misuse):
    with pytest.raises(UsageError):
        misuse(Agent(ScriptedModel(), [add]))
