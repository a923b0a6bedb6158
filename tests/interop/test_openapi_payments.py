"""A real FastAPI service, driven from the document that it serves."""

# ruff: noqa: F811 (fixtures are imported)
import subprocess
import sys

import pytest
from payments import KEY, running, service  # noqa: F401
from support import error_of, eventually, outcomes, results

from tukang import Agent
from tukang.interop import OpenAPI
from tukang.testing import ScriptedModel, call

OPTIONS = {"operations": ["pay", "GET *"], "headers": {"X-Api-Key": KEY}}
PAYER = """
import sys
from tukang import Agent
from tukang.interop import OpenAPI
from tukang.testing import ScriptedModel, call

api = OpenAPI(sys.argv[1], **{options!r})
model = ScriptedModel(call("pay", amount="19.90", to="shop"))
Agent(model, [api], journal=sys.argv[2], approver=lambda _: True).run_sync("Pay.", run_id="r")
"""


def test_a_payment_waits_for_approval_and_the_key_stays_hidden(service, tmp_path):
    pay = call("pay", '{"amount": 12345678901234567.89, "to": "shop"}')
    pay_as_text = call("pay", amount="19.90", to="shop")
    model = ScriptedModel(pay_as_text, [call("find", number=0), call("find", number=7)], pay, "end")
    api = OpenAPI(service.document, **OPTIONS)
    assert list(api.tools()[0].parameters["properties"]) == ["amount", "to"]
    agent = Agent(model, [api], journal=tmp_path / "runs.db")
    run = agent.run_sync("Pay.")
    assert run.status == "paused" and not service.charges
    while run.pending:
        run = agent.resume_sync(run.id, approve=[each.id for each in run.pending])
    assert outcomes(run) == ["ok", "ok", "error", "ok"]
    assert [str(each.amount) for each in service.charges.values()] == ["19.90", "12345678901234567.89"]
    assert results(run)[1].content == '{"amount":"19.90","to":"shop"}'
    assert "No such payment." in error_of(results(run)[2])
    assert KEY not in repr(model.requests)
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("decision, requests", [("confirm", 1), ("approve", 2), ("idempotent", 2)])
def test_a_kill_in_the_middle_of_a_payment_charges_once(service, tmp_path, decision, requests):
    options = OPTIONS | {"idempotent": ["pay"] * (decision == "idempotent")}
    journal, service.hold = tmp_path / "runs.db", True
    with subprocess.Popen(
        [sys.executable, "-c", PAYER.format(options=options), service.document, journal]
    ) as payer:
        try:
            eventually(lambda: service.keys)
        finally:
            payer.kill()
    service.hold = False
    agent = Agent(ScriptedModel("Paid."), [OpenAPI(service.document, **options)], journal=journal)
    run = agent.resume_sync("r")
    if decision != "idempotent":
        assert [each.reason for each in run.pending] == ["unknown_outcome"] and len(service.keys) == 1
        run = agent.resume_sync("r", **{decision: [run.pending[0].id]})
    assert run.output == "Paid."
    assert len(service.keys) == requests
    assert [str(charge.amount) for charge in service.charges.values()] == ["19.90"]
