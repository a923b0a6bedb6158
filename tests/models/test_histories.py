"""What must hold across all the protocols."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tukang import Agent, Limits, tool
from tukang.errors import ModelError
from tukang.messages import Assistant, Call, Definition, Image, Request, Result, Results, User
from tukang.models import Local, Prompted
from tukang.models.transport.wire import readable
from tukang.runtime.admitting import admitted
from tukang.support.argument_text import well_formed
from tukang.testing import Response, ScriptedModel, ScriptedServer, call

PROTOCOLS = ("openai-chat", "openai-responses", "anthropic", "gemini")
IMAGE = Image.load(b"\x89PNG")
TOOLS = (Definition("math.add", "Add.", {"type": "object", "properties": {"n": {"type": "integer"}}}),)
THINKING = {
    "openai-chat": {
        "choices": [
            {"message": {"reasoning": "sealed", "tool_calls": [{"id": "a", "function": {"name": "f"}}]}}
        ]
    },
    "openai-responses": {
        "output": [
            {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "sealed"},
            {"type": "function_call", "id": "fc", "call_id": "a", "name": "f", "arguments": "{}"},
        ]
    },
    "anthropic": {
        "type": "message",
        "stop_reason": "tool_use",
        "content": [
            {"type": "thinking", "thinking": "", "signature": "sealed"},
            {"type": "tool_use", "id": "a", "name": "f", "input": {}},
        ],
    },
    "gemini": {
        "candidates": [
            {
                "finishReason": "STOP",
                "content": {"parts": [{"functionCall": {"name": "f"}, "thoughtSignature": "sealed"}]},
            }
        ]
    },
}

texts = st.sampled_from(["", " \n", "ok", '{"$ref":"#"}', "\ud83d"]) | st.text(max_size=5)
words = st.sampled_from(["", "a", "a.b", "a_b", "math.add", "9", "x" * 200]) | st.text(max_size=5)
images = st.sampled_from([(), (), (IMAGE,), (IMAGE, IMAGE)])
arguments = st.sampled_from(["", "{}", '{"n":1}', '{"n"', "[1]", '{"s":"\\ud83d"}'])
replies = st.sampled_from(PROTOCOLS) | st.builds(
    Assistant,
    texts,
    st.lists(st.builds(Call, words, words, arguments), max_size=3).map(tuple),
    st.sampled_from(["end", "cut", "refused"]),
)
prompts = st.builds(User, texts.map("Go {}".format), images)


@pytest.fixture(scope="module")
def providers():
    """A client of each protocol, and a reply with reasoning state that came from each."""
    steps = [Response(THINKING[protocol]) for protocol in PROTOCOLS]
    with ScriptedServer(*steps, "ok", repeat=True) as server, asyncio.Runner() as runner:
        models = {protocol: server.model(protocol, retries=0) for protocol in PROTOCOLS}
        thoughts = {
            name: runner.run(each.reply(Request([User("Hi")]))).message for name, each in models.items()
        }
        yield runner, models, thoughts


def draw_history(draw, thoughts):
    history, used = [draw(prompts)], set()
    for salt, reply in enumerate(draw(st.lists(replies, max_size=4))):
        said = thoughts[reply] if isinstance(reply, str) else reply
        message = replace(said, text=well_formed(said.text), calls=admitted(said.calls, Limits(), used, salt))
        used |= {each.id for each in message.calls}
        if message.calls or (message.text.strip() and message.stop == "end"):  # The loop keeps no other.
            history.append(message)
        if message.calls:
            results = [
                Result(c.id, c.name, draw(texts), draw(st.booleans()), draw(images)) for c in message.calls
            ]
            history.append(Results(tuple(results)))
        if not message.calls or draw(st.booleans()):
            history.append(draw(prompts))
    return history


@settings(max_examples=60)
@given(st.data())
def test_any_history_whole_or_cut_is_accepted_by_every_protocol(providers, data):
    runner, models, thoughts = providers
    history = draw_history(data.draw, thoughts)
    tools = data.draw(st.sampled_from([TOOLS, ()]))
    starts = [index for index, message in enumerate(history) if not isinstance(message, Results)]
    for messages in [history, *([User("A summary."), *history[start:]] for start in starts)]:
        for model in models.values():
            assert runner.run(model.reply(Request(messages, "Be brief.", tools))).message.text == "ok"


def test_a_conversation_goes_from_provider_to_provider_and_back():
    @tool(risk="low")
    def f() -> str:
        """Look."""
        return "looked"

    run = None
    steps = [step for protocol in PROTOCOLS for step in (Response(THINKING[protocol]), f"from {protocol}")]
    with ScriptedServer(*steps, "ok", repeat=True) as server:
        for protocol in PROTOCOLS * 2:
            run = Agent(server.model(protocol), [f]).run_sync("Go on.", after=run)
    assert run.output == "ok"
    for body in map(json.dumps, server.requests[-len(PROTOCOLS) :]):
        assert all(f"from {protocol}" in body for protocol in PROTOCOLS)
        assert (body.count("looked"), body.count("sealed")) == (len(PROTOCOLS), 1)


def seeing(prompt_images=()):
    results = Results((Result("a", "f", "seen", images=(IMAGE,)),))
    return Request([User("Hi", prompt_images), Assistant(calls=(call("f", id="a"),)), results])


async def test_prompted_passes_images_on_if_its_model_takes_them():
    inner = ScriptedModel("ok", "ok")
    await Prompted(inner).reply(seeing((IMAGE,)))
    inner.takes_images = False
    await Prompted(inner).reply(seeing())
    (prompt, _, result), (_, _, noted) = (request.messages for request in inner.requests)
    assert prompt.images == result.images == (IMAGE,)
    assert not noted.images and "image was left out" in noted.text


def test_the_local_model_refuses_a_prompts_image_and_is_told_of_a_results():
    with pytest.raises(ModelError, match="cannot see images"):
        readable(seeing((IMAGE,)).messages[0], Local())
    assert "image was left out" in readable(seeing().messages[2], Local()).results[0].content
