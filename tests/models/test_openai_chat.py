import json
import re

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tukang.errors import UsageError
from tukang.messages import Assistant, Call, Definition, Request, Result, Results, Usage, User
from tukang.models import OpenAIChat, wire_format
from tukang.models.openai.chat_format import ChatReader
from tukang.models.transport.wire import portable_name
from tukang.testing import Response, ScriptedServer, call

TOOLS = (Definition("math.add", "Add.", {"type": "object"}), Definition("math_add", "", {"type": "object"}))
DOTTED = portable_name("math.add")
chat = wire_format("openai-chat")


def body_of(request, on_text=None, model=None, **options):
    model = model or OpenAIChat("m", base_url="http://127.0.0.1:1/v1", **options)
    return json.loads(model.prepare(request, on_text).body)


def read(*events):
    reader = ChatReader({}, "origin", None)
    reader.read_events([json.dumps(event).encode() for event in events] + [b"[DONE]"])
    return reader.reply()


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def part(index, id, name, arguments):
    return delta(tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}])


def answered(*calls, **fields):
    results = tuple(Result(each.id, each.name, "done") for each in calls)
    return [User("Hi"), Assistant(calls=calls, **fields), Results(results)]


def test_a_request():
    request = Request(answered(Call("a", "math.add", '{"n":1,}')), "Be brief.", TOOLS)
    sent_call = {"id": "a", "type": "function", "function": {"name": DOTTED, "arguments": '{"n":1}'}}
    assert body_of(request, settings={"temperature": 0}) == {
        "model": "m",
        "temperature": 0,
        "tools": chat.definitions(TOOLS),
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": None, "tool_calls": [sent_call]},
            {"role": "tool", "tool_call_id": "a", "content": "done"},
        ],
    }


def test_tool_choice():
    hi = [User("Hi")]
    assert body_of(Request(hi, "", TOOLS, "none")).keys() >= {"tools", "tool_choice"}
    assert body_of(Request(hi, "", TOOLS, "required"))["tool_choice"] == "required"
    assert (
        body_of(Request(hi, "", TOOLS, "required", "math.add"))["tool_choice"]["function"]["name"] == DOTTED
    )
    without_tools = body_of(Request(hi, "", (), "none"), settings={"parallel_tool_calls": False})
    assert without_tools.keys() == {"model", "messages"}


def test_a_stream_asks_for_usage_unless_told_not_to():
    request = Request([User("Hi")])
    assert body_of(request, print)["stream_options"] == {"include_usage": True}
    assert "stream_options" not in body_of(request, print, settings={"stream_options": None})


def test_a_query_in_the_base_url_is_kept():
    model = OpenAIChat("m", base_url="http://127.0.0.1:1/d/x/?api-version=1")
    url = model.prepare(Request([User("Hi")]), None).url
    assert url.path_qs == "/d/x/chat/completions?api-version=1"


def test_the_cache_follows_a_history_that_grows_or_is_replaced():
    model = OpenAIChat("m", base_url="http://127.0.0.1:1/v1")
    request = Request([User("a")])

    def sent():
        return "".join(turn["content"] for turn in body_of(request, model=model)["messages"])

    assert sent() == "a"
    request.messages.extend([Assistant("b"), User("c")])
    assert sent() == "abc"
    request.messages = [User("x"), Assistant("y"), User("z")]
    assert sent() == "xyz"


@given(st.lists(st.text(max_size=128), unique=True, max_size=5))
def test_any_names_become_valid_and_distinct_and_map_back(names):
    tools = tuple(Definition(name, "", {}) for name in names)
    sent = [tool["function"]["name"] for tool in chat.definitions(tools)]
    assert all(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII) for name in sent)
    message = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": name}} for name in sent]}
    assert [each.name for each in chat.read_reply(message, tools).calls] == names


async def test_a_foreign_id_is_shortened_alike_in_call_and_result():
    history = answered(Call("fc_" + "a" * 50, "f", "{}"), Call("fc_" + "a" * 51, "f", "{}"))
    with ScriptedServer("ok", "ok") as server:
        await server.model().reply(Request(history))
        await server.model().reply(Request(history))
    assert server.requests[0] == server.requests[1]
    assert re.fullmatch("[A-Za-z0-9]{9}", server.requests[0]["messages"][2]["tool_call_id"])


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("stop", ["end", "cut", "refused"])
async def test_a_reply_arrives_as_it_was_sent(streamed, stop):
    texts = []
    sent = Assistant("Dua hal: é 🙂", (call(DOTTED, a=1, b="x y"), call("math_add")), stop)
    with ScriptedServer(sent) as server:
        reply = await server.model().reply(
            Request([User("Hi")], "", TOOLS), texts.append if streamed else None
        )
    first = msgspec.structs.replace(sent.calls[0], name="math.add")
    assert reply.message == Assistant(sent.text, (first, sent.calls[1]), stop)
    assert reply.usage.output_tokens > 0
    assert len(texts) == (4 if streamed else 0)


async def test_the_content_type_decides_how_a_reply_is_read():
    texts = []
    plain = Response({"choices": [{"message": {"content": "plain"}}]})
    with ScriptedServer(plain, Response.events(delta(content="streamed"), "ping", "[DONE]")) as server:
        await server.model().reply(Request([User("Hi")]), texts.append)
        assert (await server.model().reply(Request([User("Hi")]))).message.text == "streamed"
    assert texts == ["plain"]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([(0, "a", "f", '{"n"'), (1, "b", "f", "{}"), (0, None, None, ":1}")], ['{"n":1}', "{}"]),
        ([(0, "a", "f", '{"n"'), (0, "b", "f", "{}"), (0, "a", None, ":1}")], ['{"n":1}', "{}"]),
        ([(0, "a", "f", ""), (0, "a", "f", '{"n":'), (0, "a", "f", "{}"), (0, "a", "f", "}")], ['{"n":{}}']),
        ([(0, "a", "f", "{}"), (0, "a", "f", "")], ["{}"]),
        ([(0, "a", "f", '{"n"'), (None, "", "", ":1}"), (0, None, None, None)], ['{"n":1}']),
        ([(None, "", "f", '{"n":1}'), (None, "", "f", '{"n":2}')], ['{"n":1}', '{"n":2}']),
        ([(0, "a", "f", '{"n":1}'), (0, "a", "f", '{"n":2}')], ['{"n":1}', '{"n":2}']),
        ([(0, "a", "f", '{"n":1}'), (1, "a", "f", '{"n":1}')], ['{"n":1}', '{"n":1}']),
        ([(0, None, "f", ""), (0, None, "g", "")], ["", ""]),
    ],
)
def test_fragments_are_joined_into_the_right_calls(parts, expected):
    assert [each.arguments for each in read(*(part(*each) for each in parts)).message.calls] == expected


@given(st.lists(st.lists(st.text(max_size=4), max_size=4), max_size=4), st.booleans())
def test_any_fragments_of_any_calls_are_joined(calls, one_index):
    events = []
    for number, fragments in enumerate(calls):
        index = 0 if one_index else number
        events += [part(index, f"c{number}", "f", ""), *(part(index, None, None, text) for text in fragments)]
    expected = tuple(Call(f"c{number}", "f", "".join(fragments)) for number, fragments in enumerate(calls))
    assert read(*events).message.calls == expected


def test_usage_is_replaced_and_found_where_each_server_puts_it():
    counts = {"prompt_tokens": 9, "completion_tokens": 2}
    running = {"usage": {"prompt_tokens": 9, "completion_tokens": 1}}
    cached = {"usage": {**counts, "prompt_tokens_details": {"cached_tokens": 4}}}
    assert read(running, cached, {"usage": None}).usage == Usage(9, 2, 4)
    assert read({"usage": {**counts, "prompt_cache_hit_tokens": 4}}).usage == Usage(9, 2, 4)
    assert read({"x_groq": {"usage": counts}}).usage == Usage(9, 2)


def test_content_parts_and_refusals():
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Hi"}]
    assert read(delta(content=parts)).message.text == "Hi"
    assert read(delta(refusal="No.")).message == Assistant("No.", stop="refused")


@pytest.mark.parametrize(
    ("deltas", "echoed"),
    [
        ([{"reasoning_content": "a"}, {"reasoning_content": "b"}], {"reasoning_content": "ab"}),
        ([{"reasoning_content": ""}], {"reasoning_content": ""}),
        ([{"reasoning": "a"}], {"reasoning": "a"}),
        ([{"extra_content": {"google": "s"}}], {"extra_content": {"google": "s"}}),
        (
            [
                {"reasoning": "a", "reasoning_details": [{"index": 0, "text": "a", "signature": ""}]},
                {"reasoning": "b", "reasoning_details": [{"index": 0, "text": "b"}]},
                {"reasoning_details": [{"index": 0, "signature": "s"}, {"index": 1, "data": "d"}]},
            ],
            {"reasoning_details": [{"index": 0, "text": "ab", "signature": "s"}, {"index": 1, "data": "d"}]},
        ),
    ],
)
async def test_reasoning_goes_back_to_its_origin_alone(deltas, echoed):
    signed = delta(tool_calls=[{"id": "a", "function": {"name": "f"}, "extra_content": {"signature": "c"}}])
    stream = Response.events(*(delta(**each) for each in deltas), signed, "[DONE]")
    with ScriptedServer(stream, "ok", "ok") as server, ScriptedServer("ok") as elsewhere:
        message = (await server.model().reply(Request([User("Hi")]))).message
        stored = msgspec.json.decode(msgspec.json.encode(message), type=Assistant)
        request = Request(answered(*stored.calls, origin=stored.origin, native=stored.native))
        for model in (server.model(), server.model(name="other"), elsewhere.model()):
            await model.reply(request)
    back, *others = (body["messages"][1] for body in server.requests[1:] + elsewhere.requests)
    assert back["tool_calls"][0].pop("extra_content") == {"signature": "c"}
    assert others[0].keys() == {"role", "content", "tool_calls"}
    assert back == others[0] | echoed == others[1] | echoed


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ('{"name": "f", "arguments": {"n": 1}}', Assistant(calls=(Call("", "f", '{"n": 1}'),))),
        ('{"name": "f", "arguments": {"n": 1}', Assistant(calls=(Call("", "f", '{"n": 1'),))),
        ('<function=f>{"n": 1}</function>', Assistant(calls=(Call("", "f", '{"n": 1}'),))),
        ('{"nam', Assistant(calls=(Call("", "", '{"nam'),))),
        ("maybe", Assistant("maybe")),
    ],
)
async def test_a_call_that_groq_rejects_comes_back_as_the_model_wrote_it(streamed, written, expected):
    error = {"error": {"code": "tool_use_failed", "failed_generation": written}}
    with ScriptedServer(Response.events(error) if streamed else Response(error, status=400)) as server:
        assert (await server.model().reply(Request([User("Hi")]))).message == expected


def test_half_a_surrogate_pair_is_replaced_in_text_and_kept_visible_in_arguments():
    assert read(delta(content="a\ud83d \\ud83d 🙂")).message.text == "a\ufffd \\ud83d 🙂"
    halves = read(part(0, "a", "f", '{"s":"\ud83d'), part(0, None, None, '\ude42"}')).message.calls[0]
    assert json.loads(halves.arguments) == {"s": "🙂"}
    assert body_of(Request([User("a\udc80")]))["messages"][0]["content"] == "a\ufffd"


def test_a_users_own_loop_can_pass_a_message_a_choice_or_a_completion():
    message = {
        "role": "assistant",
        "tool_calls": [{"id": "a", "function": {"name": DOTTED, "arguments": "{}"}}],
    }
    choice = {"message": message, "finish_reason": "length"}
    calls = (Call("a", "math.add", "{}"),)
    assert chat.read_reply(message, TOOLS) == Assistant(calls=calls)
    assert chat.read_reply(choice, TOOLS) == Assistant(calls=calls, stop="cut")
    assert chat.read_reply({"choices": [choice]}, TOOLS) == Assistant(calls=calls, stop="cut")
    answers = chat.result_messages(calls, [Result("renamed", "math.add", "3")])
    assert answers == [{"role": "tool", "tool_call_id": "a", "content": "3"}]


@pytest.mark.parametrize("message", ["text", {}, {"choices": []}, {"role": "assistant", "tool_calls": 3}])
def test_anything_else_is_a_usage_error(message):
    with pytest.raises(UsageError, match="Chat Completions"):
        chat.read_reply(message, TOOLS)
