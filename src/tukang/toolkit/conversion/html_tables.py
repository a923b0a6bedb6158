"""Makes each table a full grid with a head. The library takes others for layout, and drops their gaps."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

type Row = list[LexborNode]

_TABLES = "table, [role=table], [role=grid], [role=treegrid]"
_CELLS = "[role=cell], [role=gridcell], [role=columnheader], [role=rowheader]"
_MAX_CELL = 1000  # characters; with more, and a table or heading among them, a cell is a part of the page


def integer(node: LexborNode, attribute: str, default: int) -> int:
    found = re.match(r"\s*([-+]?[0-9]{1,18})", node.attributes.get(attribute) or "")
    return int(found[1]) if found else default


def is_hidden(node: LexborNode) -> bool:
    return "hidden" in node.attributes or _styled(node, r"display\s*:\s*none")


def replace(node: LexborNode, html: str) -> None:
    if not is_hidden(node) and (new := LexborHTMLParser(f"<div>{html}</div>").css_first("div")):
        node.replace_with(new)


def _styled(node: LexborNode, rule: str) -> bool:
    return re.search(rule, node.attributes.get("style") or "", re.IGNORECASE) is not None


def square_tables(page: LexborHTMLParser) -> None:
    for table in reversed(page.css(f":is({_TABLES})")):  # inner ones first
        groups = list(_row_groups(table))
        rows = [row for group in groups for row in group]
        if not any(rows):
            continue
        caption = "".join(f"<p>{part.inner_html}</p>" for part in table.iter() if part.tag == "caption")
        if _is_layout(rows):
            replace(table, caption + "".join(f"<div>{_content(cell)}</div>" for row in rows for cell in row))
        else:
            replace(table, caption + _grid([placed for group in groups for placed in _placed(group)]))


def _row_groups(table: LexborNode) -> Iterator[list[Row]]:
    if table.tag != "table":
        rows = [row for row in table.css("[role=row]") if not is_hidden(row)]
        yield [[cell for cell in row.css(_CELLS) if not is_hidden(cell)] for row in rows]
        return
    for group in _children(table, "thead", "tbody") + _children(table, "tfoot"):
        yield [_children(row, "td", "th") for row in _children(group, "tr")]


def _children(node: LexborNode, *tags: str) -> list[LexborNode]:
    return [child for child in node.iter() if child.tag in tags and not is_hidden(child)]


def _is_layout(rows: list[Row]) -> bool:
    if max(map(len, rows)) == 1:
        return not any(cell.tag == "th" for row in rows for cell in row)
    if any(cell.tag == "th" for row in rows for cell in row):
        return False
    holders = (cell for row in rows for cell in row if cell.css_first("table, h1, h2, h3"))
    return any(len(rows) == 1 or len(cell.text(strip=True)) > _MAX_CELL for cell in holders)


def _placed(rows: list[Row]) -> Iterator[dict[int, LexborNode]]:
    """Each row's cells by the column in which they start."""
    taken_until: dict[int, int] = {}
    for number, row in enumerate(rows):
        placed, column = {}, 0
        for cell in row:
            while taken_until.get(column, 0) > number:
                column += 1
            placed[column] = cell
            width = min(max(integer(cell, "colspan", integer(cell, "aria-colspan", 1)), 1), 1000)
            height = integer(cell, "rowspan", integer(cell, "aria-rowspan", 1)) or len(rows)
            if height > 1:
                taken_until |= dict.fromkeys(range(column, column + width), number + height)
            column += width
        yield placed


def _grid(rows: list[dict[int, LexborNode]]) -> str:
    columns = sorted({column for row in rows for column in row})
    lines = []
    for number, row in enumerate(filter(None, rows)):
        tag = "td" if number else "th"
        cells = (_flattened(row[column]) if column in row else "" for column in columns)
        lines.append(f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells)}</tr>")
    return f"<table><thead>{lines[0]}</thead>{''.join(lines[1:])}</table>"


def _content(cell: LexborNode) -> str:
    return "" if _styled(cell, r"visibility\s*:\s*hidden") else cell.inner_html or ""


def _flattened(cell: LexborNode) -> str:
    """Markdown has no table within a table."""
    for inner in reversed(cell.css("table")):
        rows = [row for group in _row_groups(inner) for row in group]
        replace(inner, "<br>".join("; ".join(map(_content, row)) for row in rows))
    return _content(cell)
