from agno.agent import Agent
from agno.models.openai import OpenAIChat


class Contender:
    def __init__(self, url, tools, steps):
        model = OpenAIChat(id="scripted", base_url=url, api_key="unused")
        self.agent = Agent(model=model, tools=tools, telemetry=False)

    async def run(self, prompt):
        return (await self.agent.arun(prompt)).content

    async def stream(self, prompt):
        async for event in self.agent.arun(prompt, stream=True):
            if event.event == "RunContent" and event.content:
                yield event.content
