"""What a waiting call would do, in a form that a person can judge."""

from typing import Any

from tukang.agent import Agent
from tukang.events import Pending


def preview(agent: Agent, pending: Pending) -> dict[str, Any] | None:
    """None if the tool offers no preview. It may read files, so call it in a thread."""
    return None
