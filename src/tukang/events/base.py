"""What every event has."""

from msgspec import Struct


class BaseEvent(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type"):
    run_id: str = ""
    at: float = 0.0
    """Unix time."""
    parent: str = ""
    """The call under which this happened, if any."""
    secrets: tuple[str, ...] = ()
    """The values of secret arguments that stand in this event. A resume needs them; `masked` hides them."""
