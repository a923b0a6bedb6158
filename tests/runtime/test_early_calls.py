"""Lookups that start while their reply still streams."""

import asyncio
import contextlib
import json
import time

import pytest
from support import eventually, outcomes, results

from tukang import Agent, Context, Limits, Policy, ask, deny, limit, tool
from tukang.core.state import State
from tukang.errors import ModelError
from tukang.messages import Assistant, Reply
from tukang.testing import Response, ScriptedServer, call, openai_chat

LOOKUPS = [call("look", key="a", id="c1"), call("look", key="b", id="c2")]


def slowly(log, calls, stop="end", fails=False, until=None):
    """A stream that holds its end back, at least until the log has `until`, and notes when it goes on."""
    events = list(openai_chat.events(Reply(Assistant(calls=tuple(calls), stop=stop))))

    def body():
        yield from Response.events(*events[:-3]).body
        time.sleep(0.2)
        eventually(lambda: until is None or until in log)
        log.append("end")
        yield from Response.events(*([{"error": {"message": "Broken."}}] if fails else events[-3:])).body

    return Response(body(), headers={"Content-Type": "text/event-stream"})


def lookup(log, size=1, seconds=0, **traits):
    @tool(**{"risk": "low"} | traits)
    async def look(key: str) -> str:
        log.append(key)
        try:
            await asyncio.sleep(seconds)
        except asyncio.CancelledError:
            log.append("cancelled")
            raise
        return f"found-{key}" * size

    return look


async def streamed(reply, tools, **options):
    with ScriptedServer(reply, "Done.") as server:
        agent = Agent(server.model(), tools, **{"early_calls": True} | options)
        events = [event async for event in agent.replace().stream("Go.", run_id="r")]
        return await agent.load(events[0].run_id), server.requests


def dropped(run):
    calls = State(run.events).calls.values()
    return [(each.started.arguments, each.result.outcome) for each in calls if each.terms.origin == "early"]


def record(run):
    kept = ("type", "call_id", "arguments", "key", "rule", "outcome", "content", "size", "digest")
    return sorted(repr([getattr(event, name, None) for name in kept]) for event in run.events)


@pytest.mark.parametrize("size", [1, 5_000])
async def test_a_lookup_starts_early_runs_once_and_leaves_the_usual_record(size):
    early, usual = [], []
    run, sent = await streamed(slowly(early, LOOKUPS, until="a"), [lookup(early, size)])
    plain, plainly_sent = await streamed(slowly(usual, LOOKUPS), [lookup(usual, size)], early_calls=False)
    assert (early, usual) == (["a", "end", "b"], ["end", "a", "b"])
    assert (record(run), sent) == (record(plain), plainly_sent)


async def test_a_plain_function_starts_early_too():
    log = []

    @tool(risk="low")
    def look(key: str) -> None:
        log.append(key)

    run, _ = await streamed(slowly(log, LOOKUPS, until="a"), [look])
    assert (log, outcomes(run)) == (["a", "end", "b"], ["ok", "ok"])


@pytest.mark.parametrize("seconds", [0, 30])
@pytest.mark.parametrize("stop", ["cut", "refused"])
async def test_a_lookup_of_a_cut_off_reply_is_on_record_and_no_model_sees_it(stop, seconds):
    early, usual = [], []
    reply = slowly(early, LOOKUPS, stop, until="a")
    run, sent = await streamed(reply, [lookup(early, 1, seconds, untrusted=True)])
    _, plainly_sent = await streamed(slowly(usual, LOOKUPS, stop), [lookup(usual)], early_calls=False)
    assert early == ["a", "end", *["cancelled"] * bool(seconds)]
    assert sent == plainly_sent and "found" not in json.dumps(sent)
    assert dropped(run) == [({"key": "a"}, "interrupted")]
    assert not State(run.events).memory.tainted_by


async def test_a_reply_that_fails_stops_its_lookups():
    log = []
    with ScriptedServer(slowly(log, LOOKUPS, fails=True, until="a"), "Done.") as server:
        agent = Agent(server.model(), [lookup(log, seconds=30)], early_calls=True)
        with contextlib.suppress(ModelError):
            [_ async for _ in agent.stream("Go.", run_id="r")]
    assert log == ["a", "end", "cancelled"]
    assert dropped(await agent.load("r")) == [({"key": "a"}, "interrupted")]


async def test_a_cancelled_run_stops_its_lookups():
    log = []
    with ScriptedServer(slowly(log, LOOKUPS, until="cancelled")) as server:
        agent = Agent(server.model(), [lookup(log, seconds=30)], early_calls=True)

        async def read():
            return [event async for event in agent.stream("Go.", run_id="r")]

        reading = asyncio.create_task(read())
        while not log:
            await asyncio.sleep(0.005)
        run = await agent.cancel("r")
        await reading
    assert (run.status, dropped(run)) == ("cancelled", [({"key": "a"}, "interrupted")])
    assert "cancelled" in log and "b" not in log


@pytest.mark.parametrize(
    ("traits", "options"),
    [
        ({"risk": "medium"}, {}),
        ({"outward": True}, {}),
        ({"serial": True}, {}),
        ({"concurrency": 2}, {}),
        ({"rate_limit": "5/hour"}, {}),
        ({}, {"policy": Policy(limit("look", "5/hour"))}),
        ({}, {"policy": Policy(ask("look"))}),
        ({}, {"policy": Policy(deny("look"))}),
        ({}, {"limits": Limits(calls=9)}),
    ],
)
async def test_any_other_call_waits_for_the_end(traits, options):
    log = []
    run, _ = await streamed(slowly(log, LOOKUPS), [lookup(log, **traits)], **options)
    assert log[0] == "end" and not dropped(run)


@pytest.mark.parametrize(
    "first",
    [call("change"), call("misspelt"), call("aware"), call("look", key=[]), call("look", '{"key": "a')],
)
async def test_nothing_starts_that_is_invalid_takes_a_context_or_follows_a_change(first):
    log = []

    def change() -> None:
        log.append("change")

    @tool(risk="low")
    def aware(context: Context) -> None:
        log.append("aware")

    rest = LOOKUPS if first.name in ("change", "misspelt") else LOOKUPS[:1]
    await streamed(slowly(log, [first, *rest]), [lookup(log), change, aware])
    assert log[0] == "end"


async def test_the_gate_has_the_last_word():
    log = []
    reply = slowly(log, LOOKUPS, until="a")
    run, sent = await streamed(reply, [lookup(log, allowed=lambda _: "end" not in log)])
    assert outcomes(run) == ["denied", "denied"] and "found" not in json.dumps(sent)
    assert dropped(run) == [({"key": "a"}, "interrupted")]


async def test_the_timeout_counts_from_the_early_start():
    log = []
    run, _ = await streamed(slowly(log, LOOKUPS, until="cancelled"), [lookup(log, seconds=30, timeout=0.02)])
    assert log[:3] == ["a", "cancelled", "end"] and log.count("a") == 1
    assert "timed out" in results(run)[0].content
