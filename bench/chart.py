#!/usr/bin/env python3
"""Draws the table that sessions.py prints: bench/chart.py < TABLE > docs/speed.svg"""

import math
import re
import sys
from html import escape

COLOURS = {
    "paddock": "#1a7f37",
    "bare": "#9a6700",
    "bare-apart": "#d4a72c",
    "sandlock": "#bc4c00",
    "nono": "#8250df",
    "srt": "#0969da",
    "bwrap": "#6e7781",
}
LEFT, WIDTH, BAR, MOST = 230, 520, 9, 64


def length(ratio: float) -> float:
    return WIDTH * math.log(min(max(ratio, 1.01), MOST), MOST)


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def main() -> None:
    head, _, *rows = [[cell.strip() for cell in line.strip().strip("|").split("|")] for line in sys.stdin]
    tools, top = head[2:], 56
    height = top + len(rows) * (BAR + 2) * (len(tools) + 1)
    parts = [text(8, 18, "Time as a multiple of native; shorter is better")]
    parts += [text(LEFT + 70 + 74 * n, 18, f"■ {tool}", f'fill="{COLOURS[tool]}"') for n, tool in enumerate(tools)]
    for tick in [1, 2, 4, 8, 16, 32, 64]:
        x = LEFT + WIDTH * math.log(tick, MOST)
        parts += [f'<path d="M{x:.0f} {top - 6}V{height}" stroke="#d0d7de"/>', text(x - 6, top - 12, f"{tick}x")]
    for job, _, *cells in rows:
        parts.append(text(8, top + BAR, job))
        for tool, cell in zip(tools, cells, strict=True):
            ratio = re.match(r"([\d.]+)x", cell)
            width = length(float(ratio[1])) if ratio else 0
            parts.append(f'<rect x="{LEFT}" y="{top}" width="{width:.0f}" height="{BAR}" fill="{COLOURS[tool]}"/>')
            parts.append(text(LEFT + width + 4, top + BAR - 1, cell.split()[0], 'font-size="9"'))
            top += BAR + 2
        top += BAR + 2
    size = f'width="{LEFT + WIDTH + 60}" height="{height}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">')
    print(f'<rect {size} fill="white"/>', *parts, "</svg>", sep="\n")


main()
