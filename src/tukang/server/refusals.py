"""tukang's errors as HTTP answers."""

from fastapi import Request, Response

from tukang.confidential import scrub_error
from tukang.errors import AlreadyDecidedError, ForbiddenError, RunError, TukangError, UsageError
from tukang.server.bodies import Json

_STATUSES = ((ForbiddenError, 403), (RunError, 409), (UsageError, 422), (TukangError, 503))


async def refuse(_: Request, error: TukangError) -> Response:
    status = next(status for kind, status in _STATUSES if isinstance(error, kind))
    body = {"detail": scrub_error(str(error))}
    if isinstance(error, AlreadyDecidedError):
        body |= {name: getattr(error.decision, name) for name in ("by", "verdict", "at")}
    return Json(body, status)
