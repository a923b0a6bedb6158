from contenders.client import openai_client
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


class Contender:
    def __init__(self, url, tools, steps, store=None):
        model = OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=openai_client(url)))
        self.limits = UsageLimits(request_limit=steps)
        if not store:
            self.agent = Agent(model, name="clerk", tools=tools)
            return
        from dbos import DBOS
        from pydantic_ai.durable_exec.dbos import DBOSDurability

        database = f"sqlite:///{store}/runs.db"
        DBOS(config={"name": "clerk", "system_database_url": database, "enable_otlp": False})
        self.agent = Agent(model, name="clerk", tools=tools, capabilities=[DBOSDurability()])

        @DBOS.workflow()
        async def run(prompt):
            return await Contender.run(self, prompt)

        self.run = run
        DBOS.launch()

    async def run(self, prompt):
        return (await self.agent.run(prompt, usage_limits=self.limits)).output

    async def stream(self, prompt):
        async with self.agent.run_stream(prompt) as result:
            async for text in result.stream_text(delta=True):
                yield text
