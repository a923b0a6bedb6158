"""On real PostgreSQL and a real Temporal server."""

import asyncio
import re
import signal
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from aiohttp import ClientSession, web
from aiohttp.test_utils import RawTestServer
from servers import running
from support import command, eventually, outcomes, tukang
from temporal_server import Temporal
from temporalio import activity

from tukang import Agent, tool
from tukang.core.decision import Decision, current_user
from tukang.errors import ModelError, UsageError
from tukang.events import Steered
from tukang.fleet import FleetError, TemporalRunner
from tukang.runners import MANAGED
from tukang.runtime.decisions import decide, request_undo, steer
from tukang.testing import ScriptedModel, call
from tukang.tools.deferred import Deferred


@pytest.fixture(scope="module")
def temporal():
    with running(Temporal()) as server:
        yield server


@pytest.fixture
def journal(postgres, monkeypatch):
    """An empty one, with a task queue of its own."""
    monkeypatch.setenv("TUKANG_TASK_QUEUE", name := postgres.create_database())
    return postgres.url(name)


def managed(journal, *steps, tools=()):
    return Agent(ScriptedModel(*steps), tools, journal=journal, labels={MANAGED: "1"})


@asynccontextmanager
async def runner(agent, temporal, max_runs=10, **options):
    options = {"heartbeat": 0.5} | options
    await (started := TemporalRunner(agent, temporal.address, max_runs=max_runs, **options)).start()
    try:
        yield started
    finally:
        await started.stop()


async def advanced(fleet, agent, run_id="r", revive=False):
    await fleet.wake(run_id, revive)
    await asyncio.wait_for(fleet.at_rest(run_id), 30)
    return await agent.load(run_id)


@tool(risk="high")
def ship() -> str:
    """Ships."""
    return "shipped"


def slow_tool(seconds):
    began = asyncio.Event()

    @tool(risk="medium")
    async def slow() -> str:
        """Takes its time."""
        began.set()
        await asyncio.sleep(seconds)
        return "slept"

    return slow, began


@pytest.mark.parametrize("kept_in", [None, "runs.db"])
def test_a_journal_on_one_machine_is_refused(kept_in, tmp_path):
    with pytest.raises(UsageError, match="postgresql://"):
        TemporalRunner(Agent(ScriptedModel(), journal=kept_in and tmp_path / kept_in), "127.0.0.1:7233")


async def test_a_server_that_is_down_is_named():
    with running(Temporal()) as stopped:
        pass
    with pytest.raises(FleetError, match=stopped.address):
        await TemporalRunner(None, stopped.address).start()


async def test_the_namespace_comes_from_the_environment_and_is_checked(temporal, monkeypatch):
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "mistyped")
    with pytest.raises(FleetError, match="mistyped"):
        await TemporalRunner(None, temporal.address).start()


@pytest.mark.parametrize("seconds", [0, -1, 601, float("nan"), "soon"])
def test_a_heartbeat_that_cannot_be_kept_is_refused(seconds, monkeypatch):
    with pytest.raises(UsageError, match="The heartbeat must be"):
        TemporalRunner(None, "127.0.0.1:1", heartbeat=seconds)
    monkeypatch.setenv("TUKANG_HEARTBEAT", str(seconds))
    with pytest.raises(UsageError, match="TUKANG_HEARTBEAT must be"):
        TemporalRunner(None, "127.0.0.1:1")


@pytest.mark.parametrize(("worker", "waker", "timeout"), [(None, None, 20), (2, None, 8), (60, 0.5, 2)])
async def test_a_run_keeps_the_heartbeat_of_its_waker_else_of_the_worker(
    journal, temporal, worker, waker, timeout
):
    @tool(risk="low")
    async def look() -> str:
        """Outlasts the shortest timeout."""
        await asyncio.sleep(3 if waker else 0)
        return f"{activity.info().heartbeat_timeout.seconds} s, attempt {activity.info().attempt}"

    agent = managed(journal, call("look"), "end", tools=[look])
    async with runner(None, temporal, heartbeat=waker) as client:
        await agent.submit("go", run_id="r")
        await client.wake("r")  # Before there is a worker, whose first sweep could wake the run.
        async with runner(agent, temporal, heartbeat=worker):
            run = await advanced(client, agent)
    assert [event.content for event in run.events if event.type == "result"] == [f"{timeout} s, attempt 1"]


async def test_a_waiting_run_holds_nothing_and_any_worker_goes_on(journal, temporal):
    agent = managed(journal, call("ship"), "other", "end", tools=[ship])
    async with runner(agent, temporal, max_runs=1) as fleet:
        await agent.submit("go", run_id="r")
        [question] = (await advanced(fleet, agent)).pending
        await agent.submit("go", run_id="other")
        assert (await advanced(fleet, agent, "other")).output == "other"
    async with runner(None, temporal) as client:
        await decide(agent.setup.journal, "r", {question.id: Decision("approve")}, "reviewer")
        await client.wake("r")  # No worker is up.
        async with runner(agent.replace(journal=journal), temporal):
            await client.at_rest("r")
    run = await agent.load("r")
    assert (run.output, outcomes(run)) == ("end", ["ok"])


async def test_a_run_whose_signal_was_lost_is_found_if_it_is_managed(journal, temporal):
    agent = managed(journal, "end")
    async with runner(agent, temporal, sweep_seconds=0.1):
        await agent.replace(labels={}).submit("go", run_id="by-hand")
        await agent.submit("go", run_id="r")
        await asyncio.to_thread(eventually, lambda: agent.load_sync("r").status == "done")
    assert len((await agent.load("by-hand")).events) == 1


async def test_a_run_in_flight_is_cancelled_from_elsewhere(journal, temporal):
    slow, began = slow_tool(50)
    agent = managed(journal, call("slow"), "end", tools=[slow])
    async with runner(agent, temporal, max_runs=1), runner(agent, temporal, max_runs=0) as client:
        for run_id in ("r", "queued"):
            await agent.submit("go", run_id=run_id)
            await client.wake(run_id)
            await began.wait()
        await client.cancel("queued")
        await client.cancel("r")
        run = await advanced(client, agent)  # A late signal does not bring it back.
    assert (run.status, outcomes(run)) == ("cancelled", ["unknown"])
    assert (await agent.load("queued")).status == "cancelled"


async def test_a_cancel_and_a_resume_whose_signals_were_lost_are_acted_on(journal, temporal):
    slow, began = slow_tool(50)
    agent = managed(journal, call("slow"), "end", tools=[slow])
    async with runner(agent, temporal, sweep_seconds=0.2) as fleet:
        await agent.submit("go", run_id="r")
        await began.wait()
        await steer(agent.setup.journal, "r", "cancel", "ana")
        await asyncio.to_thread(eventually, lambda: agent.load_sync("r").status == "cancelled")
        assert (await agent.load("r")).events[-1].by == "ana"
        await steer(agent.setup.journal, "r", "resume", "bo")
        await fleet.signal("r", "cancel")  # The lost one, too late.
        await asyncio.to_thread(eventually, lambda: agent.load_sync("r").status == "done")


async def test_a_paused_run_goes_on_when_its_time_is_up(journal, temporal):
    @tool(risk="low")
    def quote() -> Deferred:
        """Asks for a price."""
        return Deferred(int, "The price", timeout=1)

    agent = managed(journal, call("quote"), "end", tools=[quote])
    async with runner(agent, temporal, sweep_seconds=0.2):
        await agent.submit("go", run_id="r")
        await asyncio.to_thread(eventually, lambda: agent.load_sync("r").status == "done")
    assert any(event.type == "finished" and event.until for event in (await agent.load("r")).events)


async def test_a_worker_that_stops_leaves_no_outcome_unknown(journal, temporal):
    slow, began = slow_tool(1)
    agent = managed(journal, call("slow"), "end", tools=[slow])
    async with runner(agent, temporal) as fleet:
        await agent.submit("go", run_id="r")
        await fleet.wake("r")
        await began.wait()
    assert outcomes(await agent.load("r")) == ["ok"]


async def test_a_failed_run_waits_to_be_revived_and_its_error_stays_out_of_temporal(journal, temporal):
    agent = managed(journal, ModelError("private-error"), RuntimeError("private-fault"), "private-answer")
    async with runner(agent, temporal) as fleet:
        await agent.submit("private-prompt", run_id="r")
        for revive, error in [(False, "private-error"), (False, "private-error"), (True, "private-fault")]:
            assert (await advanced(fleet, agent, revive=revive)).error == error
        assert (await advanced(fleet, agent, revive=True)).output == "private-answer"
    async with asyncio.timeout(20):  # The list of workflows lags.
        while b"RuntimeError" not in (history := await temporal.history()):
            await asyncio.sleep(0.1)
    assert b"private-" not in history


AGENT = '''
from tukang import Agent, tool
from tukang.errors import ModelError
from tukang.testing import ScriptedModel, call

@tool(risk="high")
def ship() -> str:
    """Ships."""
    return "shipped"

agent = Agent(ScriptedModel(call("ship"), ModelError("The model is down."), "end"), [ship])
'''


def test_the_command_line_hands_runs_to_the_fleet(journal, temporal, tmp_path, monkeypatch):
    monkeypatch.setenv("TUKANG_JOURNAL", journal)
    monkeypatch.setenv("TUKANG_TEMPORAL", temporal.address)
    (tmp_path / "app.py").write_text(AGENT)
    agent = managed(journal)
    agent_options = ["--agent", f"{tmp_path}/app.py:agent"]
    asyncio.run(agent.submit("go", run_id="r"))
    worker = subprocess.Popen(command("worker", *agent_options), stderr=subprocess.PIPE, text=True)
    try:
        [question] = eventually(lambda: agent.load_sync("r").pending, 60)
        assert "The fleet goes on" in tukang("approve", question.id).stderr
        eventually(lambda: agent.load_sync("r").error == "The model is down.")
        assert tukang("resume", "r", "--max-steps", 3).returncode == 2
        resumed = tukang("resume", "r")
        assert (resumed.returncode, resumed.stdout) == (0, "end\n")
        events = agent.load_sync("r").events
        assert [event.by for event in events if event.type in ("steered", "resumed")][-2:] == [
            current_user()
        ] * 2
        worker.send_signal(signal.SIGTERM)
        log = worker.communicate(timeout=30)[1]
    finally:
        worker.kill()
    assert worker.returncode == 0 and "The model is down." in log and "Traceback" not in log, log


def test_a_run_left_in_sqlite_is_finished_where_it_is(temporal, tmp_path, monkeypatch):
    monkeypatch.setenv("TUKANG_TEMPORAL", temporal.address)
    old = tmp_path / "runs.db"
    [question] = managed(old, call("ship"), tools=[ship]).run_sync("go").pending
    approved = tukang("approve", question.id, "--journal", old)
    assert approved.returncode == 0 and "To go on: tukang resume" in approved.stderr


async def test_the_service_leaves_runs_to_a_worker_which_announces_waiting_calls(
    journal, temporal, tmp_path, monkeypatch
):
    secret, announced = "a-secret-long-enough", asyncio.Queue()

    async def hook(request):
        announced.put_nowait(await request.json())
        return web.Response()

    variables = {"JOURNAL": journal, "TEMPORAL": temporal.address, "TOKEN": secret, "WEBHOOK_SECRET": secret}
    for name, value in variables.items():
        monkeypatch.setenv(f"TUKANG_{name}", value)
    (tmp_path / "app.py").write_text(AGENT)
    options = ["--agent", f"{tmp_path}/app.py:agent"]
    async with AsyncExitStack() as stack, asyncio.timeout(60):
        receiver = await stack.enter_async_context(RawTestServer(hook))
        service = subprocess.Popen(command("serve", *options, "--port", 0), stderr=subprocess.PIPE, text=True)
        worker = subprocess.Popen(command("worker", *options, "--webhook", receiver.make_url("/")))
        for process in (service, worker):
            stack.enter_context(process)
            stack.callback(process.kill)
        url = re.search(r"http://[\d.:]+", await asyncio.to_thread(service.stderr.readline))[0]
        api = ClientSession(url, headers={"Authorization": f"Bearer {secret}"}, raise_for_status=True)
        await stack.enter_async_context(api)
        run = await (await api.post("/api/runs", json={"prompt": "go"})).json()
        question, path = await announced.get(), f"/api/runs/{run['id']}"
        await api.post(f"{path}/decisions", json={"id": question["id"], "verdict": "approve"})
        assert "shipped" in await (await api.get(f"{path}/events")).text()
        assert (await (await api.post(f"{path}/cancel")).json())["status"] == "cancelled"


async def test_runs_outlast_the_loss_of_all_that_temporal_held(journal):
    slow, began = slow_tool(1)
    agent = managed(journal, call("slow"), "end", "end", tools=[slow])
    with running(Temporal()) as temporal:
        async with runner(agent, temporal, sweep_seconds=0.2) as fleet:
            await agent.submit("go", run_id="r")
            await fleet.wake("r")
            await began.wait()
            await asyncio.to_thread(temporal.stop)
            await agent.submit("go", run_id="meanwhile")
            await asyncio.to_thread(temporal.start)
            await asyncio.to_thread(eventually, lambda: agent.load_sync("meanwhile").status == "done", 60)
            await asyncio.to_thread(eventually, lambda: agent.load_sync("r").status == "done", 60)
    assert outcomes(await agent.load("r")) == ["ok"]


async def test_a_worker_takes_on_an_undo(temporal, journal):
    undone = []
    book = tool(lambda: "room 4", name="book", undo=lambda _, result, __: undone.append(result))
    agent = managed(journal, call("book"), "end", tools=[book])
    await agent.submit("go", run_id="r")
    async with runner(agent, temporal) as fleet:
        await advanced(fleet, agent)
        assert await request_undo(agent.setup, "r", Steered("undo", "ana"))
        assert ((await advanced(fleet, agent)).status, undone) == ("undone", ["room 4"])
