import zipfile
from datetime import date, datetime, timedelta

import openpyxl
import pytest

from tukang import ToolError
from tukang.toolkit import Files, converter, files


def pdf(text, trailer=""):
    stream = f"BT /F 12 Tf 20 100 Td ({text}) Tj ET"
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Contents 4 0 R/Resources{font}>>",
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
    ("value", "style", "shown"),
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
        (5000, '0,"k"', "5000"),
        (datetime(2026, 3, 1, 9, 30), "", "2026-03-01 09:30:00"),
        (timedelta(hours=26, seconds=5), "", "26:00:05"),
    ],
)
def test_values_are_shown_unrounded(value, style, shown):
    assert converter._shown(value, style) == shown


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
