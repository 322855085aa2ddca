"""Draws the JSON of torch_batch.py, or of `gpusolve bench batch`, as time against n in an SVG."""

import argparse
import json
import math
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

WIDTH, HEIGHT = 720, 420
LEFT, RIGHT, TOP, BOTTOM = 60, 560, 44, 372
LABEL_HEIGHT, LABEL_WIDTH = 16, 30

# Field, label, colour and dashes. The colours stand out from both white and near black, since a
# page's theme need not be the one that its images are told of.
GREY = "#788089"
SERIES = [
    ("peer_ms", "cuBLAS", "#d2691e", "none"),
    ("magma_ms", "MAGMA in PyTorch", "#b05cc6", "none"),
    ("checked_ms", "gpusolve, checked", "#2f81d6", "6 4"),
    ("ms", "gpusolve", "#2f81d6", "none"),
    ("floor_ms", "floor", GREY, "2 4"),
]

Row = dict[str, Any]


@dataclass
class LogAxis:
    low: float
    high: float
    start: float
    end: float

    def place(self, value: float) -> float:
        share = math.log(value / self.low) / math.log(self.high / self.low)
        return round(self.start + share * (self.end - self.start), 1)


def ticks_around(low: float, high: float) -> list[float]:
    """Values of the series 1, 2, 5, 10, ... from one at or below low to one above high."""
    decades = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
    ticks = [step * 10.0**decade for decade in decades for step in (1, 2, 5)]
    first = max(tick for tick in ticks if tick <= low)
    last = min(tick for tick in ticks if tick > high)
    return [tick for tick in ticks if first <= tick <= last]


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = GREY) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def grid_line(path: str) -> str:
    return f'<path d="{path}" stroke="{GREY}" stroke-opacity="0.25"/>'


def draw_axes(sizes: list[int], ticks: list[float], x: LogAxis, y: LogAxis) -> list[str]:
    parts = []
    for tick in ticks:
        parts.append(grid_line(f"M{LEFT} {y.place(tick)}H{RIGHT}"))
        parts.append(text(LEFT - 8, round(y.place(tick) + 4), f"{tick:g}", "end"))
    labelled = -math.inf
    for n in sizes:
        if x.place(n) - labelled >= LABEL_WIDTH:
            labelled = x.place(n)
            parts.append(grid_line(f"M{labelled} {TOP}V{BOTTOM}"))
            parts.append(text(labelled, BOTTOM + 18, str(n)))
    return [*parts, text((LEFT + RIGHT) / 2, BOTTOM + 38, "n"), text(LEFT - 8, 24, "ms", "end")]


def draw_series(rows: list[Row], x: LogAxis, y: LogAxis) -> list[str]:
    """Each line is named at its right end, and a name moves down if another is in its way."""
    parts = []
    label_y = -math.inf
    present = [series for series in SERIES if series[0] in rows[-1]]
    for field, label, colour, dashes in sorted(present, key=lambda series: -rows[-1][series[0]]):
        points = [(x.place(row["n"]), y.place(row[field])) for row in rows]
        path = " ".join(f"{across},{down}" for across, down in points)
        parts.append(
            f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2" '
            f'stroke-dasharray="{dashes}"/>'
        )
        parts += [f'<circle cx="{cx}" cy="{cy}" r="2.5" fill="{colour}"/>' for cx, cy in points]
        label_y = max(points[-1][1] + 4, label_y + LABEL_HEIGHT)
        parts.append(text(RIGHT + 10, round(label_y), label, "start", colour))
    return parts


def draw(rows: list[Row]) -> str:
    sizes = [row["n"] for row in rows]
    times = [row[series[0]] for row in rows for series in SERIES if series[0] in row]
    ticks = ticks_around(min(times), max(times))
    x, y = LogAxis(sizes[0], sizes[-1], LEFT, RIGHT), LogAxis(ticks[0], ticks[-1], BOTTOM, TOP)
    title = f"Time to solve a batch: {rows[0]['type']}, {rows[0]['device']}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" '
        f'height="{HEIGHT}" font-family="sans-serif" font-size="13" role="img">',
        f"<title>{escape(title)}</title>",
        text((LEFT + RIGHT) / 2, 24, title),
        *draw_axes(sizes, ticks, x, y),
        *draw_series(rows, x, y),
        "</svg>\n",
    ]
    return "\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path, help="the JSON file to read")
    default = Path(__file__).resolve().parents[3] / "docs" / "batch.svg"
    parser.add_argument("svg", type=Path, nargs="?", default=default, help="default: %(default)s")
    options = parser.parse_args()
    rows = sorted(json.loads(options.rows.read_text()), key=lambda row: row["n"])
    if len({row["n"] for row in rows}) < 2:
        parser.error(f"{options.rows} needs rows for at least two sizes")
    options.svg.write_text(draw(rows))


if __name__ == "__main__":
    main()
