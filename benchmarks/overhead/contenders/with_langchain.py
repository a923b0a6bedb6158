import uuid

from contenders.client import http_client
from langchain.agents import create_agent
from langchain.tools import tool
from langchain_openai import ChatOpenAI


class Contender:
    def __init__(self, url, tools, steps, store=None):
        model = ChatOpenAI(
            model="scripted",
            base_url=url,
            api_key="unused",
            use_responses_api=False,
            http_async_client=http_client(url),
        )
        saver = None
        if store:
            import aiosqlite
            from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

            saver = AsyncSqliteSaver(aiosqlite.connect(f"{store}/runs.db"))
        tools = [tool(each, parse_docstring=True) for each in tools]
        self.agent = create_agent(model, tools, checkpointer=saver)

    async def run(self, prompt):
        config = {"configurable": {"thread_id": uuid.uuid4().hex}}
        state = await self.agent.ainvoke({"messages": [{"role": "user", "content": prompt}]}, config)
        return state["messages"][-1].content

    async def stream(self, prompt):
        state = {"messages": [{"role": "user", "content": prompt}]}
        async for chunk, _ in self.agent.astream(state, stream_mode="messages"):
            yield chunk.content
