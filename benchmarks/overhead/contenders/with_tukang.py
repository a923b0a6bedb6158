from tukang import Agent
from tukang.models import OpenAIChat


class Contender:
    def __init__(self, url, tools, steps):
        self.agent = Agent(
            OpenAIChat("scripted", base_url=url, api_key="unused"), tools=tools, max_steps=steps
        )

    async def run(self, prompt):
        return (await self.agent.run(prompt)).output

    async def stream(self, prompt):
        async for event in self.agent.stream(prompt):
            if event.type == "text":
                yield event.text
