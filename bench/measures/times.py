"""Latency, rate and bandwidth, as `weft perf` takes them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rig import TCP, Machine, Plugin
from runs import Runs
from table import NO_LESS, NO_MORE, Row, Sample, Target, at_most, counted, size_text

# Runs that take seconds each are repeated less.
FEW_RUNS = 3
LONG_DELAY_US = 5000


@dataclass(frozen=True)
class Load:
    sizes: tuple[int, ...]
    options: tuple[str, ...] = ("--duration=0.05",)
    is_slow: bool = False


USUAL = Load((8, 8 << 10, 512 << 10))
HUGE = Load((64 << 20,), ("--iterations=4", "--in-flight=2"), is_slow=True)


@dataclass
class Timings:
    """For each plugin, each run and each size, what `weft perf` reports."""

    results: list[list[dict[int, Any]]]

    def samples(self, size: int, name: str, unit: float = 1) -> tuple[Sample, Sample]:
        ours, theirs = (
            [run[size][name]["median"] / unit for run in plugin] for plugin in self.results
        )
        return ours, theirs


def take_times(
    runs: Runs, plugins: Sequence[Plugin], machine: Machine, load: Load, memory: str
) -> Timings:
    def measure(plugin: Plugin) -> dict[int, Any]:
        command = [str(runs.rig.build / "weft"), "perf", "--json", f"--plugin={plugin.file}"]
        command += [f"--memory={memory}", f"--sizes={','.join(map(str, load.sizes))}"]
        output = runs.rig.run(machine, machine.settings(plugin), [*command, *load.options])
        return {each["size_bytes"]: each for each in json.loads(output)["plugins"][0]["results"]}

    return Timings(runs.in_turn(plugins, measure, FEW_RUNS if load.is_slow else runs.repeat))


def speed_rows(runs: Runs, machine: Machine, name: str, memory: str) -> Iterator[Row]:
    for load in (USUAL, HUGE):
        timings = take_times(runs, runs.plugins, machine, load, memory)
        for size in load.sizes:
            where = f"{name}{size_text(size)}"
            yield Row(f"{where}: latency, µs", *timings.samples(size, "latency_us"), NO_MORE)
            if size > 8 << 10:
                bandwidths = timings.samples(size, "bytes_per_second", 1e9)
                yield Row(f"{where}: GB/s", *bandwidths, NO_LESS)
            else:
                must_lead = size == 8 and machine.rails and not machine.delay_us
                target = Target(1.5, "≥") if must_lead else NO_LESS
                rates = timings.samples(size, "messages_per_second", 1000)
                yield Row(f"{where}: messages/ms", *rates, target)


def efa_rows(runs: Runs, delay_us: int) -> Iterator[Row]:
    for rails in (1, 2, 4):
        machine = Machine(rails, delay_us, spins=True)
        yield from speed_rows(runs, machine, f"{counted(rails, 'rail')}, ", "cuda")


def tcp_rows(runs: Runs) -> Iterator[Row]:
    return speed_rows(runs, TCP, "", "host")


def trip_rows(runs: Runs) -> Iterator[Row]:
    for rails, size in ((1, 8), (4, 512 << 10)):
        load = Load((size,), ("--iterations=16",), is_slow=True)
        timings = take_times(runs, runs.plugins, Machine(rails, LONG_DELAY_US), load, "cuda")
        name = f"Latency over the delay: {size_text(size)}, {counted(rails, 'rail')}"
        yield Row(name, *timings.samples(size, "latency_us", LONG_DELAY_US), at_most(1.25))
