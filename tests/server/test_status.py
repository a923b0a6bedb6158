"""The library, the list, the API, the command line and the console tell the same story of a run."""

# ruff: noqa: F401, F811 (fixtures are imported)
import subprocess

import pytest
from console_pages import browser, button, folder, opened, page, payment, service, waiting
from playwright.sync_api import expect
from service import token_of
from support import command, environment, eventually, tukang

from tukang import Agent, tool
from tukang.core.decision import Decision
from tukang.errors import ModelError
from tukang.journal.erasure import Selection
from tukang.runtime.decisions import decide
from tukang.server.mcp.calls import Gateway
from tukang.support.threads import wait_for
from tukang.testing import ScriptedModel, call

SLOW = """
import time
from tukang import Agent
from tukang.testing import ScriptedModel
agent = Agent(ScriptedModel(lambda request: time.sleep(100)))
"""


@tool(risk="high")
def ship() -> None:
    """Ships."""


def agent_in(folder, *steps):
    return Agent(ScriptedModel(*steps, repeat=True), [ship], journal=folder / "runs.db")


def test_one_status_everywhere(page, service, folder):
    agent = agent_in(folder, call("ship"))

    def check(run_id, status):
        page.goto(f"/#/runs/{run_id}")
        expect(page.locator("header code")).to_have_text(run_id)
        expect(page.locator(".stats .badge")).to_have_text(status)
        listed = service.http.get("/api/runs", params={"status": status}).json()["runs"]
        assert run_id in [run["id"] for run in listed]
        assert agent.load_sync(run_id).status == service.run(run_id)["status"] == status

    check(wait_for(agent.submit("go")).id, "running")
    check((run := agent.run_sync("go")).id, "paused")
    wait_for(decide(agent.setup.journal, run.id, {run.pending[0].id: Decision("approve")}, "ana"))
    check(run.id, "ready")
    check(agent.cancel_sync(run.id).id, "cancelled")
    with pytest.raises(ModelError):
        agent_in(folder, ModelError("Down.")).run_sync("go", run_id="broken")
    check("broken", "failed")
    (folder / "slow.py").write_text(SLOW)
    line = command("run", "go", "--agent", "slow:agent", "--run-id", "slow", "--journal", "runs.db")
    with subprocess.Popen(line, cwd=folder, env=environment(None), stdin=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: agent.setup.journal.load("slow"), 60)
            check("slow", "running")
        finally:
            process.kill()
    check("slow", "interrupted")


def test_who_steered_a_run_and_who_erased_it_are_shown(page, service, folder):
    run_id = waiting(service, payment(1))["id"]
    service.http.post(f"/api/runs/{run_id}/cancel").raise_for_status()
    service.client(token_of("night")).post(f"/api/runs/{run_id}/resume").raise_for_status()
    service.wait(run_id, "done")
    page.goto(f"/#/runs/{run_id}")
    shown = tukang("show", run_id, "--journal", folder / "runs.db").stdout
    for words in ("ops asked to cancel", "Cancelled by ops", "night asked to resume", "Resumed by night"):
        expect(page.locator(".timeline")).to_contain_text(words)
        assert words.lower().replace("asked", "asks") in shown
    agent_in(folder, "").setup.journal.erase(Selection(run=run_id), "clerk")
    page.reload()
    expect(page.locator(".timeline")).to_contain_text("Content erased by clerk")
    assert "erased by clerk" in tukang("show", run_id, "--journal", folder / "runs.db").stdout


def test_a_clients_calls_are_drawn(page, service, folder):
    gateway = Gateway(agent_in(folder, "").setup, None, frozenset(), "scope")
    run_id = wait_for(gateway.call("ship", "{}")).run_id
    page.goto(f"/#/runs/{run_id}")
    expect(page.locator(".timeline")).to_contain_text("Requested by the client")
    expect(page.locator(".call")).to_contain_text("Review")
    assert "client: calls ship" in tukang("show", run_id, "--journal", folder / "runs.db").stdout


def test_a_second_reviewer_sees_who_came_first(page, service):
    run = waiting(service, payment(2))
    opened(page, run)
    body = {"id": run["pending"][0]["id"], "verdict": "deny"}

    def overtake(route):
        """Once the click is made, or the page could learn of the denial first."""
        service.client(token_of("night")).post(route.request.url, json=body).raise_for_status()
        route.continue_()

    page.route("**/decisions", overtake)
    button(page, "Approve").click()
    expect(page.locator(".outcome")).to_contain_text("Denied by night")
    expect(page.locator(".came")).to_contain_text("Your decision was not recorded.")
