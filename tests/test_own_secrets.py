"""A key is hidden for the agent that holds it, and for no other."""

import gc
import uuid

import pytest

from tukang import Agent, Toolbox, tool
from tukang.confidential import REMOVED, add_secret, scrub, scrub_error
from tukang.errors import UsageError
from tukang.interop import OpenAPI
from tukang.journal import SQLiteJournal
from tukang.models import OpenAIChat, Prompted
from tukang.server.webhook import Webhook
from tukang.testing import ScriptedModel, ScriptedServer, call
from tukang.toolkit import Database, Email, Weather, Web

NOWHERE = "127.0.0.1:9"  # Named in settings, and never contacted.
DOCUMENT = {"openapi": "3.1.0", "paths": {"/x": {"get": {"operationId": "x"}}}}


@pytest.fixture
def key(request):
    return f"own-{uuid.uuid5(uuid.NAMESPACE_URL, request.node.nodeid)}"


def script():
    return ScriptedModel(call("show"), "Done.")


def showing(function):
    return tool(function, name="show", risk="low")


def shown(agent):
    [result] = [each for each in agent.run_sync("Go").events if each.type == "result"]
    return result.content


def chat(**options):
    return OpenAIChat("m", **{"base_url": f"http://{NOWHERE}", "proxy": "", **options})


class Wrapper:
    name = "wrapper"

    def __init__(self, inner):
        self.inner, self.reply = inner, script().reply


PARTS = {
    "model": lambda key, _: {"model": [script(), chat(api_key=key)]},
    "prompted": lambda key, _: {"model": [script(), Prompted(chat(headers={"X-Token": key}))]},
    "proxy": lambda key, _: {"model": [script(), chat(proxy=f"http://me:{key}@{NOWHERE}")]},
    "wrapped": lambda key, _: {"model": Wrapper(chat(api_key=key))},
    "one tool": lambda key, _: {"tools": [Web(brave_key=key).fetch_url]},
    "function": lambda key, _: {"tools": [Weather(key=key).get_weather.function]},
    "email": lambda key, _: {"tools": [Email(f"smtp://me:{key}@{NOWHERE}", "a@example.com", [])]},
    "postgres": lambda key, _: {"tools": [Database(f"postgresql://me:{key}@{NOWHERE}/db")]},
    "mysql": lambda key, _: {"tools": [Database(f"mysql://me:{key}@{NOWHERE}/db")]},
    "openapi": lambda key, _: {"tools": [OpenAPI(DOCUMENT, base_url=f"http://{NOWHERE}", query={"k": key})]},
    "journal": lambda key, folder: {"journal": SQLiteJournal(folder / "runs.db", key=key)},
    "webhook": lambda key, _: {"on_event": Webhook(f"http://{NOWHERE}", key)},
}


@pytest.mark.parametrize("part", PARTS)
def test_a_parts_secret_is_its_agents_alone(part, key, tmp_path):
    show, given = showing(lambda: key), {"model": script(), "tools": []} | PARTS[part](key, tmp_path)
    owner = Agent(**given | {"tools": [show, *given["tools"]]}).replace(max_steps=3)
    assert shown(Agent(script(), [show])) == key
    assert shown(owner) == REMOVED


def test_errors_the_log_and_the_journal_lack_it(key, tmp_path, caplog):
    def fail(*_):
        raise RuntimeError(f"It was {key}")

    tools = [showing(lambda: fail()), Weather(key=key)]
    assert REMOVED in shown(Agent(script(), tools, journal=tmp_path / "runs.db", on_event=fail))
    assert REMOVED in caplog.text and key not in caplog.text
    assert not any(key.encode() in file.read_bytes() for file in tmp_path.glob("runs.db*") if file.is_file())


def test_a_toolbox_has_its_own(key):
    message = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "show"}}]}
    boxes = [Toolbox([showing(lambda: key), *more]) for more in ([Weather(key=key)], [])]
    assert [box.execute_sync(message, "openai-chat")[0]["content"] for box in boxes] == [REMOVED, key]


def test_an_agent_inside_a_tool_shares_both_ways(key):
    inner, heard = Agent(script(), [showing(lambda: f"{key}-outer"), Weather(key=f"{key}-inner")]), []
    delegate = showing(lambda: heard.append(shown(inner)) or f"{key}-inner")
    assert shown(Agent(script(), [delegate, Weather(key=f"{key}-outer")])) == REMOVED
    assert heard == [REMOVED]


def test_a_part_that_a_tool_makes_or_uses_counts_for_that_run(key):
    assert shown(Agent(script(), [showing(lambda: Weather(key=key) and key)])) == REMOVED
    with ScriptedServer(key) as server:
        model = server.model(api_key=key)

        async def ask():
            return (await Agent(model).run("Hi")).output

        assert shown(Agent(script(), [showing(ask)])) == REMOVED
    assert shown(Agent(script(), [showing(lambda: key)])) == key


def test_outside_a_run_it_is_hidden_for_as_long_as_its_part_or_its_error_lives(key):
    with pytest.raises(UsageError) as caught:
        Weather(key=key, forecast_url="nonsense")
    gc.collect()
    assert scrub_error(key) == REMOVED
    del caught
    gc.collect()
    assert scrub(key) == key


def test_an_added_secret_and_the_environments_are_everybodys(key, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", f"{key}-1")
    agent = Agent(script(), [showing(lambda: f"{key}-1 {key}-2")])
    add_secret(f"{key}-2")
    assert shown(agent) == f"{REMOVED} {REMOVED}"
