"""The service from start to stop: kills, restarts, bounds, other processes and the webhook."""

import asyncio
import hmac
import json
import re
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from aiohttp import web
from service import serve, token_of, write_tokens  # noqa: F401
from support import eventually, tukang

from tukang import Agent, tool
from tukang.errors import ModelError, UsageError
from tukang.journal import SQLiteJournal
from tukang.journal.sql import audit
from tukang.runners import MANAGED
from tukang.runners.local import LocalRunner
from tukang.server.webhook import Webhook
from tukang.testing import ScriptedModel, ScriptedServer, call

# ruff: noqa: F811

AGENT = ("--agent", f"{Path(__file__).with_name('service_agent.py')}:agent")
SECRET = "webhook-secret-0123456789"


def test_runs_outlive_a_kill_and_a_stop(serve, tmp_path):
    first = serve(*AGENT)
    reading, changing, asking = map(first.start, ["wait a", "change a", "pay"])
    question = first.wait(asking, "paused")["pending"][0]["id"]
    eventually((tmp_path / "a.marks").exists)
    first.kill()
    (tmp_path / "a").touch()
    stranger = Agent(ScriptedModel(), journal=tmp_path / "runs.db")
    foreign = asyncio.run(stranger.submit("not the service's")).id

    second = serve(*AGENT)
    assert second.wait(reading, "done")["output"] == "It gave waited"
    assert second.wait(changing, "paused")["pending"][0]["reason"] == "unknown_outcome"
    assert tukang("approve", question, "--by", "ana", "--journal", tmp_path / "runs.db").returncode == 0
    second.wait(asking, "done")
    assert len(second.run(foreign)["events"]) == 1
    assert second.http.post(f"/api/runs/{foreign}/resume").status_code == 409

    reading, changing = map(second.start, ["wait c", "change b"])
    eventually((tmp_path / "b.marks").exists)
    second.process.send_signal(signal.SIGTERM)
    eventually(lambda: audit.unfinished(stranger.setup.journal) == [foreign, reading])
    (tmp_path / "b").touch()
    assert second.process.wait(20) == 0 and "Traceback" not in second.log
    last = stranger.load_sync(changing).events[-1]
    assert (last.type, last.outcome) == ("result", "ok")
    assert (tmp_path / "a.marks").read_text() == (tmp_path / "b.marks").read_text() == "x"


def test_the_bound_refuses_before_recording_and_another_process_streams_the_run(serve, tmp_path):
    service = serve(*AGENT, "--max-runs", 3, token="")
    service.http = service.client(re.search(r"Token: (\S+)", service.log)[1])

    def start(key):
        return service.http.post(
            "/api/runs", json={"prompt": "wait a"}, headers={"Idempotency-Key": str(key)}
        )

    with ThreadPoolExecutor(12) as pool:
        statuses = [response.status_code for response in pool.map(start, range(12))]
    assert sorted(statuses) == [201] * 3 + [429] * 9
    assert len(service.http.get("/api/runs").json()["runs"]) == 3
    run_id = start(statuses.index(201)).json()["id"]
    with serve(*AGENT).http.stream("GET", f"/api/runs/{run_id}/events") as response:
        (tmp_path / "a").touch()
        assert '"output":"It gave waited"' in response.read().decode()
    eventually(lambda: start("later").status_code == 201)


def test_the_model_cannot_read_the_token_file_and_the_command_sends_webhooks(serve, tmp_path):
    tokens = write_tokens(tmp_path / "tokens.toml", ana=["start"])
    script = call("read_file", path="tokens.toml"), call("execute_code", code="1")
    with ScriptedServer(*script) as model, ScriptedServer("ok") as receiver:
        options = (
            "--files",
            ".",
            "--code",
            "--tokens",
            tokens,
            "--webhook",
            f"{receiver.url}/chat/completions",
        )
        service = serve(*options, server=model, token=token_of("ana"), env={"TUKANG_WEBHOOK_SECRET": SECRET})
        run = service.wait(service.start(), "paused")
        assert [event["outcome"] for event in run["events"] if event["type"] == "result"] == ["denied"]
        assert eventually(lambda: receiver.requests)[0]["id"] == run["pending"][0]["id"]


async def test_a_run_is_taken_up_again_after_a_journal_error(tmp_path, caplog):
    journal = SQLiteJournal(tmp_path / "runs.db", timeout=0.05)
    agent = Agent(ScriptedModel("done"), journal=journal, labels={MANAGED: "service"})
    run_id, runner = (await agent.submit("go")).id, LocalRunner(agent, journal, 10)
    other = sqlite3.connect(journal.path, isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    await runner.start()
    await asyncio.to_thread(eventually, lambda: "locked by another program" in caplog.text)
    other.execute("ROLLBACK")
    await asyncio.to_thread(eventually, lambda: agent.load_sync(run_id).status == "done")
    await runner.stop()


async def test_a_resume_that_comes_while_the_run_is_still_failing_is_not_lost(tmp_path):
    waking = []

    def fail(request):
        raise ModelError("The model is down.")

    def resume_at_once(event):
        if event.type == "finished" and event.status == "failed":
            waking.append(asyncio.create_task(runner.wake(event.run_id, revive=True)))

    journal, model = SQLiteJournal(tmp_path / "runs.db"), ScriptedModel(fail, "done")
    agent = Agent(model, journal=journal, labels={MANAGED: "service"}, on_event=resume_at_once)
    run_id, runner = (await agent.submit("go")).id, LocalRunner(agent, journal, 10)
    await runner.start()
    await asyncio.to_thread(eventually, lambda: agent.load_sync(run_id).status == "done")
    await runner.stop()
    assert len(waking) == 1


async def test_a_webhook_is_signed_retried_and_holds_no_arguments():
    @tool(risk="high")
    def pay(account: str) -> None:
        """Pays."""

    received, has_paused = asyncio.Queue(), asyncio.Event()
    statuses = iter([500, 307, 200])

    async def receive(request):
        await has_paused.wait()
        received.put_nowait((request.path, request.headers, await request.read()))
        return web.Response(status=next(statuses), headers={"Location": "/elsewhere"})

    await (server := web.ServerRunner(web.Server(receive))).setup()
    await web.TCPSite(server, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{server.addresses[0][1]}/hook"
    with pytest.raises(UsageError, match="TUKANG_WEBHOOK_SECRET"):
        Webhook(url)
    agent = Agent(
        ScriptedModel(call("pay", account="private")), [pay], on_event=Webhook(url, SECRET, [0] * 5)
    )
    run = await agent.run("go")
    has_paused.set()
    for _ in range(3):
        path, headers, body = await asyncio.wait_for(received.get(), 20)
        signed = headers["X-Tukang-Timestamp"].encode() + b"." + body
        assert (
            headers["X-Tukang-Signature"]
            == "sha256=" + hmac.new(SECRET.encode(), signed, "sha256").hexdigest()
        )
        assert path == "/hook" and json.loads(body)["id"] == run.pending[0].id and b"private" not in body
    await asyncio.sleep(0.1)
    assert received.empty()
    await server.cleanup()


async def test_a_stop_lets_a_change_end_and_starts_no_other(tmp_path):
    began = []

    @tool(serial=True)
    async def change():
        began.append(True)
        await asyncio.to_thread(eventually, lambda: runner._is_stopping)
        await asyncio.sleep(0.2)

    journal, model = SQLiteJournal(tmp_path / "runs.db"), ScriptedModel([call("change"), call("change")])
    agent = Agent(model, [change], journal=journal, labels={MANAGED: "service"})
    run_id, runner = (await agent.submit("go")).id, LocalRunner(agent, journal, 10)
    await runner.start()
    while not began:
        await asyncio.sleep(0.005)
    await runner.stop()
    events = (await agent.load(run_id)).events
    assert [event.type for event in events[-2:]] == ["call", "result"] and events[-1].outcome == "ok"
    assert began == [True] and audit.unfinished(journal) == [run_id]
