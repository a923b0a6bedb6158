"""A program that reads HTML and writes Markdown. Its arguments: the page's URL, and the most to write.

It has a process of its own because a small page can ask for gigabytes, by table spans or relative links,
and a thread can be neither capped nor stopped. It does not import tukang, so that it starts quickly.
"""

import resource
import sys
from contextlib import suppress

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

_MAX_MEMORY = 768 << 20
_MAX_CPU_SECONDS = 60  # in case the parent dies


def main(url: str, limit: int) -> None:
    for kind, most in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_CPU, _MAX_CPU_SECONDS),
        (resource.RLIMIT_AS, _MAX_MEMORY),
    ):
        with suppress(ValueError):  # it is lower already, or this system has no such limit
            resource.setrlimit(kind, (most, most))
    options = ConversionOptions(
        base_url=url,
        extract_metadata=False,
        compact_tables=True,
        skip_images=True,
        preprocessing=PreprocessingOptions(remove_forms=False),  # some sites put the whole page in one
    )
    result = convert(sys.stdin.buffer.read().decode(), options)
    text = result.content or ""
    if len(text) > limit:
        text = f"{text[:limit]}\n[The rest of the page is left out: it is over {limit} characters.]"
    if any(str(warning.kind) == "depth_limit_exceeded" for warning in result.warnings):
        text += "\n[Parts of the page are left out: they are nested too deeply.]"
    sys.stdout.buffer.write(text.encode())


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
