"""Draws the JSON of one run of `gpusolve bench batch` as time against n, in an SVG."""

import argparse
import csv
import itertools
import json
import math
import re
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

WIDTH, HEIGHT = 720, 420
LEFT, RIGHT, TOP, BOTTOM = 60, 560, 44, 372
LABEL_HEIGHT, LABEL_WIDTH = 16, 30

# The colours stand out from both white and near black, since a page's theme need not be the one
# that its images are told of.
GREY, BLUE = "#788089", "#2f81d6"
PEER_COLOURS = ["#d2691e", "#b05cc6", "#2e9e6b", "#c9465d"]
TITLES = {
    "solve": "solve a batch",
    "factor": "factor a batch",
    "resolve": "solve from factors",
    "inv": "invert a batch",
    "logdet": "find log-determinants",
}

Row = dict[str, Any]


@dataclass
class Series:
    label: str
    times: dict[int, float]  # by n
    colour: str
    dashes: str = "none"
    leads: bool = False


def peer_times(rows: list[Row]) -> dict[str, dict[int, float]]:
    """For each library, the time of its fastest calls at each size."""
    libraries: dict[str, dict[int, float]] = {}
    for row in rows:
        for peer in row.get("peers", [{"name": row["peer"], "ms": row["peer_ms"]}]):
            if peer["ms"] is not None:
                # A name is the library, its version if that is known, and then the calls.
                library = re.split(r" (?!\d)", peer["name"])[0].replace(
                    "gpusolve's", "vendor engine"
                )
                times = libraries.setdefault(library, {})
                times[row["n"]] = min(peer["ms"], times.get(row["n"], math.inf))
    return libraries


def series_of(rows: list[Row]) -> list[Series]:
    """In the order of drawing, so that the call with no flags lies on top."""

    def times(field: str) -> dict[int, float]:
        return {row["n"]: row[field] for row in rows if row[field] is not None}

    peers = zip(peer_times(rows).items(), itertools.cycle(PEER_COLOURS))
    every = [
        Series("floor", times("floor_ms"), GREY, "2 4"),
        *(Series(library, by_size, colour) for (library, by_size), colour in peers),
        Series("gpusolve, unchecked", times("ms"), BLUE, "5 4"),
        Series("gpusolve, default", times("checked_ms"), BLUE, leads=True),
    ]
    return [series for series in every if series.times]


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


def draw_line(series: Series, x: LogAxis, y: LogAxis) -> list[str]:
    points = [(x.place(n), y.place(ms)) for n, ms in series.times.items()]
    path = " ".join(f"{across},{down}" for across, down in points)
    width, radius = (4, 4) if series.leads else (1.5, 2)
    return [
        f'<polyline points="{path}" fill="none" stroke="{series.colour}" stroke-width="{width}" '
        f'stroke-linejoin="round" stroke-dasharray="{series.dashes}"/>',
        *(
            f'<circle cx="{cx}" cy="{cy}" r="{radius}" fill="{series.colour}"/>'
            for cx, cy in points
        ),
    ]


def draw_labels(every: list[Series], y: LogAxis) -> list[str]:
    """Each line is named level with its right end, or lower if another name is in the way."""
    parts = []
    label_y = -math.inf
    ends = [(y.place(series.times[max(series.times)]), series) for series in every]
    for end, series in sorted(ends, key=lambda pair: pair[0]):
        label_y = max(end + 4, label_y + LABEL_HEIGHT)
        label = text(RIGHT + 10, round(label_y), series.label, "start", series.colour)
        parts.append(f'<g font-weight="bold">{label}</g>' if series.leads else label)
    return parts


def draw(rows: list[Row]) -> str:
    sizes = [row["n"] for row in rows]
    every = series_of(rows)
    times = [ms for series in every for ms in series.times.values()]
    ticks = ticks_around(min(times), max(times))
    x, y = LogAxis(sizes[0], sizes[-1], LEFT, RIGHT), LogAxis(ticks[0], ticks[-1], BOTTOM, TOP)
    first = rows[0]
    title = f"Time to {TITLES[first.get('task', 'solve')]}: {first['type']}, {first['device']}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" '
        f'height="{HEIGHT}" font-family="sans-serif" font-size="13" role="img">',
        f"<title>{escape(title)}</title>",
        text((LEFT + RIGHT) / 2, 24, title),
        *draw_axes(sizes, ticks, x, y),
        *(part for series in every for part in draw_line(series, x, y)),
        *draw_labels(every, y),
        "</svg>\n",
    ]
    return "\n".join(parts)


def add_recorded(rows: list[Row], path: Path) -> None:
    with path.open(newline="") as file:
        for line in csv.DictReader(file):
            for row in rows:
                if row["n"] == int(line["n"]):
                    row["peers"].append({"name": line["peer"], "ms": float(line["ms"])})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path, help="the JSON file to read")
    default = Path(__file__).resolve().parents[3] / "docs" / "batch.svg"
    parser.add_argument("svg", type=Path, nargs="?", default=default, help="default: %(default)s")
    parser.add_argument(
        "--recorded", type=Path, help="times from other runs, as CSV with the columns peer,n,ms"
    )
    options = parser.parse_args()
    rows = sorted(json.loads(options.rows.read_text()), key=lambda row: row["n"])
    if len({row["n"] for row in rows}) < 2:
        parser.error(f"{options.rows} needs rows for at least two sizes")
    if options.recorded:
        add_recorded(rows, options.recorded)
    options.svg.write_text(draw(rows))


if __name__ == "__main__":
    main()
