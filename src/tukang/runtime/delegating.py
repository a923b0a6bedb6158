"""An agent as a tool. Its model is one more source of calls, in the run of the call that asked for it."""

from typing import Any, cast

from tukang.core.context import Context
from tukang.errors import ToolError
from tukang.events import Delegated, Finished
from tukang.runtime.driver import Driver
from tukang.runtime.host import CallHost
from tukang.runtime.loop import Loop
from tukang.runtime.setup import AgentTool, Setup
from tukang.tools.answers import AnswerType
from tukang.tools.tool import FOR_EVER, Tool

_TASK = {"type": "string", "minLength": 1, "description": "What to do, with all that is needed to do it."}


def sub_agent(setup: Setup, name: str, description: str, answer: AnswerType | None) -> AgentTool:
    async def delegate(arguments: dict[str, Any], context: Context) -> Any:
        host = cast(CallHost, context.host)

        async def work(driver: Driver) -> Finished | None:
            if context.call_id not in driver.session.state.dialogues:
                output = answer.definition if answer else None
                driver.session.record(Delegated(arguments["task"], output, parent=context.call_id))
            ending = await Loop(driver, context.call_id, answer).advance()
            if ending and ending.status != "done":
                raise ToolError(f"{ending.error} {host.changes}", "Tell the user.")
            return ending

        ending = await host.hand_down(work)
        return answer.read(ending.output) if answer else ending.output

    schema = {"properties": {"task": _TASK}, "required": ["task"]}
    return AgentTool(
        Tool.from_schema(name, description, schema, delegate, risk="low", timeout=FOR_EVER), setup
    )


def hand_off(setup: Setup, name: str, description: str) -> AgentTool:
    async def take_over(arguments: dict[str, Any]) -> str:
        return "The conversation has been handed over. You are now the agent that takes it on."

    made = AgentTool(Tool.from_schema(name, description, {}, take_over, risk="low"), setup)
    made.hands_over = True
    return made
