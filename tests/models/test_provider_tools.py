import json

import pytest

from tukang import Agent, Policy, Toolbox, UsageError, deny, tool
from tukang.messages import Request, User
from tukang.testing import Response, ScriptedModel, ScriptedServer, call

POLICY = Policy(deny("note", tainted=True))
TOOLS = {
    "anthropic": {"type": "web_search_20250305", "name": "web_search"},
    "openai-responses": {"type": "web_search"},
    "openai-chat": {"type": "browser_search"},
    "gemini": {"googleSearch": {}},
}


@tool(risk="low")
def note():
    """Takes a note."""
    return "NOTED"


def reply(protocol, searches=True, calls=True):
    if protocol == "anthropic":
        found = [{"type": "web_search_tool_result", "tool_use_id": "FOUND", "content": []}]
        asked = [{"type": "tool_use", "id": "a", "name": "note", "input": {}}]
        return {"content": found * searches + asked * calls, "stop_reason": "end_turn"}
    if protocol == "openai-responses":
        found = [{"type": "web_search_call", "id": "FOUND", "status": "completed"}]
        asked = [{"type": "function_call", "call_id": "a", "name": "note", "arguments": "{}"}]
        return {"status": "completed", "output": found * searches + asked * calls}
    if protocol == "gemini":
        parts = [{"toolResponse": {"id": "FOUND"}}] * searches + [{"functionCall": {"name": "note"}}] * calls
        return {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}
    asked = [{"id": "a", "function": {"name": "note", "arguments": "{}"}}]
    message = {"annotations": [{"type": "url_citation"}] * searches, "tool_calls": asked * calls}
    return {"choices": [{"message": message, "finish_reason": "stop"}]}


@pytest.mark.parametrize("protocol", TOOLS)
@pytest.mark.parametrize("searches", [True, False])
def test_a_search_taints_the_calls_of_its_own_reply(protocol, searches, tmp_path):
    with ScriptedServer(Response(reply(protocol, searches)), "ok") as server:
        model = server.model(protocol, provider_tools=[TOOLS[protocol]])
        run = Agent(model, [note], policy=POLICY, journal=tmp_path / "j.db").run_sync("Go")
    assert server.requests[0]["tools"][0] == TOOLS[protocol] and len(server.requests[0]["tools"]) == 2
    is_silent = protocol == "openai-chat"
    assert run.messages[2].results[0].is_error == (searches or is_silent)
    assert ("FOUND" in json.dumps(server.requests[1])) == (searches and not is_silent)
    later = Agent(ScriptedModel(call("note"), "ok"), [note], policy=POLICY, journal=tmp_path / "j.db")
    assert later.run_sync("Again", after=run.id).messages[-2].results[0].is_error == (searches or is_silent)


@pytest.mark.parametrize("protocol", TOOLS)
@pytest.mark.parametrize("options", [{}, {"run_id": "r"}])
def test_a_toolbox_is_tainted_by_this_reply_or_an_earlier_one(protocol, options):
    def is_noted(toolbox, **kind):
        return "NOTED" in str(toolbox.execute_sync(reply(protocol, **kind), protocol, **options))

    assert not is_noted(Toolbox([note], policy=POLICY))
    toolbox = Toolbox([note], policy=POLICY)
    assert is_noted(toolbox, searches=False)
    assert toolbox.execute_sync(reply(protocol, calls=False), protocol, **options) == []
    assert not is_noted(toolbox, searches=False)


@pytest.mark.parametrize("protocol", TOOLS)
async def test_they_go_alone_too_but_not_where_tools_are_off(protocol):
    with ScriptedServer("ok", "ok") as server:
        model = server.model(protocol, provider_tools=[TOOLS[protocol]])
        await model.reply(Request([User("Hi")]))
        await model.reply(Request([User("Hi")], tool_choice="none"))
    assert [each.get("tools") for each in server.requests] == [[TOOLS[protocol]], None]


@pytest.mark.parametrize(
    "given", ["web_search", [{"type": "bash_20250124"}], [{"computerUse": {}}], [{"type": "mcp"}], [{1j: 1}]]
)
def test_a_tool_that_nobody_would_answer_is_refused(given):
    with ScriptedServer() as server, pytest.raises(UsageError, match="provider"):
        server.model(provider_tools=given)
