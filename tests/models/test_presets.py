import itertools
import json
import re

import pytest
from models.replaying import answered

from tukang.errors import UsageError
from tukang.messages import Assistant, Call, Definition, Image, Request, Result, Results, User
from tukang.models import OpenAIChat, resolve
from tukang.models.presets import PRESETS, Quirks
from tukang.testing import ScriptedServer

TOOL = Definition("f", "", {"type": "object", "properties": {"n": {"type": "integer"}}})
SEEN = [
    User("Hi"),
    Assistant(calls=(Call("call_1", "f", "{}"),)),
    Results((Result("call_1", "f", "seen", images=(Image.load(b"GIF8"),)),)),
]


def body_for(preset, **options):
    model = OpenAIChat("m", preset=preset, base_url="http://127.0.0.1:1", **options)
    return json.loads(
        model.prepare(Request([*SEEN, User("And?")], "", (TOOL,), "required", "f", TOOL), print).body
    )


@pytest.mark.parametrize("name", sorted(PRESETS.keys() - {"openai"}))
async def test_each_preset_uses_its_own_variables(name, monkeypatch):
    provider = PRESETS[name].provider
    with ScriptedServer("ok") as server:
        monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-server")
        monkeypatch.setenv(provider.base_url_variable, server.url)
        monkeypatch.setenv(provider.key_variable, "its-own-key-1")
        model = resolve(f"{name}:org/m:7b")
        assert (await model.reply(Request(SEEN, "", (TOOL,)))).message.text == "ok"
    assert (model.spec, server.requests[0]["model"]) == (f"{name}:org/m:7b", "org/m:7b")
    sent = {key: value for key, value in server.headers[0].items() if key in ("api-key", "authorization")}
    assert sent == (
        {"api-key": "its-own-key-1"} if name == "azure" else {"authorization": "Bearer its-own-key-1"}
    )


def test_azure_needs_its_endpoint(monkeypatch):
    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT", raising=False)
    with pytest.raises(UsageError, match="AZURE_OPENAI_ENDPOINT"):
        resolve("azure:m")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "http://127.0.0.1:1/")
    assert resolve("azure:m").prepare(Request(SEEN), None).url.path == "/openai/v1/chat/completions"


@pytest.mark.parametrize("preset", [None, *PRESETS])
def test_strict_and_native_output_are_for_openai_and_azure(preset):
    body = body_for(preset)
    assert (
        ("strict" in body["tools"][0]["function"])
        == ("response_format" in body)
        == (preset in ("openai", "azure"))
    )


def test_a_known_host_brings_its_quirks_and_each_can_be_overridden():
    assert OpenAIChat("m").quirks.strict
    assert OpenAIChat("m", base_url="https://api.mistral.ai/v1").quirks == PRESETS["mistral"].quirks
    assert OpenAIChat("m", base_url="https://api.openai.com.example/v1").quirks == Quirks()
    assert body_for("vllm", quirks={"strict": True})["tools"][0]["function"]["strict"]
    for wrong in ({"preset": "nobody"}, {"quirks": {"strct": True}}, {"quirks": {"strict": "no"}}):
        with pytest.raises(UsageError):
            OpenAIChat("m", **wrong)


def test_quirks():
    mistral, deepseek = body_for("mistral"), body_for("deepseek", settings={"max_completion_tokens": 9})
    roles = [turn["role"] for turn in mistral["messages"]]
    assert ("tool", "user") not in itertools.pairwise(roles) and "stream_options" not in mistral
    assert re.fullmatch("[A-Za-z0-9]{9}", mistral["messages"][2]["tool_call_id"])
    assert "tool_choice" not in deepseek and deepseek["max_tokens"] == 9
    assert deepseek["messages"][1]["reasoning_content"] == ""
    assert "image was left out" in deepseek["messages"][2]["content"]
    assert body_for("llamacpp")["tool_choice"] == "required"


async def test_a_turn_of_many_calls_is_split():
    calls = tuple(Call(f"c{number}", "f", "{}") for number in range(300))
    with ScriptedServer("ok") as server:
        await server.model().reply(Request([User("Hi"), *answered(Assistant(calls=calls))]))
    turns = server.requests[0]["messages"]
    assert [len(turn["tool_calls"]) for turn in turns if "tool_calls" in turn] == [128, 128, 44]
