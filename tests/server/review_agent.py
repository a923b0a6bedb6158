"""An agent for the reviewer's tests. A prompt's last word names a file of the model's replies."""

import json
import time
from pathlib import Path

from pydantic import SecretStr

from tukang import Agent, Policy, Preview, ToolError, UnknownOutcomeError, deny, tool
from tukang.messages import User
from tukang.testing import ScriptedModel, call


def _preview(given):
    while given["note"] == "slow" and not Path("quick").exists():
        time.sleep(0.01)
    return Preview(given["note"], fields={"To": given["to"]})


@tool(risk="high", preview=_preview)
def pay(to: str, amount: float, note: str = "", pin: SecretStr | None = None) -> str:
    """Pays."""
    if note == "lost":
        raise UnknownOutcomeError("The bank did not answer.")
    if note == "bounce":
        raise ToolError("The account is closed.")
    return f"Paid {to!r}."


@tool(risk="low", untrusted=True)
def fetch(name: str) -> str:
    """Reads a stranger's page."""
    return Path(name).read_text()


@tool(risk="low")
def look_up(name: str) -> dict:
    """Finds a customer."""
    return {"name": name, "owed": 41.5}


def _reply(request):
    asked = max(at for at, each in enumerate(request.messages) if isinstance(each, User))
    replies = json.loads(Path(request.messages[asked].text.split()[-1]).read_text())
    step = (len(request.messages) - asked) // 2
    return [call(*each) for each in replies[step]] if step < len(replies) else "Over."


def _agent(**options):
    policy = Policy(deny("pay", to="thief"), **options)
    return Agent(ScriptedModel(_reply, repeat=True), [pay, fetch, look_up], policy=policy)


agent = _agent()
strict = _agent(approval_expires=1, self_approval=False)
