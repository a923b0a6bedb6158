"""What a stream shows of a reply, and what is kept of one that is too large."""

import json

import msgspec
import pytest
from replaying import thinking_in

from tukang import Agent, Limits, tool
from tukang.errors import ModelError
from tukang.messages import Assistant, Reply
from tukang.models import Model, Prompted
from tukang.testing import Response, ScriptedModel, ScriptedServer, call

PROTOCOLS = ["openai-chat", "openai-responses", "anthropic", "gemini"]
THOUGHT = {"choices": [{"delta": {"reasoning": "Hm.", "reasoning_content": "Hm."}}]}
BEGUN = {"choices": [{"delta": {"tool_calls": [{"function": {"name": "note_pad", "arguments": '{"te'}}]}}]}
OVERLOADED = {"error": {"message": "Overloaded", "code": 503}}


@tool(name="notes.add", risk="low")
def note(text: str):
    return len(text)


@tool(risk="low")
def note_pad(text: str):
    return len(text)


async def seen(model, into=None):
    events = [] if into is None else into
    async for event in Agent(model, [note, note_pad]).stream("Go"):
        events.append(event)
    return events


def texts(events, kind):
    return [event.text for event in events if event.type == kind]


def check_arguments(events, names):
    written = {}
    for event in (each for each in events if each.type == "arguments"):
        written[event.index, event.tool] = written.get((event.index, event.tool), "") + event.text
    calls = next(each for each in events if each.type == "reply").message.calls
    assert [each.name for each in calls] == names
    assert written == {(index, each.name): each.arguments for index, each in enumerate(calls)}


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_pieces_join_to_the_arguments_under_the_agents_own_names(protocol):
    def both(request):
        return Assistant("Two notes.", tuple(call(each.name, text="é b c") for each in request.tools))

    with ScriptedServer(both, "Done.") as server:
        events = await seen(server.model(protocol))
    check_arguments(events, ["notes.add", "note_pad"])
    assert len(texts(events, "arguments")) == (2 if protocol == "gemini" else 8)


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: [model]])
async def test_a_scripted_model_streams_arguments(wrap):
    check_arguments(await seen(wrap(ScriptedModel(call("notes.add", text="a b"), "Done."))), ["notes.add"])


async def test_a_prompted_model_shows_its_thinking_and_each_call_once():
    text = '<tool_call>{"name": "note_pad", "arguments": {"text": "a"}}</tool_call>'
    said = {"choices": [{"delta": {"content": text}, "finish_reason": "stop"}]}
    with ScriptedServer(Response.events(THOUGHT, said), "Done.") as server:
        events = await seen(Prompted(server.model()))
    check_arguments(events, ["note_pad"])
    assert texts(events, "thinking") == [thinking_in(THOUGHT)]


async def test_pieces_that_come_before_the_name_wait_for_it():
    parts = [{"arguments": '{"text"'}, {"name": "note_pad", "arguments": ':"a'}, {"arguments": '"}'}]
    chunks = [{"choices": [{"delta": {"tool_calls": [{"index": 0, "function": each}]}}]} for each in parts]
    with ScriptedServer(
        Response.events(*chunks, {"choices": [{"finish_reason": "stop"}]}), "Done."
    ) as server:
        check_arguments(await seen(server.model()), ["note_pad"])


@pytest.mark.parametrize("again", [lambda s: s.model(), lambda s: [s.model(retries=0), s.model()]])
async def test_no_piece_is_sent_twice(again):
    said = {"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]}
    with ScriptedServer(Response.events(THOUGHT, OVERLOADED), Response.events(THOUGHT, said)) as server:
        events = await seen(again(server))
    assert (texts(events, "thinking"), texts(events, "text")) == (["Hm."], ["Done."])
    with ScriptedServer(Response.events(BEGUN, OVERLOADED), repeat=True) as server, pytest.raises(ModelError):
        await seen(again(server), events := [])
    assert (texts(events, "arguments"), len(server.requests)) == (['{"te'], 1)


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_an_oversize_call_is_kept_nowhere_and_the_history_is_accepted(protocol, streams):
    with ScriptedServer(call("note_pad", text="a" * 3_000_000 + "END"), "Done.") as server:
        agent = Agent(server.model(protocol), [note_pad])
        stored = (
            [each async for each in agent.stream("Go", run_id="r")]
            if streams
            else await agent.run("Go", run_id="r")
        )
        run = await agent.load("r")
    assert stored and run.output == "Done."
    assert [each.outcome for each in run.events if each.type == "result"] == ["invalid"]
    assert len(msgspec.json.encode(run.events)) < 20_000 and len(json.dumps(server.requests[1])) < 20_000


async def test_thinking_before_an_oversize_call_does_not_keep_it():
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    use = {"type": "tool_use", "id": "toolu_1", "name": "note_pad", "input": {"text": "a" * 3_000_000}}
    with ScriptedServer(Response({"content": [thinking, use], "stop_reason": "tool_use"}), "Done.") as server:
        run = await Agent(server.model("anthropic"), [note_pad]).run("Go")
    assert run.output == "Done." and server.requests[1]["messages"][1]["content"][0] == thinking
    assert len(msgspec.json.encode(run.events)) < 20_000


class Echo:
    __slots__ = ()
    name = "echo"

    async def reply(self, request, on_text=None):
        return Reply(Assistant(request.messages[-1].text))


def test_a_model_needs_only_a_name_and_a_reply():
    agent = Agent(model := Echo())
    assert agent.model is model and agent.replace(max_steps=2).model is model
    assert agent.run_sync("Halo").events[0].model == "echo"
    assert Agent([Prompted(model)]).run_sync("Halo").output == "Halo"


@pytest.mark.parametrize("base", [object, Model])
def test_what_else_a_model_declares_is_used(base):
    declared = {"name": "own", "spec": "openai:gpt-4o-mini", "context_tokens": 900, "reply": Echo.reply}
    model = type("Own", (base,), declared)()
    agent = Agent([model], limits=Limits(cost=1))
    assert agent.model.context_tokens == 900 and agent.run_sync("Halo").events[0].model == model.spec
