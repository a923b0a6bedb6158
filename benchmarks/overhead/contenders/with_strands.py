import uuid

from contenders.client import openai_client
from strands import Agent, tool
from strands.agent.conversation_manager import NullConversationManager
from strands.models.openai import OpenAIModel


class Contender:
    def __init__(self, url, tools, steps, store=None):
        client = openai_client(url)  # Or else it makes one for each request.
        self.model = OpenAIModel(client, model_id="scripted", stream=False)
        self.streaming_model = OpenAIModel(client, model_id="scripted")
        self.tools, self.store = [tool(each) for each in tools], store

    def agent(self, model):
        """An Agent is one conversation. By default it would print, and drop the older messages."""
        session = None
        if self.store:
            from strands.session import SnapshotSessionManager
            from strands.storage import LocalFileStorage

            storage = LocalFileStorage(self.store)
            session = SnapshotSessionManager(uuid.uuid4().hex, storage=storage, save_latest_on="message")
        return Agent(
            model,
            tools=self.tools,
            callback_handler=None,
            conversation_manager=NullConversationManager(),
            session_manager=session,
        )

    async def run(self, prompt):
        return str(await self.agent(self.model).invoke_async(prompt))

    async def stream(self, prompt):
        async for event in self.agent(self.streaming_model).stream_async(prompt):
            if "data" in event:
                yield event["data"]
