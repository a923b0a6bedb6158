"""Talks with a customer, and has a clerk make refunds. Start it with `make support-desk`."""

from dataclasses import dataclass

from refund_desk import amount_paid, model, refund

from tukang import Agent, Context, Policy, ask, deny
from tukang.toolkit import ask_user

ORDERS = {"ana": ["A-1", "A-2"], "budi": ["A-3"]}


@dataclass
class Customer:
    orders: list[str]


def sign_in(context: Context[None]) -> Customer:
    return Customer(ORDERS.get(context.principal or "", []))


def is_anothers(arguments: dict, context: Context[Customer]) -> bool:
    return arguments["order"] not in context.deps.orders


def brief(context: Context[Customer]) -> str:
    return f"The customer's orders: {', '.join(context.deps.orders)}. Use ask_user to learn which is meant."


policy = Policy(ask("refund"), deny(["amount_paid", "refund"], when=is_anothers))
clerk = Agent(model, [amount_paid, refund], instructions="Look up what was paid first.", policy=policy)
ask_clerk = clerk.as_tool("ask_clerk", "Has the clerk refund an order. Name the order in the task.")
agent = Agent(model, [ask_user, ask_clerk], instructions=brief, make_deps=sign_in)
