"""A Word file's text, with its tracked changes accepted.

Converters to HTML drop the numbers of clauses, and shift a table's row that starts in a later column.
"""

import posixpath
import re
from collections.abc import Iterator
from itertools import groupby
from typing import BinaryIO
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from tukang.toolkit.conversion.archive import opened
from tukang.toolkit.conversion.word_numbering import Numbering, Styles, value

_NOT_SHOWN = {"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "rt"}
_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "sym": "[symbol]"}
_SIGNS |= {"blip": "[picture]", "imagedata": "[picture]", "chart": "[chart]", "oMath": "[equation]"}
_SIGNS |= {"altChunk": "[embedded document]", "relIds": "[diagram]"}
_FORMS = {"superscript": "^({})", "subscript": "_({})", "struck": "~~{}~~"}
_OFF = ("", "0", "false", "off")


def print_word(file: BinaryIO) -> None:
    archive = opened(file)
    name = dict(_related(archive, ""))["officeDocument"]
    parts = list(_related(archive, name))

    def all_of(kind: str) -> list[Element]:
        return [_parsed(archive, target) for each, target in parts if each == kind]

    styles, numbering = ([*all_of(kind), Element(kind)][0] for kind in ("styles", "numbering"))
    reader = _Reader(Styles(styles), Numbering(numbering))
    for line in reader.lines(_parsed(archive, name)):
        print(line)
    for kind in ("footnote", "endnote"):
        for note in (note for part in all_of(f"{kind}s") for note in part):
            if label := reader.notes.get((kind, note.get("id"))):
                print(label, " ".join(reader.lines(note)).strip())
    for kind in ("header", "footer"):
        for text in filter(None, dict.fromkeys(" ".join(reader.lines(part)) for part in all_of(kind))):
            print(f"[Page {kind}] {text}")


def _parsed(archive: ZipFile, name: str) -> Element:
    """Without namespaces, which differ between Word's usual and strict formats."""
    root = fromstring(archive.read(name))
    for node in root.iter():
        node.tag = node.tag.rpartition("}")[2]
        if node.attrib:
            node.attrib = {key.rpartition("}")[2]: text for key, text in node.attrib.items()}
    return root


def _related(archive: ZipFile, name: str) -> Iterator[tuple[str, str]]:
    folder, base = posixpath.split(name)
    if (listing := posixpath.join(folder, "_rels", f"{base}.rels")) in archive.namelist():
        for link in _parsed(archive, listing):
            target = posixpath.normpath(posixpath.join(folder, link.get("Target", "")))
            yield link.get("Type", "").rpartition("/")[2], target.lstrip("/")


def _within(node: Element, *tags: str) -> Iterator[Element]:
    """The nearest such elements, through wrappers such as links, fields and insertions."""
    for child in node:
        if child.tag in tags:
            yield child
        elif child.tag not in _NOT_SHOWN:
            yield from _within(child, *tags)


class _Reader:
    def __init__(self, styles: Styles, numbering: Numbering) -> None:
        self._styles, self._numbering = styles, numbering
        self.notes: dict[tuple[str, str | None], str] = {}

    def lines(self, node: Element) -> Iterator[str]:
        for block in _within(node, "p", "tbl", "altChunk"):
            if block.tag == "tbl":
                yield from self._rows(block)
            elif text := _SIGNS.get(block.tag) or self._paragraph(block):
                yield text

    def _rows(self, table: Element) -> Iterator[str]:
        for row in _within(table, "tr"):
            if row.find("trPr/del") is not None:
                continue
            cells = [""] * int(value(row, "trPr/gridBefore") or 0)
            for cell in _within(row, "tc"):
                cells.append("\n".join(self.lines(cell)).replace("\n", "<br>").replace("|", r"\|"))
                cells += [""] * (int(value(cell, "tcPr/gridSpan") or 1) - 1)
            cells += [""] * int(value(row, "trPr/gridAfter") or 0)
            yield f"| {' | '.join(cells)} |"
        yield ""

    def _paragraph(self, node: Element) -> str:
        text = ""
        for form, runs in groupby(_within(node, "r", "oMath"), self._form):
            part = "" if form == "hidden" else "".join(piece for run in runs for piece in self._pieces(run))
            marked = part.strip() if form == "struck" else re.search(r"\d", part)
            text += _FORMS.get(form, "{}").format(part) if marked else part
        if not text and node.find("pPr/rPr/del") is not None:
            return ""
        name, depth = (self._styles.value(node, f"pPr/numPr/{key}") for key in ("numId", "ilvl"))
        label = self._numbering.next(name, min(int(depth or 0), 8)) if name else ""
        level = int(self._styles.value(node, "pPr/outlineLvl") or 9)
        return " ".join(filter(None, ["#" * (level + 1) if level < 9 and text else "", label, text]))

    def _form(self, run: Element) -> str:
        if run.find("rPr") is None or any(part.tag.endswith("noteReference") for part in run):
            return ""
        for key, form in ("vanish", "hidden"), ("strike", "struck"), ("dstrike", "struck"):
            if self._styles.value(run, f"rPr/{key}") not in _OFF:
                return form
        return self._styles.value(run, "rPr/vertAlign")

    def _pieces(self, run: Element) -> Iterator[str]:
        wanted = ("t", "txbxContent", "footnoteReference", "endnoteReference", *_SIGNS)
        for part in [run] if run.tag == "oMath" else _within(run, *wanted):
            if part.tag == "txbxContent":
                yield f"[Text box: {'\n'.join(self.lines(part))}]"
            elif part.tag.endswith("Reference"):
                kind = part.tag.removesuffix("Reference")
                yield self.notes.setdefault((kind, part.get("id")), f"[note {len(self.notes) + 1}]")
            else:
                yield _SIGNS.get(part.tag) or part.text or ""
