"""Serves all four protocols until its input closes. The prompt is a `Job`, which says what to answer."""

import functools
import json
import sys
from importlib import import_module
from typing import NamedTuple

from tukang.messages import Reply, Request, Results, User
from tukang.testing import Response, ScriptedServer, call
from tukang.testing.script import as_reply

CLERK = "clerk"
"""The name of a sub-agent, which is handed the whole job."""


class Job(NamedTuple):
    steps: int
    tools: int
    words: int = 1
    """In the answer, or with `in_call` in each call's arguments. A stream has a chunk for each."""
    in_call: bool = False
    burst: str = ""
    """A protocol, whose stream is then sent in one write and not in one for each event."""
    city: str = "Bandung"
    first_city: str = ""
    """That of the first call, if it is another."""


@functools.lru_cache(16)
def burst(protocol: str, reply: Reply) -> Response:
    stream = Response.events(*import_module(f"tukang.testing.{protocol.replace('-', '_')}").events(reply))
    return Response(b"".join(stream.body), headers=stream.headers)


def step(request: Request) -> object:
    server.requests.clear()
    prompt = next(each.text for each in reversed(request.messages) if isinstance(each, User))
    job = Job(*json.loads(prompt))
    done = sum(len(each.results) for each in request.messages if isinstance(each, Results))
    if request.tools[0].name == CLERK:
        return "word " if done else call(CLERK, task=prompt)
    assert len(request.tools) == job.tools, "A tool is missing."
    answer = "word " * (1 if job.in_call else job.words)
    if done < job.steps - 1:
        city = job.first_city if job.first_city and not done else job.city
        city = f"{city} " * job.words if job.in_call else city
        answer = call(f"lookup_{done % job.tools}", id=f"call_{done}", record=done, city=city)
    return burst(job.burst, as_reply(answer, request)) if job.burst else answer


if __name__ == "__main__":
    with ScriptedServer(step, repeat=True) as server:
        print(server.url, flush=True)
        sys.stdin.read()
