"""What several routes take."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query, Request, Security

from tukang.server.auth import Anyone, Needs
from tukang.server.service import Service
from tukang.server.tokens import Caller


async def _service(request: Request) -> Any:
    return request.app.state.service


Served = Annotated[Service, Depends(_service)]
Starter = Annotated[Caller, Security(Needs("start"))]
Steerer = Annotated[Caller, Security(Needs("start", "review"))]
Reviewer = Annotated[Caller, Security(Needs("review"))]
Watcher = Annotated[Caller, Security(Needs("review", "read"))]
Auditor = Annotated[Caller, Security(Needs("read"))]
Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]
Moment = Annotated[datetime | None, Query(description="Unix time or ISO 8601, in UTC unless it says.")]


def unix(moment: datetime | None) -> float | None:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None


async def _labels(
    label: Annotated[
        list[str] | None, Query(max_length=20, description="NAME=VALUE. A run must have all.")
    ] = None,
) -> dict[str, str]:
    labels: dict[str, str] = {}
    for name, has_value, value in (each.partition("=") for each in label or ()):
        if not has_value or labels.setdefault(name, value) != value:
            raise HTTPException(422, "label: Give NAME=VALUE, with one value for each name.")
    return labels


async def _principal(caller: Anyone, principal: str | None = None) -> str | None:
    if caller.has("review", "read"):
        return principal
    if principal not in (None, caller.name):
        raise HTTPException(403, "Seeing the runs of others needs the role review or read.")
    return caller.name


Labels = Annotated[dict[str, str], Depends(_labels)]
Whose = Annotated[str | None, Depends(_principal)]
"""The principal that a list is narrowed to: the caller, unless they may see all."""
