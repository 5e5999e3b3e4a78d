"""Holds weft to the peer's time at every size, depth, rail count and collective."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from experiments import (
    RECEIVE_FIRST,
    ROOTED_OPERATIONS,
    TOGETHER,
    Collectives,
    Contender,
    Messages,
    Results,
    Rounds,
)
from goals import NO_SLOWER, Goal
from network import P5, P5EN, RAIL_COUNTS, Network
from plot import Panel
from sweep_plot import draw
from table import counted, grid, size_text

# They lie on both sides of the limits of eager sends, of one packet, and of striping.
SMALL_SIZES = (8, 100, 1024, 3000, 8192, 8900, 20_000, 33_000, 65_536, 100_000, 131_072, 150_000)
MEDIUM_SIZES = (200_000, 262_143, 262_144, 390_000, 524_288, 777_777, 1_100_000)
LARGE_SIZES = (3_000_001, 10_000_000, 64 << 20)
DEPTHS = (1, 2, 4, 5, 8)
ORDERS = {"receive first": RECEIVE_FIRST, "posted together": TOGETHER}
NETWORKS = tuple(Network("p5en" if rails <= 2 else "p5", rails) for rails in RAIL_COUNTS)
OPERATIONS = ("allreduce-float", "allgather", "reducescatter", "broadcast", "reduce", "sendrecv")
RANKS = 3
TICKS = (8, 512, 32 << 10, 1 << 20, 64 << 20)
PLOTTED_DEPTHS = {"receive first": 1, "posted together": 5}
PLOTTED_OPERATIONS = ("allreduce-float", "sendrecv")


@dataclass(frozen=True)
class Point(Goal):
    family: str = ""  # a row of the summary
    curve: str = ""  # the title of its panel, if it is plotted
    size: int = 0


def message_points(network: Network, order: str) -> Iterator[Point]:
    for size in (*SMALL_SIZES, *MEDIUM_SIZES, *LARGE_SIZES):
        for depth in DEPTHS:
            rounds = Rounds(size, depth, ORDERS[order], count=1 if size in LARGE_SIZES else 3)
            family = f"{network}, {order}"
            is_plotted = depth == PLOTTED_DEPTHS[order]
            yield Point(
                f"{size_text(size)}, depth {depth}, {order}; {network}",
                Messages(network, ()),
                rounds,
                network.bound(size * depth),
                family=family,
                curve=f"{counted(network.rails, 'rail')}, depth {depth}, {order}" * is_plotted,
                size=size,
            )


def in_one_run(network: Network, points: Sequence[Point]) -> list[Point]:
    """Large sizes go first: they do not mind that other runs are still starting up."""
    steps = [point.point for point in points if isinstance(point.point, Rounds)]
    largest = max(steps, key=lambda s: (s.size, s.depth if s.size < LARGE_SIZES[-1] else -s.depth))
    # This touches all the memory that the run will use.
    warm_up = replace(largest, count=1, label="warm-up")
    run = Messages(network, (warm_up, *reversed(steps)), runs_alone=False)
    return [replace(point, experiment=run) for point in points]


def collective_runs() -> Iterator[Collectives]:
    """The largest size takes seconds, so only the plotted operations get it, on one network."""
    for network in (P5EN, P5):
        for operation in OPERATIONS:
            # A root waits for the network only once NCCL's 8 slots are full.
            iterations = 24 if operation in ROOTED_OPERATIONS else 4
            run = Collectives(network, RANKS, (operation,), 8, 8 * 13**5, 13, iterations, runs=1)
            yield run
            if network == P5 and operation in PLOTTED_OPERATIONS:
                yield replace(run, smallest=LARGE_SIZES[-1], largest=LARGE_SIZES[-1], iterations=1)


def collective_points(run: Collectives) -> Iterator[Point]:
    network, operation = run.network, run.operations[0]
    is_plotted = operation in PLOTTED_OPERATIONS
    for size in run.sizes():
        yield Point(
            f"{operation} of {size_text(size)}, {RANKS} ranks; {network}",
            run,
            (operation, size),
            run.bound(operation, size),
            family=f"{network}, collectives",
            curve=f"{operation}, {counted(network.rails, 'rail')}" * is_plotted,
            size=size,
        )


def goals(wanted: re.Pattern[str]) -> list[Goal]:
    found: list[Goal] = []
    for order in ORDERS:
        for network in NETWORKS:
            points = [p for p in message_points(network, order) if wanted.search(p.name)]
            found += in_one_run(network, points) if points else []
    for run in collective_runs():
        found += [p for p in collective_points(run) if wanted.search(p.name)]
    return found


def ratios(
    results: Results, points: Sequence[Goal], ours: Contender, other: Contender | None
) -> dict[Goal, float]:
    samples = {point: [point.sample(results, who) for who in (ours, other)] for point in points}
    return {
        point: statistics.median(mine) / statistics.median(theirs)
        for point, (mine, theirs) in samples.items()
        if mine and theirs
    }


def slow_points(
    results: Results, points: Sequence[Goal], ours: Contender, other: Contender | None
) -> list[Goal]:
    return [p for p, r in ratios(results, points, ours, other).items() if r > NO_SLOWER.limit]


def on_its_own(point: Goal) -> Goal:
    run, rounds = point.experiment, point.point
    assert isinstance(point, Point)
    if isinstance(run, Collectives):
        run = replace(run, smallest=point.size, largest=point.size, runs=3)
        return replace(point, experiment=run)
    assert isinstance(run, Messages) and isinstance(rounds, Rounds)
    warm_up = replace(rounds, count=1, label="warm-up")
    rounds = replace(rounds, count=rounds.count + 2)
    return replace(point, experiment=Messages(run.network, (warm_up, rounds)), point=rounds)


def measure_doubtful_again(
    results: Results, points: Sequence[Goal], ours: Contender, other: Contender
) -> list[Goal]:
    """Replaces each slow point that rests on one value, or on values that disagree."""

    def is_doubtful(point: Goal) -> bool:
        mine, theirs = (point.sample(results, who) or [] for who in (ours, other))
        return len(mine) == 1 or NO_SLOWER.holds(min(mine), max(theirs))

    again = {p: on_its_own(p) for p in slow_points(results, points, ours, other) if is_doubtful(p)}
    results.gather((point.experiment, who) for point in again.values() for who in (ours, other))
    return [again.get(point, point) for point in points]


def summary(results: Results, points: Sequence[Goal], ours: Contender, other: Contender) -> str:
    families: dict[str, dict[str, float]] = defaultdict(dict)
    for point, ratio in ratios(results, points, ours, other).items():
        assert isinstance(point, Point)
        families[point.family][point.name.partition(";")[0]] = ratio
    lines = [["Sweep", "Points", f"Over {NO_SLOWER.limit}", "Least ratio", "Median", "Most", "At"]]
    lines.append(["---", *["---:"] * 5, "---"])
    for family, named in families.items():
        values = named.values()
        counts = len(values), sum(ratio > NO_SLOWER.limit for ratio in values)
        figures = (f"{pick(values):.2f}" for pick in (min, statistics.median, max))
        lines.append([family, *map(str, counts), *figures, max(named, key=named.__getitem__)])
    return grid(lines)


def plot(results: Results, points: Sequence[Goal], ours: Contender, other: Contender | None) -> str:
    panels: dict[str, Panel] = {}
    for point in points:
        if not isinstance(point, Point) or not point.curve:
            continue
        ticks = {size: size_text(size) for size in TICKS}
        curves = panels.setdefault(point.curve, Panel(point.curve, "Size", ticks, {})).curves
        curves.setdefault("bound", {})[point.size] = point.bound or 0
        for name, who in (("peer", other), ("weft", ours)):
            if sample := point.sample(results, who):
                curves.setdefault(name, {})[point.size] = statistics.median(sample)
    return draw(list(panels.values()))
