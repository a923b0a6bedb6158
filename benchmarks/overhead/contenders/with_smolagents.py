"""smolagents has no async interface, so each run takes a thread, and an agent that no other run is using."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from smolagents import ChatMessageStreamDelta, LogLevel, OpenAIModel, ToolCallingAgent, tool

SYNC_ONLY = True


class Contender:
    def __init__(self, url, tools, steps):
        self.options = {
            "model": OpenAIModel("scripted", api_base=url, api_key="unused"),
            "tools": [tool(each) for each in tools],
            "max_steps": steps,
            "verbosity_level": LogLevel.OFF,
        }
        self.idle = [ToolCallingAgent(**self.options)]
        self.options["prompt_templates"] = self.idle[0].prompt_templates  # Read from their file only once.
        self.threads = ThreadPoolExecutor(500)

    async def run(self, prompt):
        agent = self.idle.pop() if self.idle else ToolCallingAgent(**self.options)
        answer = await asyncio.wrap_future(self.threads.submit(agent.run, prompt))
        self.idle.append(agent)
        return str(answer)

    async def stream(self, prompt):
        self.idle[0].stream_outputs = True
        for event in self.idle[0].run(prompt, stream=True):
            if isinstance(event, ChatMessageStreamDelta) and event.content:
                yield event.content
