"""A run's status. The fold, the journal's lists and every interface take it from here."""

from typing import Literal

from tukang.events import Ending, Stored

Status = Literal["running", "interrupted", "ready"] | Ending
Standing = Literal["submitted", "running", "ready"] | Ending
"""What the events alone can tell."""


def standing_after(event: Stored, standing: Standing) -> Standing:
    if event.type == "finished":
        return event.status
    if event.type == "started":
        return "submitted" if event.submitted else "running"
    if event.type == "resumed":
        return "running"
    if event.type == "decision" and standing == "paused":
        return "ready"
    if event.type == "steered" and standing not in ("submitted", "running"):
        return "ready" if event.action == "undo" or standing not in ("done", "undone") else standing
    return standing


def status_of(standing: Standing, has_owner: bool) -> Status:
    if standing == "running" and not has_owner:
        return "interrupted"
    return "running" if standing == "submitted" else standing
