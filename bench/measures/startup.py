"""What a process pays under real NCCL, from its first communicator to the last one's all-reduce."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from collectives import run_nccl_check
from rig import MeasurementError, Plugin
from runs import Runs
from table import FEWER, Row, counted
from times import FEW_RUNS

RANKS = 2
# aws-ofi-nccl uses up a NIC's 256 endpoints a little above this many.
PEERS_MOST_COMMUNICATORS = 80
MOST_COMMUNICATORS = 100


@dataclass(frozen=True)
class Cost:
    """Of the costlier rank. It includes NCCL's own share."""

    milliseconds: float
    mebibytes: float


def measure(runs: Runs, count: int, plugin: Plugin) -> Cost:
    output = run_nccl_check(runs, plugin, [f"-n{RANKS}", "-e1K", "-p", f"start:{count}", "script"])
    found = re.findall(r"^rank \d+ started in ([\d.]+) ms and (\d+) KiB$", output, re.MULTILINE)
    if len(found) != RANKS:
        raise MeasurementError(f"nccl-check did not print each rank's cost:\n{output}")
    return Cost(max(float(ms) for ms, _ in found), max(int(kib) for _, kib in found) / 1024)


def rows_of(count: int, ours: list[Cost], theirs: list[Cost]) -> Iterator[Row]:
    name = counted(count, "communicator")
    times = [[cost.milliseconds for cost in each] for each in (ours, theirs)]
    sizes = [[cost.mebibytes for cost in each] for each in (ours, theirs)]
    yield Row(f"ms to start {name}", times[0], times[1], FEWER)
    yield Row(f"MiB for {name}", sizes[0], sizes[1], FEWER)


def startup_rows(runs: Runs) -> Iterator[Row]:
    for count, repeat in ((1, runs.repeat), (PEERS_MOST_COMMUNICATORS, FEW_RUNS)):
        ours, theirs = runs.in_turn(runs.plugins, partial(measure, runs, count), repeat)
        yield from rows_of(count, ours, theirs)

    most = partial(measure, runs, MOST_COMMUNICATORS)
    [ours], theirs = runs.in_turn([runs.rig.weft], most, FEW_RUNS), []
    # Here the peer's failure is a result, which its cells show.
    with contextlib.suppress(MeasurementError):
        theirs.append(most(runs.peer))
    yield from rows_of(MOST_COMMUNICATORS, ours, theirs)
