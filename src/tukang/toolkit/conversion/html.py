"""HTML as Markdown. What the library would run together or misnumber is spelled out first."""

import re
from contextlib import suppress
from typing import BinaryIO

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from tukang.toolkit.conversion.html_tables import integer, is_hidden, replace, square_tables

_STRUCK = "[style*=line-through i], .line-through, .text-decoration-line-through, .strike, .strikethrough"
_FORMATTING = {"b", "strong", "i", "em", "u", "font", "mark", "wbr", "sup", "sub", "del", "s", "strike"}
_PLAIN_RAISED = re.compile(r"st|nd|rd|th|er|\[.*|\W*", re.DOTALL)


def print_html(file: BinaryIO, url: str, limit: str) -> None:
    page = LexborHTMLParser(file.read().decode())
    for spell_out in (_strike, _mark_scripts, _part_numbers, _number_lists, square_tables):
        spell_out(page)
    options = ConversionOptions(
        base_url=url,
        extract_metadata=False,
        compact_tables=True,
        br_in_tables=True,
        skip_images=True,
        preprocessing=PreprocessingOptions(remove_forms=False),  # some sites put the whole page in one
    )
    result = convert(page.html or "", options)
    text = result.content or ""
    if len(text) > int(limit):
        text = re.sub(r"\d[\d.,]{0,40}\Z", "", text[: int(limit)])  # half of a number is another number
        text += f"\n[The rest of the page is left out: it is over {limit} characters.]"
    if any(str(warning.kind) == "depth_limit_exceeded" for warning in result.warnings):
        text += "\n[Parts of the page are left out: they are nested too deeply.]"
    print(text, end="")


def _enclose(node: LexborNode, before: str, after: str) -> None:
    if first := node.first_child:
        first.insert_before(before)
        node.insert_child(after)


def _strike(page: LexborHTMLParser) -> None:
    struck = set(page.css(_STRUCK))
    for sheet in page.css("style"):
        for rule in sheet.text().split("}"):
            head, _, body = rule.rpartition("{")
            if "line-through" in body:
                with suppress(SelectolaxError):
                    struck.update(page.css(head.rpartition("{")[2]))
    for node in struck:
        if node.tag not in ("del", "s", "strike"):
            for part in node.css("td, th") if node.tag == "tr" else [node]:
                part.attrs["data-struck"] = ""
    for node in reversed(page.css("[data-struck]")):  # inner ones first, since this makes the content anew
        node.inner_html = f"<del>{node.inner_html}</del>"


def _mark_scripts(page: LexborHTMLParser) -> None:
    for node in page.css("sup, sub, [style*=vertical-align i]"):
        styled = re.search(r"(?i)vertical-align\s*:\s*(su[pb])", node.attributes.get("style") or "")
        kind, text = styled[1].lower() if styled else node.tag, node.text().strip()
        if kind in ("sup", "sub") and not _PLAIN_RAISED.fullmatch(text):
            mark = "^" if kind == "sup" else "_"
            runs_on = _edge(node.next, 0).isalnum() or (kind == "sub" and _edge(node.prev, -1).isdigit())
            plain = re.fullmatch(r"[-+\u2212]?\w+", text) and not runs_on
            _enclose(node, *((mark, "") if plain else (f"{mark}(", ")")))
    for fraction in page.css("mfrac"):
        fraction.insert_before("(")
        fraction.insert_after(")")


def _edge(node: LexborNode | None, side: int) -> str:
    """The first (0) or last (-1) character of a node's text."""
    while node and not node.is_text_node:
        node = node.last_child if side else node.first_child
    return (node.text_content or " ")[side] if node else ""


def _part_numbers(page: LexborHTMLParser) -> None:
    """Style sheets set elements apart that touch in the source: a quantity and a price are not one number."""
    for picture in page.css("img"):
        label = picture.attributes.get("alt") or ""
        if _edge(picture.prev, -1).isdigit():
            picture.insert_before(f" {label} " if label.isnumeric() else " ")
    for node in page.css("* + *"):
        before = node.prev
        while before and before.is_comment_node:
            before = before.prev
        if not (before and before.is_element_node and _edge(before, -1).isdigit()):
            continue
        if _edge(node, 0).isdigit() and not (_is_formatting(before) and _is_formatting(node)):
            node.insert_before(" ")


def _is_formatting(node: LexborNode) -> bool:
    style = node.attributes.get("style") or ""
    if "class" in node.attributes or re.search("display|float|margin|padding|width|position", style):
        return False
    return node.tag in _FORMATTING or (node.tag == "span" and bool(style or "lang" in node.attributes))


def _number_lists(page: LexborHTMLParser) -> None:
    """The library knows only `start`, so each item of any other list becomes a list of its own."""
    for listing in reversed(page.css("ol:is([reversed], :has(> li[value]))")):
        items = [item for item in listing.iter() if item.tag == "li" and not is_hidden(item)]
        step = -1 if "reversed" in listing.attributes else 1
        number, parts = integer(listing, "start", len(items) if step < 0 else 1), []
        for item in items:
            number = integer(item, "value", number)
            parts.append(f"<ol start={number}>{item.html}</ol>")
            number += step
        replace(listing, "".join(parts))
