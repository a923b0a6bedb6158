import pytest

from tukang import Agent, ModelError, UsageError
from tukang.config import Config
from tukang.models.fallback import Fallback
from tukang.testing import ScriptedModel, ScriptedServer

ADAPTIVE = {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}}
BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 2048}}


def thinking(**config):
    return {"generationConfig": {"thinkingConfig": config}}


@pytest.mark.parametrize(
    ("protocol", "name", "level", "sent"),
    [
        ("openai-responses", "gpt-5.4", "none", {"reasoning": {"effort": "none"}}),
        ("openai-responses", "gpt-4o", "none", {"reasoning": None}),
        ("openai-chat", "qwen3", "high", {"reasoning_effort": "high"}),
        ("anthropic", "claude-opus-4-7", "low", ADAPTIVE),
        ("anthropic", "claude-haiku-4-5-20251001", "low", BUDGET),
        ("anthropic", "claude-3-7-sonnet-latest", "low", BUDGET),
        ("anthropic", "claude-sonnet-5", "none", {"thinking": {"type": "disabled"}}),
        ("gemini", "gemini-3-flash", "medium", thinking(thinkingLevel="MEDIUM")),
        ("gemini", "gemini-2.5-flash", "none", thinking(thinkingBudget=0)),
    ],
)
def test_each_protocol_gets_its_own_form(protocol, name, level, sent):
    with ScriptedServer("ok") as server:
        Agent(server.model(protocol, name=name, reasoning=level)).run_sync("Hi")
    assert {key: server.requests[0].get(key) for key in sent} == sent


@pytest.mark.parametrize(
    ("protocol", "name", "level", "settings", "why"),
    [
        ("openai-chat", "gpt-4o", "low", {}, "does not reason"),
        ("openai-responses", "o3", "none", {}, "always reasons"),
        ("openai-responses", "m", "lots", {}, "one of none, low"),
        ("openai-responses", "m", "low", {"reasoning": {"effort": "high"}}, "only one"),
        ("anthropic", "claude-3-5-haiku", "low", {}, "does not reason"),
        ("anthropic", "claude-haiku-4-5", "high", {"max_tokens": 1000}, "max_tokens"),
        ("gemini", "gemini-2.0-flash", "low", {}, "does not reason"),
        ("gemini", "gemini-3-pro", "none", {}, "always reasons"),
        ("gemini", "m", "low", thinking(thinkingBudget=1), "only one"),
    ],
)
def test_what_cannot_be_had_is_refused(protocol, name, level, settings, why):
    with ScriptedServer() as server, pytest.raises(UsageError, match=why):
        server.model(protocol, name=name, reasoning=level, settings=settings)


def test_a_fallback_sets_it_on_copies_of_its_models():
    with ScriptedServer(ModelError("No.", "bad_request"), "ok", "ok") as server:
        first, second = server.model(reasoning="high"), server.model("anthropic")
        Agent(Fallback([first, second], reasoning="low")).run_sync("Hi")
        Agent(second).run_sync("Hi")
    assert server.requests[0]["reasoning_effort"] == "high"
    assert [each.get("output_config") for each in server.requests[1:]] == [{"effort": "low"}, None]
    with pytest.raises(UsageError, match="scripted cannot take reasoning='low'"):
        Fallback([ScriptedModel()], reasoning="low")


@pytest.mark.parametrize("name", ['"vllm:m"', '["vllm:m", "vllm:n"]'])
def test_a_config_file_sets_it(name, tmp_path, monkeypatch):
    (path := tmp_path / "tukang.toml").write_text(f'[model]\nname = {name}\nreasoning = "low"\n')
    with ScriptedServer("ok") as server:
        monkeypatch.setenv("VLLM_BASE_URL", server.url)
        Config(path).agent().run_sync("Hi")
    assert server.requests[0]["reasoning_effort"] == "low"
