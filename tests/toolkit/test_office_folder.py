"""Files as Excel, Word and a Mac save them."""

import base64
import unicodedata
from xml.etree.ElementTree import fromstring

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from support import results

from tukang import Agent, Image, Policy, ToolError, allow, deny
from tukang.errors import UsageError
from tukang.testing import ScriptedModel, call
from tukang.toolkit import Files
from tukang.toolkit.conversion.word_numbering import Numbering

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path, write=True)


def agent_for(files, *calls, rules=()):
    return Agent(ScriptedModel(*calls, "end"), [files], policy=Policy(*rules, allow("*")))


@pytest.mark.parametrize("rows", [1, 30_000])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Müller;Köln\n", "cp1252"),
        ("café\n", "cp1252"),
        ("nails;£5\n", "cp1252"),
        ("nails;5 €\n", "cp1252"),
        ("20°C;½\n", "cp1252"),
        ("José Muñoz;São Paulo\n", "cp1252"),
        ("Imię;Miasto\nMichał;Łódź\n", "cp1250"),
        ("Иванов;Москва\n", "cp1251"),
        ("名前,都市\n山田,東京\n", "cp932"),
        ("姓名,城市\n张三,北京\n", "gb18030"),
        ("Müller;Köln\r", "mac-roman"),
    ],
)
def test_a_legacy_encoding_is_read_named_kept_and_restored(files, tmp_path, text, encoding, rows):
    filler = f"id;0123456789{text[-1]}" * rows
    (file := tmp_path / "a.csv").write_bytes(saved := f"{filler}{text}old".encode(encoding))
    note, _, read = files.read_file("a.csv", rows + 1).partition("\n")
    assert encoding in note and read == text.replace("\r", "\n") + "old"
    assert encoding in files.search_files(text.split()[0])
    agent = agent_for(files, call("edit_file", path="a.csv", old="old", new=text[:3]))
    run = agent.run_sync("go")
    assert encoding in results(run)[0].content
    assert file.read_bytes() == (filler + text + text[:3]).encode(encoding)
    agent.undo_sync(run.id, by="ana")
    assert file.read_bytes() == saved


def test_a_given_encoding_is_not_guessed_and_what_it_lacks_is_refused(tmp_path):
    (tmp_path / "a.csv").write_bytes("Ł5".encode("cp1250"))
    files = Files(tmp_path, write=True, encoding="cp1250")
    with pytest.raises(ToolError, match="cp1250, which has no '東'"):
        files.edit_file("a.csv", "5", "東")
    assert files.read_file("a.csv") == "Ł5"
    with pytest.raises(UsageError, match="extends ASCII"):
        Files(tmp_path, encoding="utf-16")


@pytest.mark.parametrize("stray", [b"\xe9", b"\xff", b"\0\0\0"])
def test_a_stray_byte_spoils_only_itself(files, tmp_path, stray):
    (tmp_path / "a.log").write_bytes(b"user caf" + stray + "\nFATAL in Köln\n".encode())
    assert files.search_files("fatal") == "a.log:2: FATAL in Köln"
    assert files.read_file("a.log").endswith("\nFATAL in Köln\n")


@pytest.mark.parametrize("data", ["Köln x".encode() + b"\xff", "x y".encode("utf-16")[:-1]])
def test_a_file_with_a_stray_byte_is_not_changed(files, tmp_path, data):
    (tmp_path / "a.log").write_bytes(data)
    assert "not valid text" in files.read_file("a.log")
    with pytest.raises(ToolError, match="not valid UTF"):
        files.edit_file("a.log", "x", "y")


def test_mac_names_are_found_as_typed_and_rules_hold(files, tmp_path):
    (folder := tmp_path / unicodedata.normalize("NFD", "Résumés")).mkdir()
    (folder / "9.41\u202fAM.txt").write_text("old")
    files.write_file(typed := "Résumés/9.41 AM.txt", unicodedata.normalize("NFD", "Zoë"))
    assert len(list(tmp_path.rglob("*"))) == 2
    assert "AM.txt" in files.list_files(pattern=typed) and "AM.txt:1" in files.search_files("zoë")
    for pattern in typed, f"{folder.name}/*":
        calls = call("read_file", path=typed), call("search_files", query="zo")
        read, found = results(
            agent_for(files, *calls, rules=[deny("read_file", path=pattern)]).run_sync("go")
        )
        assert read.outcome == "denied" and "AM.txt" not in found.content


def test_a_link_with_a_mac_name_does_not_lead_outside(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "out.txt").write_text("x")
    (tmp_path / "in" / "e\u0301").symlink_to(tmp_path)
    with pytest.raises(ToolError, match="outside"):
        Files(tmp_path / "in").read_file("é/out.txt")


def test_a_picture_reaches_the_model(files, tmp_path):
    (tmp_path / "scan").write_bytes(PNG)
    assert results(agent_for(files, call("read_file", path="scan")).run_sync("go"))[0].images == (
        Image.load(PNG),
    )


@pytest.mark.parametrize("name", ["a.docx", "a.DOC", "a.pptx", "a.png", "a.zip", "a.xls"])
def test_text_is_not_written_under_a_binary_name(files, tmp_path, name):
    with pytest.raises(ToolError, match="cannot be written as text"):
        files.write_file(name, "hello")
    assert not list(tmp_path.iterdir())


def test_a_word_file_keeps_its_numbers_and_columns(files, tmp_path):
    document = docx.Document()
    document.add_heading("Terms")
    document.add_paragraph("Pay", "List Number")
    line = document.add_paragraph("Area: 10")
    line.add_run("2").font.superscript = True
    line.add_run("9").font.hidden = True
    line.add_run("20").font.strike = True
    for tag, inner in ("del", "delText"), ("ins", "t"), ("fldSimple", "t"):
        line._p.append(
            parse_xml(f"<w:{tag} {nsdecls('w')}><w:r><w:{inner}>,{tag}</w:{inner}></w:r></w:{tag}>")
        )
    document.add_paragraph("Deliver", "List Number")
    table = document.add_table(3, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Item"
    table.cell(0, 2).text, table.cell(1, 2).text, table.cell(2, 1).text = "Price", "1\n2", "007.50"
    (row := table.rows[2]._tr).remove(row.tc_lst[0])
    row.get_or_add_trPr().append(parse_xml(f"<w:gridBefore {nsdecls('w')} w:val='1'/>"))
    document.sections[0].footer.paragraphs[0].text = "Draft"
    document.save(tmp_path / "terms")
    assert files.read_file("terms").splitlines() == [
        "# Terms",
        "1. Pay",
        "Area: 10^(2)~~20~~,ins,fldSimple",
        "2. Deliver",
        "| Item |  | Price |",
        "|  |  | 1<br>2 |",
        "|  | 007.50 |  |",
        "",
        "[Page footer] Draft",
    ]
    (tmp_path / "cut.docx").write_bytes((tmp_path / "terms").read_bytes()[:2000])
    with pytest.raises(ToolError, match="damaged"):
        files.read_file("cut.docx")


def test_clauses_count_by_level_and_restart_where_told():
    levels = "".join(
        f"<lvl ilvl='{at}'><start val='{start}'/><numFmt val='{style}'/><lvlText val='{text}'/></lvl>"
        for at, start, style, text in [(0, 4, "upperRoman", "%1."), (1, 1, "lowerLetter", "%1(%2)")]
    )
    restart = "<lvlOverride ilvl='0'><startOverride val='9'/></lvlOverride>"
    lists = "".join(
        f"<num numId='{name}'><abstractNumId val='0'/>{more}</num>" for name, more in [(1, ""), (2, restart)]
    )
    numbering = Numbering(fromstring(f"<n><abstractNum abstractNumId='0'>{levels}</abstractNum>{lists}</n>"))
    items = [("1", 0), ("1", 1), ("1", 1), ("1", 0), ("1", 1), ("2", 0), ("2", 0), ("0", 0)]
    assert [numbering.next(*each) for each in items] == [
        "IV.",
        "IV(a)",
        "IV(b)",
        "V.",
        "V(a)",
        "IX.",
        "X.",
        "",
    ]
