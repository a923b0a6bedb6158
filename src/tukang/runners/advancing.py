"""What the local runner and the fleet both do."""

from tukang.agent import Agent
from tukang.runtime.audience import Subscriber


def subscribed(agent: Agent, subscriber: Subscriber) -> Agent:
    """The agent with one more subscriber, which is told first."""
    return agent.replace(on_event=[subscriber, *agent.setup.subscribers])
