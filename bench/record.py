"""Writes a run's table into docs/internals/benchmarks.md, and draws the chart from that table."""

import math
import pathlib
import re
from html import escape

from report import HEADING, Row

PAGE, CHART = pathlib.Path("docs/internals/benchmarks.md"), pathlib.Path("docs/internals/benchmarks.svg")
TABLE = re.compile(r"^\| Work \| tocha \| × PyTorch .*?\n(?!\|)", re.MULTILINE | re.DOTALL)
LEFT, WIDTH, TOP, PITCH, TICKS = 200, 760, 58, 17, (0.25, 0.5, 1, 2, 4, 8, 16, 32)
WON, LOST = "#1f6fb2", "#d1401f"


def table(rows: list[Row]) -> str:
    def line(row: Row) -> str:
        name = row.name.replace("*", r"\*")
        cells = [f"**{name}** (missed)" if row.verdict == "MISSED" else name, *row[1:-1]]
        return f"| {' | '.join(cells)} |\n"

    return "".join([line(HEADING), "|---|--:|--:|--:|--:|--:|---|\n", *map(line, rows)])


def families(text: str) -> dict[str, list[tuple[str, float]]]:
    """Each row's ratio to its fastest peer, under its name without the sizes."""
    found: dict[str, list[tuple[str, float]]] = {}
    for line in text.splitlines()[2:]:
        name, _, *ratios = (cell.strip() for cell in line.split("|")[1:6])
        if numbers := re.findall(r"\d+\.\d+", " ".join(ratios)):
            name = re.sub(r"\*\*|\\| \(missed\)", "", name)
            family = re.split(r"\(|,| \d| (?:rising|falling|equal|inference)\b", name)[0]
            found.setdefault(family, []).append((name, min(map(float, numbers))))
    return found


def chart(text: str) -> str:
    def x(ratio: float) -> float:
        ratio = min(max(ratio, TICKS[0]), TICKS[-1])
        return round(LEFT + (WIDTH - 24 - LEFT) * math.log(ratio / TICKS[0], TICKS[-1] / TICKS[0]), 1)

    found = families(text)
    bottom = TOP + PITCH * len(found)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 8}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="12" y="20" font-size="14">How many times as fast as its fastest peer tocha is; a dot is a row</text>',
    ]
    for tick in TICKS:
        parts.append(f'<path d="M{x(tick)} {TOP - 10}V{bottom}" stroke="{"#333" if tick == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x(tick)}" y="{TOP - 16}" text-anchor="middle">{tick}×</text>')
    for i, (family, rows) in enumerate(found.items()):
        y, ratios = TOP + PITCH * i, [ratio for _, ratio in rows]
        parts.append(f'<text x="{LEFT - 10}" y="{y + 4}" text-anchor="end">{escape(family)}</text>')
        parts.append(f'<path d="M{x(min(ratios))} {y}H{x(max(ratios))}" stroke="#bbb"/>')
        for name, ratio in rows:
            dot = f'cx="{x(ratio)}" cy="{y}" r="4" fill="{WON if ratio >= 1 else LOST}" opacity=".8"'
            parts.append(f"<circle {dot}><title>{escape(name)}: {ratio}×</title></circle>")
    return "\n".join([*parts, "</svg>\n"])


def record(rows: list[Row]) -> None:
    text = table(rows)
    page, found = TABLE.subn(lambda _: text, PAGE.read_text(), count=1)
    if not found:
        raise SystemExit(f"bench: {PAGE} has no table to replace")
    PAGE.write_text(page)
    CHART.write_text(chart(text))
