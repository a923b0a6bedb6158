"""Undoing over HTTP, and waiting calls whose tool a deploy has taken away."""

# ruff: noqa: F401, F811 (fixtures are imported)
import pytest
from console_pages import browser
from playwright.sync_api import expect
from service import serve, token_of, write_tokens
from support import eventually, tukang

APP = """
import os, time
from tukang import Agent, tool
from tukang.testing import ScriptedModel, call

def release(arguments, result, context):
    print(arguments["room"], file=open("released", "a"), flush=True)

@tool(undo=release, once="{room}")
def book(room: str):
    while room == "b" and os.path.exists("hold"):
        time.sleep(0.01)

@tool(risk="high")
def pay(n: int): ...

steps = [call("book", room=room) for room in "aab"]
if "PAYS" in os.environ:
    steps = [call("pay", n=1)] * int(os.environ["PAYS"])
agent = Agent(ScriptedModel(*steps, "end"), [book] + [pay] * (not os.path.exists("removed")))
"""


@pytest.fixture
def start(serve, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    tokens = write_tokens(tmp_path / "tokens.toml", ana=["start", "review"], shop=["start"])
    return lambda **env: serve("--agent", "app:agent", "--tokens", tokens, token=token_of("ana"), env=env)


def test_a_reviewer_sees_the_plan_and_undoes_a_run_that_has_stopped(start, tmp_path, browser):
    (tmp_path / "hold").touch()
    service = start()
    path = f"/api/runs/{(run_id := service.start())}/undo"
    eventually(lambda: len(service.run(run_id)["effects"]) == 3)
    assert service.http.post(path, json={}).status_code == 409
    (tmp_path / "hold").unlink()
    service.wait(run_id, "done")
    assert [step["status"] for step in service.http.get(path).json()["steps"]] == ["can", "can"]
    assert service.client(token_of("shop")).post(path, json={}).status_code == 403
    assert service.http.post(path, json={"skip": ["typo"]}).status_code == 422
    service.http.post(path, json={}).raise_for_status()
    run = service.wait(run_id, "undone")
    assert [effect["status"] for effect in run["effects"]][:3] == ["undone", "duplicate", "undone"]
    assert service.http.post(path, json={}).json() == run and (tmp_path / "released").read_text() == "b\na\n"
    assert [each["id"] for each in service.http.get("/api/runs?status=undone").json()["runs"]] == [run_id]
    with browser.new_context(base_url=service.url) as context:
        page = context.new_page()
        page.goto(f"/#/runs/{run_id}")
        page.get_by_label("Token").fill(token_of("ana"))
        page.keyboard.press("Enter")
        expect(page.locator(".call > .line .badge")).to_have_text(
            ["undone", "duplicate", "undone", "ok", "ok"]
        )
        expect(page.locator(".stats .badge")).to_have_text("undone")
        expect(page.get_by_role("button", name="Cancel run")).to_have_count(0)


def test_calls_to_a_removed_tool_are_settled_and_not_tried_in_a_loop(start, tmp_path):
    old = start(PAYS="2")
    denied, approved = (old.wait(old.start(), "paused")["pending"][0] for _ in range(2))
    old.stop()
    tukang("approve", approved["id"], "--journal", tmp_path / "runs.db")
    (tmp_path / "removed").touch()
    service = start(PAYS="0")
    assert "the tool is gone" in service.wait(approved["run_id"], "failed")["error"]
    path = f"/api/runs/{denied['run_id']}/decisions"
    assert service.http.get(f"/api/pending/{denied['id']}/preview").json() is None
    assert service.http.post(path, json={"id": denied["id"], "verdict": "approve"}).status_code == 409
    service.http.post(path, json={"id": denied["id"], "verdict": "deny"}).raise_for_status()
    assert service.wait(denied["run_id"], "done")["effects"][0]["status"] == "refused"
    assert service.http.post(f"/api/runs/{approved['run_id']}/cancel").json()["status"] == "cancelled"
    assert "could not go on" not in service.log
