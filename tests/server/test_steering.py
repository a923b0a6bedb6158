"""Cancels, resumes, decisions and deadlines take effect through the journal, whoever is told."""

# ruff: noqa: F401, F811 (fixtures are imported)
import asyncio
import json
from pathlib import Path

import pytest
from service import serve, token_of, write_tokens
from support import eventually, tukang

from tukang import Agent, Context, tool
from tukang.events import Notice
from tukang.runners import MANAGED
from tukang.runners.local import LocalRunner
from tukang.runtime.decisions import steer
from tukang.runtime.session import Session
from tukang.server.service import Service
from tukang.testing import ScriptedModel, call
from tukang.tools.deferred import Deferred

AGENT = ("--agent", f"{Path(__file__).with_name('service_agent.py')}:agent")


@pytest.fixture
async def running(tmp_path):
    runners = []

    async def start(*steps, tools):
        agent = Agent(ScriptedModel(*steps), tools, journal=tmp_path / "runs.db", labels={MANAGED: "1"})
        await agent.submit("go", run_id="r")
        runners.append(LocalRunner(agent, agent.setup.journal, 10))
        await runners[0].start()
        return agent

    yield start
    await runners[0].stop()


async def events_once(agent, status):
    await asyncio.to_thread(eventually, lambda: agent.load_sync("r").status == status)
    return (await agent.load("r")).events


async def test_a_cancel_and_a_resume_that_the_runner_is_never_told_of(running):
    began = []

    @tool(risk="low", timeout=100)
    async def slow():
        began.append(True)
        await asyncio.sleep(100)

    agent = await running(call("slow"), "end", tools=[slow])
    await asyncio.to_thread(eventually, lambda: began)
    await steer(agent.setup.journal, "r", "cancel", "ana")
    assert (await events_once(agent, "cancelled"))[-1].by == "ana"
    await steer(agent.setup.journal, "r", "resume", "bo")
    assert [event.by for event in await events_once(agent, "done") if event.type == "resumed"][-1] == "bo"


async def test_a_cancel_is_found_even_if_the_owner_has_written_since(tmp_path):
    agent = Agent(ScriptedModel(), journal=tmp_path / "runs.db")
    journal = agent.setup.journal
    await agent.submit("go", run_id="r")
    async with Session(journal, "r") as owner:
        await owner.offer(Notice("before"))
        await steer(journal, "r", "cancel", "ana")
        owner.record(Notice("after"))
    assert journal.being_cancelled() == ["r"]
    await agent.cancel("r")
    assert journal.being_cancelled() == journal.unfinished() == []


async def test_a_paused_run_goes_on_when_its_time_is_up(running):
    @tool(risk="low")
    def quote() -> Deferred:
        return Deferred(int, "The price", timeout=0.5)

    events = await events_once(await running(call("quote"), "end", tools=[quote]), "done")
    pause, end = (event for event in events if event.type == "finished")
    assert pause.status == "paused" and pause.until <= end.at


def test_a_run_is_cancelled_through_a_service_that_does_not_hold_it(serve):
    holder = serve(*AGENT)
    run_id = holder.start("wait never")
    eventually(lambda: holder.run(run_id)["events"][-1]["type"] == "call")
    assert serve(*AGENT).http.post(f"/api/runs/{run_id}/cancel").json()["status"] == "cancelled"


def test_a_call_is_decided_while_its_sibling_runs_and_a_second_reviewer_is_told_by_whom(serve, tmp_path):
    tokens = write_tokens(tmp_path / "tokens.toml", shop=["start"], ana=["review"], bo=["review"])
    service = serve(*AGENT, "--tokens", tokens, token=token_of("shop"))
    run_id = service.start("both a")
    question = eventually(lambda: service.run(run_id)["pending"])[0]["id"]

    def decide(name, verdict):
        body = {"id": question, "verdict": verdict}
        return service.client(token_of(name)).post(f"/api/runs/{run_id}/decisions", json=body)

    assert decide("ana", "approve").raise_for_status().json()["status"] == "running"
    [decision] = [event for event in service.run(run_id)["events"] if event["type"] == "decision"]
    for verdict in ("approve", "deny"):
        late = decide("bo", verdict)
        assert late.status_code == 409
        assert [late.json()[name] for name in ("by", "verdict", "at")] == ["ana", "approve", decision["at"]]
    late = tukang("approve", question, "--by", "bo", "--journal", tmp_path / "runs.db")
    assert late.returncode == 1 and "approve, by ana" in late.stderr and "That was at" in late.stderr
    (tmp_path / "a").touch()
    service.wait(run_id, "done")


async def test_the_stream_has_every_kind_of_piece_in_its_place(tmp_path):
    class Thinker(ScriptedModel):
        async def reply(self, request, on_text=None):
            request.on_thinking("hm")
            request.on_arguments(0, "count", "{")
            return await super().reply(request, on_text)

    @tool(risk="low")
    async def count(context: Context):
        for done in range(3):
            context.progress("counting", done=done)

    service = Service(Agent(Thinker(call("count"), "end"), [count], journal=tmp_path / "runs.db"), 1)
    await service.agent.submit("go", run_id="r")
    stream, told = service.feed.follow("r", -1), []
    text = await anext(stream) + await anext(stream)
    await service.agent.replace(on_event=[service.feed, told.append]).advance("r")
    text += b"".join([frames async for frames in stream])
    sent = [json.loads(line[6:])["type"] for line in text.splitlines() if line.startswith(b"data: ")]
    assert sent == ["started", *(event.type for event in told)]
    assert {"thinking", "arguments", "progress", "text"} <= set(sent)
