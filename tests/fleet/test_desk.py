"""One support desk over HTTP, on the service alone and on a fleet of two workers."""

import asyncio
import contextlib
import json
import shutil
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from servers import running
from service import Service, token_of
from support import environment, eventually
from temporal_server import Temporal

from tukang import Agent
from tukang.runners import MANAGED
from tukang.testing import ScriptedModel

TOKENS = f"""
acme = {{ token = "{token_of("acme")}", roles = ["start"], labels = {{ tenant = "acme" }} }}
walk-in = {{ token = "{token_of("walk-in")}", roles = ["start"] }}
ana = {{ token = "{token_of("ana")}", roles = ["review", "read"] }}
"""
# As `tukang worker`, but it looks for deadlines more often.
WORKER = """
import runpy
from tukang.fleet import TemporalRunner
TemporalRunner.__init__.__kwdefaults__["sweep_seconds"] = 4
runpy.run_module("tukang", run_name="__main__")
"""


def receiver(stack, announced):
    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            announced.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Hook))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}/"


@pytest.fixture(scope="module", params=["service", "fleet"])
def desk(request, tmp_path_factory):
    folder, announced = tmp_path_factory.mktemp("desk"), []
    shutil.copy(Path(__file__).parent.parent / "desk_agent.py", folder)
    (folder / "tokens.toml").write_text(TOKENS)
    journal, env = str(folder / "runs.db"), {"TUKANG_WEBHOOK_SECRET": "a-secret-long-enough"}
    with contextlib.ExitStack() as stack:
        hook, log = ["--webhook", receiver(stack, announced)], stack.enter_context(open(folder / "log", "w"))
        if request.param == "fleet":
            postgres = request.getfixturevalue("postgres")
            journal = postgres.url(postgres.create_database())
            env["TUKANG_TEMPORAL"] = stack.enter_context(running(Temporal())).address
        options = ["--agent", "desk_agent:agent", "--journal", journal]
        for _ in range(2 * (request.param == "fleet")):
            arguments = [sys.executable, "-c", WORKER, "worker", *options, *hook, "--max-runs", "1"]
            arguments += ["--heartbeat", "2"]
            worker = subprocess.Popen(arguments, cwd=folder, env=environment() | env, stderr=log)
            stack.callback(stack.enter_context(worker).kill)
        options += ["--max-runs", 20] if request.param == "fleet" else ["--max-runs", 3, *hook]
        service = stack.enter_context(
            Service(*options, "--tokens", "tokens.toml", cwd=folder, env=env, token=token_of("acme"))
        )
        service.ana, service.stranger = (service.client(token_of(name)) for name in ("ana", "walk-in"))
        service.folder, service.journal, service.announced = folder, journal, announced
        yield service


def decide(client, question, verdict="approve", **more):
    body = {"id": question["id"], "verdict": verdict, **more}
    return client.post(f"/api/runs/{question['run_id']}/decisions", json=body)


def say(desk, prompt, status="done", **body):
    return desk.wait(desk.start(prompt, **body), status, 40)


def test_labels_make_the_deps_tools_and_instructions_and_a_token_fixes_them(desk):
    run = say(desk, "hello", labels={"topic": "a=b"})
    assert (run["output"], run["labels"]) == ("ACME heard hello", {"topic": "a=b", "tenant": "acme"})
    for client, tenant in ((desk.http, "other"), (desk.stranger, "acme")):
        assert client.post("/api/runs", json={"prompt": "x", "labels": {"tenant": tenant}}).status_code == 403
    assert desk.http.post("/api/runs", json={"prompt": "x", "labels": {MANAGED: "x"}}).status_code == 422
    path = "/api/runs/" + desk.stranger.post("/api/runs", json={"prompt": "refund 1"}).json()["id"]
    assert eventually(lambda: desk.stranger.get(path).json()["output"]) == "NOBODY heard refund 1"
    wanted = {"label": ["tenant=acme", "topic=a=b"]}
    assert [each["id"] for each in desk.ana.get("/api/runs", params=wanted).json()["runs"]] == [run["id"]]
    assert desk.ana.get("/api/usage", params=wanted).json() == {"runs": 1, "usage": run["usage"]}
    assert desk.stranger.get("/api/usage", params=wanted).json()["runs"] == 0
    assert len(desk.ana.get("/api/audit", params=wanted).text.splitlines()) == len(run["events"])
    for route in ("runs", "usage", "audit"):
        for label in ("tenant", f"{MANAGED}=service"):
            assert desk.ana.get(f"/api/{route}", params={"label": label}).status_code == 422


def test_more_turns_than_places_keep_their_order_hold_up_nobody_and_log_nothing(desk):
    first = desk.start("hold go", conversation="line")
    eventually(lambda: any(event["type"] == "call" for event in desk.run(first)["events"]))
    managed = {MANAGED: desk.run(first)["events"][0]["labels"][MANAGED]}
    agent = Agent(ScriptedModel(), journal=desk.journal, labels=managed)
    turns = [asyncio.run(agent.submit(str(n), conversation="line", principal="acme")).id for n in range(8)]
    time.sleep(4.5)  # Past the time for which a turn waits in its place.
    assert desk.http.post(f"/api/runs/{turns[3]}/cancel").json()["status"] == "cancelled"
    assert say(desk, "aside")["output"] == "ACME heard aside"
    (desk.folder / "go").touch()
    desk.wait(turns[-1], "done", 40)
    whole = desk.http.get("/api/conversations/line").json()
    assert [each["text"] for each in whole["messages"][4::2]] == list("0124567")
    assert whole["runs"] == [first, *turns]
    for log in (desk.log, (desk.folder / "log").read_text()):
        assert not any(word in log for word in ("Traceback", "under way", "RunBusy")), log


def test_a_message_is_answered_while_a_call_waits_and_only_its_principal_sees_it(desk):
    first = say(desk, "refund 7", "paused", conversation="a/b")
    second = say(desk, "news?", conversation="a/b")
    whole = desk.http.get("/api/conversations/a/b").json()
    assert (whole["pending"], whole["runs"]) == (first["pending"], [first["id"], second["id"]])
    [top] = desk.ana.get("/api/conversations?limit=1").json()["conversations"]
    assert (top["id"], top["principal"], top["latest"], top["waiting"]) == ("a/b", "acme", second["id"], 1)
    assert len(desk.http.get("/api/runs?conversation=a/b").json()["runs"]) == 2
    assert desk.stranger.get("/api/conversations/a/b").status_code == 404
    assert desk.stranger.get("/api/conversations").json() == {"conversations": [], "next": None}
    assert desk.stranger.post("/api/runs", json={"prompt": "x", "conversation": "a/b"}).status_code == 409
    for verdict, more in (("approve", {}), ("deny", {}), ("answer", {"value": 1})):
        assert decide(desk.http, first["pending"][0], verdict, **more).status_code == 403
    decide(desk.ana, first["pending"][0]).raise_for_status()
    assert "refunded 7" in desk.wait(first["id"], "done")["output"]
    assert (desk.folder / "refunds").read_text().count("7 ACME") == 1


def test_a_sub_agents_call_is_previewed_and_edited_with_its_path(desk):
    [question] = say(desk, "clerk refund 8", "paused")["pending"]
    assert (question["path"], question["tool"]) == (["clerk"], "refund")
    assert desk.ana.get(f"/api/pending/{question['id']}/preview").json()["text"] == "8 at ACME"
    decide(desk.ana, question, edit={"order": "9"}).raise_for_status()
    output = desk.wait(question["run_id"], "done")["output"]
    assert output.startswith("ACME: Clerk: ") and "refunded 9" in output


def test_a_script_waits_at_each_refund_and_repeats_none_when_it_goes_on(desk):
    run = say(desk, "run_code print([await refund(order) for order in ('s1', 's2')])", "paused")

    def waiting_for(order):
        return [each for each in desk.run(run["id"])["pending"] if each["arguments"]["order"] == order]

    for order in ("s1", "s2"):
        [question] = eventually(lambda order=order: waiting_for(order), 40)
        assert (question["path"], question["tool"]) == (["run_code"], "refund")
        decide(desk.ana, question).raise_for_status()
    assert "refunded s2" in desk.wait(run["id"], "done", 40)["output"]
    paid = (desk.folder / "refunds").read_text().splitlines()
    assert [line for line in paid if line.startswith("s")] == ["s1 ACME", "s2 ACME"]


def test_a_hand_off_holds_for_later_turns(desk):
    say(desk, "billing", conversation="handed")
    assert say(desk, "and?", conversation="handed")["output"] == "Billing heard and?"


def test_a_value_is_announced_checked_and_taken_from_the_runs_principal(desk):
    [question] = say(desk, "quote 600", "paused")["pending"]
    assert eventually(
        lambda: [each["reason"] for each in desk.announced if each["id"] == question["id"]]
    ) == ["input"]
    for verdict, more in (
        ("answer", {"value": "dear"}),
        ("answer", {}),
        ("approve", {}),
        ("deny", {"value": 1}),
    ):
        assert decide(desk.http, question, verdict, **more).status_code == 422
    assert decide(desk.stranger, question, "answer", value=1).status_code == 404
    assert desk.run(question["run_id"])["pending"] == [question]
    decide(desk.http, question, "answer", value=120).raise_for_status()
    assert decide(desk.ana, question, "answer", value=121).json()["by"] == "acme"
    assert desk.wait(question["run_id"], "done")["output"] == "ACME: 120"


def test_a_deadline_wakes_a_turn_that_others_have_followed(desk):
    first = desk.start("quote 2", conversation="late")
    [question] = eventually(lambda: [each for each in desk.run(first)["events"] if each["type"] == "pending"])
    say(desk, "news?", conversation="late")
    events = desk.wait(first, "done")["events"]
    assert [event["outcome"] for event in events if event["type"] == "result"] == ["error"]
    assert decide(desk.http, question, "answer", value=1).status_code == 409
