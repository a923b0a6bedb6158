"""A program that prints the PDF, xlsx or HTML on its standard input as text.

It has a process of its own because a small file can ask for gigabytes, and a thread can be neither capped
nor stopped. It does not import tukang, so that it starts quickly.
"""

import csv
import re
import resource
import sys
import zipfile
from contextlib import suppress
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any, BinaryIO

_MEMORY = {"PDF": 512 * 2**20, "xlsx": 512 * 2**20, "HTML": 768 * 2**20}
_CPU_SECONDS = 60  # in case the parent dies
_MAX_UNPACKED = 500_000_000


class UnreadableError(Exception):
    """The text says why."""


def print_html(file: BinaryIO, url: str, limit: str) -> None:
    from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

    options = ConversionOptions(
        base_url=url,
        extract_metadata=False,
        compact_tables=True,
        skip_images=True,
        preprocessing=PreprocessingOptions(remove_forms=False),  # some sites put the whole page in one
    )
    result = convert(file.read().decode(), options)
    text = result.content or ""
    if len(text) > int(limit):
        text = f"{text[: int(limit)]}\n[The rest of the page is left out: it is over {limit} characters.]"
    if any(str(warning.kind) == "depth_limit_exceeded" for warning in result.warnings):
        text += "\n[Parts of the page are left out: they are nested too deeply.]"
    print(text, end="")


def print_pdf(file: BinaryIO) -> None:
    import pypdfium2  # type: ignore[import-untyped]

    try:
        document = pypdfium2.PdfDocument(file)
    except pypdfium2.PdfiumError as error:
        locked = re.search("password|security", str(error), re.IGNORECASE)
        raise UnreadableError("it is encrypted" if locked else "it is damaged") from None
    if document.get_formtype():
        print("[This PDF is a form. What was typed into its fields is not shown.]")
    any_text = False
    for number, page in enumerate(document, 1):
        # PDFium marks a hyphen at the end of a line with one of these two characters.
        text = re.sub("[\x02\ufffe]", "-\n", page.get_textpage().get_text_range()).strip()
        page.close()
        any_text |= bool(text)
        print(f"[Page {number} of {len(document)}]\n{text or '[No text: it is blank, or a picture.]'}")
    if not any_text:
        raise UnreadableError("it has no text, so it is probably scanned and needs OCR")


def print_workbook(file: BinaryIO) -> None:
    from openpyxl import load_workbook

    if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > _MAX_UNPACKED:
        raise UnreadableError(f"it unpacks to over {_MAX_UNPACKED:,} bytes")
    # The library gives either saved results or formulas, and a formula may have no saved result.
    values, formulas = (load_workbook(file, read_only=True, data_only=only) for only in (True, False))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    sheet: Any
    source: Any
    for sheet, source in zip(values.worksheets, formulas.worksheets, strict=True):
        print(f"[Sheet: {sheet.title}{'' if sheet.sheet_state == 'visible' else ' (hidden)'}]")
        sheet.reset_dimensions()  # Some programs record a wrong size, which would drop rows.
        source.reset_dimensions()
        for row, written in zip(sheet.rows, source.rows, strict=True):
            cells = list(map(_cell, row, written, strict=False))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                writer.writerow(cells)


def _cell(cell: Any, written: Any) -> str:
    if written.data_type == "f":
        formula = getattr(written.value, "text", written.value)
        if cell.value is None and cell.data_type != "str":
            return f"[not calculated: {formula}]"
        if cell.value == 0 and cell.value is not False:  # Programs that cannot calculate save 0.
            return f"0 [saved result of {formula}]"
    return "" if cell.value is None else _shown(cell.value, cell.number_format or "")


def _shown(value: object, style: str) -> str:
    match value:
        case bool():
            return str(value).upper()
        case datetime():
            return str(value.date() if value.time() == time() else value)
        case timedelta():
            minutes, seconds = divmod(abs(value.total_seconds()), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:02g}"
        case int() | float():
            return _number(value, style)
    return str(value)


def _number(value: float, style: str) -> str:
    """With the style's percent sign, currency and zeros, but never rounded to it."""
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")  # a spreadsheet's own precision
    style = style.partition(";")[0]
    bare = re.sub(r'"[^"]*"|\[[^]]*]|[\\_*].', "", style)
    percent = "%" * ("%" in bare)
    whole, _, fraction = f"{abs(number.scaleb(2) if percent else number):f}".partition(".")
    if zeros := re.fullmatch(r"[#,]*(0+)(?:\.(0+))?%?", bare.strip("$€£¥ ")):
        whole, fraction = whole.zfill(len(zeros[1])), fraction.ljust(len(zeros[2] or ""), "0")
    currency = re.search(r'\[\$([^]-]*)|"([^"]+)"|([$€£¥])', style)
    unit = "".join(currency.groups("")).strip() if currency and not re.search(r"0,+(?![#0])", bare) else ""
    return f"{'-' * (number < 0)}{whole}{'.' * bool(fraction)}{fraction}{percent} {unit}".strip()


def main(kind: str, *options: str) -> int:
    limits = {resource.RLIMIT_AS: _MEMORY[kind], resource.RLIMIT_CPU: _CPU_SECONDS, resource.RLIMIT_CORE: 0}
    for name, limit in limits.items():
        with suppress(ValueError):  # It is lower already, or the system has no such limit.
            resource.setrlimit(name, (limit, limit))
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        if kind == "HTML":
            print_html(sys.stdin.buffer, *options)
        else:
            (print_pdf if kind == "PDF" else print_workbook)(sys.stdin.buffer)
    except UnreadableError as error:
        print(error, file=sys.stderr)
        return 3
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
