"""Shapes that the providers' SDKs describe, and that recordings seldom hold."""

import json

import pytest

from tukang import ModelError
from tukang.messages import Request, Usage, User
from tukang.testing import Response, ScriptedServer


async def exchanged(protocol, *responses):
    """The reply, and the bodies of the requests: the last one sends the reply back."""
    with ScriptedServer(*responses) as server:
        model = server.model(protocol, retries=0)
        reply = await model.reply(Request([User("a")]))
    again = model.prepare(Request([User("a"), reply.message, User("b")]), None).body
    return reply, [*server.requests, json.loads(again)]


async def test_anthropics_compaction_goes_back_and_is_counted():
    summary = {"content": "So far", "encrypted_content": "e"}
    passes = [{"type": "compaction", "input_tokens": 900}, {"type": "message", "input_tokens": 10}]
    stream = Response.events(
        {"type": "content_block_start", "content_block": {"type": "compaction", "content": None}},
        {"type": "content_block_delta", "delta": {"type": "compaction_delta", **summary}},
        {"type": "content_block_stop"},
        {"type": "message_delta", "usage": {"input_tokens": 10, "iterations": passes}},
        {"type": "message_stop"},
    )
    reply, sent = await exchanged("anthropic", stream)
    assert sent[-1]["messages"][1]["content"] == [{"type": "compaction", **summary}]
    assert (reply.usage, reply.message.tainted_by) == (Usage(910), "")


async def test_a_whole_message_is_read_beside_a_delta_with_its_thinking_and_cache_writes():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}
    content = [thought, {"type": "text", "text": "ok"}]
    usage = {"prompt_tokens": 9, "prompt_tokens_details": {"cache_write_tokens": 8}}
    body = {"choices": [{"message": {"content": content}, "delta": {"content": ""}}], "usage": usage}
    reply, sent = await exchanged("openai-chat", Response(body))
    assert (reply.message.text, reply.usage) == ("ok", Usage(9, 0, 0, 8))
    assert sent[-1]["messages"][1]["content"] == content


async def test_commentary_goes_back_but_is_no_part_of_the_answer():
    said = [
        {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": phase}]}
        for phase in ("commentary", "final_answer")
    ]
    reply, sent = await exchanged("openai-responses", Response({"status": "completed", "output": said}))
    assert (reply.message.text, sent[-1]["input"][1:3]) == ("final_answer", said)


@pytest.mark.parametrize(("hops", "stop"), [(2, "end"), (11, "cut")])
async def test_gemini_is_continued_up_to_a_limit(hops, stop):
    def part(reason, **more):
        candidate = {"content": {"parts": [{"text": "x"}]}, "finishReason": reason, **more}
        return Response({"candidates": [candidate], "usageMetadata": {"promptTokenCount": 1}})

    steps = [part("CONTINUATION", continuationToken=f"t{n}") for n in range(hops)]
    reply, sent = await exchanged("gemini", *steps, part("STOP"))
    count = min(hops + 1, 11)
    assert (reply.message.text, reply.message.stop, reply.usage) == ("x" * count, stop, Usage(count))
    assert sent[2]["continuationToken"] == "t1" and "continuationToken" not in json.dumps(sent[-1])


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (200, {"code": "image_too_large"}, "bad_request"),
        (200, {"code": "bio_policy"}, "bad_request"),
        (200, {"code": "server_error"}, "unavailable"),
        (200, {"type": "billing_error"}, "quota"),
        (200, {"type": "permission_error"}, "auth"),
        (400, {"type": "too_many_prompt_tokens"}, "context_full"),
        (413, {}, "context_full"),
    ],
)
async def test_each_error_gets_its_kind(status, error, kind):
    with pytest.raises(ModelError) as caught:
        await exchanged("openai-responses", Response({"error": {"message": "No.", **error}}, status=status))
    assert caught.value.kind == kind
