"""What a provider's error means, and whether and when to try again."""

import random
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import msgspec

from tukang.errors import ModelError, ModelFault
from tukang.models.transport.wire import decode

LONGEST_WAIT = 120.0

_ANY = msgspec.json.Decoder()
_SPENT = re.compile(r"insufficient_quota|credit_balance_exhausted|spend_limit_(exceeded|reached)")
_CONTEXT_FULL = re.compile(
    r"context_length_exceeded|prompt is too long|input token count|maximum context length"
    r"|reduce the length|exceeded max context length|exceed_context_size_error|too_many_prompt_tokens"
    r"|request_too_large|payload size exceeds|input is too long|exceeds the context window",
    re.IGNORECASE,
)
_KIND_OF_STATUS: dict[int, ModelFault] = {
    401: "auth",
    402: "quota",
    403: "auth",
    408: "unavailable",
    409: "unavailable",
    413: "context_full",
    429: "rate_limit",
}
_STATUS_OF_NAME = {
    r"authentication_error|invalid_api_key": 401,
    r"billing_error": 402,
    r"permission_error": 403,
    r"(model_)?not_found(_error)?": 404,
    r"rate_limit\w*|too_many_requests": 429,
    r"(invalid|unsupported)_\w+|\w*image\w*|\w*policy\w*|content_filter|data_residency_mismatch": 400,
}


class Failure(ModelError):
    """One failed attempt."""

    def __init__(
        self,
        message: str,
        kind: ModelFault = "unavailable",
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message, kind, status)
        self.asked_wait = _asked_wait(headers or {})
        passing = kind in ("unavailable", "rate_limit")
        self.passing = {"true": True, "false": False}.get((headers or {}).get("x-should-retry", ""), passing)

    def wait(self, attempt: int) -> float | None:
        """Seconds until the next attempt, or None if there should be none."""
        if not self.passing or self.kind in ("quota", "context_full"):
            return None
        if self.asked_wait is None:
            return min(0.5 * 2.0 ** min(attempt, 4), 8) * random.uniform(0.75, 1)
        return self.asked_wait if self.asked_wait <= LONGEST_WAIT else None


def error_object(body: bytes) -> dict[str, Any]:
    """The error in a body, as an object, whichever way the server wrapped it."""
    try:
        error = decode(_ANY, body)
    except ModelError:
        error = body.decode(errors="replace")
    if isinstance(error, list) and error:
        error = error[0]
    if isinstance(error, dict):
        error = error.get("error") or error.get("detail") or error
    return error if isinstance(error, dict) else {"message": error}


def classify(error: dict[str, Any], status: int, headers: Mapping[str, str]) -> Failure:
    everything = str(error)[:10_000]
    message = str(error.get("message") or (everything if "message" not in error else "no reason given"))
    if isinstance(metadata := error.get("metadata"), dict) and metadata.get("raw"):
        message += f" ({metadata['raw']})"
    if status < 300:
        status = _status_within(error)
    kind = _KIND_OF_STATUS.get(status, "unavailable" if status >= 500 else "bad_request")
    if _SPENT.search(everything):
        kind = "quota"
    elif kind != "rate_limit" and _CONTEXT_FULL.search(everything):
        kind = "context_full"
    elif status == 400 and re.search(r"API_KEY_INVALID|valid API key", everything):
        kind = "auth"
    elif status < 400:
        message = f"It redirects to {headers.get('location')}. Redirects are not followed: use that address."
    if delay := re.search(r"'retryDelay': '([\d.]+)s'", everything):  # Gemini's form of Retry-After.
        headers = {"retry-after": delay[1]}
    return Failure(f"Error {status}: {message}", kind, status, headers)


def _status_within(error: dict[str, Any]) -> int:
    """The status that an error inside a successful response would have had."""
    for key in ("code", "status_code"):
        if re.fullmatch(r"[45]\d\d", str(error.get(key))):
            return int(error[key])
    names = str(error.get("code")), str(error.get("type"))
    known = (status for name in names for form, status in _STATUS_OF_NAME.items() if re.fullmatch(form, name))
    return next(known, 500)


def _asked_wait(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d*)?", headers.get(name, "")):
            return float(headers[name]) * unit
    date = parsedate_tz(headers.get("retry-after", ""))
    return max(mktime_tz(date) - time.time(), 0) if date and date[0] < 10_000 else None
