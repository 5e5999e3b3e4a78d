"""Runs in which real NCCL loads a profiler, which must learn of every transfer."""

import os
from collections.abc import Iterator
from pathlib import Path

from cases import Case, Machine
from evidence import Evidence

RANKS = 2
SIZE = 1 << 20


def profiled_every_byte(found: Evidence) -> Iterator[str]:
    """In an all-reduce of two, each rank sends at least the whole size."""
    pattern = r"profiled: (\d+) sent, (\d+) received, 0 open, 0 odd"
    sums = [(int(match[0]), int(match[1])) for match in found.find(pattern)]
    if len(sums) != RANKS or sums[0] != sums[1][::-1] or min(sums[0]) < SIZE:
        yield f"the profilers' sums do not add up: {found.find('profiled: .*')}"


def profiler_cases(build: Path) -> list[Case]:
    directory = build / "tests/stats"
    path = filter(None, [str(build), str(directory), os.environ.get("LD_LIBRARY_PATH")])
    ways = {
        "by-name": {"NCCL_PROFILER_PLUGIN": str(directory / "libnccl-profiler.so")},
        "on-the-path": {"LD_LIBRARY_PATH": ":".join(path)},
    }
    return [
        Case(
            Machine("tcp-write", "write"),
            f"profiler-{way}-sees-every-byte",
            RANKS,
            f"-o allreduce-int -b {SIZE} -e {SIZE}",
            (profiled_every_byte,),
            environment,
            oldest_nccl=(2, 27),
        )
        for way, environment in ways.items()
    ]
