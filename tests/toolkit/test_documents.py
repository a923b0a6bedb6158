import random
import re
import zipfile
from datetime import date, datetime, timedelta
from decimal import Decimal

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles.numbers import BUILTIN_FORMATS_REVERSE
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from tukang import ToolError
from tukang.toolkit import Files
from tukang.toolkit.conversion.number_formats import shown
from tukang.toolkit.files import toolset as files


def at(x, y, text, size=12):
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET\n"


def pdf(text, trailer="", stream=""):
    stream = stream or at(20, 100, text)
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources{font}>>",
        f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R{trailer}>>\n%%EOF".encode()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf("Total 12.50"))
    book = openpyxl.Workbook()
    book.active.title = "Sales"
    book.active.append(["Total, net", "007", None, date(2026, 3, 1), True, "=1+1"])
    book.create_sheet("Old").sheet_state = "hidden"
    book.save(tmp_path / "b.xlsx")
    return tmp_path


def test_documents_are_read_and_searched(folder):
    row = '"Total, net",007,,2026-03-01,TRUE,[not calculated: =1+1]'
    assert Files(folder).read_file("a.pdf") == "[Page 1 of 1]\nTotal 12.50\n"
    assert Files(folder).read_file("b.xlsx") == f"[Sheet: Sales]\n{row}\n[Sheet: Old (hidden)]\n"
    assert Files(folder).search_files("total") == f"a.pdf:2: Total 12.50\nb.xlsx:2: {row}"


@pytest.mark.parametrize(
    ("value", "style", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (12345678901234567, "General", "12345678901234567"),
        (0.075, "0%", "7.5%"),
        (0.5, "0%", "50%"),
        (5, '0"%"', "5 %"),
        (501, "00000", "00501"),
        (-1234.5, "#,##0.00", "-1234.50"),
        (2.675, '"$"#,##0.00', "2.675 $"),
        (3, "[$€-407] 0.00", "3.00 €"),
        (5000, '0,"k"', "5000 [shown as 5k]"),
        (1234567, "#,##0.0,,", "1234567 [shown as 1.234567]"),
        (5, '0"000"', "5 [shown as 5000]"),
        (5, "-0", "5 [shown as -5]"),
        (5, '0.00" Dr";0.00" Cr"', "5.00 Dr"),
        (-5, '0.00" Dr";0.00" Cr"', "-5 [shown as 5.00 Cr]"),
        (-5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "-5.00 $"),
        (-0.05, "0.0%;-0.0%", "-5.0%"),
        (0, '_("$"* #,##0_);_("$"* (#,##0);_("$"* "-"??_);_(@_)', "0"),
        (0, '"On";;"Off"', "0 [shown as Off]"),
        (7, ";;;", "7"),
        (7, '0" a;b"', "7 a;b"),
        (1234567, "000-00-0000", "001-23-4567"),
        (42, '"INV-"0000', "INV-0042"),
        (5551234, "[<=9999999]###-####;(###) ###-####", "555-1234"),
        (2025551234, "[<=9999999]###-####;(###) ###-####", "(202) 555-1234"),
        (12345, "0.00E+00", "12345"),
        (1.3, "# ?/8", "1.3"),
        (3, 'General" days"', "3 days"),
        (3, "@", "3"),
        (46082 + 9.5 / 24, "d/m/yy", "2026-03-01 09:30:00"),
        (46082, '[$-411]ggge"年"m"月"d"日"', "2026-03-01"),
        (1, "yyyy-mm-dd", "1900-01-01"),
        (20260301, "yyyy-mm-dd", "20260301"),
        (0.5, "h:mm AM/PM", "12:00:00"),
        (1.5, "h:mm", "36:00:00"),
        (5.25 / 86400, "mm:ss.00", "00:00:05.25"),
        (-(26 * 3600 + 5) / 86400, "[h]:mm", "-26:00:05"),
    ],
)
def test_values_are_shown_unrounded(value, style, text):
    assert shown(value, style, WINDOWS_EPOCH) == text


def test_any_format_is_read_and_a_plain_one_keeps_the_value():
    chance = random.Random(1)
    parts = [*'0#?.,;%"\\[]_*/-( dhE', "[>5]", "[$€-407]", "General", "[h]"]
    for _ in range(3000):
        value = round(chance.uniform(-1e6, 1e6), chance.randrange(-6, 6))
        assert shown(value, "".join(chance.choices(parts, k=chance.randrange(9))), WINDOWS_EPOCH)
        style = ";".join(chance.choices(["0", "#,##0.00", "000.#", '0.0" kg"', "0,"], k=chance.randint(1, 3)))
        assert Decimal(shown(value, style, WINDOWS_EPOCH).split()[0]) == Decimal(str(value))


@pytest.mark.parametrize("epoch", [WINDOWS_EPOCH, MAC_EPOCH])
def test_cells_keep_their_meaning_and_column(tmp_path, epoch, monkeypatch):
    monkeypatch.setitem(BUILTIN_FORMATS_REVERSE, "built in", 57)
    book = openpyxl.Workbook()
    book.epoch, sheet = epoch, book.active
    power = CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "3"))
    sheet.append(["a\nb", None, power, datetime(2026, 3, 1, 9), timedelta(hours=30), date(2026, 3, 2)])
    sheet["F1"].number_format = "built in"
    sheet.merge_cells("A1:B2")
    sheet["D2"] = 4
    book.save(tmp_path / "a.xlsx")
    rows = Files(tmp_path).read_file("a.xlsx").splitlines()[1:]
    assert rows == ["a\\nb,,10^(3),2026-03-01 09:00:00,30:00:00,2026-03-02", ",,,4"]


def read_pdf(folder, stream):
    (folder / "p.pdf").write_bytes(pdf("", stream=stream))
    return Files(folder).read_file("p.pdf").splitlines()[1:]


@pytest.mark.parametrize("turn", ["", "0 1 -1 0 800 0 cm\n"])
def test_a_number_in_a_pdf_stays_under_its_heading(tmp_path, turn):
    chance, digit = random.Random(1), 6.672
    rows = [(chance.randrange(3), str(chance.randrange(10 ** chance.randint(1, 7)))) for _ in range(20)]
    texts = [at(300 + 70 * column - 4 * digit, 700, f"202{column}") for column in range(3)]
    for row, (column, amount) in enumerate(rows):
        y = 686 - 14 * row
        texts += [
            at(50, y, "i" * chance.randint(1, 60)),
            at(300 + 70 * column - digit * len(amount), y, amount),
        ]
    chance.shuffle(texts)
    head, *lines = read_pdf(tmp_path, turn + "".join(texts))
    ends = [found.end() for found in re.finditer(r"\d+", head)]
    assert [(ends.index(len(line)), line.split()[1]) for line in lines] == rows


@pytest.mark.parametrize(
    ("stream", "text"),
    [
        (at(50, 700, "10") + at(63.4, 705, "2", 8) + at(72, 700, "m"), "10^2 m"),
        ("BT /F 12 Tf 50 700 Td (10) Tj 4 Ts (-3) Tj 0 Ts ( of 1,200.50) Tj ET", "10^-3 of 1,200.50"),
        (at(50, 705, "1", 8) + at(54.5, 700, "500"), "1 500"),
        ("BT /F 12 Tf 50 700 Td [(1) 20 (2.) -30 (50) -2000 (7)] TJ ET", "12.50    7"),
        (at(50, 700, "11") + at(64.9, 700, "22"), "11 22"),
        ("".join(at(50 + 8.8 * n, 700, n + 1) for n in range(3)), "123"),
    ],
    ids=range(6),
)
def test_digits_in_a_pdf_are_neither_joined_nor_parted(tmp_path, stream, text):
    assert read_pdf(tmp_path, stream) == [text]


def test_two_columns_of_prose_are_read_in_turn(tmp_path):
    lines = [f"and this is line {number} of the running text" for number in range(10, 22)]
    stream = "".join(at(50 + 250 * (n // 6), 700 - 14 * (n % 6), line) for n, line in enumerate(lines))
    assert read_pdf(tmp_path, stream) == lines


LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>/ID[<00><00>]"


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("x.pdf", pdf(""), "scanned"),
        ("x.pdf", pdf("a", LOCK), "encrypted"),
        ("x.pdf", b"%PDF-1.4 nonsense", "damaged"),
        ("x.xlsx", b"PK\3\4 nonsense", "damaged"),
        ("x.xlsx", b"\xd0\xcf\x11\xe0", "encrypted"),
    ],
    ids=range(5),
)
def test_an_unreadable_document_says_why(tmp_path, name, content, why):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ToolError, match=why):
        Files(tmp_path).read_file(name)


def test_size_and_time_limits(folder, monkeypatch):
    with zipfile.ZipFile(folder / "bomb.xlsx", "w") as archive:
        archive.writestr("part", "x")
        archive.getinfo("part").file_size = 10**9
    with pytest.raises(ToolError, match="unpacks to over"):
        Files(folder).read_file("bomb.xlsx")
    with open(folder / "a.pdf", "ab") as file:
        file.truncate(10**9)
    with pytest.raises(ToolError, match="too large"):
        Files(folder).read_file("a.pdf")
    monkeypatch.setattr(files, "_SECONDS", 0.001)
    with pytest.raises(ToolError, match="not reached"):
        Files(folder).read_file("b.xlsx")


@pytest.mark.parametrize("name", ["a.pdf", "b.xlsx", "new.XLSX"])
def test_documents_are_not_written_as_text(folder, name):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(ToolError, match="cannot be written as text"):
        Files(folder, write=True).write_file(name, "x")
    with pytest.raises(ToolError, match="cannot be written as text"):
        Files(folder, write=True).edit_file(name, "Total", "x")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
