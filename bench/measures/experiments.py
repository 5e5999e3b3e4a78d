"""The runs behind bench/wire: bare messages and puts, NCCL's collectives, and ping-pong."""

import json
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path

from network import DELAY_US, RAIL_COUNTS, Network
from rig import Machine, MeasurementError, Plugin, Rig

# Lags from the first send to the first receive, in modelled microseconds.
RECEIVE_FIRST = -2.2 * DELAY_US  # The advertisement has arrived, and has been acknowledged.
TOGETHER = 0.0
SEND_FIRST = 0.25
PAUSE_US = 1.2 * DELAY_US

STOPWATCH = "bench/stopwatch/stopwatch"
MOST_RUNS_AT_ONCE = 8
ROOTED_OPERATIONS = ("broadcast", "reduce")


class Figure(Enum):
    RECEIVER = "receiver_ns"
    SENDER = "sender_ns"
    TAKEN_AT_ONCE = "taken_at_once"
    NOT_READY = "rnr_requests"


@dataclass(frozen=True)
class Contender:
    name: str = field(compare=False)
    plugin: Plugin
    settings: tuple[tuple[str, str], ...] = ()
    most_rails: int = max(RAIL_COUNTS)  # Beyond that it gets the same rate on fewer rails.


@dataclass(frozen=True)
class Lab:
    rig: Rig
    cpunccl: Path | None
    slowdown: int
    repeat: int

    def stretched(self, factor: float) -> "Lab":
        return replace(self, slowdown=max(1, round(self.slowdown * factor)))


# For each point of an experiment and each figure, a value from each round or run.
Readings = dict[tuple[object, Figure], list[float]]


@dataclass(frozen=True)
class Rounds:
    """In each round, every connection carries `depth` messages."""

    size: int
    depth: int = 1
    lag: float = RECEIVE_FIRST
    group: int = 1
    count: int = 8
    label: str = ""  # tells equal rounds of one experiment apart

    def argument(self, slowdown: int) -> str:
        return f"{self.size},{self.depth},{self.group},{round(self.lag * slowdown)},{self.count}"


@dataclass(frozen=True)
class Puts:
    """In each round, each pair of the pattern exchanges `depth` puts and then one signal."""

    pattern: str
    signal: str
    size: int
    depth: int = 1
    count: int = 8
    label: str = ""  # tells equal rounds of one experiment apart

    def argument(self, _slowdown: int) -> str:
        return f"{self.pattern},{self.signal},{self.size},{self.depth},{self.count}"


@dataclass(frozen=True)
class Messages:
    """One run of the stopwatch. A step that is text holds rules for the device."""

    network: Network
    steps: tuple[Rounds | Puts | str, ...]
    senders: int = 1
    connections: int = 1
    runs_alone: bool = True  # A short run is over before its neighbours have started up.
    stretch: float = 1  # of the lab's slow-down
    settings: tuple[tuple[str, str], ...] = ()

    def measure(self, lab: Lab, who: Contender) -> Readings:
        lab = lab.stretched(self.stretch)
        command = [str(lab.rig.build / STOPWATCH), f"-s{self.senders}", f"-c{self.connections}"]
        command += ["-o"] * any(isinstance(step, Puts) for step in self.steps)
        command += [f"-p{round(PAUSE_US * lab.slowdown)}", str(who.plugin.file)]
        command += [f"@{s}" if isinstance(s, str) else s.argument(lab.slowdown) for s in self.steps]
        network = replace(self.network, rails=min(self.network.rails, who.most_rails))
        # The stopwatch naps between polls. A yield would cost a busy neighbour's whole time slice.
        settings = network.settings(lab.slowdown) | {"SOFTEFA_YIELD": "0"}
        settings |= dict(self.settings) | dict(who.settings)
        readings: Readings = defaultdict(list)
        for line in lab.rig.run(Machine(network.rails), settings, command).splitlines():
            result = json.loads(line)
            for figure in Figure:
                unit = 1000 * lab.slowdown if figure.value.endswith("_ns") else 1
                readings[self.steps[result["step"]], figure].append(result[figure.value] / unit)
        return readings


@dataclass(frozen=True)
class Collectives:
    """Runs of nccl-check, which fails if a value is wrong. A point is an operation and a size."""

    network: Network
    ranks: int
    operations: tuple[str, ...]
    smallest: int
    largest: int
    factor: int = 2
    iterations: int = 8
    runs: int = 3
    runs_alone: bool = True
    stretch: float = 1  # of the lab's slow-down

    def sizes(self) -> list[int]:
        sizes = [self.smallest]
        while sizes[-1] < self.largest:
            sizes.append(min(sizes[-1] * self.factor, self.largest))
        return sizes

    def bound(self, operation: str, size: int) -> float | None:
        """From the bytes that the busiest rank must take in."""
        others = (self.ranks - 1) / self.ranks
        if operation in ROOTED_OPERATIONS:
            return None  # The rank that is timed may finish while its data is still under way.
        return self.network.bound(size * others * (2 if operation.startswith("allreduce") else 1))

    def run(self, lab: Lab, who: Contender) -> str:
        assert lab.cpunccl
        command = [str(lab.cpunccl / "with-cpucuda"), str(lab.cpunccl / "nccl-check")]
        command += [
            f"-n{self.ranks}",
            f"-b{self.smallest}",
            f"-e{self.largest}",
            f"-f{self.factor}",
        ]
        command += [f"-i{self.iterations}", "-o", ",".join(self.operations), "-xGDRDMA", "-t240"]
        settings = self.network.settings(lab.slowdown) | dict(who.settings)
        settings |= {"NCCL_NET_PLUGIN": "measured", "CPUCUDA_SM": "90"}
        with tempfile.TemporaryDirectory(prefix="weft-bench.") as directory:
            # Some releases of NCCL take a plugin only by name.
            Path(directory, "libnccl-net-measured.so").symlink_to(who.plugin.file)
            # A plugin's own directory holds its tuner.
            libraries = [Path(directory), who.plugin.file.parent]
            return lab.rig.run(Machine(self.network.rails), settings, command, libraries)

    def measure(self, lab: Lab, who: Contender) -> Readings:
        lab = lab.stretched(self.stretch)
        readings: Readings = defaultdict(list)
        for _ in range(min(self.runs, lab.repeat)):
            output = self.run(lab, who)
            found = re.findall(r"^(\S+) +(\d+) bytes: ([\d.]+) us$", output, re.MULTILINE)
            if not found:
                raise MeasurementError(f"nccl-check printed no times:\n{output}")
            for name, size, time in found:
                readings[(name, int(size)), Figure.RECEIVER].append(float(time) / lab.slowdown)
        return readings


@dataclass(frozen=True)
class PingPong:
    """Half a round trip in real microseconds, on a device with no delay and no rate."""

    rails: int
    sizes: tuple[int, ...]
    runs_alone: bool = True

    def measure(self, lab: Lab, who: Contender) -> Readings:
        machine = Machine(self.rails, spins=True)
        command = [str(lab.rig.build / "weft"), "perf", "--json", f"--plugin={who.plugin.file}"]
        command += ["--memory=cuda", f"--sizes={','.join(map(str, self.sizes))}", "--duration=0.05"]
        readings: Readings = defaultdict(list)
        for _ in range(lab.repeat):
            output = lab.rig.run(
                machine, machine.settings(who.plugin) | dict(who.settings), command
            )
            for each in json.loads(output)["plugins"][0]["results"]:
                readings[each["size_bytes"], Figure.RECEIVER].append(each["latency_us"]["median"])
        return readings


Experiment = Messages | Collectives | PingPong


@dataclass
class Results:
    """Runs each experiment once for each contender, and outlives a failure."""

    lab: Lab
    failures: int = 0
    readings: dict[tuple[Experiment, Contender], Readings] = field(default_factory=dict)

    def take(self, job: tuple[Experiment, Contender]) -> None:
        experiment, who = job
        try:
            self.readings[job] = experiment.measure(self.lab, who)
        except MeasurementError as error:
            print(f"wire: {who.name}: {error}", file=sys.stderr)
            self.readings[job] = {}
            self.failures += 1

    def gather(self, jobs: Iterable[tuple[Experiment, Contender]]) -> None:
        """Long runs that mostly sleep go in batches, so that none starts up in mid-batch."""
        new = [job for job in dict.fromkeys(jobs) if job not in self.readings]
        sharing = [job for job in new if not job[0].runs_alone]
        with ThreadPoolExecutor(MOST_RUNS_AT_ONCE) as pool:
            for first in range(0, len(sharing), MOST_RUNS_AT_ONCE):
                list(pool.map(self.take, sharing[first : first + MOST_RUNS_AT_ONCE]))
        for job in new:
            if job[0].runs_alone:
                self.take(job)
