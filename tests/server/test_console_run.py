"""A run's page, and a console that stays alive, in headless Chromium against the real service."""

# ruff: noqa: F401, F811 (fixtures are imported)
import asyncio
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest
from console_pages import browser, button, folder, page, waiting
from playwright.sync_api import expect
from service import Service, token_of, write_tokens
from support import eventually

from tukang import Agent
from tukang.runners import MANAGED
from tukang.testing import ScriptedModel, call
from tukang.toolkit import ask_user


def serving(folder, port=0):
    shutil.copy(Path(__file__).with_name("run_page_agent.py"), folder)
    roles = {"ops": ["start", "review", "read"], "night": ["review"], "auditor": ["read"], "ana": ["start"]}
    tokens = write_tokens(folder / "tokens.toml", **roles)
    options = "--agent", "run_page_agent:agent", "--journal", folder / "runs.db", "--tokens", tokens
    return Service(*options, cwd=folder, token=token_of("ops"), env={"TUKANG_TOKEN": ""}, port=port)


@pytest.fixture(scope="module")
def service(folder):
    with serving(folder) as service:
        yield service


def sign_in(page, service, name):
    page.context.request.post(f"{service.url}/api/session", data={"token": token_of(name)})


def show(page, service, run_id):
    page.goto("about:blank")
    page.goto(f"{service.url}/#/runs/{quote(run_id, safe='')}")
    expect(page.locator(".stats .badge")).to_be_visible()


def has_status(page, status):
    expect(page.locator(".stats .badge")).to_have_text(status)


def decide(service, run_id, verdict="approve", **more):
    question = eventually(lambda: service.run(run_id)["pending"])[0]
    body = {"id": question["id"], "verdict": verdict, **more}
    service.http.post(f"/api/runs/{run_id}/decisions", json=body).raise_for_status()


def booking(room):
    return [["book", {"room": room}]]


def history(page):
    return page.locator(".history > li > .line > span")


def test_a_killed_call_shows_each_attempt_and_errors_clear_once_the_service_is_back(page, tmp_path):
    with serving(tmp_path) as first:
        ids = [waiting(first, [["pay", {"account": name}]])["id"] for name in "ab"]
        for run_id in ids:
            decide(first, run_id)
            eventually(lambda: any(each["type"] == "call" for each in first.run(run_id)["events"]))  # noqa: B023
        sign_in(page, first, "ops")
        show(page, first, ids[0])
    button(page, "Cancel run").click()
    button(page, "Cancel the run").press("Enter")
    expect(page.get_by_text("cannot be reached")).to_have_count(2)
    (tmp_path / "a.answered").touch()
    with serving(tmp_path, first.url.rpartition(":")[2]) as second:
        decide(second, ids[0])
        decide(second, ids[1], "deny")
        has_status(page, "done")
        expect(page.get_by_text("cannot be reached")).to_have_count(0)
        cut_off = ["Asked for approval", "Approved by ops", "Attempt 1 started", "Attempt 1 left no result"]
        cut_off.append("Asked what to do: it may already have happened")
        again = ["Told to run it again by ops", "Attempt 2 started", "Ended: ok"]
        expect(history(page)).to_have_text(cut_off + again)
        show(page, second, ids[1])
        expect(history(page)).to_have_text([*cut_off, "Told to go on without it by ops", "Ended: unknown"])


def test_a_card_shows_rule_risk_taint_and_both_sides_of_an_edit_and_the_answer_comes_first(page, service):
    run = waiting(service, [["fetch", {"page": "offers"}]], booking("attic"))
    decide(service, run["id"], edit={"room": "cellar"})
    decided = next(each for each in service.wait(run["id"], "done")["events"] if each["type"] == "decision")
    show(page, service, run["id"])
    card = page.locator(".call").last
    expect(card.locator(".judged > *")).to_have_text(["high risk", "After untrusted text from fetch"])
    expect(card).to_contain_text(f"Rule: {run['pending'][0]['rule']}")
    expect(card.locator(".before dd, .after dd")).to_have_text(["attic", "cellar"])
    when = card.locator("li", has_text="Approved with an edit by ops").locator("time")
    assert when.evaluate("time => Date.parse(time.dateTime) / 1000") == pytest.approx(decided["at"], abs=0.01)
    expect(page.locator(".answer p")).to_contain_text("Booked.")
    expect(page.locator(".answer")).to_be_in_viewport()


def test_a_link_to_a_call_opens_its_long_result(page, service):
    fetches = [[["fetch", {"page": name * 700}]] for name in "abcd"]
    run = service.wait(service.start(json.dumps(fetches)), "done")
    result = [each for each in run["events"] if each["type"] == "result"][2]
    page.goto(f"/#/runs/{run['id']}?call={result['call_id']}")
    expect(page.locator("details[open] pre")).to_have_text(result["content"])
    expect(page.locator("details[open] pre")).to_be_in_viewport()


def test_time_ticks_until_the_run_ends_and_the_page_says_who_cancelled_and_resumed(page, service):
    run = waiting(service, booking("loft"))
    show(page, service, run["id"])
    clock = page.locator(".stats div", has_text="Elapsed")
    expect(clock).not_to_have_text(clock.text_content())
    service.client(token_of("night")).post(f"/api/runs/{run['id']}/cancel")
    has_status(page, "cancelled")
    expect(page.locator(".timeline")).to_contain_text("Cancelled by night")  # It can lag behind the status.
    stopped = clock.text_content()
    page.wait_for_timeout(700)
    assert clock.text_content() == stopped
    button(page, "Resume run").click()
    has_status(page, "done")
    expect(page.locator(".timeline")).to_contain_text(
        re.compile("Cancelled by night.*(Resumed by ops|ops asked to resume)")
    )


def test_a_script_under_a_sub_agent_is_a_tree_that_fits_a_small_phone(page, service):
    page.set_viewport_size({"width": 320, "height": 568})
    script = f"await fetch(page='{'long' * 30}')\nawait book(room='hall')"
    run = waiting(service, [["clerk", {"task": json.dumps([[["run_code", {"code": script}]]])}]])
    show(page, service, run["id"])
    expect(page.locator(".call .call .call > .line strong")).to_have_text(["fetch", "book"])
    button(page, "Show it").click()
    expect(page.locator(".call .call .call").last).to_be_in_viewport()
    too_wide = (
        "all => all.filter(each => each.getBoundingClientRect().right > 320).map(each => each.outerHTML)"
    )
    assert page.locator("body *").evaluate_all(too_wide) == []
    decide(service, run["id"])
    has_status(page, "done")
    expect(page.get_by_text("Attempt 2")).to_have_count(0)  # Going on after a wait is no second attempt.
    button(page, "Undo…").click()
    expect(page.locator(".plan")).to_contain_text("hall")
    assert page.locator("body *").evaluate_all(too_wide) == []


@pytest.mark.parametrize("place", [{}, {"conversation": "talk"}])
def test_a_reply_goes_on_with_the_conversation_and_can_be_marked_untrusted(page, service, place):
    show(page, service, first := service.wait(service.start("Hello", **place), "done")["id"])
    button(page, "Reply").click()
    page.keyboard.type("A mail that I got")
    page.get_by_label("Untrusted").check()
    button(page, "Send reply").click()
    expect(page.locator(".answer p")).to_have_text("You have written 2 times.")
    expect(page.get_by_text("The prompt is marked as untrusted.")).to_be_visible()
    expect(page.get_by_role("link", name=first)).to_be_visible()


@pytest.mark.parametrize("choices", [None, ["aisle", "window"]])
def test_a_user_with_no_inbox_answers_a_question_in_their_own_run(page, service, choices):
    sign_in(page, service, "ana")
    page.goto("/")
    page.get_by_label("Prompt").fill(json.dumps([[["ask_user", {"question": "Seat?", "choices": choices}]]]))
    button(page, "Start run").click()
    field = page.get_by_label("Your answer")
    field.select_option(label="window") if choices else field.fill("window")
    button(page, "Send the answer").click()
    expect(page.locator(".answer p")).to_contain_text("window")
    expect(history(page)).to_contain_text(["Answered by ana"])


def test_undo_shows_its_plan_first_and_leaves_what_is_skipped(page, service, folder):
    (folder / "c.answered").touch()
    run = waiting(service, booking("east"), [["pay", {"account": "c"}]], booking("west"))
    for _ in range(3):
        decide(service, run["id"])
    show(page, service, service.wait(run["id"], "done")["id"])
    button(page, "Undo…").click()
    steps = [re.compile(each) for each in ("west.*Will be", "pay.*Cannot be", "east.*Will be")]
    expect(page.locator(".plan li")).to_have_text(steps)
    page.get_by_label("Skip this call").last.check()
    assert (folder / "west.booked").exists()
    button(page, "Undo these calls").click()
    has_status(page, "undone")
    expect(page.locator(".call > .line .badge")).to_have_text(["ok", "ok", "undone", "ok"])
    assert (folder / "east.booked").exists() and not (folder / "west.booked").exists()


def test_only_what_the_role_and_the_state_allow_is_offered(page, service, folder):
    def check_offers(run_id, **offers):
        for name, labels in offers.items():
            sign_in(page, service, name)
            show(page, service, run_id)
            expect(page.locator("main :is(button:not(.quiet), .button):visible")).to_have_text(labels)

    body = {"prompt": json.dumps([booking("suite")])}
    run_id = service.client(token_of("ana")).post("/api/runs", json=body).json()["id"]
    service.wait(run_id, "paused")
    check_offers(run_id, ana=["Cancel run"], night=["Cancel run", "Review"], auditor=["View"])
    decide(service, run_id)
    service.wait(run_id, "done")
    check_offers(run_id, ana=["Reply", "Send reply"], night=["Undo…"], auditor=[])
    model = ScriptedModel(call("ask_user", question="Which?"))
    foreign = Agent(model, [ask_user], journal=folder / "runs.db").run_sync("Ask.", principal="ops")
    check_offers(foreign.id, ops=["Send the answer", "Do not answer"], auditor=[])


def test_a_run_whose_id_has_a_slash_works_on_every_route(page, service, folder):
    agent = Agent(ScriptedModel(), journal=folder / "runs.db", labels={MANAGED: "service"})
    names = "order/7", "order/7/events", "order%2F7", "/a?b#c+é/ &"
    for name in names:
        with ThreadPoolExecutor() as pool:  # Playwright has this thread's event loop.
            pool.submit(
                asyncio.run, agent.submit(json.dumps([booking(str(len(name)))]), run_id=name)
            ).result()
    for name in names:
        path = quote(name, safe="")
        decide(service, path)
        assert service.wait(path, "done")["id"] == name
        for tail in ("events", "undo", "standing"):
            assert service.http.get(f"/api/runs/{path}/{tail}").status_code == 200
        for tail in ("cancel", "resume", "undo"):
            assert service.http.post(f"/api/runs/{path}/{tail}", json={}).json()["id"] == name
        show(page, service, name)
        expect(page.locator(".heading code")).to_have_text(name)
        has_status(page, "undone")


def test_eight_tabs_all_stay_live(page, service):
    run = waiting(service, booking("porch"))
    tabs = [page.context.new_page() for _ in range(8)]
    for tab in tabs:
        show(tab, service, run["id"])
    button(tabs[0], "Cancel run").click()
    button(tabs[0], "Cancel the run").press("Enter")
    for tab in tabs:
        has_status(tab, "cancelled")
        expect(tab.get_by_text("Cancelled by ops")).to_have_count(1)


@pytest.mark.parametrize("screen", ["audit", "runs/{}"])
def test_an_ended_session_says_so_on_a_page_at_rest_and_a_sign_in_clears_it(page, service, screen):
    page.goto("/#/" + screen.format(service.wait(service.start("Hello"), "done")["id"]))
    expect(page.locator("main :is(h1, dd)").first).to_be_visible()
    page.context.clear_cookies()
    expect(page.get_by_role("dialog")).to_contain_text("Your session has ended")
    page.get_by_label("Token").fill(service.token)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Your session has ended")).to_have_count(0)


def test_two_services_on_one_host_keep_their_own_sessions(page, service, tmp_path):
    def names():
        return [page.request.get(f"{each.url}/api/session").json().get("name") for each in (service, other)]

    with serving(tmp_path) as other:
        sign_in(page, other, "ana")
        assert names() == ["ops", "ana"]
        page.goto(other.url)
        button(page, "Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        assert names() == ["ops", None]
