"""Draws instructions per message against size and against scale, as SVG."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.sax.saxutils import escape

from lockstep import Crowd, Job, Phase, Reading
from rig import Machine, Plugin
from runs import Runs
from scale import ROAMING, crowded, plugins_for
from table import size_text

SIZES = (8, 128, 2 << 10, 32 << 10, 128 << 10, 256 << 10, 512 << 10, 4 << 20)
SIZE_TICKS = (8, 128, 2 << 10, 32 << 10, 512 << 10, 4 << 20)
CONNECTIONS = (1, 10, 100, 1000, 10_000)

# Told apart by dashes too, and in the commonest kinds of colour blindness.
STYLES = {"weft": ("#0072b2", "none"), "peer": ("#d55e00", "7 3"), "floor": ("#555555", "2 3")}
PANEL_WIDTH, PANEL_HEIGHT = 440, 320
LEFT, RIGHT, TOP, BOTTOM = 55, 385, 40, 270
GRID_STEP = 1000


@dataclass
class Panel:
    title: str
    axis: str
    ticks: dict[int, str]  # on a logarithmic scale, from end to end
    curves: dict[str, dict[int, float]]


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "#222222") -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(words)}</text>'


def draw_panel(panel: Panel, highest: int) -> Iterator[str]:
    first, last = min(panel.ticks), max(panel.ticks)

    def x_of(value: float) -> float:
        return LEFT + (RIGHT - LEFT) * math.log(value / first) / math.log(last / first)

    def y_of(value: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * value / highest

    yield text((LEFT + RIGHT) / 2, TOP - 18, panel.title)
    yield text((LEFT + RIGHT) / 2, BOTTOM + 38, panel.axis)
    for level in range(0, highest + 1, GRID_STEP * math.ceil(highest / GRID_STEP / 10)):
        yield f'<path d="M{LEFT} {y_of(level):.0f}H{RIGHT}" stroke="#dddddd"/>'
        yield text(LEFT - 8, y_of(level) + 4, f"{level:,}", "end")
    for value, label in panel.ticks.items():
        yield text(x_of(value), BOTTOM + 18, label)
    for name, curve in panel.curves.items():
        colour, dashes = STYLES[name]
        points = [(round(x_of(x)), round(y_of(y))) for x, y in curve.items()]
        path = " ".join(f"{x},{y}" for x, y in points)
        style = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
        yield f'<polyline points="{path}" {style}/>'
        yield from (f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>' for x, y in points)
        yield from (text(x + 8, y + 4, name, "start", colour) for x, y in points[-1:])


def draw(panels: Sequence[Panel]) -> str:
    values = [y for panel in panels for curve in panel.curves.values() for y in curve.values()]
    highest = GRID_STEP * math.ceil(max(values, default=1) / GRID_STEP)
    size = f'width="{PANEL_WIDTH * len(panels)}" height="{PANEL_HEIGHT}"'
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">']
    lines.append(f'<rect {size} fill="white"/>')
    for index, panel in enumerate(panels):
        lines.append(f'<g transform="translate({index * PANEL_WIDTH})" font-size="12">')
        lines += [*draw_panel(panel, highest), "</g>"]
    return "\n".join([*lines, "</svg>\n"])


def plot(runs: Runs) -> str:
    def curve(plugin: Plugin, points: dict[int, tuple[Job, Phase]]) -> dict[int, float]:
        samples = {
            x: runs.counts(plugin, job, phase, Reading.instructions)
            for x, (job, phase) in points.items()
            if (plugin, job) in runs.started
        }
        return {x: statistics.median(sample) for x, sample in samples.items() if sample}

    phases = tuple(Phase(size=size, repeats=16) for size in SIZES)
    sweep = Job(Machine(4), Crowd(on_gpu=False), phases, runs=1)
    sizes = {phase.size: (sweep, phase) for phase in phases}
    crowds = {count: (crowded(Crowd(connections=count)), ROAMING) for count in CONNECTIONS}
    with_floor = (*runs.plugins, runs.rig.floor)
    for job, _ in crowds.values():
        runs.start([job], plugins_for(runs, job))
    runs.start([sweep], with_floor)
    by_size = Panel(
        "Instructions per message, 4 rails",
        "Message size",
        {size: size_text(size) for size in SIZE_TICKS},
        {plugin.name: curve(plugin, sizes) for plugin in with_floor},
    )
    by_scale = Panel(
        "Instructions per 8 B message, 1 rail",
        "Connections, each with a region",
        {count: f"{count:,}" for count in CONNECTIONS},
        {plugin.name: curve(plugin, crowds) for plugin in runs.plugins},
    )
    return draw([by_size, by_scale])
