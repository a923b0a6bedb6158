import json

import pytest
from openai import AsyncOpenAI, BadRequestError

from tukang.errors import ModelError
from tukang.messages import Assistant, Call, Request, Result, Results, User
from tukang.testing import ScriptedModel, ScriptedServer, ScriptError, call

HI = User("Hi")
ASKS = Assistant(calls=(Call("a", "f", "{}"),))
RESULT = Result("a", "f", "done")
ANSWERS = Results((RESULT,))


@pytest.fixture(params=["model", "server"])
def scripted(request):
    """Makes a model from steps: in process, or behind HTTP."""
    servers = []

    def over_http(*steps, **options):
        servers.append(ScriptedServer(*steps, **options).__enter__())
        return servers[-1].model(retries=0)

    yield ScriptedModel if request.param == "model" else over_http
    for server in servers:
        server.__exit__()


async def answer(model, *messages, on_text=None):
    return (await model.reply(Request(list(messages or [HI])), on_text)).message


def test_call():
    assert json.loads(call("f", {"id": 1}, name="x").arguments) == {"id": 1, "name": "x"}
    assert call("f", "{broken", id="") == Call("", "f", "{broken")
    assert call("f").id != call("f").id


async def test_steps_are_used_in_order(scripted):
    one, two = call("f", n=1), call("g")
    model = scripted(
        "text", one, [one, two], Assistant("half", stop="cut"), lambda asked: asked.messages[0].text
    )
    assert [await answer(model) for _ in range(5)] == [
        Assistant("text"),
        Assistant(calls=(one,)),
        Assistant(calls=(one, two)),
        Assistant("half", stop="cut"),
        Assistant("Hi"),
    ]
    with pytest.raises((ScriptError, ModelError), match="5 steps, but the model got request 6"):
        await answer(model)


async def test_the_last_step_can_repeat(scripted):
    model = scripted("a", "b", repeat=True)
    assert [(await answer(model)).text for _ in range(3)] == ["a", "b", "b"]


@pytest.mark.parametrize(
    "kind", ["auth", "quota", "rate_limit", "context_full", "bad_request", "unavailable"]
)
async def test_an_exception_is_raised(scripted, kind):
    with pytest.raises(ModelError, match="on purpose") as raised:
        await answer(scripted(ModelError("on purpose", kind)))
    assert raised.value.kind == kind


async def test_text_is_streamed_word_by_word(scripted):
    texts = []
    await answer(scripted("One two\n"), on_text=texts.append)
    assert texts == ["One", " two", "\n"]


@pytest.mark.parametrize(
    "history",
    [
        [HI, ASKS],
        [HI, ASKS, HI],
        [HI, ASKS, HI, ANSWERS],
        [HI, ANSWERS],
        [HI, ASKS, Results((RESULT, RESULT))],
        [HI, ASKS, ANSWERS, ASKS, ANSWERS],
        [HI, Assistant(), HI],
    ],
)
async def test_an_invalid_history_is_rejected_without_using_a_step(scripted, history):
    model = scripted("ok")
    with pytest.raises(ModelError, match="Invalid request") as raised:
        await answer(model, *history)
    assert raised.value.status == 400
    assert (await answer(model, HI, ASKS, ANSWERS)).text == "ok"


async def test_requests_are_snapshots():
    model, request = ScriptedModel("a"), Request([HI])
    await model.reply(request)
    request.messages.append(ASKS)
    assert model.requests[0].messages == [HI]


async def test_the_official_sdk_can_use_the_server():
    options = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    with ScriptedServer(call("f", n=1), "Two words") as server:
        async with AsyncOpenAI(base_url=server.url, api_key="unused") as client:
            create = client.chat.completions.create
            message = (await create(**options)).choices[0].message
            chunks = [chunk async for chunk in await create(**options, stream=True)]
            with pytest.raises(BadRequestError, match="no results"):
                await create(model="m", messages=[*options["messages"], message])
    assert message.tool_calls[0].function.arguments == '{"n": 1}'
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices) == "Two words"
