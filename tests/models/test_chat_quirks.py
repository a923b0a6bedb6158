"""What real servers get wrong, through a real agent and a real socket."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tukang import Agent
from tukang.testing import Response, ScriptedServer, call


def calling(id, name, arguments, index=0):
    wire = {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}
    return {"choices": [{"delta": {"tool_calls": [wire]}}]}


def finish(reason):
    return {"choices": [{"delta": {}, "finish_reason": reason}]}


async def run(first):
    """The calls that ran, and the calls and results that were sent back."""
    ran = []

    async def note(n: int | str = 0) -> str:
        ran.append(n)
        return "noted"

    with ScriptedServer(first, "done") as server:
        assert (await Agent(server.model(), tools=[note]).run("Go")).output == "done"
    messages = server.requests[1]["messages"]
    calls = [each["function"]["arguments"] for turn in messages for each in turn.get("tool_calls", ())]
    return ran, calls, [turn["content"] for turn in messages if turn["role"] == "tool"]


async def test_two_calls_at_one_index_are_two_calls():
    stream = Response.events(calling("a", "note", '{"n":1}'), calling("b", "note", '{"n":2}'), "[DONE]")
    assert (await run(stream))[0] == [1, 2]


@pytest.mark.parametrize("reason", ["stop", "eos", "tool_calls"])
async def test_a_call_runs_whatever_the_stop_reason_is_called(reason):
    assert (await run(Response.events(calling("a", "note", '{"n":1}'), finish(reason))))[0] == [1]


async def test_arguments_that_come_as_an_object_go_back_as_a_string():
    message = {"tool_calls": [{"id": "a", "function": {"name": "note", "arguments": {"n": 1}}}]}
    assert await run(Response({"choices": [{"message": message}]})) == ([1], ['{"n":1}'], ["noted"])


@pytest.mark.parametrize(("reason", "ran"), [("tool_calls", [1]), ("length", [])])
async def test_chunks_without_content_are_skipped_and_the_stop_reason_is_kept(reason, ran):
    last = {"choices": [{"index": 0, "finish_reason": None}]}
    stream = Response.events({"choices": []}, calling("a", "note", '{"n":1}'), finish(reason), last)
    assert (await run(stream))[0] == ran


async def test_a_unicode_line_separator_does_not_end_a_line():
    event = json.dumps(calling("a", "note", '{"n":"a\u2028b"}'), ensure_ascii=False)
    assert (await run(Response.events(event, "[DONE]")))[0] == ["a\u2028b"]


@pytest.mark.parametrize("ids", [["fc_" + "a" * 50, "fc_" + "a" * 51], ["", ""], [None, None], ["a", "a"]])
async def test_ids_that_are_too_long_missing_or_repeated(ids):
    events = [calling(id, "note", f'{{"n":{n}}}', index=n) for n, id in enumerate(ids)]
    ran, _, results = await run(Response.events(*events, "[DONE]"))
    assert (ran, results) == ([0, 1], ["noted", "noted"])


@pytest.mark.parametrize("arguments", ["", None])
async def test_empty_arguments_are_an_empty_object(arguments):
    assert await run(Response.events(calling("a", "note", arguments), "[DONE]")) == ([0], ["{}"], ["noted"])


async def test_malformed_arguments_do_not_break_later_turns():
    ran, calls, results = await run(call("note", '{"n": "ab'))
    assert (ran, calls) == ([], ["{}"])
    assert '{"n": "ab' in json.loads(results[0])["message"]


@pytest.mark.parametrize("hang_up", [False, True])
@pytest.mark.parametrize("arguments", ['{"n":15', '{"n":15}', ""])
async def test_no_call_of_a_stream_that_ends_early_runs(arguments, hang_up):
    ran, _, results = await run(Response.events(calling("a", "note", arguments), hang_up=hang_up))
    assert ran == []
    assert "cut off" in results[0]


@pytest.mark.parametrize(
    "arguments", [rb'"{\"n\":\"\ud83d\"}"', rb'{"n":"\ud83d"}', b'{"n":"\xff"}', b'"{\\"n\\":\\"\xff\\"}"']
)
async def test_a_broken_character_in_arguments_is_refused_not_replaced(arguments):
    body = b'{"choices":[{"message":{"tool_calls":[{"function":{"name":"note","arguments":%b}}]}}]}'
    ran, _, results = await run(Response(body % arguments))
    assert ran == []
    assert "surrogate" in results[0]


@pytest.mark.parametrize("written", ['{"name": "note", "arguments": {"m": 1}}', '{"nam'])
async def test_the_model_hears_why_groq_rejected_its_call(written):
    rejected = Response({"error": {"code": "tool_use_failed", "failed_generation": written}}, status=400)
    ran, _, results = await run(rejected)
    assert (ran, json.loads(results[0])["status"]) == ([], "error")


def test_run_sync_works_again_and_from_threads_on_a_keep_alive_server():
    with ScriptedServer("ok", repeat=True) as server, ThreadPoolExecutor(4) as pool:
        agent = Agent(server.model(retries=0))
        runs = [agent.run_sync("One"), agent.run_sync("Two"), *pool.map(agent.run_sync, "abcd")]
    assert [each.output for each in runs] == ["ok"] * 6
