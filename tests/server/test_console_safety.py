"""What a hurried reviewer, a second tab or a bad line must not bring about."""

# ruff: noqa: F401, F811 (fixtures are imported)
import json

import pytest
from console_pages import browser, button, decisions, folder, opened, page, payment, service, waiting
from playwright.sync_api import expect
from service import token_of
from support import eventually

SCREENS = [(320, 568), (760, 360), (761, 700)]


@pytest.fixture(autouse=True)
def empty_inbox(service):
    for run_id in {call["run_id"] for call in service.http.get("/api/pending").json()["pending"]}:
        service.http.post(f"/api/runs/{run_id}/cancel")


@pytest.fixture
def sent(page):
    """The decisions that the page sends."""
    bodies = []
    page.on("request", lambda made: made.url.endswith("/decisions") and bodies.append(made.post_data_json))
    return bodies


def ready(page):
    expect(page.locator("footer button").first).to_be_enabled()


def tap(page, control, times=4, across=0.5):
    """Taps on one spot, each as late as it takes for the page to be ready for it. No timer can stop these."""
    box = control.bounding_box()
    for _ in range(times):
        page.mouse.click(box["x"] + across * box["width"], box["y"] + box["height"] / 2)
        page.evaluate("new Promise(requestAnimationFrame)")
        ready(page)


def in_doubt(service, account):
    run = waiting(service, payment(account, "lost"), payment(account, "lost"))
    approval = {"id": run["pending"][0]["id"], "verdict": "approve"}
    service.http.post(f"/api/runs/{run['id']}/decisions", json=approval)
    eventually(lambda: "unknown_outcome" in str(service.run(run["id"])["pending"]))
    return service.wait(run["id"], "paused")


@pytest.mark.parametrize(("width", "height"), SCREENS)
def test_no_repeated_tap_decides_a_call(page, service, sent, width, height):
    page.set_viewport_size({"width": width, "height": height})
    runs = [waiting(service, payment(1)), waiting(service, payment(2)), in_doubt(service, 3)]
    opened(page, runs[0])
    for done, (steps, last) in enumerate(
        [(["Deny", "Edit"], "Approve"), (["Edit"], "Approve"), (["Run it again…"], "It happened")]
    ):
        ready(page)
        for name in steps:
            for across in (0.05, 0.95):
                tap(page, button(page, name), 3, across)
                if button(page, "Cancel").count():
                    tap(page, button(page, "Cancel"), 3, across)
                if button(page, "Cancel").count():
                    button(page, "Cancel").click()
        assert len(sent) == done
        tap(page, button(page, last))
        if done < 2:
            tap(page, button(page, "Next call"), across=0.95)
    assert [each["id"] for each in sent] == [run["pending"][0]["id"] for run in runs]


def test_a_second_touch_after_next_call_pays_nothing(page, service, sent):
    page.set_viewport_size({"width": 390, "height": 844})
    first, second = waiting(service, payment(4)), waiting(service, payment(5))
    opened(page, first)
    button(page, "Approve").tap()
    box = button(page, "Next call").bounding_box()
    for pause in (50, 500, 1000, 100):
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        page.wait_for_timeout(pause)
    expect(page.locator(".headers dd")).to_have_text("5")
    assert len(sent) == 1 and decisions(service.run(second["id"])) == []


def test_the_buttons_move_out_from_under_the_row_or_link_that_opened_the_call(page, service, sent):
    page.set_viewport_size({"width": 390, "height": 420})
    runs = [waiting(service, payment(account)) for account in range(10, 16)]
    opened(page, runs[0])
    box = button(page, "Approve").bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    button(page, "← Inbox").click()
    for _ in range(4):
        page.mouse.click(*spot)
        ready(page)
    run = waiting(service, [["read", {"name": "bank.py"}], *payment(16)])
    page.set_viewport_size({"width": 700, "height": 420})
    page.goto(f"/#/runs/{run['id']}")
    page.get_by_role("link", name="Review").evaluate("link => link.scrollIntoView({block: 'end'})")
    tap(page, page.get_by_role("link", name="Review"))
    assert sent == []
    button(page, "Approve").click()
    assert decisions(service.wait(run["id"], "done")) == [("approve", "ops")]


@pytest.mark.parametrize("key", ["Enter", "Space"])
def test_no_repeated_or_held_key_decides_a_call(page, service, sent, key):
    first, _ = waiting(service, payment(20, "as it was")), in_doubt(service, 21)
    opened(page, first)

    def hammer(name):
        ready(page)
        button(page, name).focus()
        for press in [page.keyboard.press] * 3 + [page.keyboard.down] * 5 + [page.keyboard.up]:
            press(key)
        page.keyboard.press("Enter")

    for name in ("Deny", "Cancel", "Edit"):
        hammer(name)
    expect(page.get_by_label("note")).to_have_value("as it was")
    hammer("Cancel")
    assert sent == []
    button(page, "Approve").press(key)
    expect(button(page, "Next call")).to_be_focused()
    hammer("Next call")
    hammer("Run it again…")
    assert [each["id"] for each in sent] == [first["pending"][0]["id"]]


def test_a_repeated_key_does_not_cancel_a_run(page, service):
    run = waiting(service, payment(22))
    page.goto(f"/#/runs/{run['id']}")
    button(page, "Cancel run").focus()
    for _ in range(4):
        page.keyboard.press("Enter")
    assert service.run(run["id"])["status"] == "paused"
    button(page, "Cancel run").click()
    button(page, "Cancel the run").click()
    service.wait(run["id"], "cancelled")


def rewriting(service, name, content):
    return waiting(service, [["write_file", {"path": name, "content": content}]])


def test_a_preview_is_never_kept_and_an_approval_of_a_changed_file_is_asked_again(page, service, folder):
    (file := folder / "files/plan.txt").write_text("start\n")
    a, b = (rewriting(service, "plan.txt", f"from {name}\n") for name in "AB")
    opened(page, b)
    expect(page.locator(".removed")).to_have_text("-start")
    page.locator(".row").first.click()
    button(page, "Approve").click()
    service.wait(a["id"], "done")
    page.locator(".row").nth(1).click()
    assert page.locator(".removed").count() == 0
    expect(page.get_by_text("Out of date")).to_be_visible()
    button(page, "Approve").click()
    button(page, "Review it again").click()
    expect(page.locator(".removed")).to_have_text("-from A")
    assert file.read_text() == "from A\n"
    page.goto("about:blank")
    page.goto(f"/#/inbox/{b['pending'][0]['id']}/{b['id']}")
    expect(page.locator(".removed")).to_have_text("-from A")
    button(page, "Approve").click()
    service.wait(b["id"], "done")
    assert file.read_text() == "from B\n"


def test_two_changes_in_a_long_file_show_as_two_until_the_file_changes(page, service, folder):
    text = "".join(f"line {number}\n" for number in range(1200))
    (file := folder / "files/long.txt").write_text(text)
    opened(page, rewriting(service, "long.txt", text.replace("line 3\n", "a\n").replace("line 1190", "b")))
    expect(page.locator(".removed, .added")).to_have_text(["-line 3", "+a", "-line 1190", "+b"])
    file.write_text("other\n")
    expect(page.get_by_text("Out of date")).to_be_visible()


@pytest.mark.parametrize("loss", ["cut", "504"])
def test_starting_again_after_a_lost_answer_and_a_reload_starts_one_run(page, service, loss):
    prompt = json.dumps([payment(30, loss)])

    def lose(route):
        if route.request.method != "POST":
            return route.continue_()
        route.fetch()
        return route.abort() if loss == "cut" else route.fulfill(status=504)

    def started():
        return [run for run in service.http.get("/api/runs").json()["runs"] if run["prompt"] == prompt]

    page.goto("/#/runs")
    page.route("**/api/runs", lose)
    page.get_by_label("Prompt").fill(prompt)
    for _ in range(2):
        button(page, "Start run").click()
        expect(button(page, "Start run")).to_be_enabled()
        expect(page.get_by_text("may have started")).to_be_visible()
    page.unroute("**/api/runs")
    page.reload()
    expect(page.get_by_label("Prompt")).to_have_value(prompt)
    for count in (1, 2):  # Once the outcome is known, the same prompt is a new task.
        page.goto("/#/runs")
        page.get_by_label("Prompt").fill(prompt)
        button(page, "Start run").click()
        expect(page.locator(".timeline")).to_be_visible()
        assert len(started()) == count


def test_nothing_is_recorded_under_a_name_that_signed_in_on_another_tab(page, service, sent):
    run = waiting(service, payment(40))
    opened(page, run)
    # Or any refresh would notice it first.
    page.route(
        "**/api/**", lambda route: route.abort() if route.request.method == "GET" else route.continue_()
    )
    page.context.request.post("/api/session", data={"token": token_of("night")})
    ready(page)
    button(page, "Approve").press("Enter")
    expect(page.locator("dialog")).to_contain_text("shows ops, but night has since signed in")
    page.get_by_label("Token").fill(token_of("ops"))
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_have_count(0)
    ready(page)
    page.keyboard.press("Enter")
    assert len(sent) == 1 and decisions(service.run(run["id"])) == []
    page.context.request.post("/api/session", data={"token": token_of("night")})
    button(page, "Approve").click()
    page.get_by_label("Token").fill(token_of("night"))
    page.unroute("**/api/**")
    button(page, "Sign in").click()
    expect(page.locator(".who")).to_have_text("night")
    button(page, "Approve").click()
    assert decisions(service.wait(run["id"], "done")) == [("approve", "night")]


def test_a_refused_edit_keeps_its_form_and_its_call(page, service, folder):
    run_id = opened(page, waiting(service, payment(50)))
    button(page, "Edit").click()
    page.get_by_label("note").fill("kept")
    for account, error in [('"many"', "account"), ("666", "policy")]:
        page.get_by_label("account").fill(account)
        button(page, "Approve with edits").click()
        expect(page.locator("footer .problem")).to_contain_text(error)
        assert decisions(service.run(run_id)) == []
    page.get_by_label("account").fill("51")
    button(page, "Approve with edits").click()
    service.wait(run_id, "done")
    assert (folder / "51.paid").read_text() == "kept\n"


def test_an_edit_arrives_exactly_or_is_refused_and_keeps_the_secret_that_it_never_saw(page, service):
    run = waiting(service, [["wire", {"amount": 1, "password": "PASSWORD", "tags": {}}]])
    opened(page, run)
    button(page, "Edit").click()
    page.get_by_label("amount").fill("12345678901234567.89")
    for tags, error in [('{"a": 1, "a": 2}', "given twice"), (r'{"\ud800": 1}', "surrogate")]:
        page.get_by_label("tags").fill(tags)
        button(page, "Approve with edits").click()
        expect(page.locator("footer .problem")).to_contain_text(error)
    page.get_by_label("tags").fill('{"a": 9007199254740993}')
    button(page, "Add or remove arguments").click()
    assert "sesame" not in page.get_by_label("Arguments").input_value()
    button(page, "Approve with edits").click()
    expect(page.locator(".fields dd").first).to_have_text("12345678901234567.89")
    assert "12345678901234567.89 11 {'a': 9007199254740993}" in service.wait(run["id"], "done")["output"]


def test_no_route_shows_a_secret_argument(service):
    run = waiting(service, [["wire", {"amount": 1, "password": "PASSWORD"}]])
    question, path = run["pending"][0]["id"], f"/api/runs/{run['id']}"
    answers = [service.http.get(each) for each in ("/api/pending", f"/api/pending/{question}/preview", path)]
    answers.append(service.http.post(f"{path}/decisions", json={"id": question, "verdict": "approve"}))
    service.wait(run["id"], "done")
    answers += [service.http.get(each) for each in (path, f"{path}/events", f"/api/audit?run={run['id']}")]
    for answer in answers:
        assert answer.status_code == 200 and "sesame" not in answer.text, answer.url
