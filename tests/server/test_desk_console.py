"""Requests for input and sub-agents in the console, and the bound on turns in line."""

# ruff: noqa: F401, F811 (fixtures are imported)
import shutil
from pathlib import Path

import pytest
from console_pages import browser, button
from playwright.sync_api import expect
from service import TOKEN, serve
from support import eventually


@pytest.fixture
def desk(serve, tmp_path):
    shutil.copy(Path(__file__).parent.parent / "desk_agent.py", tmp_path)
    return serve("--agent", "desk_agent:agent", "--max-runs", 3)


def test_a_value_is_asked_for_and_a_sub_agent_is_named(desk, browser):
    [asked], [inner] = (
        desk.wait(desk.start(text), "paused")["pending"] for text in ("quote 600", "clerk refund 1")
    )
    with browser.new_context(base_url=desk.url) as context:
        page = context.new_page()
        page.goto(f"/#/inbox/{asked['id']}")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator(".review")).to_contain_text("The price")
        expect(button(page, "It happened")).to_have_count(0)
        button(page, "Answer…").click()
        page.get_by_label("Value, as JSON").fill(str(2**63 + 1))
        button(page, "Send the answer").click(delay=600)
        assert desk.wait(asked["run_id"], "done")["output"] == f"NOBODY: {2**63 + 1}"
        page.goto(f"/#/inbox/{inner['id']}")
        expect(page.locator(".review")).to_contain_text("Through clerk")
        page.goto(f"/#/runs/{inner['run_id']}")
        expect(page.locator(".timeline")).to_contain_text("Model under clerk was given a task")


def test_turns_in_line_are_bounded(desk):
    first = desk.start("hold never", conversation="c")
    eventually(lambda: any(event["type"] == "call" for event in desk.run(first)["events"]))
    turn = {"prompt": "more", "conversation": "c"}
    for _ in range(3):
        eventually(lambda: desk.http.post("/api/runs", json=turn).status_code == 201)
    assert desk.wait(
        eventually(lambda: desk.http.post("/api/runs", json={"prompt": "aside"}).json().get("id")), "done"
    )
    assert desk.http.post("/api/runs", json=turn).status_code == 429
