"""The routes that erase, and the task that does so by age."""

import asyncio
import logging
from typing import Annotated

from fastapi import APIRouter, Request, Response, Security
from msgspec import Meta, Struct
from msgspec.structs import astuple

from tukang.confidential import log_failure
from tukang.errors import TukangError
from tukang.journal import Journal
from tukang.journal.erasure import Erasure, Selection
from tukang.runtime.erasing import erase, erase_plan
from tukang.server.auth import Needs
from tukang.server.bodies import Json, described, read_body
from tukang.server.parameters import Served
from tukang.server.tokens import Caller
from tukang.support.ages import checked_age
from tukang.support.threads import in_thread

router = APIRouter(prefix="/api/erase")
Eraser = Annotated[Caller, Security(Needs("erase"))]
_LONGEST_PAUSE = 3600


class WhatToErase(Struct, forbid_unknown_fields=True):
    """Exactly one. It goes in a body, since proxies log addresses."""

    principal: str | None = None
    conversation: str | None = None
    run: str | None = None
    older_than: Annotated[str, Meta(description="An age, such as 90d.")] | None = None


async def _wanted(request: Request) -> Selection:
    return Selection.of(*astuple(await read_body(request, WhatToErase)))


@router.post("/plan", **described(Erasure, body=WhatToErase))
async def plan_erasure(request: Request, _: Eraser, service: Served) -> Response:
    """What would go, and what stands in the way. It changes nothing."""
    return Json(await service.read(erase_plan, service.journal, await _wanted(request)))


@router.post("", **described(Erasure, body=WhatToErase))
async def erase_runs(request: Request, caller: Eraser, service: Served) -> Response:
    """Removes the content of those runs for good. 409 if one is still open."""
    return Json(await in_thread(erase, service.journal, await _wanted(request), caller.name))


async def erase_by_age(journal: Journal, age: str) -> None:
    """Until it is cancelled."""
    while True:
        try:
            done = await in_thread(erase, journal, Selection.of(older_than=age), f"retention ({age})")
            for problem in done.altered[:20]:
                logging.getLogger("tukang").warning("Not erased: %s", problem)
        except TukangError as error:
            log_failure("Old runs could not be erased.", error)
        await asyncio.sleep(min(checked_age(age), _LONGEST_PAUSE))
