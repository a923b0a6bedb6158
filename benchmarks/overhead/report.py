"""The results as a Markdown table and as an SVG chart."""

from statistics import median

from workloads import WORKLOADS, Row

Values = dict[str, list[float]]
"""One figure's samples, by contender."""
Samples = dict[str, dict[str, Values]]
"""By workload and figure."""

_COLUMNS, _PANEL_WIDTH, _NAME_WIDTH, _BAR_WIDTH, _LINE = 2, 390, 106, 220, 17
# Mid tones, which can be read on a light page and on a dark one.
_STYLE = "text{font:12px sans-serif;fill:#777f89}.b{font-weight:bold}rect{fill:#8b949e80}.us{fill:#2b7de9}"


def cost(figure: str, samples: list[float]) -> float:
    return 1 / median(samples) if figure == "runs/s" else median(samples)


def best_framework(figure: str, values: Values, frameworks: list[str]) -> str:
    measured = (name for name in frameworks if name in values)
    return min(measured, key=lambda name: cost(figure, values[name]), default="")


def shown(samples: list[float]) -> str:
    return f"{median(samples):,.{1 if median(samples) < 100 else 0}f}"


def verdict(row: Row, values: Values, frameworks: list[str]) -> list[str]:
    """The lead, and the target with whether it is met."""
    best, own = best_framework(row.figure, values, frameworks), values.get("tukang")
    lead = cost(row.figure, values[best]) / cost(row.figure, own) if best and own else 0
    target = f"{row.lead}x" if row.lead else f"{row.at_most} {row.figure.split()[0]}"
    if lead or (own and row.at_most):
        target += ", met" if (lead >= row.lead if row.lead else median(own) <= row.at_most) else ", missed"
    return [f"{int(lead * 10) / 10}x" if lead else "", target]  # Rounded down, so that no miss looks met.


def table(samples: Samples, contenders: list[str], frameworks: list[str]) -> str:
    lines = [["Workload", "Median", *contenders, "Lead over the best framework", "Target"]]
    for name, figures in samples.items():
        for row in WORKLOADS[name].rows:
            values = figures[row.figure]
            cells = [shown(values[each]) if each in values else "" for each in contenders]
            lines.append([WORKLOADS[name].title, row.figure, *cells, *verdict(row, values, frameworks)])
    head, *rest = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([head, "|-" * len(lines[0]) + "|", *rest])


def panel(title: str, figure: str, values: Values) -> str:
    parts = [
        f'<text class="b" y="14">{title}</text>',
        f'<text y="30">{figure}, {"more" if figure == "runs/s" else "less"} is better</text>',
    ]
    longest = max(map(median, values.values()))
    for line, name in enumerate(sorted(values, key=lambda name: cost(figure, values[name]))):
        y, width = 50 + line * _LINE, max(1, round(_BAR_WIDTH * median(values[name]) / longest))
        style = ' class="us b"' if name == "tukang" else ""
        parts += [
            f'<text{style} y="{y}">{name}</text>',
            f'<rect{style} x="{_NAME_WIDTH}" y="{y - 10}" width="{width}" height="12"/>',
            f'<text{style} x="{_NAME_WIDTH + width + 5}" y="{y}">{shown(values[name])}</text>',
        ]
    return "".join(parts)


def chart(samples: Samples) -> str:
    """A panel of bars for each of the main figures, each on a linear scale of its own."""
    drawn = [
        (WORKLOADS[name].title, figure, values)
        for name in ("start", "short", "long", "stored", "crowd")
        for figure, values in samples.get(name, {}).items()
    ]
    height = 52 + _LINE * max(len(values) for _, _, values in drawn)
    size = _COLUMNS * _PANEL_WIDTH, -(-len(drawn) // _COLUMNS) * height
    lines = [
        '<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}">'.format(
            *size
        ),
        f"<title>The overhead of tukang and its peers</title><style>{_STYLE}</style>",
    ]
    for number, each in enumerate(drawn):
        row, column = divmod(number, _COLUMNS)
        lines.append(
            f'<g transform="translate({4 + column * _PANEL_WIDTH} {row * height})">{panel(*each)}</g>'
        )
    return "\n".join([*lines, "</svg>\n"])
