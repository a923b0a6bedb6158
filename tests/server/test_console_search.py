"""Finding runs in the console."""

# ruff: noqa: F401, F811 (fixtures are imported)
import json
from datetime import date, timedelta

from console_pages import browser, folder, page, payment, service, waiting
from playwright.sync_api import expect
from service import serve, token_of, write_tokens


def prompts(page):
    return page.locator("td.wide a")


def test_filters_find_a_run_and_outlive_a_reload(page, service):
    wanted = service.start(json.dumps([payment(1, "给 zoë@example.com 退款")]), labels={"team": "a&b"})
    today = date.fromtimestamp(service.wait(wanted, "paused")["events"][0]["at"])
    waiting(service, payment(2, "another"))
    page.goto("/#/runs")
    page.get_by_label("Search").fill("退款")  # The prompt has it only as an escape.
    expect(prompts(page)).to_have_count(1)
    for label, value in {"Tool": "pay", "Label": "team=a&b", "From": today, "To": today}.items():
        page.get_by_label(label, exact=True).fill(str(value))
    page.wait_for_url(f"**to={today}")
    page.reload()
    expect(page.get_by_label("Search")).to_have_value("退款")
    expect(prompts(page)).to_have_attribute("href", f"#/runs/{wanted}")
    page.get_by_label("To", exact=True).fill(str(today - timedelta(1)))
    expect(page.get_by_text("No runs")).to_be_visible()
    page.goto(f"/#/runs?q={wanted[:-2]}")
    expect(prompts(page)).to_have_attribute("href", f"#/runs/{wanted}")


def test_the_page_is_in_the_address(page, service):
    for number in range(51):
        service.start(json.dumps([payment(number, "paged")]))
    page.goto("/#/runs?q=paged")
    expect(prompts(page)).to_have_count(50)
    expect(page.get_by_role("link", name="Newer")).to_be_hidden()
    page.get_by_role("link", name="Older").click()
    expect(prompts(page)).to_have_count(1)
    page.reload()
    expect(prompts(page)).to_contain_text(['"account": 0,'])
    page.get_by_role("link", name="Newer").click()
    expect(prompts(page)).to_have_count(50)
    page.go_back()
    expect(prompts(page)).to_have_count(1)


def test_the_list_updates_under_the_pointer_keeps_the_focus_and_fits_a_phone(page, service):
    run = waiting(service, payment(3, "hovered" + "w" * 300))
    page.set_viewport_size({"width": 320, "height": 900})
    page.goto("/#/runs?q=hovered")
    prompts(page).focus()
    page.locator("td .badge").hover()
    service.http.post(f"/api/runs/{run['id']}/cancel").raise_for_status()
    service.wait(run["id"], "cancelled")
    waiting(service, payment(4, "hovered"))
    expect(page.locator("td .badge")).to_have_text(["paused", "cancelled"])
    expect(prompts(page).last).to_be_focused()
    assert page.locator("main").evaluate("main => main.scrollWidth") == 320


def test_a_caller_finds_only_their_own_runs(service, folder, serve):
    tokens = write_tokens(folder / "starters.toml", ana=["start"], budi=["start"])
    (own := folder / "own").mkdir()
    (own / "bank.py").write_text((folder / "bank.py").read_text())
    served = serve("--agent", "bank:agent", "--tokens", tokens, cwd=own, env={"TUKANG_TOKEN": ""})
    ana, budi = (served.client(token_of(name)) for name in ("ana", "budi"))
    run_id = ana.post("/api/runs", json={"prompt": json.dumps([payment(5, "private")])}).json()["id"]
    for text in ("private", run_id):
        assert [run["id"] for run in ana.get("/api/runs", params={"q": text}).json()["runs"]] == [run_id]
        assert budi.get("/api/runs", params={"q": text}).json()["runs"] == []
    assert ana.get("/api/runs", params={"q": "x" * 501}).status_code == 422
    assert ana.get("/api/runs", params={"since": "soon"}).status_code == 422
