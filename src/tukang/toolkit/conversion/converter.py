"""A program that prints the PDF, docx, xlsx or HTML on its standard input as text.

It has a process of its own because a small file can ask for gigabytes, and a thread can be neither capped
nor stopped. It imports only what that kind needs, so that it starts quickly.
"""

import resource
import sys
from contextlib import suppress

from tukang.toolkit.conversion import UnreadableError
lazy from tukang.toolkit.conversion.html import print_html
lazy from tukang.toolkit.conversion.pdf import print_pdf
lazy from tukang.toolkit.conversion.word import print_word
lazy from tukang.toolkit.conversion.workbook import print_workbook

_MEMORY = {"PDF": 512 * 2**20, "docx": 512 * 2**20, "xlsx": 512 * 2**20, "HTML": 768 * 2**20}
_CPU_SECONDS = 60  # in case the parent dies


def main(kind: str, *options: str) -> int:
    limits = {resource.RLIMIT_AS: _MEMORY[kind], resource.RLIMIT_CPU: _CPU_SECONDS, resource.RLIMIT_CORE: 0}
    for name, limit in limits.items():
        with suppress(ValueError):  # It is lower already, or the system has no such limit.
            resource.setrlimit(name, (limit, limit))
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        if kind == "HTML":
            print_html(sys.stdin.buffer, *options)
        elif kind == "docx":
            print_word(sys.stdin.buffer)
        else:
            (print_pdf if kind == "PDF" else print_workbook)(sys.stdin.buffer)
    except UnreadableError as error:
        print(error, file=sys.stderr)
        return 3
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
