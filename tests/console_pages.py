"""The service and browser of the console's tests. Import the fixtures."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from service import Service, token_of, write_tokens
from support import require

# A prompt lists the model's replies, each as a list of calls.
AGENT = """
import json, pathlib, time
from decimal import Decimal
from pydantic import SecretStr
from tukang import Agent, Policy, Preview, UnknownOutcomeError, ask, deny, tool
from tukang.toolkit import Files
from tukang.testing import ScriptedModel, call

@tool(risk="high", preview=lambda given: Preview(given["note"], fields={"Account": str(given["account"])}))
def pay(account: int, note: str = "") -> str:
    "Pay."
    with open(f"{account}.paid", "a") as file:
        file.write(note + "\\n")
    if note == "lost":
        raise UnknownOutcomeError("The bank did not answer.")
    return "Paid."

@tool(risk="high", preview=lambda given: Preview("A transfer"))
def wire(amount: Decimal, password: SecretStr, tags: dict[str, int] = {}) -> str:
    "Wire."
    return f"{amount} {len(password.get_secret_value())} {tags}"

@tool(risk="low", untrusted=True)
def read(name: str) -> str:
    "Read a file, once it is there."
    while not pathlib.Path(name).exists():
        time.sleep(0.01)
    return pathlib.Path(name).read_text()

def reply(request):
    text = request.messages[0].text.replace("PASSWORD", "open-sesame")  # So that no prompt holds it.
    replies, step = json.loads(text), len(request.messages) // 2
    if step < len(replies):
        return [call(*each) for each in replies[step]]
    return request.messages[-1].results[0].content

pathlib.Path("files").mkdir()
policy = Policy(deny("pay", account=666), ask("write_file"))
agent = Agent(ScriptedModel(reply, repeat=True), [pay, read, wire, Files("files", write=True)], policy=policy)
"""
FLAGS = "gpu quic background-networking component-update sync"
MARKUP = "<img src=x onerror=alert(1)><script>alert(1)</script><a href=x>link</a>"
expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("console")


@pytest.fixture(scope="module")
def service(folder):
    (folder / "bank.py").write_text(AGENT)
    roles = ["start", "review", "read"]
    tokens = write_tokens(folder / "tokens.toml", ops=roles, night=roles, auditor=["read"])
    options = "--agent", "bank:agent", "--journal", folder / "runs.db", "--tokens", tokens
    with Service(*options, cwd=folder, token=token_of("ops"), env={"TUKANG_TOKEN": ""}) as service:
        yield service


@pytest.fixture(scope="module")
def browser():
    require(path := shutil.which("chromium"), "Chromium is not installed.")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in FLAGS.split())]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def page(browser, service):
    with browser.new_context(base_url=service.url, has_touch=True) as context:
        page, faults = context.new_page(), []
        context.request.post("/api/session", data={"token": service.token})
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield page
        assert not faults


def waiting(service, *replies):
    return service.wait(service.start(json.dumps(replies)), "paused")


def approved(service, run, name="ops"):
    """Approves its first waiting call, without the browser."""
    body = {"id": run["pending"][0]["id"], "verdict": "approve"}
    service.client(token_of(name)).post(f"/api/runs/{run['id']}/decisions", json=body).raise_for_status()


def payment(account, note=""):
    return [["pay", {"account": account, "note": note}]]


def opened(page, run):
    page.goto(f"/#/inbox/{run['pending'][0]['id']}")
    expect(page.locator(".preview")).to_be_visible()
    return run["id"]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def decisions(run):
    return [(each["verdict"], each["by"]) for each in run["events"] if each["type"] == "decision"]
