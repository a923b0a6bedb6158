"""One small program in each framework, behind the same few methods. The model follows a script."""

import json
import os
import uuid

os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")  # It traces only if asked to.

lazy import agents
lazy import agents.testing
lazy import pydantic_ai
lazy from langchain.agents import create_agent
lazy from langchain.agents.middleware import HumanInTheLoopMiddleware
lazy from langchain_core.language_models import BaseChatModel
lazy from langchain_core.messages import AIMessage
lazy from langchain_core.outputs import ChatGeneration, ChatResult
lazy from langchain_core.tools import tool as langchain_tool
lazy from langgraph.checkpoint.memory import InMemorySaver
lazy from langgraph.types import Command
lazy from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
lazy from pydantic_ai.models.function import FunctionModel

lazy from tukang.interop.langchain import Guard as LangChainGuard
lazy from tukang.interop.openai_agents import Guard as OpenAIGuard
lazy from tukang.interop.pydantic_ai import Guard as PydanticGuard


class Program:
    """`script` has a (tool, arguments) for each reply. With no `guard`, the framework asks about `asks`."""

    def __init__(self, functions, script, guard=None, asks=(), ids="call_{}", model=None):
        self.script, self.ids, self.model = script, ids, model
        self.build(functions, guard, asks)

    def next_call(self, done):
        return (self.ids.format(done), *self.script[done]) if done < len(self.script) else None


class Outcome:
    def __init__(self, results, saved, question=None):
        self.results, self.saved, self.question = results, saved, question
        self.is_paused = question is not None


class PydanticAI(Program):
    def build(self, functions, guard, asks):
        async def reply(messages, _):
            if call := self.next_call(sum(each.kind == "response" for each in messages)):
                return ModelResponse([ToolCallPart(call[1], call[2], call[0])])
            return ModelResponse([TextPart("Done.")])

        self.guard = None if guard is None else PydanticGuard(**guard)
        self.agent = pydantic_ai.Agent(
            self.model or FunctionModel(reply),
            tools=[pydantic_ai.Tool(each, requires_approval=each.__name__ in asks) for each in functions],
            output_type=[str, pydantic_ai.DeferredToolRequests],
            capabilities=[] if guard is None else [self.guard],
        )

    def outcome(self, result):
        parts = [part for message in result.all_messages() for part in message.parts]
        results = [part.content for part in parts if part.part_kind == "tool-return"]
        if isinstance(result.output, str):
            return Outcome(results, None)
        call_id = result.output.approvals[0].tool_call_id
        question = result.output.metadata.get(call_id, {}).get("tukang", {})
        return Outcome(results, (result.all_messages_json(), call_id, result.output), question)

    async def start(self, prompt="Go.", conversation=None):
        return self.outcome(await self.agent.run(prompt, conversation_id=conversation))

    def start_sync(self):
        return self.outcome(self.agent.run_sync("Go."))

    async def resume(self, paused, yes=True, edit=None, question=None):
        history, call_id, requests = paused.saved
        answer = pydantic_ai.ToolApproved(override_args=edit) if yes else pydantic_ai.ToolDenied("No.")
        metadata = {call_id: {"tukang": {"id": question}}} if question else {}
        results = pydantic_ai.DeferredToolResults(approvals={call_id: answer}, metadata=metadata)
        if yes is None and not (results := await self.guard.decided(requests)):
            return paused
        history = ModelMessagesTypeAdapter.validate_json(history)
        return self.outcome(await self.agent.run(message_history=history, deferred_tool_results=results))


class OpenAIAgents(Program):
    def build(self, functions, guard, asks):
        program = self

        class Model(agents.Model):
            stream_response = None

            async def get_response(self, system_instructions, input, *_, **__):
                call = program.next_call(sum(each.get("type") == "function_call" for each in input))
                item = agents.testing.assistant_message("Done.")
                if call:
                    item = agents.testing.function_call(call[1], call[2], call_id=call[0])
                return agents.ModelResponse([item], agents.Usage(), None)

        agents.set_tracing_disabled(True)
        tools = [agents.function_tool(each, needs_approval=each.__name__ in asks) for each in functions]
        self.agent = agents.Agent("clerk", model=self.model or Model(), tools=tools)
        if guard is not None:
            self.guard = OpenAIGuard(**guard)
            self.guard.protect(self.agent)

    def outcome(self, result):
        results = [item.output for item in result.new_items if item.type == "tool_call_output_item"]
        if not result.interruptions:
            return Outcome(results, None)
        return Outcome(results, result.to_state().to_string(), {})

    async def start(self, prompt="Go.", conversation=None):
        return self.outcome(await agents.Runner.run(self.agent, prompt, max_turns=100))

    def start_sync(self):
        return self.outcome(agents.Runner.run_sync(self.agent, "Go.", max_turns=100))

    async def resume(self, paused, yes=True):
        state = await agents.RunState.from_json(self.agent, json.loads(paused.saved))
        if yes is None and not await self.guard.decided(state):
            return paused
        for item in state.get_interruptions() if yes is not None else ():
            state.approve(item) if yes else state.reject(item, rejection_message="No.")
        return self.outcome(await agents.Runner.run(self.agent, state))


class LangChain(Program):
    def build(self, functions, guard, asks):
        program = self

        class Model(BaseChatModel):
            _llm_type = property(lambda _: "scripted")

            def bind_tools(self, *_, **__):
                return self

            def _generate(self, messages, *_, **__):
                call = program.next_call(sum(each.type == "ai" for each in messages))
                calls = [dict(zip(("id", "name", "args"), call, strict=True))] if call else []
                return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])

            async def _agenerate(self, messages, *_, **__):
                return self._generate(messages)

        middleware = [HumanInTheLoopMiddleware(dict.fromkeys(asks, True))] if asks else []
        self.guard = None if guard is None else LangChainGuard(**guard)
        middleware += [] if guard is None else [self.guard]
        tools = [langchain_tool(each, description="A tool.") for each in functions]
        saver = InMemorySaver()
        self.agent = create_agent(self.model or Model(), tools, middleware=middleware, checkpointer=saver)

    def outcome(self, state, config):
        results = [each.content for each in state["messages"] if each.type == "tool"]
        asked = state.get("__interrupt__")
        return Outcome(results, config, asked[0].value.get("tukang", asked[0].value) if asked else None)

    async def start(self, prompt="Go.", conversation=None):
        config = {"configurable": {"thread_id": conversation or uuid.uuid4().hex}}
        return self.outcome(await self.agent.ainvoke({"messages": [("user", prompt)]}, config), config)

    def start_sync(self):
        config = {"configurable": {"thread_id": uuid.uuid4().hex}}
        return self.outcome(self.agent.invoke({"messages": [("user", "Go.")]}, config), config)

    async def resume(self, paused, yes=True, edit=None, question=None, value=None):
        decision = {"type": "approve" if yes else "reject", "message": "No.", "id": question}
        if edit:
            decision |= {"type": "edit", "edited_action": {"name": "pay", "args": edit}}
        command = None if yes is None else Command(resume=value or {"decisions": [decision]})
        return self.outcome(await self.agent.ainvoke(command, paused.saved), paused.saved)
