import json
from typing import Annotated

import anthropic
import pytest
from anthropic.types import Message
from anthropic.types.beta import message_create_params as beta
from anthropic.types.message_create_params import MessageCreateParams
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field
from replaying import check_type, exchanges, is_stream, payloads, replay
from support import outcomes, recordings

from tukang import Agent, Tool, Toolbox, tool
from tukang.errors import ModelError, UsageError
from tukang.messages import Assistant, Call, Definition, Image, Request, Result, Results, Usage, User
from tukang.models import Anthropic, resolve
from tukang.models.anthropic.format import definitions, read_reply, strict_obstacle
from tukang.testing import Response, ScriptedServer, call
from tukang.testing.anthropic import read_request

HI = [User("Hi")]
PICTURE = Image.load(b"\x89PNG....")
THOUGHT = {"type": "thinking", "thinking": "", "signature": "c2ln"}
REDACTED = {"type": "redacted_thinking", "data": "eA=="}
USE = {"type": "tool_use", "id": "toolu_1", "name": "double", "input": {"n": 2}}
STRING = {"type": "string"}
both_ways = pytest.mark.parametrize("on_text", [None, lambda text: None], ids=["whole", "streamed"])


@tool(risk="low")
def double(n: Annotated[int, Field(ge=0)]) -> int:
    """Doubles a number."""
    return 2 * n


def defined(name="t", required=None, **properties):
    required = list(properties) if required is None else required
    return Definition(name, "", {"type": "object", "properties": properties, "required": required})


def answer(*blocks, stop="end_turn", **usage):
    return Response({"content": list(blocks), "stop_reason": stop, "usage": usage})


def refusal(message):
    return Response({"error": {"type": "invalid_request_error", "message": message}}, status=400)


def streamed_call(*pieces):
    yield {"type": "content_block_start", "index": 0, "content_block": USE | {"input": {}}}
    for piece in pieces:
        delta = {"type": "input_json_delta", "partial_json": piece}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}


def sent(request, name="claude-sonnet-4-6", **options):
    """The body, once the SDK's types and the strict server have both accepted it."""
    body = json.loads(Anthropic(name, api_key="", **options).prepare(request, None).body)
    check_type(body, MessageCreateParams)
    read_request(body)
    return body


def recorded_blocks(exchange):
    """The content as the official SDK assembles it."""
    from anthropic.lib.streaming._messages import accumulate_event

    if not is_stream(exchange):
        return payloads(exchange)[0]["content"]
    snapshot, buffers = None, {}
    for event in payloads(exchange):
        if event["type"] != "ping":
            snapshot = accumulate_event(event=event, current_snapshot=snapshot, json_bufs=buffers)
    return [block.model_dump(mode="json", exclude_none=True, warnings=False) for block in snapshot.content]


@pytest.mark.parametrize("path", recordings("anthropic"))
async def test_recorded_traffic_replays(path):
    for exchange in exchanges(path):
        reply, following = await replay("anthropic", exchange)
        if exchange["status"] != 200:
            assert reply.kind == ("context_full" if "context-length" in path.name else "bad_request")
            continue
        blocks = recorded_blocks(exchange)
        calls = [(each.id, each.name, json.loads(each.arguments)) for each in reply.message.calls]
        assert calls == [(b["id"], b["name"], b["input"]) for b in blocks if b["type"] == "tool_use"]
        assert reply.message.stop == "end" and reply.usage.input_tokens and reply.usage.output_tokens
        if not reply.message.native:
            blocks = [{key: value for key, value in b.items() if key != "caller"} for b in blocks]
        assert following["messages"][1]["content"] == blocks
        check_type(following, MessageCreateParams)


@both_ways
async def test_a_reply_arrives(on_text):
    message = Assistant("Let me see.", (Call("toolu_1", "double", '{"n": 2}'),))
    with ScriptedServer(message) as server:
        assert (await server.model("anthropic").reply(Request(HI), on_text)).message == message
    check_type(server.requests[0], MessageCreateParams)


def test_thinking_and_unknown_blocks_go_back_with_the_id_that_the_loop_gave(tmp_path):
    blocks = [
        THOUGHT,
        {"type": "text", "text": "Hm."},
        {"type": "novel", "id": 7, "text": [1]},
        REDACTED,
        USE,
    ]
    with ScriptedServer(answer(*blocks), answer(*blocks), "done") as server:
        run = Agent(server.model("anthropic"), [double], journal=tmp_path / "runs.db").run_sync("go")
    assert outcomes(run) == ["ok", "ok"]
    _, first, _, second, results = server.requests[2]["messages"]
    assert first["content"] == blocks and second["content"][:-1] == blocks[:-1]
    assert second["content"][-1]["id"] == results["content"][0]["tool_use_id"] != "toolu_1"


def test_a_foreign_history_is_valid():
    foreign = Assistant(
        " ", (Call("a.b:1", "math.add", "{oops"),), origin="other", native={"blocks": [THOUGHT]}
    )
    failed = Results((Result("a.b:1", "math.add", "", is_error=True),))
    body = sent(Request([User("Summary"), User(""), foreign, failed, User("Go on")]))
    assert [block["type"] for block in body["messages"][2]["content"]] == ["tool_use"]


def test_images_travel_in_prompts_and_results():
    calls = Assistant(calls=(Call("a", "look", "{}"),))
    history = [User("See", (PICTURE,)), calls, Results((Result("a", "look", "", images=(PICTURE,)),))]
    assert read_request(sent(Request(history))).messages == history


def test_the_prefix_is_stable_and_marked_for_the_cache():
    model, request = Anthropic("m", api_key=""), Request([*HI], "Be brief.", (defined(),))
    first = model.prepare(request, None).body
    request.messages += [Assistant("Hello"), User("More")]
    assert model.prepare(request, None).body.startswith(first[:-2])
    body, marker = sent(request), {"type": "ephemeral"}
    assert body["cache_control"] == body["system"][0]["cache_control"] == marker
    assert sent(Request(HI, tools=request.tools))["tools"][-1]["cache_control"] == marker
    assert "cache_control" not in str(sent(request, settings={"cache_control": None}))


async def test_usage_includes_the_cache():
    counts = {"cache_read_input_tokens": 100, "cache_creation_input_tokens": 10}
    with ScriptedServer(answer(input_tokens=1, output_tokens=5, **counts)) as server:
        assert (await server.model("anthropic").reply(Request(HI))).usage == Usage(111, 5, 100, 10)


@pytest.mark.parametrize(
    ("properties", "required", "count"),
    [
        ({"a": STRING}, None, 20),
        ({"a": STRING, "b": STRING}, [], 12),
        ({"a": {"type": ["string", "null"]}}, None, 16),
    ],
)
def test_strict_tools_stay_within_the_caps(properties, required, count):
    tools = tuple(defined(f"t{n}", required, **properties) for n in range(30))
    listed = sent(Request(HI, tools=tools))["tools"]
    assert [each.get("strict", False) for each in listed] == [True] * count + [False] * (30 - count)
    assert "strict" not in str(sent(Request(HI, tools=tools), "claude-sonnet-4-20250514"))


def test_the_answer_is_native_and_shares_the_caps():
    output = defined("answer", [], **{f"p{n}": STRING for n in range(24)})
    request = Request(HI, tools=(defined("a", [], x=STRING), defined("b", x=STRING)), output=output)
    body = sent(request, settings={"output_config": {"effort": "low"}})
    assert body["output_config"].keys() == {"format", "effort"}
    assert [each.get("strict") for each in body["tools"]] == [None, True]
    assert "output_config" not in sent(Request(HI, output=defined(anything={"type": "object"})))


def test_a_root_union_is_flattened():
    schema = {
        "properties": {"id": STRING, "slug": STRING},
        "anyOf": [{"required": ["id"]}, {"required": ["slug"]}],
    }
    union = Definition("find", "", {"type": "object", **schema})
    loose, enforced = sent(Request(HI, tools=(union, defined())))["tools"]
    assert "anyOf" not in loose["input_schema"] and "strict" not in loose and enforced["strict"]
    assert strict_obstacle(union) and not strict_obstacle(defined())
    find = Tool.from_schema("find", "Finds.", union.parameters, lambda arguments: "found", risk="low")
    with ScriptedServer(call("find"), call("find", slug="a"), "done") as server:
        assert outcomes(Agent(server.model("anthropic"), [find]).run_sync("go")) == ["invalid", "ok"]


def test_a_bound_that_strict_mode_drops_is_checked_locally():
    with ScriptedServer(call("double", n=-1), "done") as server:
        run = Agent(server.model("anthropic"), [double]).run_sync("go")
    assert server.requests[0]["tools"][0]["strict"] and outcomes(run) == ["invalid"]


@given(st.text(max_size=80), st.text(max_size=80))
def test_any_name_and_key_map_back(name, key):
    tools = (Definition(name, "", {"type": "object", "properties": {key: STRING}, "required": [key]}),)
    [listed] = definitions(tools)
    written = {listed["input_schema"]["required"][0]: "x"}
    message = read_reply([USE | {"name": listed["name"], "input": written}], tools)
    assert (message.calls[0].name, json.loads(message.calls[0].arguments)) == (name, {key: "x"})
    body = sent(Request([*HI, message, Results((Result("toolu_1", name, "ok"),))], tools=tools))
    assert body["messages"][1]["content"][0]["input"] == written


@pytest.mark.parametrize(
    ("name", "options", "forced"),
    [
        ("claude-sonnet-4-6", {}, True),
        ("claude-opus-5", {}, True),
        ("claude-opus-5-5", {}, False),
        ("claude-fable-5-1", {}, False),
        ("claude-opus-5-5", {"rules": {"forced_choice": True}}, True),
        (
            "claude-sonnet-4-5",
            {"settings": {"thinking": {"type": "enabled", "budget_tokens": 30_000}}},
            False,
        ),
    ],
)
def test_a_choice_is_forced_only_where_accepted(name, options, forced):
    body = sent(Request(HI, "", (defined(),), "required", "t"), name, **options)
    assert body.get("tool_choice") == ({"type": "tool", "name": "t"} if forced else None)


async def test_stale_thinking_is_dropped_for_the_rest_of_the_run():
    stale = refusal("messages.1.content.0: The block is bound to a different conversation.")
    with ScriptedServer(stale, "a", "b", "c", stale, stale) as server:
        model, request = server.model("anthropic", headers={"anthropic-beta": "mine"}), Request(HI)
        for each in (request, request, Request(HI)):
            await model.reply(each)
        with pytest.raises(ModelError, match="different conversation"):
            await model.reply(Request(HI))
    assert ["thinking" in body for body in server.requests] == [False, True, True, False, False, True]
    betas = [headers["anthropic-beta"] for headers in server.headers[2:4]]
    assert betas == ["mine,thinking-binding-controls-2026-08-01", "mine"]
    check_type(server.requests[1], beta.MessageCreateParams)


@pytest.mark.parametrize(
    ("problem", "dropped"),
    [
        ("Schema is too complex for compilation.", "strict"),
        ("tool_choice: any is not supported", "tool_choice"),
    ],
)
async def test_what_the_server_refuses_is_given_up(problem, dropped):
    with ScriptedServer(refusal(problem), "ok") as server:
        await server.model("anthropic").reply(Request(HI, "", (defined(),), "required"))
    assert [dropped in str(body) for body in server.requests] == [True, False]


async def test_a_paused_turn_is_continued():
    begun = [
        {"type": "text", "text": "One. "},
        {"type": "server_tool_use", "id": "s", "name": "x", "input": {}},
    ]
    paused = answer(*begun, stop="pause_turn", output_tokens=1)
    with ScriptedServer(
        paused, answer({"type": "text", "text": "Two."}, output_tokens=2), paused, repeat=True
    ) as server:
        model = server.model("anthropic")
        reply = await model.reply(Request(HI))
        assert (await model.reply(Request(HI))).message.stop == "cut"
    assert server.requests[1]["messages"][-1] == {"role": "assistant", "content": begun}
    assert (reply.message.text, reply.message.stop, reply.usage.output_tokens) == ("One. Two.", "end", 3)
    assert reply.message.native == {"blocks": [*begun, {"type": "text", "text": "Two."}]}


@pytest.mark.parametrize(
    ("response", "stop"),
    [
        (answer(USE, stop="max_tokens"), "cut"),
        (answer(USE, stop="model_context_window_exceeded"), "cut"),
        (answer(USE, stop="schema_enforcement_failed"), "cut"),
        (answer(USE, stop="refusal"), "refused"),
        (Response.events(*streamed_call('{"n": 2}')), "cut"),
        (Response.events(*streamed_call(), {"type": "message_stop"}), "cut"),
    ],
)
async def test_an_unfinished_call_is_marked(response, stop):
    with ScriptedServer(response) as server:
        assert (await server.model("anthropic").reply(Request(HI))).message.stop == stop


async def test_streamed_thinking_is_assembled_and_unfinished_thinking_is_dropped():
    start = {"type": "content_block_start", "content_block": THOUGHT | {"signature": ""}}
    deltas = [{"thinking": "a"}, {"thinking": "b"}, {"signature": "s"}, {"type": "novel"}]
    events = [start, *({"type": "content_block_delta", "delta": each} for each in deltas)]
    events += [{"type": "content_block_stop"}, start | {"index": 1}, {"type": "message_stop"}]
    with ScriptedServer(Response.events(*events)) as server:
        reply = await server.model("anthropic").reply(Request(HI))
    assert reply.message.native == {"blocks": [{"type": "thinking", "thinking": "ab", "signature": "s"}]}


@pytest.mark.parametrize("written", ['{"n": 1, "n": 0.10000000000000000001}', r'{"n": "\ud83d"}'])
async def test_arguments_stay_as_written(written):
    whole = Response(json.dumps({"content": [USE]}).replace('{"n": 2}', written))
    stream = Response.events(*streamed_call(written.replace(r"\ud83d", "\ud83d")))
    with ScriptedServer(whole, stream) as server:
        for _ in range(2):
            assert (await server.model("anthropic").reply(Request(HI))).message.calls[0].arguments == written


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        (Response.events({"type": "error", "error": {"type": "overloaded_error"}}), "unavailable"),
        (Response({"choices": []}), "bad_reply"),
        *((ModelError("No.", kind), kind) for kind in ("quota", "context_full", "auth", "rate_limit")),
    ],
)
async def test_errors_are_classified(step, kind):
    with ScriptedServer(step) as server, pytest.raises(ModelError) as raised:
        await server.model("anthropic", retries=0).reply(Request(HI))
    assert raised.value.kind == kind


@pytest.mark.parametrize("variable", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
async def test_the_environment_gives_address_and_key(monkeypatch, variable):
    with ScriptedServer("ok", repeat=True) as server:
        monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.removesuffix("/v1"))
        monkeypatch.setenv(variable, "sk-ant-0123456789")
        await resolve("anthropic:m").reply(Request(HI))
        await Anthropic("m", settings={"temperature": 0}).reply(Request(HI))
    assert server.headers[0]["authorization"] == "Bearer sk-ant-0123456789"
    assert [each["anthropic-version"] for each in server.headers] == ["2026-10-21", "2023-06-01"]


def test_mistakes_are_named():
    with pytest.raises(UsageError, match="forced_choice"):
        Anthropic("m", rules={"force": True})
    with pytest.raises(UsageError, match="Anthropic"):
        read_reply({"choices": []}, ())


def test_toolbox_reads_the_sdks_objects():
    head = {"id": "m", "model": "m", "role": "assistant", "type": "message"}
    response = Message(**head, content=[THOUGHT, USE], usage={"input_tokens": 1, "output_tokens": 1})
    whole = response.model_dump(mode="json", by_alias=True, exclude_none=True)
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": [{"type": "text", "text": "4"}]}
    for message in (whole, whole["content"], {"role": "assistant", "content": whole["content"]}):
        assert Toolbox([double]).execute_sync(message, "anthropic") == [{"role": "user", "content": [result]}]


def test_the_official_sdk_reads_the_scripted_server():
    asked = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
    with (
        ScriptedServer(call("double", n=2), repeat=True) as server,
        anthropic.Anthropic(api_key="k", base_url=server.url.removesuffix("/v1")) as client,
        client.messages.stream(**asked) as stream,
    ):
        for message in (stream.get_final_message(), client.messages.create(**asked)):
            assert message.content[0].input == {"n": 2}
