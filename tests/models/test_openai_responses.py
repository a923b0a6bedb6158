import json
from dataclasses import dataclass

import pytest
from models.replaying import answered
from openai.types.chat import ChatCompletion
from openai.types.responses import Response as SdkResponse

from tukang import Agent, Toolbox, tool
from tukang.errors import ModelError, UsageError
from tukang.messages import Assistant, Call, Definition, Reply, Request, Usage, User
from tukang.models import resolve, wire_format
from tukang.testing import Response, ScriptedServer, call, openai_chat, openai_responses

PROTOCOL = "openai-responses"
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "find", "arguments": '{"q":"x"}'}


@tool(risk="low")
def find(q: str, limit: int = 5) -> str:
    """Find things."""
    return f"{q} {limit}"


async def reply_to(step, on_text=None):
    with ScriptedServer(step) as server:
        return await server.model(PROTOCOL, retries=0).reply(Request([User("Hi")]), on_text)


def test_the_spec_names_it_and_nothing_is_stored(monkeypatch):
    with ScriptedServer(call("find", q="x", limit=None), "ok") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert resolve("openai:m").spec == "openai:m"
        assert Agent("openai:m", [find], instructions="Be brief.").run_sync("Hi").output == "ok"
    first, second = server.requests
    assert first["store"] is False and first["tools"][0]["strict"] is True
    assert second["input"][:2] == first["input"] and second["input"][-1]["output"] == "x 5"


@dataclass
class Order:
    item: str
    count: int = 1


@pytest.mark.parametrize(("protocol", "options"), [(PROTOCOL, {}), ("openai-chat", {"preset": "azure"})])
def test_a_typed_answer_is_asked_for_natively(protocol, options):
    def answer(request):
        assert request.output.parameters["required"] == ["item", "count"]
        return '{"item":"nail","count":null}'

    with ScriptedServer(answer) as server:
        run = Agent(server.model(protocol, **options), [find]).run_sync("Hi", output=Order)
    assert run.output == Order("nail", 1)


def test_strict_is_always_stated():
    (sent,) = wire_format(PROTOCOL).definitions((Definition("f", "", {"type": "object"}),))
    assert sent["strict"] is False


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("stop", ["end", "cut", "refused"])
async def test_a_reply_arrives_as_it_was_sent(streamed, stop):
    texts, sent = [], Assistant("Dua hal: é 🙂", (call("f", a="x y"), call("g")), stop)
    message = (await reply_to(sent, texts.append if streamed else None)).message
    assert (message.text, message.calls, message.stop) == (sent.text, sent.calls, stop)
    assert len(texts) == (4 if streamed else 0)


@pytest.mark.parametrize("last", ["added", "done"])
async def test_a_stream_that_breaks_off_is_cut_and_its_reasoning_dropped(last):
    events = [("done", THOUGHT), (last, CALL)]
    stream = Response.events(
        *({"type": f"response.output_item.{kind}", "item": item} for kind, item in events)
    )
    assert (await reply_to(stream)).message == Assistant(calls=(Call("a", "find", '{"q":"x"}'),), stop="cut")


@pytest.mark.parametrize(
    ("event", "kind"),
    [
        ({"type": "error", "code": "rate_limit_exceeded", "message": "Slow down."}, "rate_limit"),
        ({"type": "error", "error": {"code": "insufficient_quota"}}, "quota"),
        (
            {"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}},
            "context_full",
        ),
        ({"type": "response.failed", "response": {"error": {"code": "invalid_prompt"}}}, "bad_request"),
        ({"type": "response.failed"}, "unavailable"),
        ({"type": "response.created"}, "unavailable"),
    ],
)
async def test_errors_in_a_stream(event, kind):
    with pytest.raises(ModelError) as raised:
        await reply_to(Response.events(event))
    assert raised.value.kind == kind


async def test_usage_and_arguments_that_arrive_as_an_object():
    item = '{"type":"function_call","call_id":"a","name":"f","arguments":{"n":0.10,"n":2}}'
    usage = {
        "input_tokens": 9,
        "output_tokens": 2,
        "input_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 3},
    }
    reply = await reply_to(Response(f'{{"output":[{item}],"usage":{json.dumps(usage)}}}'))
    assert (reply.message.calls[0].arguments, reply.usage) == ('{"n":0.10,"n":2}', Usage(9, 2, 4, 3))


def test_reasoning_survives_the_journal_and_a_replaced_id(tmp_path):
    step = Response({"output": [THOUGHT, CALL]})
    asking = tool(risk="critical")(find.function)
    with ScriptedServer(step, step, "ok") as server:
        run = Agent(server.model(PROTOCOL), [asking], journal=tmp_path / "runs.db").run_sync("Hi")
        while run.status == "paused":
            agent = Agent(server.model(PROTOCOL), [asking], journal=tmp_path / "runs.db")
            run = agent.resume_sync(run.id, approve=[run.pending[0].id])
    _, thought, first, _, again, second, result = server.requests[-1]["input"]
    assert thought == again == THOUGHT and first == CALL
    assert second["call_id"] == result["call_id"] != "a"


@pytest.mark.parametrize(
    ("output", "name"),
    [
        ([THOUGHT, CALL], "other"),
        ([CALL, THOUGHT], "scripted"),
        ([THOUGHT | {"encrypted_content": None}, CALL], "scripted"),
    ],
)
async def test_reasoning_that_would_be_rejected_is_not_sent(output, name):
    with ScriptedServer(Response({"output": output}), "ok") as server:
        reply = await server.model(PROTOCOL).reply(Request([User("Hi")]))
        await server.model(PROTOCOL, name=name).reply(Request([User("Hi"), *answered(reply.message)]))
    assert [item["type"] for item in server.requests[1]["input"][1:]] == [
        "function_call",
        "function_call_output",
    ]


def test_a_toolbox_takes_the_objects_of_the_sdk():
    reply = Reply(Assistant("Looking.", (Call("a", "find", '{"q":"x","limit":null}'),)))
    response = SdkResponse.model_validate(openai_responses.whole(reply))
    for given in (response, response.output, response.output[1]):
        answer = {"type": "function_call_output", "call_id": "a", "output": "x 5"}
        assert Toolbox([find]).execute_sync(given, PROTOCOL) == [answer]
    completion = ChatCompletion.model_validate(openai_chat.whole(reply))
    for given in (completion, completion.choices[0].message):
        assert Toolbox([find]).execute_sync(given, "openai-chat")[0]["content"] == "x 5"


@pytest.mark.parametrize("message", ["text", {}, [3], {"role": "assistant"}, {"output": 3}])
def test_anything_else_is_a_usage_error(message):
    with pytest.raises(UsageError, match="Responses"):
        wire_format(PROTOCOL).read_reply(message, ())
