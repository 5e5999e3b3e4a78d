"""Runs bench/driver/lockstep, and turns what it and callgrind counted into figures per message."""

import json
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import callgrind
from callgrind import Cost
from rig import Machine, MeasurementError, Plugin, Rig

ENDS = ("sender", "receiver")
MESSAGE_KINDS = ("receiver-first", "sender-first", "region-each")
BURST_KINDS = ("put-signal", "put-va-signal", "puts-then-signal", "signal")
ONE_SIDED_KINDS = (*BURST_KINDS, "empty-progress")
KINDS = (*MESSAGE_KINDS, "empty-test", "register-again", *ONE_SIDED_KINDS)


class Tool(Enum):
    NONE = ()
    CALLGRIND = callgrind.OPTIONS
    CACHES = (*callgrind.OPTIONS, *callgrind.CACHE_OPTIONS)


@dataclass(frozen=True)
class Phase:
    kind: str = "receiver-first"
    size: int = 8
    depth: int = 8
    repeats: int = 64

    @property
    def units(self) -> int:
        """How many messages, puts, signals, polls or registrations one thread makes."""
        return self.repeats * (self.depth if self.kind in MESSAGE_KINDS + BURST_KINDS else 1)


@dataclass(frozen=True)
class Crowd:
    """The driver raises each of the four counts to the one before it."""

    threads: int = 1
    communicators: int = 1
    connections: int = 1
    regions: int = 1
    on_gpu: bool = True

    def options(self) -> list[str]:
        counts = {"t": self.threads, "m": self.communicators}
        counts |= {"c": self.connections, "r": self.regions}
        return [f"-{letter}{count}" for letter, count in counts.items()] + ["-g"] * self.on_gpu


@dataclass(frozen=True)
class Job:
    """What one run of the driver does."""

    machine: Machine
    crowd: Crowd
    phases: tuple[Phase, ...]
    tool: Tool = Tool.CALLGRIND
    runs: int = 2  # enough to show that counts repeat


@dataclass
class Reading:
    """Of one phase. Figures are for one unit of it, and for both ends together."""

    units: int
    meters: dict[str, Any]
    costs: dict[str, list[Cost]]

    def events(self, *names: str, only: Callable[[Cost], bool] = lambda _: True) -> float:
        costs = [cost for end in ENDS for cost in self.costs[end] if only(cost)]
        return sum(cost.events[name] for cost in costs for name in names) / self.units

    def device(self, *names: str) -> float:
        total: int = sum(sum(self.meters[end][name]) for end in ENDS for name in names)
        return total / self.units

    def instructions(self) -> float:
        return self.events("Ir")

    def own_instructions(self) -> float:
        return self.events("Ir", only=lambda cost: cost.is_plugins_own)

    def atomics(self) -> float:
        return self.events("Ge")

    def locks(self, owner: str) -> float:
        def takes_lock(cost: Cost) -> bool:
            name = (cost.callee or "").partition("@")[0]
            is_lock = "pthread_" in name and name.endswith("lock") and not name.endswith("unlock")
            return cost.owner == owner and is_lock

        return self.events("calls", only=takes_lock)

    def work_requests(self) -> float:
        return self.device("sends", "writes", "reads")

    def doorbells(self) -> float:
        return self.device("sq_doorbells")

    def microseconds(self) -> float:
        nanoseconds: int = self.meters["receiver"]["nanoseconds"]
        return nanoseconds / self.units / 1000


@dataclass
class Outcome:
    readings: dict[Phase, Reading]
    setup_seconds: float  # of all connections but the first, at both ends together
    setup_bytes: dict[str, int]  # likewise, for each end


def read_profiles(rig: Rig, plugin: Plugin, directory: Path) -> dict[str, list[Cost]]:
    left_out = (rig.softefa, rig.driver)
    return {
        trigger: list(callgrind.read_costs(file, plugin.file, left_out))
        for file in directory.iterdir()
        if (trigger := callgrind.trigger_of(file))
    }


def run(rig: Rig, plugin: Plugin, job: Job) -> Outcome:
    machine, crowd, phases, tool = job.machine, job.crowd, job.phases, job.tool
    if tool.value and not shutil.which("valgrind"):
        raise MeasurementError("counting instructions needs valgrind: install it")
    with tempfile.TemporaryDirectory(prefix="weft-bench.") as directory:
        command = [*tool.value, f"--callgrind-out-file={directory}/%p"] if tool.value else []
        if tool.value and any(phase.kind in ONE_SIDED_KINDS for phase in phases):
            command += callgrind.ONE_THREAD_OPTIONS
        command += [str(rig.driver), *crowd.options(), str(plugin.file)]
        command += [f"{p.kind},{p.size},{p.depth},{p.repeats}" for p in phases]
        report = json.loads(rig.run(machine, machine.settings(plugin), command))
        profiles = read_profiles(rig, plugin, Path(directory))

    readings = {}
    for index, phase in enumerate(phases):
        meters = {end: report[end]["phases"][index] for end in ENDS}
        costs = {end: profiles.get(f"{index} {end}", []) for end in ENDS}
        readings[phase] = Reading(phase.units * crowd.threads, meters, costs)
        if tool.value and not readings[phase].own_instructions():
            raise MeasurementError(
                f"callgrind counted nothing in {plugin.file}. If {rig.driver} was built before "
                "valgrind was installed, delete its object files and build it again"
            )
    seconds = sum(report[end]["setup_nanoseconds"] for end in ENDS) / 1e9
    return Outcome(readings, seconds, {end: report[end]["setup_bytes"] for end in ENDS})
