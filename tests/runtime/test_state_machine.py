"""Whatever a model says, the loop ends, answers each call once, and can be rebuilt from its events."""

import asyncio

from hypothesis import given
from hypothesis import strategies as st

from tukang import Agent, tool
from tukang.core.state import State
from tukang.messages import Assistant, Call
from tukang.runtime.run import Run
from tukang.testing import ScriptedModel
from tukang.testing.script import check_history

calls = st.builds(
    Call,
    st.sampled_from(["", "a", "b"]),
    st.sampled_from(["look", "change", "send", "nope"]),
    st.sampled_from(['{"n":1}', '{"n":0}', '{"n":', "", '{"m":1}']),
)
replies = st.builds(
    Assistant,
    st.sampled_from(["", "text"]),
    st.lists(calls, max_size=3).map(tuple),
    st.sampled_from(["end", "end", "end", "cut", "refused"]),
)


async def divide(n: int):
    return 1 / n


TOOLS = [
    tool(divide, name="look", risk="low", untrusted=True),
    tool(divide, name="change"),
    tool(divide, name="send", risk="high"),
]


@given(
    st.lists(replies, min_size=1, max_size=6),
    st.sampled_from(["auto", "none", "required", "send"]),
    st.randoms(),
)
def test_any_script(script, choice, random):
    model = ScriptedModel(*script, repeat=True)
    agent = Agent(model, TOOLS, max_steps=4)

    async def to_the_end():
        run = await agent.run("go", tool_choice=choice)
        while run.status == "paused":
            run = await agent.resume(
                run.id, **{random.choice(["approve", "deny"]): [random.choice(run.pending).id]}
            )
        return run

    run = asyncio.run(to_the_end())
    assert run.status in ("done", "failed") and len(model.requests) <= 4 + 4
    asked = [call.id for event in run.events if event.type == "reply" for call in event.message.calls]
    assert sorted(asked) == sorted(event.call_id for event in run.events if event.type == "result")
    started = [event for event in run.events if event.type == "call"]
    assert len({event.call_id for event in started}) == len(started)
    assert all(event.approval for event in started if event.tool == "send")
    for end in range(1, len(run.events) + 1):
        check_history(Run(State(run.events[:end])).messages)
    assert Run(State(run.events)).messages == run.messages
