"""A run that an earlier release of the command began goes on with its options."""

import json

from support import tukang

from tukang import Agent, Policy, ask
from tukang.testing import ScriptedModel, ScriptedServer, call
from tukang.toolkit import Files


def test_resume_finds_the_stored_options(tmp_path):
    (folder := tmp_path / "files").mkdir()
    options = json.dumps({"files": "files", "write": True})
    labels = {"tukang.options": options, "tukang.folder": str(tmp_path)}
    model = ScriptedModel(call("write_file", path="a.txt", content="hello"))
    tools, policy = [Files(folder, write=True)], Policy(ask("write_file"))
    agent = Agent(model, tools, policy=policy, journal=tmp_path / "old.db", labels=labels)
    run, journal = agent.run_sync("Write it."), ("--journal", tmp_path / "old.db")
    assert tukang("approve", run.pending[0].id, *journal).returncode == 0
    with ScriptedServer("Written.") as server:
        done = tukang("resume", run.id, *journal, server=server)
    assert (done.returncode, done.stdout) == (0, "Written.\n"), done.stderr
    assert (folder / "a.txt").read_text() == "hello"
