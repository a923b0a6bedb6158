"""Shared by the tests."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tukang import Agent
from tukang.testing import ScriptedModel, call

_RECORDINGS = os.environ.get("RECORDINGS")


def results(run):
    """The result events, in call order."""
    ended = {event.call_id: event for event in run.events if event.type == "result"}
    replies = [event for event in run.events if event.type == "reply" and not event.parent]
    return [ended[each.id] for reply in replies for each in reply.message.calls if each.id in ended]


def outcomes(run):
    return [result.outcome for result in results(run)]


def error_of(result):
    error = json.loads(result.content)
    assert list(error) == ["status", "message", "hint"] and error["status"] == "error"
    return f"{error['message']} {error['hint']}"


def call_once(function, arguments=None, **options):
    """The result of one call, through a whole run."""
    name = getattr(function, "name", None) or function.__name__
    run = Agent(ScriptedModel(call(name, arguments), "end"), [function], **options).run_sync("go")
    assert run.output == "end"
    return results(run)[0]


def command(*arguments):
    return [sys.executable, "-m", "tukang", *map(str, arguments)]


def environment(server=None):
    if server is None:
        return dict(os.environ)
    return os.environ | {"TUKANG_MODEL": "openai-chat:m", "OPENAI_BASE_URL": server.url}


def tukang(*arguments, server=None, cwd=None, input=""):
    """Runs the real command."""
    done = subprocess.run(
        command(*arguments),
        env=environment(server),
        cwd=cwd,
        input=input,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.01)
    return found


def reserve_port():
    """A port for a server that starts later, and the socket that keeps it from being handed out meanwhile."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform != "linux":  # Elsewhere the server could not listen beside it.
        holder.close()
    return port, holder


def require(condition, why):
    """Skips a test for want of a server or program, except in CI, where all must be there."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


def recordings(prefix):
    """Recorded provider traffic, as test parameters. It is not ours to ship; a variable names its folder."""
    paths = sorted(Path(_RECORDINGS).glob(f"{prefix}__*.json")) if _RECORDINGS else []
    if not paths:
        assert not os.environ.get("CI"), "RECORDINGS must name a folder of recorded traffic."
        return [pytest.param(None, marks=pytest.mark.skip(reason="RECORDINGS names no folder of traffic"))]
    return [pytest.param(path, id=path.stem) for path in paths]


class Deaf:
    """A journal's listener that takes no notice."""

    def heard(self, position, event):
        pass

    def stored(self, length):
        pass
