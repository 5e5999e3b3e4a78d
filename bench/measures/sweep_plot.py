"""Draws modelled time against size as SVG, in small panels with two logarithmic axes."""

import math
from collections.abc import Iterator, Sequence

from plot import STYLES, Panel, text

COLUMNS = 4
WIDTH, HEIGHT, LEGEND = 290, 235, 36
LEFT, RIGHT, TOP, BOTTOM = 48, 266, 28, 200
LEVELS = (10, 20, 50, 100, 1000, 10_000)
LOWEST = 8
LINES = {"weft": STYLES["weft"], "peer": STYLES["peer"], "bound": STYLES["floor"]}


def line(name: str, points: str) -> str:
    colour, dashes = LINES[name]
    style = f'fill="none" stroke="{colour}" stroke-width="1.8" stroke-dasharray="{dashes}"'
    return f'<polyline points="{points}" {style}/>'


def draw_panel(panel: Panel) -> Iterator[str]:
    first, last = min(panel.ticks), max(panel.ticks)
    highest = 1.1 * max(LEVELS[1], *(y for curve in panel.curves.values() for y in curve.values()))

    def x_of(size: float) -> float:
        return LEFT + (RIGHT - LEFT) * math.log(size / first) / math.log(last / first)

    def y_of(time: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * math.log(time / LOWEST) / math.log(highest / LOWEST)

    yield text((LEFT + RIGHT) / 2, TOP - 10, panel.title)
    for level in (level for level in LEVELS if level <= highest):
        yield f'<path d="M{LEFT} {y_of(level):.0f}H{RIGHT}" stroke="#dddddd"/>'
        yield text(LEFT - 6, y_of(level) + 4, f"{level:,}", "end")
    for size, label in panel.ticks.items():
        yield f'<path d="M{x_of(size):.0f} {TOP}V{BOTTOM}" stroke="#eeeeee"/>'
        yield text(x_of(size), BOTTOM + 14, label)
    for name, curve in panel.curves.items():
        yield line(name, " ".join(f"{x_of(x):.1f},{y_of(y):.1f}" for x, y in curve.items()))


def draw_legend() -> Iterator[str]:
    yield text(LEFT, 22, "Modelled µs against size. This is a model, not hardware.", "start")
    for index, (name, (colour, _)) in enumerate(LINES.items()):
        x = 2 * WIDTH + LEFT + 110 * index
        yield line(name, f"{x},18 {x + 36},18")
        yield text(x + 42, 22, name, "start", colour)


def draw(panels: Sequence[Panel]) -> str:
    rows = math.ceil(len(panels) / COLUMNS)
    size = f'width="{WIDTH * COLUMNS}" height="{LEGEND + HEIGHT * rows}"'
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">']
    lines += [f'<rect {size} fill="white"/>', '<g font-size="14">', *draw_legend(), "</g>"]
    for index, panel in enumerate(panels):
        place = f"{index % COLUMNS * WIDTH} {LEGEND + index // COLUMNS * HEIGHT}"
        lines += [f'<g transform="translate({place})" font-size="11">', *draw_panel(panel), "</g>"]
    return "\n".join([*lines, "</svg>\n"])
