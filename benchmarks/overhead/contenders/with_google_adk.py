import uuid

from contenders.client import openai_client
from google.adk.agents import LlmAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai.types import Content, Part


class Contender:
    def __init__(self, url, tools, steps, store=None):
        model = OpenAILlm(model="scripted", client=openai_client(url))
        sessions = InMemorySessionService()
        if store:
            from google.adk.sessions.sqlite_session_service import SqliteSessionService

            sessions = SqliteSessionService(f"{store}/runs.db")
        agent = LlmAgent(name="clerk", model=model, tools=tools)
        self.runner = Runner(
            app_name="clerk", agent=agent, session_service=sessions, auto_create_session=True
        )

    def events(self, prompt, config=None):
        message = Content(role="user", parts=[Part(text=prompt)])
        return self.runner.run_async(
            user_id="user", session_id=uuid.uuid4().hex, new_message=message, run_config=config
        )

    async def run(self, prompt):
        return [event async for event in self.events(prompt)][-1].content.parts[0].text

    async def stream(self, prompt):
        async for event in self.events(prompt, RunConfig(streaming_mode=StreamingMode.SSE)):
            if event.partial and event.content:
                yield event.content.parts[0].text
