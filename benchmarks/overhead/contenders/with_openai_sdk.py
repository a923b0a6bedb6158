"""The loop that people write by hand: no validation, no policy, no record."""

import asyncio
import inspect
import json

from contenders.client import openai_client

PARAMETERS = {
    "type": "object",
    "properties": {
        "record": {"type": "integer", "description": "The number of the record."},
        "city": {"type": "string", "description": "The city whose office holds it."},
        "detailed": {"type": "boolean", "description": "Whether to include its history."},
    },
    "required": ["record", "city"],
}


def definition(tool):
    function = {"name": tool.__name__, "description": tool.__doc__.split("\n")[0], "parameters": PARAMETERS}
    return {"type": "function", "function": function}


class Contender:
    def __init__(self, url, tools, steps):
        self.create = openai_client(url).chat.completions.create
        self.tools = {tool.__name__: tool for tool in tools}
        self.options = {"model": "scripted", "tools": [definition(tool) for tool in tools]}

    async def run(self, prompt):
        messages = [{"role": "user", "content": prompt}]
        while True:
            message = (await self.create(messages=messages, **self.options)).choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message.model_dump(exclude_none=True))
            messages += await asyncio.gather(*map(self.answer, message.tool_calls))

    async def answer(self, call):
        tool, arguments = self.tools[call.function.name], json.loads(call.function.arguments)
        running = (
            tool(**arguments) if inspect.iscoroutinefunction(tool) else asyncio.to_thread(tool, **arguments)
        )
        return {"role": "tool", "tool_call_id": call.id, "content": await running}

    async def stream(self, prompt):
        messages = [{"role": "user", "content": prompt}]
        async for chunk in await self.create(messages=messages, stream=True, **self.options):
            if chunk.choices and chunk.choices[0].delta.content:
                yield chunk.choices[0].delta.content
