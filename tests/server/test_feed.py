"""A follower of a busy run gets its events in batches, and loses none."""

import asyncio

from tukang import Agent, Context, tool
from tukang.server.service import Service
from tukang.testing import ScriptedModel, call


@tool(risk="low")
def count(context: Context, step: int) -> None:
    for done in range(3):
        context.progress("counting", done=done)


async def test_a_run_on_another_thread_is_followed_whole_and_in_order(tmp_path):
    model, told = ScriptedModel(*(call("count", step=step) for step in range(60)), "The end."), []
    agent = Agent(model, [count], journal=tmp_path / "runs.db", max_steps=61, on_event=told.append)
    service = Service(agent, 1)
    await service.agent.submit("go", run_id="r")
    batches = service.feed.watch("r", -1)
    seen = await anext(batches)
    await service.runner.wake("r")
    async with asyncio.timeout(30):
        seen += [event async for batch in batches for event in batch]
    assert [event.type for event in seen] == ["started", *(event.type for event in told)]
    assert seen[-1].status == "done" and sum(event.type == "result" for event in seen) == 60
