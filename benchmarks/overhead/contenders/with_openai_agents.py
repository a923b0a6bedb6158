import uuid

from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    Runner,
    SQLiteSession,
    function_tool,
    set_tracing_disabled,
)
from contenders.client import openai_client

set_tracing_disabled(True)


class Contender:
    def __init__(self, url, tools, steps, store=None):
        model = OpenAIChatCompletionsModel("scripted", openai_client(url))
        self.agent = Agent(name="clerk", model=model, tools=[function_tool(tool) for tool in tools])
        self.steps = steps
        # One session object, renamed for each run, so that it does not pay to reopen its file.
        self.session = store and SQLiteSession("", f"{store}/runs.db")

    async def run(self, prompt):
        if self.session:
            self.session.session_id = uuid.uuid4().hex
        return (await Runner.run(self.agent, prompt, max_turns=self.steps, session=self.session)).final_output

    async def stream(self, prompt):
        async for event in Runner.run_streamed(self.agent, prompt).stream_events():
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                yield event.data.delta
