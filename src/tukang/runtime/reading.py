"""A conversation as it stands, read from its turns."""

from msgspec import Struct

from tukang.core.masking import masked
from tukang.core.notes import HEAD
from tukang.errors import RunError
from tukang.events import Pending, Started
from tukang.journal import Journal
from tukang.journal.base import checked_name
from tukang.messages import Message
from tukang.runtime.folding import read_state


class Conversation(Struct, frozen=True):
    id: str
    principal: str | None
    messages: tuple[Message, ...]
    """As the next turn would get them, with secret arguments masked."""
    pending: list[Pending]
    """The calls that wait, in any of its turns."""
    runs: list[str]
    """The ids of its turns, oldest first."""


def no_such_conversation(name: str) -> RunError:
    return RunError(f"There is no conversation {name!r} in this journal.")


async def read_conversation(journal: Journal, name: str) -> Conversation:
    heads = await journal.recall(checked_name("A conversation's name", name), [HEAD])
    turns = {turn.id: turn for turn in await journal.turns(name)}
    # Until the first turn is taken up, there is no latest.
    if (head := heads[0].value if heads else next(iter(turns), None)) not in turns:
        raise no_such_conversation(name)
    latest = await read_state(journal, head)
    if not latest.events or latest.started.source != "agent":
        raise no_such_conversation(name)
    # Two principals can race for a new name. The loser's run is no turn.
    own = [turn for turn in turns.values() if turn.principal == latest.started.principal]
    pending: list[Pending] = []
    for turn in own:
        if turn.may_wait:
            pending += map(masked, (await read_state(journal, turn.id)).pending)
    shown = masked(Started("", history=latest.legacy().history, secrets=latest.secrets))
    return Conversation(name, latest.started.principal, shown.history, pending, [turn.id for turn in own])
