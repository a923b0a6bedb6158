"""Events about a run as a whole."""

from typing import ClassVar, Literal

from tukang.events.base import BaseEvent
from tukang.events.memory import Memory
from tukang.messages import Definition, Document, Image, Message

Ending = Literal["done", "paused", "failed", "cancelled", "undone"]


class Started(BaseEvent, frozen=True, tag="started"):
    type: ClassVar[Literal["started"]] = "started"
    prompt: str
    model: str = ""
    instructions: str = ""
    principal: str | None = None
    roles: frozenset[str] = frozenset()
    tool_choice: str = "auto"
    dry_run: bool = False
    labels: dict[str, str] = {}
    after: str | None = None
    rests_on: int = 0
    """How many events of the run `after` give the history and memory. Without it, they stand here."""
    history: tuple[Message, ...] = ()
    memory: Memory | None = None
    images: tuple[Image, ...] = ()
    output: Definition | None = None
    self_approval: bool = True
    tainted_by: str = ""
    """Set if the prompt is not the user's own words, but may hold a stranger's."""
    has_deps: bool = False
    can_change: bool = False
    """It has a tool that is not low-risk."""
    source: Literal["agent", "client"] = "agent"
    """A client, such as a Toolbox's caller, asks for the calls itself."""
    conversation: str = ""
    by_tool: bool = False
    """A tool began this run, so a model may have written the prompt."""
    submitted: bool = False
    """It was only recorded, for another to take on."""
    documents: tuple[Document, ...] = ()
    within: str = ""
    """The run whose tool began this one."""


class Joined(BaseEvent, frozen=True, tag="joined"):
    """The run's turn in its conversation has come. It goes on from the latest, as from `after`."""

    type: ClassVar[Literal["joined"]] = "joined"
    after: str | None = None
    rests_on: int = 0
    history: tuple[Message, ...] = ()
    memory: Memory | None = None
    tainted_by: str = ""
    agent: tuple[str, ...] = ()


class Resumed(BaseEvent, frozen=True, tag="resumed"):
    type: ClassVar[Literal["resumed"]] = "resumed"
    by: str = ""
    """Empty if nobody asked for it, as when a service takes a run up."""
    model: str = ""
    asked: dict[str, str] = {}
    """The decisions that came with it, and the settings that differ from the start's."""


class Steered(BaseEvent, frozen=True, tag="steered"):
    """A person's request, for whoever takes the run further."""

    type: ClassVar[Literal["steered"]] = "steered"
    action: Literal["cancel", "resume", "undo"]
    by: str
    skip: tuple[str, ...] = ()
    """The calls that an undo is to leave as they are."""


class Recalled(BaseEvent, frozen=True, tag="recalled"):
    """What a client's caller, or the other runs of its conversation, know that bears on its calls."""

    type: ClassVar[Literal["recalled"]] = "recalled"
    memory: Memory


class Finished(BaseEvent, frozen=True, tag="finished"):
    type: ClassVar[Literal["finished"]] = "finished"
    status: Ending
    output: str = ""
    error: str = ""
    by: str = ""
    """Who cancelled it."""
    until: float | None = None
    """When a paused run has something to do, even if nobody answers."""


class Erased(BaseEvent, frozen=True, tag="erased"):
    """The events before this one have lost their content. It vouches for what is left of them."""

    type: ClassVar[Literal["erased"]] = "erased"
    by: str
    proof: str
