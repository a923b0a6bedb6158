"""CPU per step at the start and at the end of a 500-step run in an 8,000-token context.

python benchmarks/long_run.py
"""

import asyncio
import itertools
import statistics
import time

from tukang import Agent, Limits, ModelError, tool
from tukang.testing import ScriptedServer, call

STEPS, CONTEXT_TOKENS, SPAN, ROUNDS = 500, 8_000, 100, 5


async def one_run(tell_the_size: bool) -> tuple[float, float, int]:
    marks: list[float] = []
    numbers = itertools.count()

    @tool(risk="low")
    async def fetch(record: int) -> str:
        marks.append(time.thread_time())  # The server has threads of its own, which this leaves out.
        return f"record {record} ".ljust(2_000, "x")

    def step(request):
        sent = len(str(server.requests.pop()))
        if sent > CONTEXT_TOKENS * 4:
            return ModelError("This model's maximum context length is exceeded.", "context_full")
        if not request.tools:
            return "Many records were fetched."
        return call("fetch", record=number) if (number := next(numbers)) < STEPS else "end"

    with ScriptedServer(step, repeat=True) as server:
        limits = Limits(context_tokens=CONTEXT_TOKENS if tell_the_size else None)
        run = await Agent(server.model(), [fetch], max_steps=STEPS + 1, limits=limits).run("Fetch them all.")
    assert run.output == "end" and len(marks) == STEPS
    compactions = sum(event.type == "compacted" for event in run.events)
    return (marks[SPAN] - marks[0]) / SPAN, (marks[-1] - marks[-1 - SPAN]) / SPAN, compactions


for tell_the_size in (True, False):
    rounds = [asyncio.run(one_run(tell_the_size)) for _ in range(ROUNDS)]
    first, last, compactions = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"Size {'given' if tell_the_size else 'found by refusal'}: first {SPAN} steps {first * 1e6:.0f} µs"
        f" each, last {SPAN} {last * 1e6:.0f} µs, ratio {last / first:.2f}; {compactions:.0f} compactions"
    )
