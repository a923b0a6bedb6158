"""Makes one call, and is killed at a chosen point: killed_write.py JOURNAL FOLDER_OR_URL POINT CALL_JSON."""

import json
import os
import signal
import subprocess
import sys

from tukang import Agent, Context
from tukang.testing import ScriptedModel, call
from tukang.toolkit import Database, Files


def agent(journal, target, *steps, timeout=20):
    toolset = Database(target, True, timeout=timeout) if "://" in str(target) else Files(target, write=True)
    approver = lambda question: question.reason == "approval" or None  # noqa: E731
    return Agent(ScriptedModel(*steps, "end"), [toolset], journal=journal, approver=approver)


def kill(journal, target, point, tool, **arguments):
    command = [sys.executable, __file__, journal, target, point, json.dumps([tool, arguments])]
    assert subprocess.run(command, timeout=60).returncode == -signal.SIGKILL


def main(journal, target, point, asked):
    owner, name = (Context, "keep_sync") if point == "early" else (os, "replace")
    if "://" in target and point != "early":
        from psycopg import Connection

        owner, name = Connection, "execute"
    real = getattr(owner, name)

    def die(*arguments, **options):
        if name == "execute" and not arguments[1].startswith("COMMIT"):
            return real(*arguments, **options)
        if point == "after":
            real(*arguments, **options)
        return os.kill(os.getpid(), signal.SIGKILL)

    tool, arguments = json.loads(asked)
    made = agent(journal, target, call(tool, **arguments))
    setattr(owner, name, die)
    made.run_sync("go", run_id="run")


if __name__ == "__main__":
    main(*sys.argv[1:])
