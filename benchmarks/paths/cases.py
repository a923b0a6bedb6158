"""Each way through tukang, as a function that does one checked run."""

import json
import os
import time
from collections.abc import Callable
from typing import NamedTuple

from overhead.workloads import Workload, make_tool
from server import Job

from tukang import Agent, Policy, Toolbox, deny, models, tool

MODELS = {
    "openai-chat": models.OpenAIChat,
    "openai-responses": models.OpenAIResponses,
    "anthropic": models.Anthropic,
    "gemini": models.Gemini,
}
OTHERS = list(MODELS)[1:]
STEP, DISK, CHUNK = "Async, Chat Completions", "Stored on disk", "Text in a burst"


class Case(NamedTuple):
    title: str
    counterpart: str
    run: Callable[[], None]
    units: int
    unit: str = "step"
    before: Callable[[], None] = lambda: None
    """What each run needs first, which is not timed."""
    clock: Callable[[], float] = time.process_time


class Cases:
    """The usual size is 10 steps, 10 tools, results of 200 bytes, 100 rules and 2,000 chunks."""

    def __init__(self, url: str, folder: str, scale: int, wait: Callable | None = None) -> None:
        self.url, self.journal, self.scale, self.wait = url, f"{folder}/{scale}.db", scale, wait
        self.job = Job(steps=10 * scale, tools=10 * scale)
        self.ran: list[int] = []
        workload = Workload("", result_size=200 * scale)
        self.tools, self.sync_tools = (
            [make_tool(workload._replace(sync=sync), number, self.ran) for number in range(self.job.tools)]
            for sync in (False, True)
        )

    def all(self) -> list[Case]:
        steps, count = self.job.steps, 100 * self.scale
        spread = Policy(*(deny(f"lookup_{n % self.job.tools}", city=f"City {n}*") for n in range(count)))
        general = Policy(*(deny("lookup_*", city=f"City {n}*") for n in range(count)))
        by_step = {
            STEP: self.loop(),
            "Sync tools": self.loop(tools=self.sync_tools),
            "`run_sync`": self.loop(how="sync"),
            "`run_sync` with sync tools": self.loop(how="sync", tools=self.sync_tools),
            "Streamed, an event at a time": self.loop(how="stream"),
            **{protocol: self.loop(protocol) for protocol in OTHERS},
            "100 rules, spread over the tools": self.loop(policy=spread),
            "100 rules, all about every tool": self.loop(policy=general),
            "`Toolbox.execute`": self.toolbox(),
            "`Toolbox.execute_sync`": self.toolbox(sync=True),
            "`Toolbox.execute` with `run_id`": self.toolbox(named=True),
        }
        cases = [Case(title, STEP, run, steps) for title, run in by_step.items()]
        cases.append(Case(DISK, DISK, self.loop(journal=self.journal), steps))
        reading = self.loop(journal=self.journal, tools=[tool(each, risk="low") for each in self.tools])
        cases.append(Case("Stored on disk, low-risk tools", DISK, reading, steps))
        cases.append(Case("`Toolbox` with `run_id`, on disk", DISK, self.toolbox(True, self.journal), steps))
        chunks = 2000 * self.scale
        text, arguments = Job(1, self.job.tools, chunks), Job(2, self.job.tools, chunks, in_call=True)
        bursts = [(CHUNK, "openai-chat", text), ("Arguments in a burst", "openai-chat", arguments)]
        bursts += [(f"{CHUNK}, {protocol}", protocol, text) for protocol in OTHERS]
        for title, protocol, job in bursts:
            run = self.loop(protocol, "stream", job._replace(burst=protocol))
            cases.append(Case(title, CHUNK, run, chunks, "chunk"))
        return cases

    def model(self, protocol="openai-chat"):
        return MODELS[protocol]("scripted", base_url=self.url, api_key="", proxy="")

    def loop(
        self, protocol="openai-chat", how="async", job=None, tools=None, spare_steps=0, **options
    ) -> Callable[[], None]:
        job = job or self.job
        agent = Agent(self.model(protocol), tools or self.tools, max_steps=job.steps + spare_steps, **options)
        prompt, words = json.dumps(job), 1 if job.in_call else job.words

        async def answer() -> str:
            if how == "stream":
                return "".join([event.text async for event in agent.stream(prompt) if event.type == "text"])
            return (await agent.run(prompt)).output

        def run() -> None:
            assert (
                agent.run_sync(prompt).output if how == "sync" else self.wait(answer())
            ) == "word " * words
            self.check(job.steps - 1)

        return run

    def toolbox(self, named=False, journal=None, sync=False) -> Callable[[], None]:
        """There is no request here. A step is asking for the definitions, and one message with a call."""
        box, steps = Toolbox(self.tools, journal=journal), self.job.steps

        def conversation(execute):
            run_id = os.urandom(8).hex() if named else None
            for record in range(steps):
                assert len(box.definitions("openai-chat")) == self.job.tools
                function = {
                    "name": f"lookup_{record}",
                    "arguments": f'{{"record":{record},"city":"Bandung"}}',
                }
                call = {"id": f"call_{os.urandom(12).hex()}", "type": "function", "function": function}
                yield execute({"role": "assistant", "tool_calls": [call]}, "openai-chat", run_id=run_id)

        async def replies() -> list:
            return [await each for each in conversation(box.execute)]

        def run() -> None:
            results = list(conversation(box.execute_sync)) if sync else self.wait(replies())
            assert all(result["content"].startswith("found") for (result,) in results)
            self.check(steps)

        return run

    def check(self, calls: int) -> None:
        assert self.ran == list(range(calls)), f"{len(self.ran)} calls ran, not {calls}"
        self.ran.clear()
