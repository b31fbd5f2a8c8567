"""Draws docs/benchmarks.svg from the tables in docs/benchmarks.md: `python -m benchmarks.chart`."""

import math
import re
from html import escape
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs/benchmarks.md"
PICTURE = PAGE.with_suffix(".svg")
SECTION = "## Many kinds of input"
COLOURS = {"1 KB": "#999999", "100 MB": "#e69f00", "2 GB": "#0072b2"}
TICKS = (0.125, 0.25, 0.5, 1, 2, 4, 8)
WIDTH, LEFT, DOUBLING, ROW = 760, 210, 80, 18  # in pixels


def _x(ratio: float) -> int:
    return round(LEFT + 20 + DOUBLING * math.log2(ratio / TICKS[0]))


def _text(x: int, y: int, words: str, more: str = "") -> str:
    return f'<text x="{x}" y="{y + 4}" {more}>{escape(words)}</text>'


def _dot(x: int, y: int, colour: str) -> str:
    return f'<circle cx="{x}" cy="{y}" r="5" fill="{colour}"/>'


def draw(page: str) -> str:
    """Return an SVG chart with a row for each case, and a dot for each size."""
    section = page.partition(SECTION)[2].partition("\n## ")[0]
    marks, y = [], 3 * ROW
    for line in section.splitlines():
        if line.startswith("### "):
            y += ROW + ROW // 2
            marks.append(_text(8, y, line[4:], 'font-weight="bold"'))
        elif line.startswith("| `"):
            y += ROW
            case, *cells = line.strip("| ").split("|")
            marks.append(f'<path d="M{LEFT} {y}H{WIDTH}" stroke="#eee"/>')
            marks.append(_text(LEFT - 6, y, case.strip("` "), 'text-anchor="end"'))
            for cell, colour in zip(cells, COLOURS.values()):
                if ratio := re.match(r" *([\d.]+)", cell):
                    marks.append(_dot(_x(float(ratio[1])), y, colour))
    frame = [_text(8, ROW, "The best peer's time over mrhash's: right of 1, mrhash is faster")]
    for at, (size, colour) in enumerate(COLOURS.items()):
        frame += [_dot(520 + 80 * at, ROW, colour), _text(530 + 80 * at, ROW, size)]
    for tick in TICKS:
        stroke = "#333" if tick == 1 else "#ddd"
        frame.append(f'<path d="M{_x(tick)} {3 * ROW}V{y + ROW // 2}" stroke="{stroke}"/>')
        frame.append(_text(_x(tick), 5 * ROW // 2, f"{tick:g}", 'text-anchor="middle"'))
    size = f'width="{WIDTH}" height="{y + ROW}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([start, f'<rect {size} fill="white"/>', *frame, *marks, "</svg>\n"])


if __name__ == "__main__":
    PICTURE.write_text(draw(PAGE.read_text()))
