"""weft against bench/floor, which makes the same calls to libfabric and does nothing else."""

from collections.abc import Iterator

from counts import HOST_MEMORY, LARGE, SINGLE, SMALL
from lockstep import Crowd, Job, Reading
from rig import Machine
from runs import Runs
from table import Row, Target, counted
from times import Load, take_times


def floor_rows(runs: Runs) -> Iterator[Row]:
    plugins = (runs.rig.weft, runs.rig.floor)
    four_rails = Job(Machine(4), Crowd(on_gpu=False), (LARGE,))
    runs.start([HOST_MEMORY, four_rails], plugins)
    for measure, figure, target in (
        ("Instructions", Reading.instructions, Target(1.5)),
        ("Work requests", Reading.work_requests, None),
    ):
        for name, job, phase in (
            ("8 B", HOST_MEMORY, SMALL),
            ("8 B, one at a time", HOST_MEMORY, SINGLE),
            ("512 KiB, 4 rails", four_rails, LARGE),
        ):
            ours, theirs = (runs.counts(plugin, job, phase, figure) for plugin in plugins)
            yield Row(f"{measure}: {name}", ours, theirs, target)
    for rails in (1, 4):
        load = Load((SMALL.size, LARGE.size), ("--duration=0.1",))
        timings = take_times(runs, plugins, Machine(rails, spins=True), load, "host")
        latencies = timings.samples(SMALL.size, "latency_us")
        yield Row(f"Latency, µs: 8 B, {counted(rails, 'rail')}", *latencies, None)
        bandwidths = timings.samples(LARGE.size, "bytes_per_second", 1e9)
        name = f"GB/s: 512 KiB, {counted(rails, 'rail')}"
        yield Row(name, *bandwidths, Target(0.95, "≥"))
