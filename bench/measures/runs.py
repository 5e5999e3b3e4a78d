"""Repeats measurements on several plugins, and outlives the failure of one."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import lockstep
from lockstep import Job, Outcome, Phase, Reading
from rig import MeasurementError, Plugin, Rig
from table import Row, Sample, Target

T = TypeVar("T")


@dataclass
class Runs:
    rig: Rig
    peer: Plugin
    cpunccl: Path | None
    repeat: int
    failures: int = 0
    started: dict[tuple[Plugin, Job], list[Future[Outcome | None]]] = field(default_factory=dict)
    pool: ThreadPoolExecutor = field(
        default_factory=lambda: ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    )

    @property
    def plugins(self) -> tuple[Plugin, Plugin]:
        return self.rig.weft, self.peer

    def attempt(self, plugin: Plugin, measure: Callable[[Plugin], T]) -> T | None:
        try:
            return measure(plugin)
        except MeasurementError as error:
            print(f"compare: {plugin.name}: {error}", file=sys.stderr)
            self.failures += 1
            return None

    def in_turn(
        self, plugins: Sequence[Plugin], measure: Callable[[Plugin], T], runs: int
    ) -> list[list[T]]:
        """For times: one at a time, and alternating, so that a drift harms all alike."""
        results: dict[Plugin, list[T]] = {plugin: [] for plugin in plugins}
        for run in range(min(runs, self.repeat)):
            for plugin, earlier in results.items():
                if len(earlier) == run:
                    result = self.attempt(plugin, measure)
                    earlier[:] = [] if result is None else [*earlier, result]
        return list(results.values())

    def start(self, jobs: Sequence[Job], plugins: Sequence[Plugin]) -> None:
        """For counts, which do not mind sharing the machine. No job runs twice."""
        for job in jobs:
            for plugin in plugins:
                if (plugin, job) not in self.started:
                    self.started[plugin, job] = [
                        self.pool.submit(self.attempt, plugin, self.runner(job))
                        for _ in range(min(job.runs, self.repeat))
                    ]

    def runner(self, job: Job) -> Callable[[Plugin], Outcome]:
        return lambda plugin: lockstep.run(self.rig, plugin, job)

    def counts(
        self, plugin: Plugin, job: Job, phase: Phase, figure: Callable[[Reading], float]
    ) -> Sample:
        self.start([job], [plugin])
        outcomes = [future.result() for future in self.started[plugin, job]]
        return [figure(o.readings[phase]) for o in outcomes if o] if all(outcomes) else []

    def count_row(
        self,
        measure: str,
        job: Job,
        phase: Phase,
        figure: Callable[[Reading], float],
        target: Target | None = None,
    ) -> Row:
        ours, theirs = (self.counts(plugin, job, phase, figure) for plugin in self.plugins)
        return Row(measure, ours, theirs, target)
