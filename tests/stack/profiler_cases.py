"""Runs in which real NCCL loads a profiler, which must learn of every transfer."""

from collections.abc import Iterator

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


def profiler_cases() -> list[Case]:
    ways = {
        "by-name": ({"NCCL_PROFILER_PLUGIN": "{build}/tests/stats/libnccl-profiler.so"}, ()),
        "on-the-path": ({}, ("tests/stats",)),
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
            libraries=libraries,
        )
        for way, (environment, libraries) in ways.items()
    ]
