import json

import pytest
from models.replaying import answered, check_type, exchanges, is_stream, payloads, replay
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming as ChatParams
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming as ChatStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming as ResponsesParams
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming as ResponsesStreaming
from support import recordings

from tukang.errors import ModelError
from tukang.messages import Assistant, Call, Definition, Image, Request, Result, Results, User
from tukang.testing import ScriptedServer


def expected_kind(path):
    return "context_full" if "context-length" in path.name else "bad_request"


def chat_calls(messages):
    calls = {}
    for message in messages:
        for number, call in enumerate(message.get("tool_calls") or ()):
            whole = calls.setdefault(call.get("index", number), ["", ""])
            whole[0] += call["function"].get("name") or ""
            whole[1] += call["function"].get("arguments") or ""
    return [tuple(each) for each in calls.values()]


@pytest.mark.parametrize("path", recordings("openai-chat"))
async def test_chat_completions(path):
    for exchange in exchanges(path):
        reply, following = await replay("openai-chat", exchange)
        values = payloads(exchange)
        if error := next((value["error"] for value in values if value.get("error")), None):
            if error.get("code") != "tool_use_failed":
                assert isinstance(reply, ModelError) and reply.kind == expected_kind(path)
            elif error["failed_generation"].startswith("{"):
                (call,), written = reply.message.calls, json.loads(error["failed_generation"])
                assert {"name": call.name, "arguments": json.loads(call.arguments)} == written
            else:
                assert reply.message.text == error["failed_generation"]
            continue
        key = "delta" if is_stream(exchange) else "message"
        messages = [choice.get(key) or {} for value in values for choice in value["choices"]]
        assert [(call.name, call.arguments) for call in reply.message.calls] == chat_calls(messages)
        assert reply.message.text == "".join(message.get("content") or "" for message in messages)
        assert reply.message.stop == "end" and reply.usage.input_tokens > 0
        check_chat_reasoning(messages, following["messages"][1])


def check_chat_reasoning(messages, echoed):
    details = [detail for message in messages for detail in message.get("reasoning_details") or ()]
    for name in ("text", "signature", "data") if details else ():
        sent, back = (
            "".join(d.get(name) or "" for d in each) for each in (details, echoed["reasoning_details"])
        )
        assert sent == back
    for name in () if details else ("reasoning", "reasoning_content"):
        assert echoed.get(name, "") == "".join(message.get(name) or "" for message in messages)
    assert echoed.get("extra_content") == messages[-1].get("extra_content")


@pytest.mark.parametrize("path", recordings("openai-responses"))
async def test_responses(path):
    for exchange in exchanges(path):
        reply, following = await replay("openai-responses", exchange)
        if exchange["status"] != 200:
            assert isinstance(reply, ModelError) and reply.kind == expected_kind(path)
            continue
        values = payloads(exchange)
        response = values[-1].get("response", values[-1])
        done = [value["item"] for value in values if value.get("type") == "response.output_item.done"]
        items = done or response["output"]
        calls = [Call(i["call_id"], i["name"], i["arguments"]) for i in items if i["type"] == "function_call"]
        texts = [part["text"] for item in items if item["type"] == "message" for part in item["content"]]
        assert (list(reply.message.calls), reply.message.text, reply.message.stop) == (
            calls,
            "".join(texts),
            "end",
        )
        assert reply.usage.total_tokens == response["usage"]["total_tokens"]
        for item, echoed in zip(items, following["input"][1 : len(items) + 1], strict=True):
            assert echoed["id"] == item["id"] if item["type"] == "function_call" else echoed == item
        check_type(following, ResponsesParams)


@pytest.mark.parametrize("choice", [("auto", None), ("none", None), ("required", None), ("required", "a.b")])
@pytest.mark.parametrize(
    ("protocol", "options", "types"),
    [
        ("openai-chat", {"preset": "openai"}, (ChatParams, ChatStreaming)),
        ("openai-responses", {}, (ResponsesParams, ResponsesStreaming)),
    ],
)
async def test_requests_fit_the_types_of_the_sdk(protocol, options, types, choice):
    image = Image.load(b"\x89PNG")
    closed = Definition("a.b", "Strict.", {"type": "object", "properties": {"n": {"type": "integer"}}})
    tools = (closed, Definition("open", "Not strict.", {"type": "object"}))
    history = [
        User("Hi", (image,)),
        *answered(Assistant("Looking.", (Call("a", "a.b", "{}"),))),
        Assistant(calls=(Call("b", "open", ""),)),
        Results((Result("b", "open", "seen", True, (image,)),)),
    ]
    with ScriptedServer("ok", "ok") as server:
        for on_text in (None, [].append):
            await server.model(protocol, **options).reply(
                Request(history, "Be brief.", tools, *choice, closed), on_text
            )
    for body, kind in zip(server.requests, types, strict=True):
        check_type(body, kind)
        assert json.dumps(body).count(image.base64) == 2 and '"json_schema"' in json.dumps(body)
        with pytest.raises(AssertionError, match="unknown"):
            check_type(body | {"invented": 1}, kind)
