"""The API, on one real service."""

import contextlib
import json
import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from service import Service, serve, token_of, write_tokens  # noqa: F401
from support import require

from tukang import Agent
from tukang.errors import UsageError
from tukang.server.app import create_app
from tukang.server.listening import Listener
from tukang.server.service import Service as Core
from tukang.server.tokens import Caller, Tokens, read_tokens
from tukang.testing import ScriptedModel

AGENT = f"{Path(__file__).with_name('service_agent.py')}:agent"
ALL = ["start", "review", "read", "erase"]
PEOPLE = {"admin": ALL} | {role: [role] for role in ALL} | {"other": ["start"]}
ROLES_NEEDED = {
    "GET /openapi.json": ALL,
    "GET /api/session": ALL,
    "DELETE /api/session": ALL,
    "POST /api/runs": ["start"],
    "GET /api/runs": ALL,
    "GET /api/runs/{id}": ALL,
    "GET /api/runs/{id}/events": ALL,
    "GET /api/runs/{id}/standing": ALL,
    "POST /api/runs/{id}/cancel": ["start", "review"],
    "POST /api/runs/{id}/resume": ["start", "review"],
    "POST /api/runs/{id}/decisions": ["start", "review"],
    "POST /api/runs/{id}/undo": ["review"],
    "GET /api/runs/{id}/undo": ["review"],
    "GET /api/pending": ["review", "read"],
    "GET /api/pending/{id}/preview": ["review", "read"],
    "GET /api/pending/{id}": ["review", "read"],
    "GET /api/pending/{id}/origins": ["review", "read"],
    "POST /api/pending/{id}/preview": ["review"],
    "GET /api/conversations": ALL,
    "GET /api/conversations/{id:path}": ALL,
    "POST /api/erase": ["erase"],
    "POST /api/erase/plan": ["erase"],
    "POST /api/ag-ui": ["start"],
    "POST /api/ai-sdk": ["start"],
    "GET /api/ai-sdk/{id:path}/stream": ["start"],
    "GET /api/ai-sdk/{id:path}/messages": ["start"],
    "GET /api/usage": ALL,
    "GET /api/audit": ["read"],
    "GET /api/audit/calls": ["read"],
    "GET /api/audit/calls.csv": ["read"],
    "GET /api/audit/altered": ["read"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("service")


@pytest.fixture(scope="module")
def service(folder):
    tokens = write_tokens(folder / "tokens.toml", **PEOPLE)
    tokens.write_text(tokens.read_text() + 'policy_roles = ["finance"]\n')
    options = ("--agent", AGENT, "--tokens", tokens, "--journal", "runs.db")
    with Service(*options, cwd=folder, token=token_of("admin"), env={"TUKANG_TEMPORAL": ""}) as started:
        started.of = {name: started.client(token_of(name)) for name in PEOPLE}
        yield started
        assert "Traceback" not in started.log


def paused(service):
    run = service.wait(service.start("pay"), "paused")
    return run["id"], run["pending"][0]["id"]


def decide(client, run_id, question, verdict="approve", **more):
    return client.post(f"/api/runs/{run_id}/decisions", json={"id": question, "verdict": verdict, **more})


def frames(lines):
    """(id, event) for each event of a stream."""
    position = None
    for line in lines:
        if line.startswith("id: "):
            position = int(line[4:])
        elif line.startswith("data: "):
            yield position, json.loads(line[6:])
            position = None


def test_every_route_refuses_no_token_and_the_wrong_role(service, tmp_path):
    listener = Listener("127.0.0.1", 0)
    listener.socket.close()
    app = create_app(Core(Agent(ScriptedModel(), journal=tmp_path / "j.db"), 1), Tokens([]), listener)
    routes = set()
    for entry in app.routes:
        for route in entry.original_router.routes if hasattr(entry, "original_router") else [entry]:
            routes |= {f"{method} {route.path}" for method in route.methods}
    static = {route for route in routes if re.fullmatch(r"GET /(console/[\w./-]+)?", route)}
    assert routes - static == {*ROLES_NEEDED, "POST /api/session", "GET /api/health"}
    strangers = [service.client(), service.client("x" * 30)]
    for route, roles in ROLES_NEEDED.items():
        method, path = re.sub(r"\{id.*?\}", "none", route).split()
        for stranger in strangers:
            assert stranger.request(method, path, content="{").status_code == 401, route
        for role in ALL:
            status = service.of[role].request(method, path).status_code
            assert status in ((200, 204, 404, 415, 422) if role in roles else (403,)), (route, role)
    assert strangers[0].get("/api/health").json() == {"status": "ok"}


def test_a_call_waits_for_someone_else_and_the_decision_is_recorded_by_name(service):
    run_id, question = paused(service)
    (waiting,) = [
        each for each in service.http.get("/api/pending").json()["pending"] if each["id"] == question
    ]
    assert (waiting["tool"], waiting["principal"], waiting["prompt"]) == ("pay", "admin", "pay")
    assert service.http.get(f"/api/pending/{question}/preview").status_code == 200
    assert decide(service.http, run_id, question).status_code == 403
    assert decide(service.of["review"], run_id, question).json()["status"] == "ready"
    assert service.wait(run_id, "done")["output"] == "It gave 1 None"
    assert decide(service.of["review"], run_id, question).status_code == 200
    assert decide(service.of["review"], run_id, question, "deny").status_code == 409
    lines = service.http.get("/api/audit", params={"run": run_id, "type": "decision"}).text.splitlines()
    assert [json.loads(line)["by"] for line in lines] == ["review"]


@pytest.mark.parametrize(
    "amount", ["12345678901234567.89", '"1.10"', "0.1", "123456789012345678901234567890"]
)
def test_numbers_in_an_edit_keep_their_digits_and_stay_numbers(service, amount):
    run_id, question = paused(service)
    note = "[1.5, 1.10, 1e3, 0.00001]"
    body = f'{{"id": "{question}", "verdict": "approve", "edit": {{"amount": {amount}, "note": {note}}}}}'
    service.of["review"].post(f"/api/runs/{run_id}/decisions", content=body).raise_for_status()
    expected = amount.strip('"') + " [1.5, 1.1, 1000.0, 1e-05]"
    assert service.wait(run_id, "done")["output"].endswith(f'"result":"{expected}"}}')


def test_an_idempotency_key_gives_one_run_for_each_principal(service):
    def start(name, prompt="once", **more):
        headers = {"Idempotency-Key": "k"}
        return service.of[name].post("/api/runs", json={"prompt": prompt, **more}, headers=headers)

    with ThreadPoolExecutor(8) as pool:
        (run_id,) = {response.json()["id"] for response in pool.map(start, ["start"] * 8)}
    assert [event["type"] for event in service.wait(run_id, "done")["events"]].count("reply") == 1
    assert start("other").json()["id"] != run_id
    assert start("start", "twice").status_code == start("start", after=run_id).status_code == 409
    assert start("start", untrusted=True).status_code == 409


def test_after_an_untrusted_prompt_a_change_waits_for_a_person(service, folder):
    (folder / "there").touch()
    assert service.wait(service.start("change there"), "done")["output"] == "It gave changed"
    (waiting,) = service.wait(service.start("change there", untrusted=True), "paused")["pending"]
    assert waiting["tainted_by"] and (folder / "there.marks").read_text() == "x"


def test_a_starter_has_only_its_own_runs(service):
    mine, theirs = service.of["other"], service.of["start"]
    run_id = mine.post("/api/runs", json={"prompt": "whoami"}).json()["id"]
    assert service.wait(run_id, "done")["output"] == "It gave other ['finance']"
    for method, tail in [("GET", ""), ("GET", "/events"), ("POST", "/cancel"), ("POST", "/resume")]:
        assert theirs.request(method, f"/api/runs/{run_id}{tail}").status_code == 404
    assert theirs.post("/api/runs", json={"prompt": "more", "after": run_id}).status_code == 404
    assert theirs.get("/api/runs?principal=other").status_code == 403
    assert {run["principal"] for run in mine.get("/api/runs").json()["runs"]} == {"other"}
    following = mine.post("/api/runs", json={"prompt": "more", "after": run_id}).json()["id"]
    assert service.wait(following, "done")["output"] == "5 messages"


def test_cancel_and_resume(service, folder):
    for run_id in (service.start("wait never"), paused(service)[0]):
        run = service.http.post(f"/api/runs/{run_id}/cancel").json()
        assert (run["status"], run["pending"]) == ("cancelled", [])
    run_id = service.start("fail repaired")
    assert service.wait(run_id, "failed")["error"] == "The model is down."
    (folder / "repaired").touch()
    service.http.post(f"/api/runs/{run_id}/resume").raise_for_status()
    service.wait(run_id, "done")


def test_events_stream_through_a_pause_and_go_on_from_the_last_id(service):
    run_id, seen = service.start("pay"), []
    path = f"/api/runs/{run_id}/events"
    with service.http.stream("GET", path) as response:
        for position, event in frames(response.iter_lines()):
            seen.append((position, event))
            if event["type"] == "pending":
                decide(service.of["review"], run_id, event["id"]).raise_for_status()
    stored = list(enumerate(service.run(run_id)["events"]))
    assert [each for each in seen if each[0] is not None] == stored
    assert [event["type"] for _, event in seen[-7:]] == ["result", *["text"] * 4, "reply", "finished"]
    assert "".join(event["text"] for _, event in seen if event["type"] == "text") == "It gave 1 None"
    assert list(frames(service.http.get(path, headers={"Last-Event-ID": "2"}).iter_lines())) == stored[3:]
    assert service.http.get(path, headers={"Last-Event-ID": str(len(stored) - 1)}).status_code == 204


def test_a_cookie_changes_things_only_from_the_consoles_origin_and_until_sign_out(service):
    browser, body = service.client(), {"prompt": "hi"}
    assert browser.post("/api/session", json={"token": "é" * 20}).status_code == 401
    cookie = browser.post("/api/session", json={"token": token_of("start")}).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and token_of("start") not in cookie
    assert browser.get("/api/session").json() == {"name": "start", "roles": ["start"]}
    right = {"X-Tukang": "1", "Origin": service.url}
    for wrong in ({}, {"X-Tukang": "1"}, {"Origin": service.url}, right | {"Origin": "http://127.0.0.1:1"}):
        assert browser.post("/api/runs", json=body, headers=wrong).status_code == 403
    assert browser.post("/api/runs", json=body, headers=right).status_code == 201
    assert browser.get("/api/runs", headers={"Host": "elsewhere.test"}).status_code == 421
    assert browser.delete("/api/session", headers=right).status_code == 204
    assert browser.get("/api/session", headers={"Cookie": cookie.partition(";")[0]}).status_code == 401


def test_a_session_ends_with_its_time_or_its_token(monkeypatch):
    caller = Caller("ana", token_of("ana"))
    session = Tokens([caller]).new_session(caller)
    assert Tokens([caller]).by_session(session) == caller
    assert Tokens([caller]).by_session(f"9{session}") is None
    assert Tokens([Caller("ana", token_of("new"))]).by_session(session) is None
    monkeypatch.setattr("time.time", lambda: int(session.partition(".")[0]) + 1)
    assert Tokens([caller]).by_session(session) is None


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"prompt": "' + b"x" * 2**20 + b'"}', 413, "limit"),
        (b'{"prompt": " "}', 422, "empty"),
        (b'{"prompt": "a", "prompt": "b"}', 422, "twice"),
        (b'{"prompt": "a", "principal": "b"}', 422, "principal"),
        (b'{"prompt": "\\ud800"}', 422, "surrogate"),
        (b"[" * 100_000, 422, "deeper"),
        (b"\xff", 422, "utf-8"),
    ],
    ids=range(7),
)
def test_a_bad_body_is_refused_with_its_cause(service, body, status, cause):
    response = service.http.post("/api/runs", content=body)
    assert response.status_code == status and cause in response.json()["detail"]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (b'{"amount": "many"}', "amount"),
        (b'{"amount": 1, "other": 2}', "other"),
        (b'{"note": {"a": 1, "a": 2}}', "twice"),
        (b'{"note": "\xff"}', "utf-8"),
        (b'{"note": 1e999}', "too large"),
        (b'{"note": 1e-99999999999999999999}', "not the JSON"),
    ],
)
def test_a_bad_edit_is_refused_and_the_call_still_waits(service, edit, cause):
    run_id, question = paused(service)
    body = b'{"id": "%b", "verdict": "approve", "edit": %b}' % (question.encode(), edit)
    response = service.of["review"].post(f"/api/runs/{run_id}/decisions", content=body)
    assert response.status_code == 422 and cause in response.json()["detail"]
    assert [each["id"] for each in service.run(run_id)["pending"]] == [question]


def test_odd_parameters_are_no_server_error(service):
    run_id, question = paused(service)
    for odd in ("%ff", "%ed%a0%80", "9" * 5000, "-1", "1e999", "nan", "0001-01-01T00:00:00%2B23:00", "%0a"):
        paths = [f"/api/runs/{odd}", f"/api/runs/{odd}/events", f"/api/pending/{odd}/preview"]
        paths += [f"/api/runs?{name}={odd}" for name in ("before", "principal", "limit")]
        paths += [f"/api/audit?{name}={odd}&limit=1" for name in ("run", "principal", "since", "until")]
        assert [path for path in paths if service.http.get(path).status_code >= 500] == []
    for odd in ("", "\0", "é" * 9000):
        assert decide(service.of["review"], run_id, odd).status_code == 409
        assert service.http.post("/api/runs", json={"prompt": "a", "after": odd}).status_code < 500
        assert service.http.post("/api/runs", json={"prompt": odd}).status_code < 500
    assert decide(service.of["review"], run_id, question, "deny", reason="\0").status_code < 500


def test_one_unreadable_run_leaves_the_others_in_every_list(serve, tmp_path):  # noqa: F811
    service = serve("--agent", AGENT)
    (broken, _), (sound, question) = paused(service), paused(service)
    with contextlib.closing(sqlite3.connect(tmp_path / "runs.db", timeout=10)) as database, database:
        database.execute(
            "UPDATE events SET body = '{' WHERE run = (SELECT number FROM runs WHERE id = ?)", [broken]
        )
    assert sound in service.http.get("/api/runs").text
    assert question in service.http.get("/api/pending").text
    assert service.http.get(f"/api/runs/{broken}").status_code == 503
    audit = service.http.get("/api/audit").text.splitlines()
    assert question in "".join(audit) and broken in json.loads(audit[-1])["detail"]


def test_the_audit_log_is_filtered(service):
    run_id = service.wait(service.start("whoami"), "done")["id"]

    def types(**filters):
        lines = service.http.get("/api/audit", params={"run": run_id, **filters}).text.splitlines()
        return [json.loads(line)["type"] for line in lines]

    assert types(tool="whoami", since="2020-01-01") == ["call", "result"]
    assert types(outcome="ok", since="1700000000.5") == ["result"]
    assert types(limit=1) == ["started"]
    assert types(until="2020-01-01T00:00:00+07:00") == types(until="1") == types(principal="other") == []
    assert service.http.get("/api/audit?type=nonsense").status_code == 422


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "names no token"),
        ('[a]\ntoken = "short"\nroles = ["read"]', "16 or more"),
        ('[a]\ntoken = "${UNSET_TOKEN}"\nroles = ["read"]', "UNSET_TOKEN"),
        ('[a]\ntoken = "${A}"', "a.roles: is required"),
        ('[a]\ntoken = "${A}"\nroles = []', "one or more"),
        ('[a]\ntoken = "${A}"\nroles = ["admin"]', "a.roles"),
        ('[a]\ntoken = "${A}"\nroles = "read"', "a.roles"),
        ('a = {token = "${A}", roles = ["read"]}\nb = {token = "${A}", roles = ["start"]}', "also the token"),
    ],
)
def test_a_wrong_token_file_is_refused(tmp_path, monkeypatch, text, cause):
    monkeypatch.setenv("A", token_of("a"))
    (file := tmp_path / "tokens.toml").write_text(text)
    with pytest.raises(UsageError, match=cause):
        read_tokens(str(file))


def test_schemathesis_finds_no_server_error(service, tmp_path):
    options = "--checks not_a_server_error,response_schema_conformance --phases fuzzing --seed 1 -n 8"
    program = Path(sys.prefix, "schemathesis/bin/schemathesis")
    require(program.exists(), "Needs `make .venv/schemathesis`.")
    command = [program, "run", f"{service.url}/openapi.json", *options.split()]
    command += ["--exclude-path-regex", "events$", "-H", f"Authorization: Bearer {service.token}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and "Tested: 27" in done.stdout, done.stdout + done.stderr
