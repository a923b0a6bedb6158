"""Each framework's own context, values and signals keep their meaning under a guard."""

import asyncio

import pytest
from guarded import LangChain, OpenAIAgents, PydanticAI
lazy import agents
lazy import pydantic_ai
lazy from langchain.tools import ToolRuntime
lazy from langchain_core.messages import ToolMessage
lazy from langgraph.types import Command, interrupt

from tukang.errors import UsageError

CALL, HIGH = [("act", {})], {"tools": {"act": {"risk": "high"}}}


@pytest.mark.parametrize("framework", [PydanticAI, OpenAIAgents])
@pytest.mark.parametrize("text", ["5", "x" * 40_000], ids=["short", "long"])
async def test_the_tools_own_value_and_then_the_recorded_one(framework, text):
    value = {"result": text, "rows": [1, None]}

    def act() -> dict:
        return value

    program = framework([act], CALL, HIGH)
    paused = await program.start()
    assert (await program.resume(paused)).results[0] is value
    assert (await program.resume(paused)).results == [value]


async def test_pydantic_ai_gets_a_tool_return_again():
    def act(ctx: pydantic_ai.RunContext) -> pydantic_ai.ToolReturn:
        return pydantic_ai.ToolReturn([ctx.tool_call_id], content="See this.")

    program = PydanticAI([act], CALL, HIGH)
    paused = await program.start()
    assert [(await program.resume(paused)).results for _ in range(2)] == [[["call_0"]]] * 2


async def test_pydantic_ai_gets_an_image_again():
    def act():
        return pydantic_ai.BinaryContent(b"\xff\xfe\x00", media_type="image/png")

    program = PydanticAI([act], CALL, HIGH)
    paused = await program.start()
    assert [(await program.resume(paused)).results[0].data for _ in range(2)] == [b"\xff\xfe\x00"] * 2


@pytest.mark.parametrize(("yes", "outcome"), [(True, "ok"), (False, "denied")])
async def test_a_handler_within_the_run_decides(yes, outcome):
    def act() -> None: ...

    def decide(_, requests):
        return pydantic_ai.DeferredToolResults(approvals={"call_0": yes})

    events = []
    agent = PydanticAI([act], CALL, HIGH | {"on_event": events.append}).agent
    await agent.run("Go.", capabilities=[pydantic_ai.capabilities.HandleDeferredToolCalls(decide)])
    assert [each.outcome for each in events if each.type == "result"] == [outcome]


async def test_tukang_never_answers_the_openai_sdks_own_question():
    def act() -> None: ...

    events = []
    program = OpenAIAgents([act], CALL, {"on_event": events.append}, asks=["act"])
    paused = await program.start()
    assert (await program.resume(paused, yes=None)).is_paused
    await program.resume(paused, yes=False)
    assert [each.outcome for each in events if each.type == "result"] == ["interrupted"]


async def test_a_model_retry_is_a_retry_and_no_unknown_outcome():
    events = []

    def act(ctx: pydantic_ai.RunContext) -> int:
        if not ctx.retry:
            raise pydantic_ai.ModelRetry("Again.")
        return ctx.retry

    assert (await PydanticAI([act], CALL * 2, {"on_event": events.append}).start()).results[-1] == 1
    assert [each.outcome for each in events if each.type == "result"] == ["error", "ok"]


async def test_a_timeout_that_pydantic_ai_calls_a_retry_is_unknown():
    async def act() -> None:
        await asyncio.sleep(5)

    program = PydanticAI([], CALL * 2, {})
    program.agent.tool_plain(act, timeout=0.01)
    assert (await program.start()).question["reason"] == "unknown_outcome"


async def test_a_tools_own_approval_is_used_once():
    done = []

    def act(ctx: pydantic_ai.RunContext) -> int:
        if not ctx.tool_call_approved:
            raise pydantic_ai.ApprovalRequired
        done.append(1)
        return len(done)

    program = PydanticAI([act], CALL, {})
    paused = await program.start()
    assert [(await program.resume(paused)).results for _ in range(2)] == [[1], [1]]


@pytest.mark.parametrize("options", [{}, HIGH])
async def test_a_tools_own_interrupts_get_their_own_values(options):
    def act(runtime: ToolRuntime) -> str:
        return f"{runtime.tool_call_id} {interrupt({'ask': 1})} {interrupt({'ask': 2})}"

    program = LangChain([act], CALL, options)
    paused = await program.start()
    for value in ["nonsense", None] if options else []:
        assert paused.question["reason"] == "approval"
        paused = await program.resume(paused, value=value)
    assert paused.question == {"ask": 1}
    assert (await program.resume(paused, value="a")).question == {"ask": 2}
    assert (await program.resume(paused, value="b")).results == ["call_0 a b"]


async def test_langchain_gets_a_command_again():
    done = []

    async def act(runtime: ToolRuntime) -> Command:
        done.append(await asyncio.sleep(0.02))
        return Command(update={"messages": [ToolMessage("moved", tool_call_id=runtime.tool_call_id)]})

    program = LangChain([act], CALL, HIGH)
    paused = await program.start()
    both = await asyncio.gather(program.resume(paused), program.resume(paused))
    assert [each.results for each in both] == [["moved"]] * 2 and len(done) == 1


def test_langchain_resumes_in_sync_code_and_refuses_a_tool_that_it_lacks():
    def act() -> str:
        return "done"

    program = LangChain([act], [("no such", {}), *CALL], HIGH)
    config = program.start_sync().saved
    state = program.agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
    refusal, result = program.outcome(state, config).results
    assert "There is no tool named" in refusal and result == "done"


async def test_the_openai_sdks_own_approval_is_used_once():
    done = []

    def act(context: agents.RunContextWrapper) -> int:
        done.append(context.tool_call_id)
        return len(done)

    program = OpenAIAgents([act], CALL, {"tools": {"act": {"risk": "low"}}}, asks=["act"])
    paused = await program.start()
    assert [(await program.resume(paused)).results for _ in range(2)] == [[1], [1]] and done == ["call_0"]


async def test_hand_offs_are_guarded_and_other_tools_must_be_owned_up_to():
    from tukang.interop.openai_agents import Guard

    def act() -> None:
        raise AssertionError

    program = OpenAIAgents([act], CALL)
    front = agents.Agent("front", tools=[agents.WebSearchTool()], handoffs=[program.agent])
    with pytest.raises(UsageError, match="web_search"):
        Guard(**HIGH).protect(front)
    Guard(**HIGH).protect(front, only_functions=True)
    assert (await program.start()).is_paused


async def test_a_tool_node_in_a_graph_of_ones_own():
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    from tukang.interop.langchain import Guard

    def act() -> str:
        """Acts."""
        return "done"

    guard = Guard(tools={"act": {"once": lambda _: "act"}})
    node = ToolNode([act], wrap_tool_call=guard.wrap_tool_call, awrap_tool_call=guard.awrap_tool_call)
    graph = StateGraph(MessagesState).add_node("tools", node).set_entry_point("tools").compile()
    calls = [{"id": name, "name": "act", "args": {}} for name in "ab"]
    state = await graph.ainvoke({"messages": [{"role": "ai", "content": "", "tool_calls": calls}]})
    first, second = (each.content for each in state["messages"][1:])
    assert first == "done" and "already_done" in second
