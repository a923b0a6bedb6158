from agent_framework import Agent, FileHistoryProvider
from agent_framework_openai import OpenAIChatCompletionClient
from contenders.client import openai_client


class Contender:
    def __init__(self, url, tools, steps, store=None):
        client = OpenAIChatCompletionClient(
            "scripted",
            async_client=openai_client(url),
            function_invocation_configuration={"max_iterations": steps},
        )
        self.store, options = store, {}
        if store:
            options = {
                "context_providers": [FileHistoryProvider(store)],
                "require_per_service_call_history_persistence": True,
            }
        self.agent = Agent(client=client, name="clerk", tools=tools, **options)

    async def run(self, prompt):
        session = self.agent.create_session() if self.store else None
        return (await self.agent.run(prompt, session=session)).text

    async def stream(self, prompt):
        async for update in self.agent.run(prompt, stream=True):
            yield update.text
