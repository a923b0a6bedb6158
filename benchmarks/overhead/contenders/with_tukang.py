from tukang import Agent
from tukang.models import OpenAIChat


class Contender:
    def __init__(self, url, tools, steps, store=None):
        model = OpenAIChat("scripted", base_url=url, api_key="unused")
        self.agent = Agent(model, tools=tools, max_steps=steps, journal=store and f"{store}/runs.db")

    async def run(self, prompt):
        return (await self.agent.run(prompt)).output

    async def stream(self, prompt):
        async for event in self.agent.stream(prompt):
            if event.type == "text":
                yield event.text
