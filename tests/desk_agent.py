"""A support desk, for the service and for workers. Its models call the tool that the prompt names."""

import asyncio
from pathlib import Path

from tukang import Agent, Context, Preview, tool
from tukang.messages import Results
from tukang.testing import ScriptedModel, call
from tukang.toolkit import CodeMode
from tukang.tools.deferred import Deferred


def _preview(arguments, context):
    return Preview(f"{arguments['order']} at {context.deps}")


@tool(risk="high", preview=_preview)
def refund(context: Context, order: str) -> str:
    """Refunds."""
    with open("refunds", "a") as refunds:
        print(order, context.deps, file=refunds)
    return f"refunded {order}"


@tool(risk="low")
def quote(order: str) -> Deferred:
    """Asks for a price, for that many seconds."""
    return Deferred(int, "The price", timeout=float(order))


@tool(risk="low")
async def hold(order: str) -> str:
    """Waits for a file."""
    while not Path(order).exists():
        await asyncio.sleep(0.01)
    return "held"


def _reply(request):
    if isinstance(last := request.messages[-1], Results):
        return f"{request.instructions}: {last.results[0].content}"
    name, _, rest = last.text.partition(" ")
    if name not in [each.name for each in request.tools]:
        return f"{request.instructions} heard {last.text}"
    special = {"clerk": {"task": rest}, "billing": {}, "run_code": {"code": rest}}
    return call(name, **special.get(name, {"order": rest}))


def _agent(tools, **options):
    return Agent(ScriptedModel(_reply, repeat=True, record=False), tools, **options)


_STAFF = [
    _agent([refund], instructions="Clerk").as_tool("clerk", "Hand a task to the clerk."),
    _agent([], instructions="Billing").as_handoff("billing", "Hand over to billing."),
    CodeMode([refund]),
]
agent = _agent(
    lambda context: [quote, hold, *_STAFF] + [refund] * (context.deps == "ACME"),
    instructions=lambda context: context.deps,
    make_deps=lambda context: context.labels.get("tenant", "nobody").upper(),
)
