"""A bare MCP server over stdio, which misbehaves on request."""

import json
import sys
from contextlib import ExitStack

import pytest

from tukang.interop import MCP

# Lists the tools in the file that it is given, two to a page, and outlives its input if told to.
BARE_SERVER = """
import json, os, signal, subprocess, sys, time
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    method, params = request["method"], request.get("params", {})
    if method == "initialize":
        info = {"name": "bare", "version": "1"}
        result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
    elif method == "tools/list":
        tools, at = json.load(open(sys.argv[1])), int(params.get("cursor", 0))
        result = {"tools": tools[at : at + 2]} | ({"nextCursor": str(at + 2)} if tools[at + 2 :] else {})
    elif method == "tools/call":
        name, text = params["name"], json.dumps([os.getpid(), params["name"], params["arguments"]])
        print(name, file=open(sys.argv[1] + ".calls", "a"), flush=True)
        if name == "die":
            os._exit(1)
        if name == "hang":
            sys.stdin.read()
            break
        if name == "notify":
            send(method="notifications/tools/list_changed")
        if name == "breed":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            children = [subprocess.Popen(["sleep", "60"], start_new_session=each) for each in (False, True)]
            text = json.dumps([os.getppid(), os.getpid(), *(child.pid for child in children)])
        result = {"content": [{"type": "text", "text": text}], "isError": name == "fail"}
    else:
        if "id" in request:
            send(id=request["id"], error={"code": -32601, "message": "No such method"})
        continue
    send(id=request["id"], result=result)
time.sleep(float(os.environ.get("LINGER", 0)))
"""


def listed(name, description="", properties=None, **hints):
    schema = {"type": "object", "properties": properties or {}}
    hints = hints or {"destructiveHint": False}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": hints}


@pytest.fixture
def bare(tmp_path):
    with ExitStack() as stack:

        def make(*definitions, name="bare", **options):
            file = tmp_path / name
            file.write_text(json.dumps([listed(d) if isinstance(d, str) else d for d in definitions]))
            args = ["-S", "-c", BARE_SERVER, file]
            return stack.enter_context(MCP(name, command=sys.executable, args=args, **options))

        yield make
