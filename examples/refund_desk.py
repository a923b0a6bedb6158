"""Refunds an order once, in however many chats it is asked for. Start it with `make refund-desk`."""

import os
from decimal import Decimal

import aiohttp

from tukang import Agent, Context, Decision, Policy, ToolError, limit, tool


async def bank(method: str, path: str, **fields: str):
    async with aiohttp.request(method, os.environ["BANK_URL"] + path, params=fields) as response:
        if response.status in (400, 404):  # Only a refusal is certain. Any other fault may follow a payment.
            raise ToolError(await response.text())
        response.raise_for_status()
        return await response.json()


@tool(risk="low")
async def amount_paid(order: str) -> dict:
    """What the customer paid for an order, such as A-1."""
    return await bank("GET", "/charges", order=order)


async def look_up(arguments: dict, context: Context) -> Decision:
    paid = await bank("GET", "/refunds", reference=context.idempotency_key)
    return Decision("confirm" if paid else "approve")


@tool(risk="medium", once="refund:{order}", reconcile=look_up)
async def refund(context: Context, order: str, amount: Decimal) -> dict:
    """Pays money back to the customer."""
    return await bank("POST", "/refunds", order=order, amount=str(amount), reference=context.idempotency_key)


policy = Policy(limit("refund", "500/day", sum="amount", over="ask"))
model = os.environ.get("TUKANG_MODEL") or "local"
agent = Agent(model, [amount_paid, refund], instructions="Look up what was paid first.", policy=policy)
