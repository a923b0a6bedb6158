"""The main flow on each way of running the service, and every screen under an accessibility checker."""

# ruff: noqa: F401, F811 (fixtures are imported)
import contextlib
import json
import subprocess

import pytest
from console_pages import AGENT, browser, button, decisions, opened, page, payment, waiting
from playwright.sync_api import expect
from servers import running
from service import Service
from support import command, environment
from temporal_server import Temporal


@pytest.fixture(scope="module")
def service(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("everywhere")
    (folder / "bank.py").write_text(AGENT.replace(".mkdir()", ".mkdir(exist_ok=True)"))
    journal, env = folder / "runs.db", {"TUKANG_TEMPORAL": ""}
    if request.param != "sqlite":
        postgres = request.getfixturevalue("postgres")
        journal = postgres.url(postgres.create_database())
    options = "--agent", "bank:agent", "--journal", journal
    with contextlib.ExitStack() as stack:
        if request.param == "fleet":
            env["TUKANG_TEMPORAL"] = stack.enter_context(running(Temporal())).address
            worker = subprocess.Popen(command("worker", *options), cwd=folder, env=environment() | env)
            stack.callback(stack.enter_context(worker).kill)
        started = stack.enter_context(Service(*options, cwd=folder, env=env))
        started.folder = folder
        yield started


@pytest.mark.parametrize("service", ["sqlite", "postgres", "fleet"], indirect=True)
def test_a_run_is_started_approved_found_and_audited(page, service):
    page.goto("/#/runs")
    page.get_by_label("Prompt").fill(json.dumps([payment(41, "teak bench")]))
    button(page, "Start run").click()
    page.wait_for_url("**/#/runs/*")
    run_id = opened(page, service.wait(page.url.rsplit("/", 1)[1], "paused"))
    button(page, "Approve").click()
    assert [verdict for verdict, _ in decisions(service.wait(run_id, "done"))] == ["approve"]
    assert (service.folder / "41.paid").read_text() == "teak bench\n"
    page.goto("/#/runs?q=k+ben")
    page.locator(f"tbody a[href='#/runs/{run_id}']").first.click()
    expect(page.get_by_text("Paid.").last).to_be_visible()
    page.goto(f"/#/audit?run={run_id}")
    expect(page.locator("tbody tr")).to_contain_text(["(approve)ok"])


@pytest.mark.parametrize("service", ["sqlite"], indirect=True)
@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (320, "dark")])
def test_no_screen_has_a_serious_accessibility_fault_or_overflows(page, service, node_folder, width, scheme):
    checker = (node_folder / "node_modules/axe-core/axe.min.js").read_text()
    page.set_viewport_size({"width": width, "height": 700})
    page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
    run = waiting(service, [["read", {"name": "bank.py"}]], payment(width, "x" * 200))
    faults = []

    def check(screen, landmark):
        expect(page.locator(landmark).first).to_be_visible()
        page.evaluate(checker)
        for found in page.evaluate("axe.run()")["violations"]:
            if found["impact"] in ("serious", "critical"):
                faults.append((screen, found["id"], [node["html"][:120] for node in found["nodes"][:3]]))
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((screen, "overflows"))

    for screen, landmark in [("inbox", ".row"), ("runs", "tbody tr"), (f"runs/{run['id']}", "main code")]:
        page.goto(f"/#/{screen}")
        check(screen, landmark)
    page.goto("/#/audit")
    check("audit", "tbody summary")
    opened(page, run)
    check("review", ".preview")
    button(page, "Edit").click()
    check("edit", "textarea")
    page.context.clear_cookies()
    page.reload()
    check("sign-in", ".sign-in")
    assert faults == []
