"""The console in headless Chromium, against the real service."""

# ruff: noqa: F401, F811 (fixtures are imported)
import functools
import json
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from console_pages import MARKUP, browser, button, decisions, folder, opened, page, payment, service, waiting
from playwright.sync_api import expect
from service import token_of
from support import eventually

from tukang.display import visible


def test_signing_in_by_keyboard_with_a_role_that_cannot_decide_and_signing_out(page, service):
    page.context.clear_cookies()
    run = waiting(service, payment(1))
    policy = page.goto(f"/#/inbox/{run['pending'][0]['id']}").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("alert")).to_have_text("A valid token is needed.")
    page.get_by_label("Token").fill(token_of("auditor"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("lacks the review role")).to_be_visible()
    expect(button(page, "Approve")).to_have_count(0)
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_approving_shows_every_digit_and_hidden_character_and_a_double_click_decides_once(
    page, service, folder
):
    account, note = 2**63 + 1, "a\u202eb\u200b\x1b\x7f\xa0\u3164\U000e0041\r é"
    other = waiting(service, payment(2))
    run_id = opened(page, waiting(service, payment(account, note)))
    assert page.locator(".fields dd").all_text_contents() == [str(account), visible(note)]
    expect(page.locator(".review")).to_contain_text("high risk asks")
    button(page, "Approve").dblclick()
    assert decisions(service.wait(run_id, "done")) == [("approve", "ops")]
    assert (folder / f"{account}.paid").read_bytes().decode() == f"{note}\n"
    expect(button(page, "Next call")).to_be_focused()
    assert service.run(other["id"])["status"] == "paused"


def test_an_edit_keeps_its_digits_and_outlives_a_refresh_and_the_session(page, service, folder):
    account, earlier = 2**63 + 3, waiting(service, payment(3))
    run_id = opened(page, waiting(service, payment(account, "old")))
    button(page, "Edit").click()
    page.get_by_label("note").fill("new")
    controls = button(page, "Approve with edits"), page.locator(".row[aria-current]")
    places, rows = [each.bounding_box() for each in controls], page.locator(".row").count()
    service.http.post(f"/api/runs/{earlier['id']}/cancel")
    waiting(service, payment(4))
    expect(page.locator(".row")).to_have_count(rows + 1)
    expect(page.locator(".row.settled")).to_have_count(1)
    assert [each.bounding_box() for each in controls] == places
    page.get_by_label("account").fill("12,")
    controls[0].click()
    expect(page.locator("footer")).to_contain_text("account is not valid JSON")
    page.get_by_label("account").fill(str(account + 2))
    page.context.clear_cookies()
    controls[0].dispatch_event("click")
    page.get_by_label("Token").fill(service.token)
    button(page, "Sign in").click()
    controls[0].click()
    service.wait(run_id, "done")
    assert (folder / f"{account + 2}.paid").read_text() == "new\n"
    assert not (folder / f"{account}.paid").exists()


def test_denying_on_a_phone_gives_the_model_the_reason(page, service, folder):
    page.set_viewport_size({"width": 360, "height": 700})
    run_id = opened(page, waiting(service, payment(5, "long" * 500)))
    assert page.locator(".scroll").evaluate("pane => pane.scrollWidth") <= 360
    expect(button(page, "Deny")).to_be_in_viewport(ratio=1)
    button(page, "Deny").click()
    page.keyboard.type("Wrong account\n")
    assert "Wrong account" in service.wait(run_id, "done")["output"]
    assert not (folder / "5.paid").exists()


@pytest.mark.parametrize(
    ("account", "clicks", "verdict", "payments"),
    [(6, ["It happened"], "confirm", 1), (7, ["Run it again…", "Run it a second time"], "approve", 2)],
)
def test_an_unknown_outcome_runs_again_only_after_two_steps(
    page, service, folder, account, clicks, verdict, payments
):
    run = waiting(service, payment(account, "lost"), payment(account, "lost"))
    service.http.post(
        f"/api/runs/{run['id']}/decisions", json={"id": run["pending"][0]["id"], "verdict": "approve"}
    )
    eventually(lambda: "unknown_outcome" in str(service.run(run["id"])["pending"]))
    opened(page, service.wait(run["id"], "paused"))
    expect(page.get_by_text("may already have happened")).to_be_visible()
    expect(button(page, "Approve")).to_have_count(0)
    for name in clicks:
        button(page, name).click()
    assert decisions(service.wait(run["id"], "done"))[1] == (verdict, "ops")
    assert (folder / f"{account}.paid").read_text() == "lost\n" * payments


def test_the_timeline_is_live_with_calls_side_by_side_and_markup_stays_text(page, service, folder):
    (folder / "quick").write_text(MARKUP)
    reads = [["read", {"name": name}] for name in ("quick", "slow")]
    page.goto("/#/runs")
    page.get_by_label("Prompt").fill(json.dumps([reads, payment(8, MARKUP)]))
    button(page, "Start run").click()
    expect(page.locator(".call > .line .badge")).to_have_text(["ok", "running"])
    quick, slow = (card.bounding_box() for card in page.locator(".call").all())
    assert quick["y"] == slow["y"] and quick["x"] + quick["width"] < slow["x"]
    (folder / "slow").touch()
    expect(page.locator(".call > .line .badge")).to_have_text(["ok", "ok", "waiting"])
    expect(page.locator(".call").nth(1)).to_contain_text(re.compile(r"\d m?s"))
    expect(page.locator(".stats")).to_contain_text(re.compile(r"\d+ in, \d+ out"))
    expect(page.locator(".call .history details pre").first).to_have_text(MARKUP)
    assert page.locator("main :is(img, script, a[href=x])").count() == 0
    page.get_by_role("link", name="Review").click()
    expect(page.locator(".preview pre")).to_have_text(MARKUP)
    expect(page.locator(".review .note")).to_contain_text("untrusted text from read")
    assert page.locator("main :is(img, script, a[href=x])").count() == 0


def test_the_timeline_follows_a_cancelled_run_that_is_resumed(page, service):
    run = waiting(service, payment(9))
    service.http.post(f"/api/runs/{run['id']}/cancel")
    page.goto(f"/#/runs/{run['id']}")
    button(page, "Resume run").click()
    expect(page.locator(".stats .badge")).to_have_text("done")


def test_a_link_opens_a_call_beyond_the_end_of_the_list(page, service):
    waiting(service, payment(11))
    run = waiting(service, payment(12))
    page.route("**/api/pending?*", lambda route: route.continue_(url=f"{service.url}/api/pending?limit=1"))
    page.goto(f"/#/inbox/{run['pending'][0]['id']}/{run['id']}")
    expect(page.locator(".headers dd")).to_have_text("12")


def test_a_page_from_another_origin_cannot_decide(page, service, tmp_path):
    """Another port is the same site, so the browser does send the cookie."""
    run = waiting(service, payment(10))
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    attempt = """async ([url, body, options]) => {
        const request = {method: "POST", credentials: "include", body, ...options};
        return fetch(url, request).then((response) => response.status, () => 0);
    }"""
    target = f"{service.url}/api/runs/{run['id']}/decisions"
    request = [target, json.dumps({"id": run["pending"][0]["id"], "verdict": "approve"})]
    marked = {"headers": {"X-Tukang": "1"}}
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever, args=(0.01,), daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    for options in ({"mode": "no-cors"}, marked):
        assert page.evaluate(attempt, [*request, options]) == 0
    assert decisions(service.run(run["id"])) == []
    page.goto("/")
    assert page.evaluate(attempt, [*request, marked]) == 200
