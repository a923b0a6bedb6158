import uuid

from agno.agent import Agent
from agno.models.openai import OpenAIChat
from contenders.client import openai_client


class Contender:
    def __init__(self, url, tools, steps, store=None):
        model = OpenAIChat(id="scripted", async_client=openai_client(url))
        options = {}
        if store:
            from agno.db.sqlite import SqliteDb

            options = {"db": SqliteDb(db_file=f"{store}/runs.db"), "checkpoint": "tool-batch"}
        self.agent = Agent(model=model, tools=tools, telemetry=False, **options)

    async def run(self, prompt):
        return (await self.agent.arun(prompt, session_id=uuid.uuid4().hex)).content

    async def stream(self, prompt):
        async for event in self.agent.arun(prompt, stream=True):
            if event.event == "RunContent" and event.content:
                yield event.content
