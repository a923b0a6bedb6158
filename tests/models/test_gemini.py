import json

import pytest
from google.genai import types
from replaying import exchanges, payloads, replay
from support import error_of, outcomes, recordings, results

from tukang import Agent, Toolbox, tool
from tukang.errors import ModelError, UsageError
from tukang.messages import Assistant, Call, Definition, Image, Request, Result, Results, Usage, User
from tukang.models import Gemini, resolve
from tukang.models.gemini.format import definitions, read_reply
from tukang.models.transport.failures import classify
from tukang.testing import Response, ScriptedServer, call

PNG = Image("image/png", b"\x89PNG-")
SKIP = "skip_thought_signature_validator"
TOOLS = (Definition("math.add", "Adds.", {"type": "object", "properties": {"a": {"type": "integer"}}}),)
HI = [User("Hi")]


@tool(risk="low")
def double(the_number: int) -> int:
    """Doubles a number."""
    return 2 * the_number


def doubling(number, **more):
    return {"functionCall": {"name": "double", "args": {"the_number": number}, **more}}


def response(*parts, reason="STOP", **more):
    content = {"role": "model", "parts": list(parts)}
    return {"candidates": [{"content": content, "finishReason": reason, **more}]}


def check_with_sdk(body):
    """The SDK's models forbid unknown keys."""
    kinds = {
        "contents": types.Content,
        "systemInstruction": types.Content,
        "tools": types.Tool,
        "toolConfig": types.ToolConfig,
        "generationConfig": types.GenerationConfig,
    }
    for key, value in body.items():
        for item in value if isinstance(value, list) else [value]:
            kinds[key].model_validate_json(json.dumps(item))
    return body


def sent(request, name="gemini-3-flash", **options):
    return check_with_sdk(json.loads(Gemini(name, **options).prepare(request, None).body))


def run(*steps):
    with ScriptedServer(*steps) as server:
        done = Agent(server.model("gemini"), [double]).run_sync("Go")
    return done, [check_with_sdk(body) for body in server.requests]


async def ask(step, on_text=None):
    with ScriptedServer(step) as server:
        return await server.model("gemini", retries=0).reply(Request(HI), on_text)


@pytest.mark.parametrize("path", recordings("gemini"))
async def test_recorded_traffic(path):
    for exchange in exchanges(path):
        reply, following = await replay("gemini", exchange)
        if exchange["status"] != 200:
            kind = "auth" if "auth" in path.name else "context_full"
            assert reply.kind == ("rate_limit" if exchange["status"] == 429 else kind)
            continue
        chunks = payloads(exchange)
        parts = [part for chunk in chunks for part in chunk["candidates"][0]["content"]["parts"]]
        made = [part["functionCall"] for part in parts if "functionCall" in part]
        assert [(c.id, c.name, json.loads(c.arguments)) for c in reply.message.calls] == [
            (c.get("id", ""), c["name"], c["args"]) for c in made
        ]
        assert reply.message.text == "".join(part.get("text", "") for part in parts)
        assert reply.message.stop == "end"
        assert reply.usage.total_tokens == chunks[-1]["usageMetadata"]["totalTokenCount"]
        echoed = check_with_sdk(following)["contents"][1]["parts"]
        assert [part["functionCall"] for part in echoed if "functionCall" in part] == made
        assert [p for p in echoed if p.get("thoughtSignature", SKIP) != SKIP] == [
            p for p in parts if "thoughtSignature" in p
        ]


def test_a_parallel_turn_stays_whole_and_only_given_ids_are_echoed():
    turn = [{"text": "So."}, doubling(1) | {"thoughtSignature": "c2ln"}, doubling(2, id="a b"), doubling(3)]
    done, bodies = run(Response(response(*turn)), call("double", the_number=4), "end")
    assert done.output == "end"
    answers = [{"name": "double", "response": {"output": text}} for text in "246"]
    answers[1]["id"] = "a b"
    assert bodies[1]["contents"][1:] == [
        {"role": "model", "parts": turn},
        {"role": "user", "parts": [{"functionResponse": each} for each in answers]},
    ]
    assert json.dumps(bodies[2]).startswith(json.dumps(bodies[1]).partition('], "toolConfig"')[0])


async def test_a_stream_keeps_signatures_on_their_parts_and_thoughts_out_of_the_text():
    signed = [{"text": "c", "thoughtSignature": "b25l"}, {"text": "", "thoughtSignature": "dHdv"}]
    code = {"executableCode": {"code": "1"}}
    parts = [{"text": "H", "thought": True}, {"text": "m", "thought": True}, {"text": "a"}, {"text": "b"}]
    chunks = [response(part, reason=None) for part in [*parts, *signed, code]]
    counts = {"promptTokenCount": 9, "cachedContentTokenCount": 4, "candidatesTokenCount": 2}
    last = response({"text": ""}) | {"usageMetadata": counts | {"thoughtsTokenCount": 5}}
    texts = []
    reply = await ask(Response.events(*chunks, last), texts.append)
    assert (texts, reply.usage) == (["a", "b", "c"], Usage(9, 7, 4))
    assert reply.message.native == [{"text": "Hm", "thought": True}, {"text": "ab"}, *signed, code]


def test_signatures_survive_the_journal_and_go_to_their_origin_alone(tmp_path):
    turn = [doubling(1, id="given") | {"thoughtSignature": "c2ln"}]
    with ScriptedServer(Response(response(*turn)), "end", repeat=True) as server:

        def agent(name):
            return Agent(server.model("gemini", name=name), [double], journal=str(tmp_path / "runs.db"))

        first = agent("same").run_sync("Go")
        agent("same").run_sync("More", after=first.id)
        agent("other").run_sync("More", after=first.id)
    same, other = (body["contents"][1]["parts"] for body in server.requests[2:])
    assert (same, other) == (turn, [doubling(1) | {"thoughtSignature": SKIP}])


def test_foreign_history_is_marked_as_unsigned():
    calls = (Call("x", "math.add", "{oops"), Call("y", "math.add", '{"a": 1}'))
    answers = (Result("x", "math.add", "No", True), Result("y", "math.add", '{"$ref": "#/a"}'))
    foreign = Assistant("", calls, origin="other", native=[{"thoughtSignature": "c2ln"}])
    body = sent(Request([User("Summary"), User(""), foreign, Results(answers)], "Be brief.", TOOLS))
    name = body["tools"][0]["functionDeclarations"][0]["name"]
    assert body["contents"][2]["parts"] == [
        {"functionCall": {"name": name, "args": {}}, "thoughtSignature": SKIP},
        {"functionCall": {"name": name, "args": {"a": 1}}},
    ]
    assert [part["functionResponse"] for part in body["contents"][3]["parts"]] == [
        {"name": name, "response": {"error": "No"}},
        {"name": name, "response": {"output": '{"$ref": "#/a"}'}},
    ]
    assert read_reply([{"functionCall": {"name": name}}], TOOLS).calls == (Call("", "math.add", "{}"),)


@pytest.mark.parametrize("reason", ["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS"])
@pytest.mark.parametrize("parts", [[], [doubling(1)]])
def test_a_botched_call_goes_back_to_the_model(reason, parts):
    botched = response(*parts, reason=reason, finishMessage="print(default_api.double(the_number=")
    done, _ = run(Response(botched), call("double", the_number=2), "end")
    assert done.output == "end"
    assert [outcome == "ok" for outcome in outcomes(done)] == [False, True]
    assert ("Not run" if parts else "default_api.double") in error_of(results(done)[0])


@pytest.mark.parametrize(
    "step",
    [
        call("double", "{oops"),
        Response(response(reason="UNEXPECTED_TOOL_CALL")),
        Response(response(doubling(1), reason="MAX_TOKENS")),
        Response(response(doubling(1), reason="SAFETY")),
        Response.events(response(doubling(1), reason=None)),
        Response(json.dumps([response(doubling(1), reason=None)])),
        Response(json.dumps(response(doubling(1))).replace("1}", '1, "the_number": 2}')),
    ],
)
def test_a_doubtful_call_does_not_run(step):
    done, _ = run(step, "end")
    assert done.output == "end"
    assert [outcome == "ok" for outcome in outcomes(done)] == [False]


@pytest.mark.parametrize("arguments", ['{"a": 1.10000000000000000001}', '{"a": "\\ud800"}'])
async def test_arguments_are_kept_as_written(arguments):
    body = json.dumps(response({"functionCall": {"name": "f", "args": "@"}})).replace('"@"', arguments)
    assert (await ask(Response(body))).message.calls[0].arguments == arguments


def test_a_blocked_prompt_fails_with_its_reason():
    done, _ = run(Response({"promptFeedback": {"blockReason": "BLOCKLIST"}}))
    assert done.status == "failed" and "BLOCKLIST" in done.error


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        (Response({"error": {"message": "Pass a valid API key."}}, status=400), "auth"),
        (Response.events({"error": {"code": 503, "message": "Busy"}}), "unavailable"),
        (Response(response(reason="MISSING_THOUGHT_SIGNATURE")), "bad_request"),
        (Response({"candidates": []}), "bad_reply"),
        (ModelError("Full", "context_full"), "context_full"),
    ],
)
async def test_failures(step, kind):
    with pytest.raises(ModelError) as raised:
        await ask(step)
    assert raised.value.kind == kind


@pytest.mark.parametrize(("delay", "wait"), [("48s", 48), ("0.5s", 0.5), ("900s", None)])
def test_the_wait_in_the_body_is_obeyed(delay, wait):
    assert classify({"details": ["?", {"links": []}, {"retryDelay": delay}]}, 429, {}).wait(0) == wait


def test_images_go_where_the_model_takes_them():
    def contents(name, image):
        turn = Assistant(calls=(Call("x", "f", "{}"),))
        answer = Results((Result("x", "f", "Here", images=(image,)),))
        return sent(Request([User("See", (PNG,)), turn, answer]), name)["contents"]

    blob = {"inlineData": {"mimeType": "image/png", "data": PNG.base64}}
    new, old = contents("gemini-3-pro", PNG), contents("gemini-2.5-pro", PNG)
    assert new[0]["parts"] == [blob, {"text": "See"}]
    assert new[-1]["parts"][0]["functionResponse"]["parts"] == [blob]
    assert "parts" not in old[2]["parts"][0]["functionResponse"] and old[3]["parts"][1] == blob
    assert "left out" in contents("gemini-3-pro", Image("image/gif", b"GIF8"))[3]["parts"][1]["text"]


@pytest.mark.parametrize(
    ("name", "tools", "choice", "mode", "native_output"),
    [
        ("gemini-3-pro", TOOLS, "auto", "VALIDATED", True),
        ("gemini-3-pro", TOOLS, "none", "NONE", True),
        ("gemini-3-pro", TOOLS, "required", "ANY", False),
        ("gemini-2.5-pro", TOOLS, "auto", "VALIDATED", False),
        ("gemini-2.0-flash", TOOLS, "auto", "AUTO", False),
        ("gemini-2.5-pro", (), "none", None, True),
    ],
)
def test_modes(name, tools, choice, mode, native_output):
    request = Request(HI, "", tools, choice, output=TOOLS[0])
    body = sent(request, name, settings={"generation_config": {"temperature": 0}})
    assert body.get("toolConfig") == (mode and {"functionCallingConfig": {"mode": mode}})
    assert ("responseJsonSchema" in body["generationConfig"]) == native_output
    assert body["generationConfig"]["temperature"] == 0


def test_settings_choose_the_mode_unless_a_tool_is_forced():
    settings = {"toolConfig": {"functionCallingConfig": {"mode": "AUTO"}}}
    assert sent(Request(HI, "", TOOLS), settings=settings)["toolConfig"] == settings["toolConfig"]
    forced = sent(Request(HI, "", TOOLS, "required", "f"), settings=settings)["toolConfig"]
    assert forced == {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["f"]}}


def test_schemas_are_adapted():
    properties = {
        "title": {"const": "a"},
        "n": {"exclusiveMinimum": 0},
        "r": {"$ref": "#", "description": "R"},
    }
    [group] = definitions((Definition("f", "", {"type": "object", "properties": properties}),))
    assert group["functionDeclarations"][0]["parametersJsonSchema"]["properties"] == {
        "title": {"enum": ["a"]},
        "n": {"description": "(exclusiveMinimum: 0)"},
        "r": {"anyOf": [{"$ref": "#"}], "description": "R"},
    }


def test_key_and_address_come_from_the_environment(monkeypatch):
    url = str(Gemini("models/m").prepare(Request(HI), print).url)
    assert url == "https://generativelanguage.googleapis.com/v1beta/models/m:streamGenerateContent?alt=sse"
    with ScriptedServer("ok", repeat=True) as server:
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
        for variable in ("GEMINI_API_KEY", "GOOGLE_API_KEY"):
            monkeypatch.setenv(variable, f"{variable}-1234")
            assert Agent(resolve("gemini:m")).run_sync("Hi").output == "ok"
            assert server.headers[-1]["x-goog-api-key"] == f"{variable}-1234"


@pytest.mark.parametrize("options", [{}, {"mode": "json", "by_alias": True, "exclude_none": True}])
def test_toolbox_reads_the_sdks_objects_and_their_dumps(options):
    body = response(doubling(1, id="given") | {"thoughtSignature": "c2ln"}, doubling(2))
    whole = types.GenerateContentResponse.model_validate_json(json.dumps(body))
    [candidate] = whole.candidates
    dumps = [each.model_dump(**options) for each in (whole, candidate, candidate.content)]
    for message in [*dumps, dumps[-1]["parts"], whole, candidate, candidate.content, whole.parts]:
        box = Toolbox([double])
        contents = box.execute_sync(message, "gemini")
        check_with_sdk({"contents": contents, "tools": box.definitions("gemini")})
        assert [part["functionResponse"] for content in contents for part in content["parts"]] == [
            {"id": "given", "name": "double", "response": {"output": "2"}},
            {"name": "double", "response": {"output": "4"}},
        ]


def test_toolbox_answers_no_call_that_the_history_lacks():
    assert Toolbox([double]).execute_sync(response(reason="MALFORMED_FUNCTION_CALL"), "gemini") == []


@pytest.mark.parametrize("message", ["text", {}, ["text"], {"role": "assistant", "content": "Hi"}])
def test_toolbox_refuses_another_shape(message):
    with pytest.raises(UsageError, match="Gemini"):
        read_reply(message, TOOLS)
