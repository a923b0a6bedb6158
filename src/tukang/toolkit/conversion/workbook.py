"""A workbook's sheets as CSV."""

import csv
import re
import sys
from datetime import datetime, time
from typing import Any, BinaryIO

from openpyxl import load_workbook
from openpyxl.cell.text import Text
from openpyxl.styles.numbers import BUILTIN_FORMATS

from tukang.toolkit.conversion.archive import opened
from tukang.toolkit.conversion.number_formats import shown

_SCRIPTS = {"superscript": "^", "subscript": "_"}
# The built-in formats of East Asian and Thai versions, which the library lacks, and one that it garbles.
_MORE_FORMATS = {
    **dict.fromkeys([*range(27, 32), 36, 50, 51, 54, 57, 58, 71, 72, 73, 74, 77, 81], "yyyy-mm-dd"),
    **dict.fromkeys([32, 33, 75, 76, 78, 80], "h:mm:ss"),
    **dict.fromkeys([34, 35, 52, 53, 55, 56], "h:mm:ss"),  # or a date, by language; its size tells which
    67: "0%",
    68: "0.00%",
    79: "[h]:mm:ss",
    44: '"$"#,##0.00',
}


def print_workbook(file: BinaryIO) -> None:
    opened(file)
    BUILTIN_FORMATS.update(_MORE_FORMATS)
    Text.content = property(_with_scripts)  # type: ignore[assignment]
    # The library gives either saved results or formulas, and a formula may have no saved result.
    values, formulas = (load_workbook(file, read_only=True, data_only=only) for only in (True, False))
    # Its own reading of dates takes some numbers for them, and turns others into errors.
    values._date_formats = formulas._date_formats = set()  # type: ignore[attr-defined]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    sheet: Any
    source: Any
    for sheet, source in zip(values.worksheets, formulas.worksheets, strict=True):
        print(f"[Sheet: {sheet.title}{'' if sheet.sheet_state == 'visible' else ' (hidden)'}]")
        sheet.reset_dimensions()  # Some programs record a wrong size, which would drop rows.
        source.reset_dimensions()
        for row, written in zip(sheet.rows, source.rows, strict=True):
            cells = [_cell(*pair, values.epoch) for pair in zip(row, written, strict=False)]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                writer.writerow(cells)


def _cell(cell: Any, written: Any, epoch: datetime) -> str:
    if written.data_type == "f":
        formula = getattr(written.value, "text", written.value)
        if cell.value is None and cell.data_type != "str":
            return f"[not calculated: {formula}]"
        if cell.value == 0 and cell.value is not False:  # Programs that cannot calculate save 0.
            return f"0 [saved result of {formula}]"
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case datetime():
            return str(value.date() if value.time() == time() else value)
        case int() | float():
            return shown(value, cell.number_format or "General", epoch)
    return re.sub(r"\r\n?|\n", r"\\n", str(value))  # A row is one line, or a search would show half of it.


def _with_scripts(text: Any) -> str:
    """The library would run 10 and a raised 2 together."""
    content = text.plain or ""
    for run in text.formatted:
        mark = _SCRIPTS.get(run.rPr.vertAlign if run.rPr else "")
        content += f"{mark}({run.t})" if mark and re.search(r"\d", run.t or "") else run.t or ""
    return content
