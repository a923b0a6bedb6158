"""Erasing over HTTP, and by age."""

from pathlib import Path

from service import serve  # noqa: F401
from support import eventually, tukang

AGENT = f"{Path(__file__).with_name('service_agent.py')}:agent"


def test_a_request_is_shown_refused_while_open_and_then_carried_out(serve):  # noqa: F811
    service = serve("--agent", AGENT)
    run = service.wait(service.start("pay", conversation="c"), "paused")
    what = {"principal": run["principal"]}
    assert service.http.post("/api/erase/plan", json=what).json()["open"] == [run["id"]]
    assert service.http.post("/api/erase", json=what).status_code == 409
    assert service.http.post("/api/erase", json={}).status_code == 422
    service.http.post(f"/api/runs/{run['id']}/cancel")
    service.wait(run["id"], "cancelled")
    assert service.http.post("/api/erase", json=what).json()["runs"] == [run["id"]]
    assert (service.run(run["id"])["prompt"], service.run(run["id"])["principal"]) == ("", None)
    service.http.post(f"/api/runs/{run['id']}/resume")
    assert service.run(run["id"])["status"] == "cancelled"
    assert service.http.get("/api/conversations/c").status_code == 404 and "Traceback" not in service.log


def test_the_config_files_retention_erases_old_runs(serve, tmp_path):  # noqa: F811
    (tmp_path / "tukang.toml").write_text('erase_after = "1s"')
    service = serve("--agent", AGENT, "--config", "tukang.toml")
    run_id = service.start("private")
    eventually(lambda: service.run(run_id)["prompt"] == "")
    assert "erased by retention (1s)" in tukang("verify", "--journal", tmp_path / "runs.db").stdout


def test_retention_keeps_away_from_the_journal_that_all_commands_share():
    refused = tukang("serve", "--agent", AGENT, "--port", 0, "--erase-after", "90d")
    assert refused.returncode == 2 and "journal of the service's own" in refused.stderr
