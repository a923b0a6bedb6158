"""Text from models and tools, made safe to show to a person."""

import json
import re
from typing import Any

# Letters and marks that draw nothing, which Python counts as printable all the same.
_BLANK = "\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef"
_IS_BLANK = re.compile(f"[{_BLANK}]").match
_UNUSUAL = re.compile(r"[^\n\t -~]")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def _escape(character: str) -> str:
    return json.dumps(character)[1:-1].replace("\x7f", "\\u007f")


def visible(text: str) -> str:
    """For a reviewer: every character that draws nothing or steers others is spelled out."""
    return _UNUSUAL.sub(
        lambda found: found[0] if found[0].isprintable() and not _IS_BLANK(found[0]) else _escape(found[0]),
        text,
    )


def inert(text: str) -> str:
    """For prose: nothing can steer the terminal, and joiners and emoji stay as they are."""
    return _CONTROLS.sub(lambda found: _escape(found[0]), text.replace("\r\n", "\n"))


def visible_json(value: Any, indent: int | None = None) -> str:
    return visible(json.dumps(value, ensure_ascii=False, indent=indent))


def one_line(text: str, width: int = 160) -> str:
    line = visible(" ".join(text[: width * 4].split()))
    return line if len(line) <= width and len(text) <= width * 4 else f"{line[: width - 1]}…"
