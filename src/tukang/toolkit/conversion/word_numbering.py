"""The numbers of a Word file's clauses and list items, which it does not store but works out."""

from collections import defaultdict
lazy from xml.etree.ElementTree import Element

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


def value(node: Element | None, path: str) -> str:
    found = None if node is None else node.find(path)
    return "" if found is None else found.get("val", "on")


class Styles:
    def __init__(self, styles: Element) -> None:
        self._by_id = {style.get("styleId"): style for style in styles.iter("style")}

    def value(self, node: Element, path: str) -> str:
        """A paragraph's or run's own setting, or else that of its style."""
        found, name = value(node, path), value(node, "pPr/pStyle") or value(node, "rPr/rStyle")
        for _ in range(20):  # Styles can be based on each other in a ring.
            if found or (style := self._by_id.get(name)) is None:
                break
            found, name = value(style, path), value(style, "basedOn")
        return found


class Numbering:
    def __init__(self, numbering: Element) -> None:
        self._lists = {each.get("numId"): each for each in numbering.iter("num")}
        self._kinds = {each.get("abstractNumId"): each for each in numbering.iter("abstractNum")}
        self._counts: dict[Element, dict[int, int]] = defaultdict(dict)
        self._restarted: set[tuple[str, int]] = set()

    def next(self, name: str, depth: int) -> str:
        """The label of a list's next item. Lists of one kind count on, unless one says where it starts."""
        own = self._lists.get(name)
        kind = self._kinds.get(value(own, "abstractNumId"))
        if link := value(kind, "numStyleLink"):
            kind = next((each for each in self._kinds.values() if value(each, "styleLink") == link), None)
        if own is None or kind is None:
            return ""

        def setting(at: int, key: str) -> str:
            overridden = value(own, f"lvlOverride[@ilvl='{at}']/lvl/{key}")
            return overridden or value(kind, f"lvl[@ilvl='{at}']/{key}")

        counts = self._counts[kind]
        restart = value(own, f"lvlOverride[@ilvl='{depth}']/startOverride")
        if restart and (name, depth) not in self._restarted:
            self._restarted.add((name, depth))
            counts.pop(depth, None)
        counts[depth] = counts[depth] + 1 if depth in counts else int(restart or setting(depth, "start") or 0)
        for deeper in [at for at in counts if at > depth and setting(at, "lvlRestart") != "0"]:
            del counts[deeper]
        if setting(depth, "numFmt") == "bullet":
            return "-"
        label = setting(depth, "lvlText")
        for at in range(depth + 1):
            style = "decimal" if setting(depth, "isLgl") else setting(at, "numFmt")
            number = counts.setdefault(at, int(setting(at, "start") or 0))
            label = label.replace(f"%{at + 1}", _spelled(number, style))
        return label


def _spelled(number: int, style: str) -> str:
    text = "" if style == "none" else f"{number:02}" if style == "decimalZero" else str(number)
    if style.endswith("Letter") and 0 < number < 1000:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif style.endswith("Roman") and 0 < number < 4000:
        text = ""
        for letters, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    return text.upper() if style.startswith("upper") else text
