# ruff: noqa: F401, F811 (fixtures are imported)
import csv
import json
from datetime import date, timedelta

from console_pages import MARKUP, approved, browser, folder, page, payment, service, waiting
from playwright.sync_api import expect
from support import eventually


def exported(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    return download.value.path().read_text("utf-8-sig").splitlines()


def test_one_row_for_each_call_filtered_by_the_address_and_exported(page, service):
    run = waiting(service, payment(2**63 + 7, MARKUP))
    approved(service, run)
    service.wait(run["id"], "done")
    waiting(service, payment(1))
    page.goto("/#/audit")
    page.get_by_label("Run", exact=True).fill(run["id"])
    page.get_by_role("button", name="Filter").click()
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody td").nth(5)).to_have_text("ops (approve)")
    page.locator("tbody summary").click()
    expect(page.locator("tbody dd")).to_have_text([str(2**63 + 7), MARKUP])
    [row] = csv.DictReader(exported(page, "Export CSV"))
    assert (row["principal"], row["approver"], row["outcome"]) == ("ops", "ops", "ok")
    assert run["pending"][0] in map(json.loads, exported(page, "Export records"))


def test_a_date_with_no_time_counts_whole_on_screen_and_in_the_export(page, service):
    run, today = waiting(service, payment(2)), date.today()
    page.goto(f"/#/audit?run={run['id']}&to={today}")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_label("From", exact=True).fill(str(today + timedelta(days=1)))
    expect(page.get_by_text("No calls")).to_be_visible()
    assert len(exported(page, "Export CSV")) == 1


def test_pages_lead_on_and_back(page, service):
    for _ in range(3):
        waiting(service, [["wire", {"amount": amount, "password": "PASSWORD"}] for amount in range(37)])
    page.goto("/#/audit?tool=wire")
    page.get_by_role("link", name="Later calls").click()
    expect(page.locator("tbody tr")).to_have_count(11)
    page.go_back()
    expect(page.locator("tbody tr")).to_have_count(100)


def test_a_failed_load_shows_no_rows_of_other_filters_and_is_tried_again(page, service):
    run = waiting(service, payment(3))
    page.goto(f"/#/audit?run={run['id']}")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.context.set_offline(True)
    page.get_by_label("Outcome").select_option("ok")
    expect(page.get_by_text("cannot be reached")).to_be_visible()
    expect(page.locator("tbody tr")).to_have_count(0)
    page.context.set_offline(False)
    expect(page.get_by_text("No calls")).to_be_visible()
    expect(page.get_by_text("cannot be reached")).to_have_count(0)


def test_going_on_without_a_call_does_not_read_as_a_denial(page, service):
    approved(service, run := waiting(service, payment(4, "lost"), payment(4, "lost")))
    eventually(lambda: "unknown_outcome" in str(service.run(run["id"])["pending"]))
    decision = {"id": service.wait(run["id"], "paused")["pending"][0]["id"], "verdict": "deny"}
    service.http.post(f"/api/runs/{run['id']}/decisions", json=decision).raise_for_status()
    service.wait(run["id"], "done")
    page.goto(f"/#/audit?run={run['id']}")
    expect(page.locator("tbody td:nth-child(6)")).to_have_text(["ops (approve)", "ops (left unknown)"])
